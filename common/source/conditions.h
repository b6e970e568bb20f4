/* Follows #if and its kin through a text, as far as can be told without a compiler. */
#ifndef ISOTUNE_SOURCE_CONDITIONS_H
#define ISOTUNE_SOURCE_CONDITIONS_H

#include "common/job/job.h"
#include "common/source/token.h"

enum {
    CONDITIONS_MAX_DEPTH = 64
};

/* In this order, so that the lesser of two is their conjunction. */
enum truth {
    NEVER,
    PERHAPS,
    ALWAYS
};

/* Set the first three members, and zero the rest. */
struct conditions {
    const struct job *job;
    /* May be NULL. True if it knows whether the name is defined. */
    bool (*knows)(const void *context, struct token name, enum truth *is_defined);
    const void *context;
    struct {
        enum truth holds, untaken; /* this branch is compiled; no branch so far was */
    } levels[CONDITIONS_MAX_DEPTH];
    size_t depth;
    bool is_too_deep; /* from then on it knows nothing */
};

/* Takes the word after a # and the rest of its line. False if that is no part of a conditional. */
bool conditions_read(struct conditions *conditions, struct token directive, const char *rest);
/* Whether the text that has been reached is compiled. */
enum truth conditions_hold(const struct conditions *conditions);
/* Whether the directive is #ifdef or the like. */
bool conditions_test_name(struct token directive);

#endif
