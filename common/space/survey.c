#include "common/space/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/space/word_map.h"

enum {
    MAX_KNOWN = 512,
    MIN_STEPS = 12,
    MAX_PROBES = 20000,
    MAX_PROBE_WIDTH = 64,
    ENOUGH_HITS = 10,
    MAX_WALKS = 2000,
    STEP_WORK = 500,
    VALUE_WORK = 8,
    MAX_STEP_VALUES = 20000,
    MAX_DRAWS = 500
};

static size_t value_count(const struct group *group, size_t level)
{
    return group->all->parameters[group->order[level]].count;
}

static void remember(struct group *group, const uint32_t *config)
{
    if (group->known_count == MAX_KNOWN)
        return;
    uint32_t *known = group->known + group->known_count++ * group->level_count;
    for (size_t level = 0; level < group->level_count; level++)
        known[level] = config[group->order[level]];
}

static void draw_raw(const struct group *group, struct rng *rng, uint32_t *config)
{
    for (size_t level = 0; level < group->level_count; level++)
        config[group->order[level]] = rng_below(rng, value_count(group, level));
}

/* Gives a level one of its admissible values, and returns about how many there are. */
static double probe_level(struct group *group, size_t level, struct rng *rng, uint32_t *config)
{
    size_t count = value_count(group, level), parameter = group->order[level];
    size_t width = count < MAX_PROBE_WIDTH ? count : MAX_PROBE_WIDTH, admitted = 0;
    uint32_t chosen = 0;
    for (size_t i = 0; i < width; i++) {
        const struct rule *faulty = NULL;
        config[parameter] = width == count ? i : rng_below(rng, count);
        if (group_admits(group, level, config, &faulty) && rng_below(rng, ++admitted) == 0)
            chosen = config[parameter];
    }
    config[parameter] = chosen;
    return (double)admitted * count / width;
}

/* Knuth's estimator: the product of the choices on a random path has the count as its mean. */
static double probe(struct group *group, struct rng *rng, uint32_t *config)
{
    double weight = 1;
    group_begin(group, NOTHING_FIXED);
    for (size_t level = 0; level < group->level_count && weight > 0; level++) {
        group_enter(group, level);
        double choices = probe_level(group, level, rng, config);
        weight = choices > 0 ? weight * choices : 0;
    }
    return weight > 0 && group_contains(group, config) ? weight : 0;
}

/* Backtracks from the first values, the last values, and then from random ones. */
static void find_valid_configs(struct group *group, struct rng *rng, uint64_t max_work)
{
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    uint64_t deadline = group->all->work + max_work;
    for (size_t round = 0; group->all->work < deadline && group->known_count < ENOUGH_HITS;
         round++) {
        draw_raw(group, rng, config);
        for (size_t level = 0; round < 2 && level < group->level_count; level++)
            config[group->order[level]] = round * (value_count(group, level) - 1);
        enum completion result =
            group_complete(group, NOTHING_FIXED, max_work / (round < 2 ? 4 : 64), config);
        if (result == COMPLETION_NONE)
            return;
        if (result == COMPLETION_FOUND)
            remember(group, config);
    }
}

/* Moves one parameter, a little or anywhere, and lets two others make up for it if they can. */
static void walk_one_step(struct group *group, struct rng *rng, uint32_t *config)
{
    bool fixed[JOB_MAX_PARAMETERS];
    uint64_t work = STEP_WORK;
    memset(fixed, true, sizeof fixed);
    for (int i = 0; i < 2; i++) {
        size_t helper = rng_below(rng, group->level_count);
        fixed[group->order[helper]] = false;
        work += value_count(group, helper) < MAX_STEP_VALUES
                    ? VALUE_WORK * value_count(group, helper)
                    : 0;
    }
    size_t level = rng_below(rng, group->level_count), parameter = group->order[level];
    size_t count = value_count(group, level);
    size_t distance =
        1 + rng_below(rng, 1 + (count >> rng_below(rng, 64 - __builtin_clzll(count))));
    uint32_t before = config[parameter];
    config[parameter] = (before + (rng_below(rng, 2) ? distance : 2 * count - distance)) % count;
    fixed[parameter] = true;
    if (group_complete(group, fixed, work, config) != COMPLETION_FOUND)
        config[parameter] = before;
}

static void walk(struct group *group, struct rng *rng, uint32_t *config)
{
    const uint32_t *start = group->known + rng_below(rng, group->known_count) * group->level_count;
    for (size_t level = 0; level < group->level_count; level++)
        config[group->order[level]] = start[level];
    for (size_t step = 0; step < MIN_STEPS + group->level_count; step++)
        walk_one_step(group, rng, config);
}

/* Walks until the deadline, and estimates the count by how often two walks end alike. */
static double count_by_walks(struct group *group, struct rng *rng, uint64_t max_work)
{
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    uint64_t deadline = group->all->work + max_work;
    struct word_map visits = {0};
    double walks = 0, meetings = 0;
    while (walks < MAX_WALKS && group->all->work < deadline) {
        walk(group, rng, config);
        uint64_t key = 0;
        for (size_t level = 0; level < group->level_count; level++)
            key = rng_mix(key + config[group->order[level]] + 1);
        uint32_t earlier = word_map_get(&visits, key);
        word_map_put(&visits, key, earlier + 1);
        if (!earlier)
            remember(group, config);
        meetings += earlier;
        walks++;
    }
    double count = fmax(visits.count, walks * (walks - 1) / (2 * (meetings + 1)));
    word_map_clear(&visits);
    return count;
}

void survey_group(struct group *group, uint64_t max_work)
{
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    struct rng rng = {1};
    uint64_t deadline = group->all->work + max_work / 3;
    double total = 0, probes = 0, raw = 1;
    group->known = xcalloc(MAX_KNOWN, group->level_count * sizeof *group->known);
    do {
        double weight = probe(group, &rng, config);
        if (weight > 0)
            remember(group, config);
        total += weight;
    } while (++probes < MAX_PROBES && group->all->work < deadline);
    group->count = total / probes;

    if (group->known_count < ENOUGH_HITS) {
        find_valid_configs(group, &rng, max_work / 3);
        /* The first round serves to spread the known configs out. */
        for (int round = 0; round < 2 && group->known_count > 0; round++)
            group->count = fmax(group->count, count_by_walks(group, &rng, max_work / 2));
    }
    for (size_t level = 0; level < group->level_count; level++)
        raw *= value_count(group, level);
    if (group->known_count > 0)
        group->count = fmin(raw, fmax(1, round(group->count)));
    group->density = group->count / raw;
}

void survey_sample(struct group *group, struct rng *rng, uint32_t *config)
{
    for (int draw = 0; draw < MAX_DRAWS && group->density * MAX_DRAWS > 1; draw++) {
        draw_raw(group, rng, config);
        if (group_contains(group, config))
            return;
    }
    walk(group, rng, config);
}
