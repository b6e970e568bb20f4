/*
 * Backtracking that builds the diagram from the bottom up. What lies below a level depends only on
 * the values that rules still open have seen, so each such state is explored once. That is what
 * makes chains of constraints over 10^12 points countable.
 */
#include "common/space/count.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/space/word_map.h"

enum {
    GAVE_UP = 0,
    NODE_WORK = 20,
    EDGE_WORK = 2,
    MAX_BYTES = 24 << 20
};

struct stage {
    size_t *state; /* the earlier parameters that still matter */
    size_t state_count;
    bool can_recur;
    struct word_map node_by_state;
    struct diagram_edge *edges;
};

struct builder {
    struct group *group;
    struct diagram *diagram;
    struct stage *stages;
    uint64_t deadline;
    size_t states;
    uint32_t config[JOB_MAX_PARAMETERS];
};

/* For each parameter, the level at which the last rule that uses it is complete. */
static void find_last_uses(const struct group *group, size_t *last_use)
{
    size_t level_of[JOB_MAX_PARAMETERS] = {0};
    for (size_t level = 0; level < group->level_count; level++)
        level_of[group->order[level]] = level;
    for (size_t r = 0; r < group->rule_count; r++) {
        const struct rule *rule = group->rules[r];
        size_t last = 0;
        for (size_t i = 0; i < rule->slot_count; i++)
            if (level_of[rule->slots[i]] > last)
                last = level_of[rule->slots[i]];
        for (size_t i = 0; i < rule->slot_count; i++)
            if (last > last_use[rule->slots[i]])
                last_use[rule->slots[i]] = last;
    }
}

static struct stage *stages_new(const struct group *group)
{
    size_t last_use[JOB_MAX_PARAMETERS] = {0};
    find_last_uses(group, last_use);
    struct stage *stages = xcalloc(group->level_count, sizeof *stages);
    for (size_t level = 0; level < group->level_count; level++) {
        struct stage *stage = &stages[level];
        stage->edges =
            xcalloc(group->all->parameters[group->order[level]].count, sizeof *stage->edges);
        stage->state = xcalloc(level + 1, sizeof *stage->state);
        double states = 1;
        for (size_t i = 0; i < level; i++) {
            if (last_use[group->order[i]] < level)
                continue;
            stage->state[stage->state_count++] = group->order[i];
            states *= group->all->parameters[group->order[i]].count;
        }
        stage->can_recur =
            level > 0 && stage->state_count <= stages[level - 1].state_count && states < 0x1p63;
    }
    return stages;
}

static uint32_t explore(struct builder *builder, size_t level);

static uint32_t explore_values(struct builder *builder, size_t level)
{
    struct group *group = builder->group;
    struct diagram_edge *edges = builder->stages[level].edges;
    size_t parameter = group->order[level], count = 0;
    for (uint32_t value = 0; value < group->all->parameters[parameter].count; value++) {
        const struct rule *faulty = NULL;
        builder->config[parameter] = value;
        if (group->all->work > builder->deadline)
            return GAVE_UP;
        if (!group_admits(group, level, builder->config, &faulty))
            continue;
        uint32_t child = explore(builder, level + 1);
        if (child == GAVE_UP)
            return GAVE_UP;
        if (child == DIAGRAM_EMPTY)
            continue;
        if (faulty) {
            rules_blame(group->all, faulty, builder->config);
            return GAVE_UP;
        }
        edges[count++] = (struct diagram_edge){value, child};
    }
    group->all->work += count * EDGE_WORK;
    return diagram_add(builder->diagram, edges, count);
}

static uint32_t explore(struct builder *builder, size_t level)
{
    struct group *group = builder->group;
    if (level == group->level_count)
        return DIAGRAM_END;
    struct stage *stage = &builder->stages[level];
    bool unbound = group_is_unbound(group, level), can_recur = unbound || stage->can_recur;
    uint64_t state = unbound ? UINT64_MAX : 0;
    for (size_t i = 0; can_recur && !unbound && i < stage->state_count; i++)
        state = state * group->all->parameters[stage->state[i]].count +
                builder->config[stage->state[i]];
    group->all->work += group->rule_count / 4;
    uint32_t known = can_recur ? word_map_get(&stage->node_by_state, state) : 0;
    if (known)
        return known;
    group->all->work += NODE_WORK;
    group_enter(group, level);
    uint32_t node = explore_values(builder, level);
    group_leave(group, level);
    builder->states += can_recur;
    if (node == GAVE_UP ||
        diagram_bytes(builder->diagram) + builder->states * WORD_MAP_BYTES_EACH > MAX_BYTES)
        return GAVE_UP;
    if (can_recur)
        word_map_put(&stage->node_by_state, state, node);
    return node;
}

bool count_exactly(struct group *group, uint64_t max_work)
{
    struct builder builder = {.group = group,
                              .diagram = diagram_new(group->order, group->level_count),
                              .stages = stages_new(group),
                              .deadline = group->all->work + max_work};
    group_begin(group, NOTHING_FIXED);
    uint32_t root = explore(&builder, 0);
    for (size_t level = 0; level < group->level_count; level++) {
        word_map_clear(&builder.stages[level].node_by_state);
        free(builder.stages[level].state);
        free(builder.stages[level].edges);
    }
    free(builder.stages);
    if (root == GAVE_UP) {
        diagram_free(builder.diagram);
        return false;
    }
    diagram_finish(builder.diagram, root);
    group->diagram = builder.diagram;
    group->count = diagram_count(group->diagram);
    return true;
}
