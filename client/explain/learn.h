/* Finding the rule that tells a group of failed configs from others. */
#ifndef ISOTUNE_LEARN_H
#define ISOTUNE_LEARN_H

#include "client/explain/rule.h"

struct lesson {
    const struct traits *traits;
    struct rows failed, others; /* neither is empty */
    struct rows bystanders;     /* failed in another way: they only decide between equal rules */
};

/* The simplest exact rule found, else the best inexact one, else none. */
struct rule learn_rule(const struct lesson *lesson);

/* Its two parts. This is the cheapest term that holds for all failed rows and for no other. */
bool learn_exact_term(const struct lesson *lesson, struct term *out);

/* A beam search. A term that was not found has no conditions. */
struct likely_terms {
    struct term pure;    /* holds for the most failed rows and for no other */
    struct term fitting; /* has the highest `fit` */
    double fit;
};
struct likely_terms learn_likely_terms(const struct lesson *lesson);

/* What a rule's cost takes from its correlation, so that each condition has to earn its place. */
#define FIT_PER_COST 0.002

#endif
