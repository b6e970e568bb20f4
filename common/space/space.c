#include "common/space/space.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/space/count.h"
#include "common/space/survey.h"

/* Limits. Those on work are in the units of `work` in rules.h, a few nanoseconds each. */
enum {
    COUNT_WORK = 60000000,
    SURVEY_WORK = 15000000,
    LIST_WORK = 1000000000,
    REPAIR_WORK = 4000,
    MAX_SHARD_LISTED = 200000,
    DRAWS_PER_SHARD = 32,
    MAX_SHARD_DRAWS = 100000
};

struct space {
    struct rules rules;
    struct group *groups;
    size_t group_count;
    struct group *group_of[JOB_MAX_PARAMETERS]; /* NULL for a parameter that is free */
    struct space_size size;
    uint32_t shard, shard_count;
};

/* A share of the work that is left: early groups may take most, but later ones are not starved. */
static uint64_t share_of(uint64_t total, uint64_t spent, size_t groups)
{
    uint64_t least = total / (4 * groups);
    return spent + least < total ? total - spent : least;
}

/* Counts the groups under the first `rule_count` rules. False if no valid config was found. */
static bool solve(struct space *space, size_t rule_count, uint64_t divisor)
{
    static const uint32_t any[JOB_MAX_PARAMETERS];
    struct rules *rules = &space->rules;
    const struct rule *faulty = NULL;
    groups_free(space->groups, space->group_count);
    space->groups = groups_new(rules, rule_count, &space->group_count);
    space->size.exact = true;
    for (const struct rule *rule = rules->items; rule < rules->items + rule_count; rule++) {
        enum ruling ruling = rule->slot_count ? RULING_OPEN : rules_judge(rules, rule, any);
        if (ruling == RULING_FALSE)
            return false;
        if (ruling == RULING_ERROR && !faulty)
            faulty = rule;
    }
    uint64_t start = rules->work;
    for (size_t i = 0; i < space->group_count; i++) {
        struct group *group = &space->groups[i];
        uint64_t work = share_of(COUNT_WORK / divisor, rules->work - start, space->group_count);
        if (!count_exactly(group, work))
            survey_group(group, SURVEY_WORK / divisor / space->group_count);
        if (group->count == 0) {
            space->size.exact = group->diagram != NULL;
            return false;
        }
    }
    if (faulty)
        rules_blame(rules, faulty, any);
    return true;
}

/* Names the first constraint after which no config is left. */
static void explain_emptiness(struct space *space, struct err *err)
{
    bool proven = space->size.exact;
    size_t enough = 0, too_many = space->rules.count;
    while (too_many - enough > 1) {
        size_t middle = (enough + too_many) / 2;
        *(solve(space, middle, 4) ? &enough : &too_many) = middle;
    }
    err_set(err, ERR_INPUT, "constraints[%zu]: %s \"%s\"%s", enough,
            proven ? "the space is empty: no config meets"
                   : "the space is empty or too sparse to search: no config was found that meets",
            expr_text(space->rules.items[enough].expr),
            enough ? " together with the constraints before it" : "");
}

static void add_up(struct space *space)
{
    struct space_size size = {.raw = 1, .valid = 1, .exact = true};
    for (struct group *group = space->groups; group < space->groups + space->group_count; group++) {
        for (size_t level = 0; level < group->level_count; level++)
            space->group_of[group->order[level]] = group;
        size.valid *= group->count;
        size.exact &= group->diagram != NULL;
    }
    for (size_t i = 0; i < space->rules.parameter_count; i++) {
        size.raw *= space->rules.parameters[i].count;
        size.valid *= space->group_of[i] ? 1 : space->rules.parameters[i].count;
    }
    /* No partial sum or product exceeds the total, so below 2^53 nothing was rounded. */
    size.exact &= size.valid < 0x1p53;
    size.raw = fmin(size.raw, DBL_MAX);
    size.valid = fmin(size.valid, size.raw);
    space->size = size;
    space->shard_count = 1;
}

struct space *space_new(const struct parameter *parameters, size_t parameter_count,
                        struct expr *const *constraints, size_t constraint_count, struct err *err)
{
    for (size_t i = 0; i < parameter_count; i++) {
        if (parameters[i].count == 0) {
            err_set(err, ERR_INPUT, "parameters.%s: the space is empty: there are no values",
                    parameters[i].name);
            return NULL;
        }
    }
    struct space *space = xcalloc(1, sizeof *space);
    rules_init(&space->rules, parameters, parameter_count, constraints, constraint_count);
    bool solved = solve(space, constraint_count, 1);
    if (solved && !space_error(space)) {
        add_up(space);
        return space;
    }
    if (space_error(space))
        *err = space->rules.error;
    else
        explain_emptiness(space, err);
    space_free(space);
    return NULL;
}

struct space *space_of_rows(const struct parameter *parameters, size_t parameter_count,
                            const uint32_t *rows, size_t width, size_t row_count)
{
    struct space *space = xcalloc(1, sizeof *space);
    rules_init(&space->rules, parameters, parameter_count, NULL, 0);
    struct group *group = space->groups = xcalloc(1, sizeof *group);
    space->group_count = 1;
    group->order = xcalloc(width, sizeof *group->order);
    for (size_t i = 0; i < width; i++)
        group->order[group->level_count++] = i;
    group->diagram = diagram_of_rows(group->order, width, rows, row_count);
    group->count = diagram_count(group->diagram);
    add_up(space);
    return space;
}

struct space *space_of_job(const struct job *job, struct err *err)
{
    if (!job->configs_are_space || job->parameter_count == 0)
        return space_new(job->parameters, job->parameter_count, job->constraints,
                         job->constraint_count, err);
    struct buf rows = {0};
    size_t row_bytes = job->parameter_count * sizeof *job->configs;
    for (size_t i = 0; i < job->config_count; i++)
        if (!config_broken_constraint(job, config_listed(job, i)))
            buf_add(&rows, config_listed(job, i), row_bytes);
    if (rows.len == 0) {
        err_set(err, ERR_INPUT,
                "configs: the space is empty: each breaks a constraint, and the first \"%.200s\"",
                expr_text(config_broken_constraint(job, job->configs)));
        return NULL;
    }
    struct space *space =
        space_of_rows(job->parameters, job->parameter_count, (const void *)rows.data,
                      job->parameter_count, rows.len / row_bytes);
    buf_clear(&rows);
    return space;
}

void space_free(struct space *space)
{
    if (!space)
        return;
    groups_free(space->groups, space->group_count);
    rules_clear(&space->rules);
    free(space);
}

void space_keep_shard(struct space *space, uint32_t index, uint32_t count)
{
    if (count <= 1)
        return;
    space->shard = index;
    space->shard_count = count;
    if (!space->size.exact || space->size.valid > MAX_SHARD_LISTED) {
        space->size.valid = ceil(space->size.valid / count);
        space->size.exact = false;
        return;
    }
    uint32_t config[JOB_MAX_PARAMETERS];
    space->size.valid = 0;
    for (bool more = space_first(space, config); more; more = space_next(space, config))
        space->size.valid++;
}

struct space_size space_size(const struct space *space)
{
    return space->size;
}

const struct parameter *space_parameters(const struct space *space, size_t *count)
{
    *count = space->rules.parameter_count;
    return space->rules.parameters;
}

const struct err *space_error(const struct space *space)
{
    return space->rules.error.code == ERR_NONE ? NULL : &space->rules.error;
}

static uint64_t hash_config(const uint32_t *config, size_t parameter_count)
{
    uint64_t key = 0;
    for (size_t i = 0; i < parameter_count; i++)
        key = rng_mix(key + config[i] + 0x9e3779b97f4a7c15U);
    return key;
}

uint64_t space_key(const struct space *space, const uint32_t *config)
{
    return hash_config(config, space->rules.parameter_count);
}

uint32_t space_shard_of(const uint32_t *config, size_t parameter_count, uint32_t count)
{
    return count > 1 ? (uint32_t)(hash_config(config, parameter_count) % count) : 0;
}

static bool in_shard(const struct space *space, const uint32_t *config)
{
    return space_shard_of(config, space->rules.parameter_count, space->shard_count) == space->shard;
}

bool space_contains(struct space *space, const uint32_t *config)
{
    for (size_t i = 0; i < space->rules.parameter_count; i++)
        if (config[i] >= space->rules.parameters[i].count)
            return false;
    for (size_t i = 0; i < space->group_count; i++)
        if (!group_contains(&space->groups[i], config))
            return false;
    return in_shard(space, config);
}

static void sample_whole(struct space *space, struct rng *rng, uint32_t *config)
{
    for (size_t i = 0; i < space->rules.parameter_count; i++)
        if (!space->group_of[i])
            config[i] = rng_below(rng, space->rules.parameters[i].count);
    for (struct group *group = space->groups; group < space->groups + space->group_count; group++) {
        if (group->diagram)
            diagram_sample(group->diagram, rng, config);
        else
            survey_sample(group, rng, config);
    }
}

bool space_sample(struct space *space, struct rng *rng, uint32_t *config)
{
    uint64_t draws = space->size.valid > 0 ? (uint64_t)DRAWS_PER_SHARD * space->shard_count : 0;
    for (uint64_t draw = 0; draw < draws && draw < MAX_SHARD_DRAWS; draw++) {
        sample_whole(space, rng, config);
        if (in_shard(space, config))
            return true;
    }
    return false;
}

bool space_repair(struct space *space, size_t keep, uint32_t *config)
{
    bool fixed[JOB_MAX_PARAMETERS] = {0};
    fixed[keep] = true;
    for (size_t i = 0; i < space->group_count; i++)
        if (group_complete(&space->groups[i], fixed, REPAIR_WORK, config) != COMPLETION_FOUND)
            return false;
    return in_shard(space, config);
}

/*
 * Gives a parameter its lowest value from `first` on with which the earlier parameters, as they
 * are, still lead to a valid config. So listing never enters a stretch that holds none.
 */
static enum completion set_lowest(struct space *space, size_t parameter, uint32_t first,
                                  uint64_t deadline, uint32_t *config)
{
    struct rules *rules = &space->rules;
    struct group *group = space->group_of[parameter];
    uint32_t trial[JOB_MAX_PARAMETERS];
    bool fixed[JOB_MAX_PARAMETERS];
    for (size_t i = 0; group && i < rules->parameter_count; i++) {
        fixed[i] = i <= parameter;
        trial[i] = i < parameter ? config[i] : 0;
    }
    for (uint32_t value = first; value < rules->parameters[parameter].count; value++) {
        config[parameter] = trial[parameter] = value;
        if (rules->work >= deadline)
            return COMPLETION_GAVE_UP;
        enum completion result =
            group ? group_complete(group, fixed, deadline - rules->work, trial) : COMPLETION_FOUND;
        if (result != COMPLETION_NONE)
            return result;
    }
    return COMPLETION_NONE;
}

/* The first config of the whole space, or the one after `config`. */
static bool step(struct space *space, bool from_start, uint32_t *config)
{
    size_t count = space->rules.parameter_count, set = from_start ? 0 : count;
    uint64_t deadline = space->rules.work + LIST_WORK;
    enum completion result = from_start ? COMPLETION_FOUND : COMPLETION_NONE;
    while (result == COMPLETION_NONE && set > 0) {
        result = set_lowest(space, set - 1, config[set - 1] + 1, deadline, config);
        set -= result == COMPLETION_NONE;
    }
    for (; result == COMPLETION_FOUND && set < count; set++)
        result = set_lowest(space, set, 0, deadline, config);
    if (result == COMPLETION_GAVE_UP && !space_error(space))
        err_set(&space->rules.error, ERR_INPUT,
                "constraints: valid configs are too far apart to list; drop values that no valid "
                "config has, or use constraints over fewer parameters");
    return result == COMPLETION_FOUND;
}

bool space_first(struct space *space, uint32_t *config)
{
    return step(space, true, config) && (in_shard(space, config) || space_next(space, config));
}

bool space_next(struct space *space, uint32_t *config)
{
    while (step(space, false, config))
        if (in_shard(space, config))
            return true;
    return false;
}
