/* What rules can speak of: parameters, the items of list parameters, and products of two. */
#ifndef ISOTUNE_TRAITS_H
#define ISOTUNE_TRAITS_H

#include "common/job/job.h"

enum trait_kind {
    TRAIT_PARAMETER,
    TRAIT_ITEM,
    TRAIT_PRODUCT
};

struct trait {
    char *text; /* an expression that is valid for every config of the job */
    enum trait_kind kind;
    bool ordered;         /* a number in every config of the job */
    bool boolean;         /* true or false in all of them */
    bool factor;          /* a positive integer in all of them, and small enough to multiply */
    struct value *levels; /* the values seen, ascending; those that `==` equates are one */
    size_t level_count;
    uint32_t *level_of; /* for each row */
};

/* The first traits are the job's parameters, in its order. */
struct traits {
    struct trait *items;
    size_t count, row_count;
};

/* Each of `records` is a candidate with a `config`. */
void traits_init(struct traits *traits, const struct job *job, const cJSON *const *records,
                 size_t row_count);
void traits_clear(struct traits *traits);

#endif
