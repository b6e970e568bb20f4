/* A rule is one term or two joined by `or`; a term is up to three conditions joined by `and`. */
#ifndef ISOTUNE_RULE_H
#define ISOTUNE_RULE_H

#include "client/explain/traits.h"

enum {
    TERM_MAX_CONDITIONS = 3,
    RULE_MAX_TERMS = 2,
    CONDITION_MAX_SET_LEVELS = 64
};

enum relation {
    RELATION_ABOVE,
    RELATION_BELOW,
    RELATION_EQUAL,
    RELATION_UNEQUAL,
    RELATION_AMONG
};

struct condition {
    const struct trait *trait;
    enum relation relation;
    uint64_t operand; /* a level; for RELATION_AMONG, a bit for each level */
};

struct term {
    struct condition conditions[TERM_MAX_CONDITIONS];
    size_t count;
};

struct rule {
    struct term terms[RULE_MAX_TERMS];
    size_t count; /* 0: there is no rule */
};

struct rows {
    uint32_t *items;
    size_t count;
};

static inline bool condition_holds(const struct condition *condition, size_t row)
{
    uint32_t level = condition->trait->level_of[row];
    switch (condition->relation) {
    case RELATION_ABOVE:
        return level > condition->operand;
    case RELATION_BELOW:
        return level < condition->operand;
    case RELATION_EQUAL:
        return level == condition->operand;
    case RELATION_UNEQUAL:
        return level != condition->operand;
    default:
        return condition->operand >> level & 1;
    }
}

/* A cost is the effort of reading: 10 for a plain comparison. */
int condition_cost(const struct condition *condition);
int term_cost(const struct term *term);
int rule_cost(const struct rule *rule);

/* The rows for which the term is `wanted`. The caller frees the items. */
struct rows term_filter(const struct term *term, struct rows rows, bool wanted);
bool rule_holds(const struct rule *rule, size_t row);
size_t rule_count(const struct rule *rule, struct rows rows);
/* From -1 to 1: how well holding for `hits` of `failed` and `strays` of `others` tells them apart.
 */
double rule_correlation(size_t hits, size_t failed, size_t strays, size_t others);
/* As an expression; `negated` gives the constraint that excludes what the rule holds for. */
char *rule_text(const struct rule *rule, bool negated);

#endif
