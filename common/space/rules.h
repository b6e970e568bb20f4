/*
 * Constraints, ready to be judged many times and in any order. An error (a division by zero, say)
 * counts only at a config that no constraint rejects, so a guard works wherever it is listed.
 */
#ifndef ISOTUNE_RULES_H
#define ISOTUNE_RULES_H

#include "common/expr/bounds.h"
#include "common/job/job.h"

enum ruling {
    RULING_OPEN,
    RULING_FALSE,
    RULING_TRUE,
    RULING_ERROR
};

struct rule {
    const struct expr *expr;
    size_t *slots; /* the parameters that it uses, less those with one value */
    size_t slot_count;
    uint64_t cost;  /* of one judgement, in units of work */
    uint8_t *known; /* its ruling for each combination of values; NULL if there are too many */
};

struct rules {
    const struct parameter *parameters;
    size_t parameter_count;
    struct rule *items;
    size_t count;
    struct value *variables;
    struct bounds *bounds, *full_bounds; /* as scratch, and of all of each parameter's values */
    uint64_t work;    /* done so far; a unit is a few nanoseconds, and the same on every machine */
    struct err error; /* the first that counted */
};

/* Borrows the parameters and the constraints. */
void rules_init(struct rules *rules, const struct parameter *parameters, size_t parameter_count,
                struct expr *const *constraints, size_t constraint_count);
void rules_clear(struct rules *rules);
/* Reads only the rule's own parameters from `config`. Never RULING_OPEN. */
enum ruling rules_judge(struct rules *rules, const struct rule *rule, const uint32_t *config);
/* From the parameters that are `set` alone: RULING_OPEN unless all values of the others agree. */
enum ruling rules_foresee(struct rules *rules, const struct rule *rule, const bool *set,
                          const uint32_t *config);
/* Records the error of a rule that was just judged RULING_ERROR at `config`. */
void rules_blame(struct rules *rules, const struct rule *rule, const uint32_t *config);

#endif
