/*
 * A distance is a sum over the constants, so any one of them bounds it from below. The answers are
 * sorted by the constant with the most values, and a search goes outwards until that bound is
 * beyond the nearest so far.
 */
#include "client/neighbours.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/nearest.h"

struct neighbour {
    const cJSON *answer, *problem;
    double position; /* 0 unless the axis is a positive number here; only those give a bound */
    size_t place, config;
};

struct neighbours {
    cJSON *answers;
    const char *axis;
    struct neighbour *sorted;
    size_t count, config_count;
};

struct search {
    const struct job *job;
    bool *is_invalid; /* for each config */
    size_t configs_left;
    const struct neighbour *nearest;
    double distance;
    cJSON *answer;
};

static const char *choose_axis(const cJSON *answers)
{
    const char *axis = "";
    const cJSON *constant, *answer;
    size_t most = 0;
    cJSON_ArrayForEach (constant, json_get(answers->child, "problem")) {
        struct numbering values = {0};
        cJSON_ArrayForEach (answer, answers) {
            const cJSON *value = json_get(json_get(answer, "problem"), constant->string);
            if (cJSON_IsNumber(value) && value->valuedouble > 0)
                numbering_add_json(&values, value, NULL);
        }
        if (values.count > most) {
            most = values.count;
            axis = constant->string;
        }
        numbering_clear(&values);
    }
    return axis;
}

static double position_of(const struct neighbours *neighbours, const cJSON *problem)
{
    return fmax(json_number(problem, neighbours->axis, 0), 0);
}

static int compare_positions(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

struct neighbours *neighbours_new(cJSON *answers)
{
    struct neighbours *neighbours = xcalloc(1, sizeof *neighbours);
    struct numbering configs = {0};
    const cJSON *answer;
    neighbours->answers = answers;
    neighbours->axis = choose_axis(answers);
    neighbours->sorted = xcalloc((size_t)cJSON_GetArraySize(answers), sizeof(struct neighbour));
    cJSON_ArrayForEach (answer, answers) {
        const cJSON *problem = json_get(answer, "problem");
        struct neighbour *added = &neighbours->sorted[neighbours->count];
        *added = (struct neighbour){answer, problem, position_of(neighbours, problem),
                                    neighbours->count++, 0};
        numbering_add_json(&configs, json_get(json_get(answer, "best"), "config"), &added->config);
    }
    neighbours->config_count = configs.count;
    numbering_clear(&configs);
    qsort(neighbours->sorted, neighbours->count, sizeof(struct neighbour), compare_positions);
    return neighbours;
}

void neighbours_free(struct neighbours *neighbours)
{
    if (!neighbours)
        return;
    cJSON_Delete(neighbours->answers);
    free(neighbours->sorted);
    free(neighbours);
}

const cJSON *neighbours_first(const struct neighbours *neighbours)
{
    return neighbours->answers->child;
}

/* The first that lies beyond `position`, or `count`. */
static size_t first_beyond(const struct neighbours *neighbours, double position)
{
    size_t low = 0, high = neighbours->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (neighbours->sorted[middle].position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False once no neighbour that lies further from `position` can be the answer. */
static bool consider(struct search *search, const struct neighbour *neighbour, double position)
{
    if (search->is_invalid[neighbour->config])
        return search->configs_left > 0;
    if (position > 0 && fabs(log(position / neighbour->position)) > search->distance)
        return false;
    double distance = nearest_distance(search->job->problem, neighbour->problem);
    if (!(distance < search->distance || (distance == search->distance && search->nearest &&
                                          neighbour->place < search->nearest->place)))
        return true;
    cJSON *only = cJSON_CreateArray();
    cJSON_AddItemToArray(only, cJSON_CreateObjectReference(neighbour->answer->child));
    cJSON *answer = nearest_answer(search->job, only);
    cJSON_Delete(only);
    if (!answer) {
        search->is_invalid[neighbour->config] = true;
        return --search->configs_left > 0;
    }
    cJSON_Delete(search->answer);
    search->answer = answer;
    search->nearest = neighbour;
    search->distance = distance;
    return true;
}

cJSON *neighbours_answer(const struct neighbours *neighbours, const struct job *job)
{
    struct search search = {.job = job,
                            .is_invalid = xcalloc(neighbours->config_count, sizeof(bool)),
                            .configs_left = neighbours->config_count,
                            .distance = INFINITY};
    double position = position_of(neighbours, job->problem);
    size_t positive = first_beyond(neighbours, 0), above = first_beyond(neighbours, position);
    for (size_t below = above; below > positive || above < neighbours->count;) {
        if (below > positive && !consider(&search, &neighbours->sorted[--below], position))
            below = positive;
        if (above < neighbours->count && !consider(&search, &neighbours->sorted[above++], position))
            above = neighbours->count;
    }
    for (size_t i = 0; i < positive; i++)
        consider(&search, &neighbours->sorted[i], 0);
    free(search.is_invalid);
    return search.answer;
}
