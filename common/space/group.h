/*
 * Parameters that constraints tie to each other and to no others. A space is the product of its
 * groups. Each function here reads and writes only the group's own parameters in a config.
 */
#ifndef ISOTUNE_GROUP_H
#define ISOTUNE_GROUP_H

#include "common/space/diagram.h"
#include "common/space/rules.h"

struct level {
    const struct rule **rules; /* those that use this level's parameter */
    size_t rule_count;
};

struct progress {
    size_t unset;      /* its parameters without a value */
    size_t settled_at; /* below this level it holds whatever follows; else SIZE_MAX */
};

struct group {
    struct rules *all;
    size_t *order; /* its parameters, so ordered that rules can be judged early */
    struct level *levels;
    size_t level_count;
    const struct rule **rules;
    size_t rule_count;
    struct progress *progress; /* while searching: for each rule of `all` */
    bool set[JOB_MAX_PARAMETERS];

    double count;
    struct diagram *diagram; /* if it could be listed; otherwise `count` is an estimate */
    double density;          /* unlisted: the share of raw points that are valid */
    uint32_t *known;         /* unlisted: valid configs from which to walk to others */
    size_t known_count;
};

enum completion {
    COMPLETION_FOUND,
    COMPLETION_NONE,
    COMPLETION_GAVE_UP
};

extern const bool NOTHING_FIXED[JOB_MAX_PARAMETERS];

/* The groups under the first `rule_count` rules. A parameter that no rule uses is in none. */
struct group *groups_new(struct rules *rules, size_t rule_count, size_t *count);
void groups_free(struct group *groups, size_t count);

bool group_contains(struct group *group, const uint32_t *config);
/* Makes `config` valid by moving, not far, values that are not `fixed`; else leaves it as it is. */
enum completion group_complete(struct group *group, const bool *fixed, uint64_t max_work,
                               uint32_t *config);

/* A search sets one level after another; these keep `progress` and `set` up to date. */
void group_begin(struct group *group, const bool *fixed);
void group_enter(struct group *group, size_t level);
void group_leave(struct group *group, size_t level);
/* True if the values set so far no longer bear on any rule. */
bool group_is_unbound(const struct group *group, size_t level);
/*
 * Between enter and leave: false if the values down to this level break a rule. Otherwise sets
 * `faulty` if a rule could not be evaluated.
 */
bool group_admits(struct group *group, size_t level, const uint32_t *config,
                  const struct rule **faulty);

#endif
