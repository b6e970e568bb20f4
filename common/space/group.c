#include "common/space/group.h"

#include <stdlib.h>

#include "common/base/mem.h"

const bool NOTHING_FIXED[JOB_MAX_PARAMETERS] = {0};

static size_t leader_of(size_t *leaders, size_t parameter)
{
    while (leaders[parameter] != parameter)
        parameter = leaders[parameter] = leaders[leaders[parameter]];
    return parameter;
}

static struct progress *progress_of(const struct group *group, const struct rule *rule)
{
    return &group->progress[rule - group->all->items];
}

static struct level level_of(const struct group *group, size_t parameter)
{
    struct level level = {.rules = xcalloc(group->rule_count, sizeof *level.rules)};
    for (size_t i = 0; i < group->rule_count; i++)
        if (expr_uses(group->rules[i]->expr, parameter))
            level.rules[level.rule_count++] = group->rules[i];
    level.rules = xreallocarray(level.rules, level.rule_count + 1, sizeof *level.rules);
    return level;
}

/* High for a parameter that completes rules or nearly does; among equals, for few values. */
static double urgency(const struct group *group, size_t level)
{
    double score = 1e-6 / group->all->parameters[group->order[level]].count;
    for (size_t i = 0; i < group->levels[level].rule_count; i++) {
        const struct rule *rule = group->levels[level].rules[i];
        double unset = progress_of(group, rule)->unset;
        score += (unset < rule->slot_count ? 2 : 1) / (unset * unset);
    }
    return score;
}

static void choose_order(struct group *group)
{
    group_begin(group, NOTHING_FIXED);
    for (size_t level = 0; level < group->level_count; level++) {
        size_t best = level;
        double best_score = 0;
        for (size_t other = level; other < group->level_count; other++) {
            double score = urgency(group, other);
            if (score > best_score) {
                best = other;
                best_score = score;
            }
        }
        size_t parameter = group->order[best];
        struct level chosen = group->levels[best];
        group->order[best] = group->order[level];
        group->levels[best] = group->levels[level];
        group->order[level] = parameter;
        group->levels[level] = chosen;
        group_enter(group, level);
    }
}

static void group_init(struct group *group, struct rules *rules, size_t rule_count, size_t *leaders,
                       size_t leader)
{
    group->all = rules;
    group->rules = xcalloc(rule_count, sizeof *group->rules);
    group->progress = xcalloc(rule_count, sizeof *group->progress);
    group->order = xcalloc(rules->parameter_count, sizeof *group->order);
    group->levels = xcalloc(rules->parameter_count, sizeof *group->levels);
    for (const struct rule *rule = rules->items; rule < rules->items + rule_count; rule++)
        if (rule->slot_count && leader_of(leaders, rule->slots[0]) == leader)
            group->rules[group->rule_count++] = rule;
    for (size_t i = 0; i < rules->parameter_count; i++) {
        if (leader_of(leaders, i) != leader)
            continue;
        group->order[group->level_count] = i;
        group->levels[group->level_count++] = level_of(group, i);
    }
    choose_order(group);
}

struct group *groups_new(struct rules *rules, size_t rule_count, size_t *count)
{
    size_t leaders[JOB_MAX_PARAMETERS] = {0};
    bool used[JOB_MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < rules->parameter_count; i++)
        leaders[i] = i;
    for (const struct rule *rule = rules->items; rule < rules->items + rule_count; rule++) {
        for (size_t i = 0; i < rule->slot_count; i++) {
            size_t leader = leader_of(leaders, rule->slots[0]);
            leaders[leader_of(leaders, rule->slots[i])] = leader;
            used[rule->slots[i]] = true;
        }
    }
    struct group *groups = xcalloc(rules->parameter_count, sizeof *groups);
    *count = 0;
    for (size_t i = 0; i < rules->parameter_count; i++)
        if (used[i] && leaders[i] == i)
            group_init(&groups[(*count)++], rules, rule_count, leaders, i);
    return groups;
}

void groups_free(struct group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct group *group = &groups[i];
        for (size_t level = 0; group->levels && level < group->level_count; level++)
            free(group->levels[level].rules);
        diagram_free(group->diagram);
        free(group->order);
        free(group->levels);
        free(group->rules);
        free(group->progress);
        free(group->known);
    }
    free(groups);
}

bool group_contains(struct group *group, const uint32_t *config)
{
    if (group->diagram)
        return diagram_contains(group->diagram, config);
    const struct rule *faulty = NULL;
    for (size_t i = 0; i < group->rule_count; i++) {
        enum ruling ruling = rules_judge(group->all, group->rules[i], config);
        if (ruling == RULING_FALSE)
            return false;
        if (ruling == RULING_ERROR && !faulty)
            faulty = group->rules[i];
    }
    if (faulty)
        rules_blame(group->all, faulty, config);
    return !faulty;
}

void group_begin(struct group *group, const bool *fixed)
{
    for (size_t i = 0; i < group->rule_count; i++) {
        const struct rule *rule = group->rules[i];
        size_t unset = rule->slot_count;
        for (size_t s = 0; s < rule->slot_count; s++)
            unset -= fixed[rule->slots[s]];
        *progress_of(group, rule) = (struct progress){unset, SIZE_MAX};
    }
    for (size_t level = 0; level < group->level_count; level++)
        group->set[group->order[level]] = fixed[group->order[level]];
    group->all->work += group->rule_count + group->level_count;
}

void group_enter(struct group *group, size_t level)
{
    group->set[group->order[level]] = true;
    for (size_t i = 0; i < group->levels[level].rule_count; i++)
        progress_of(group, group->levels[level].rules[i])->unset--;
}

void group_leave(struct group *group, size_t level)
{
    group->set[group->order[level]] = false;
    for (size_t i = 0; i < group->levels[level].rule_count; i++)
        progress_of(group, group->levels[level].rules[i])->unset++;
}

bool group_is_unbound(const struct group *group, size_t level)
{
    for (size_t i = 0; i < group->rule_count; i++) {
        const struct progress *progress = progress_of(group, group->rules[i]);
        if (progress->unset > 0 && progress->unset < group->rules[i]->slot_count &&
            progress->settled_at >= level)
            return false;
    }
    return true;
}

static enum ruling judge_so_far(struct group *group, const struct rule *rule,
                                const uint32_t *config)
{
    return progress_of(group, rule)->unset ? rules_foresee(group->all, rule, group->set, config)
                                           : rules_judge(group->all, rule, config);
}

bool group_admits(struct group *group, size_t level, const uint32_t *config,
                  const struct rule **faulty)
{
    group->all->work += 2 + group->levels[level].rule_count;
    for (size_t i = 0; i < group->levels[level].rule_count; i++) {
        const struct rule *rule = group->levels[level].rules[i];
        struct progress *progress = progress_of(group, rule);
        if (progress->settled_at < level)
            continue;
        enum ruling ruling = judge_so_far(group, rule, config);
        progress->settled_at = ruling == RULING_TRUE ? level : SIZE_MAX;
        if (ruling == RULING_FALSE)
            return false;
        if (ruling == RULING_ERROR && !*faulty)
            *faulty = rule;
    }
    return true;
}

struct attempt {
    struct group *group;
    const bool *fixed;
    uint64_t deadline;
    uint32_t *config;
};

/* The `step`th of start, start + 1, start - 1, start + 2 and so on that lies in [0, count). */
static uint32_t outwards(size_t start, size_t step, size_t count)
{
    if (step > 2 * start)
        return step;
    if (step > 2 * (count - 1 - start))
        return count - 1 - step;
    return step % 2 ? start + (step + 1) / 2 : start - step / 2;
}

static enum completion backtrack(const struct attempt *attempt, size_t level)
{
    struct group *group = attempt->group;
    uint32_t *config = attempt->config;
    while (level < group->level_count && attempt->fixed[group->order[level]])
        level++;
    if (level == group->level_count)
        return group_contains(group, config) ? COMPLETION_FOUND : COMPLETION_NONE;

    size_t parameter = group->order[level], count = group->all->parameters[parameter].count;
    uint32_t start = config[parameter];
    enum completion result = COMPLETION_NONE;
    group_enter(group, level);
    for (size_t step = 0; step < count && result == COMPLETION_NONE; step++) {
        const struct rule *faulty = NULL;
        config[parameter] = outwards(start, step, count);
        if (group->all->work > attempt->deadline)
            result = COMPLETION_GAVE_UP;
        else if (group_admits(group, level, config, &faulty))
            result = backtrack(attempt, level + 1);
    }
    group_leave(group, level);
    if (result != COMPLETION_FOUND)
        config[parameter] = start;
    return result;
}

enum completion group_complete(struct group *group, const bool *fixed, uint64_t max_work,
                               uint32_t *config)
{
    if (group->diagram)
        return diagram_complete(group->diagram, fixed, config) ? COMPLETION_FOUND : COMPLETION_NONE;
    group_begin(group, fixed);
    for (size_t i = 0; i < group->rule_count; i++)
        if (judge_so_far(group, group->rules[i], config) == RULING_FALSE)
            return COMPLETION_NONE;
    return backtrack(&(struct attempt){group, fixed, group->all->work + max_work, config}, 0);
}
