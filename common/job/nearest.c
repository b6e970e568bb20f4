#include "common/job/nearest.h"

#include <math.h>
#include <stdlib.h>

#include "common/job/config.h"
#include "common/job/plan.h"

double nearest_distance(const cJSON *a, const cJSON *b)
{
    if (cJSON_IsNumber(a) && cJSON_IsNumber(b)) {
        double x = a->valuedouble, y = b->valuedouble;
        return x * y > 0 ? fabs(log(x / y)) : fabs(asinh(x) - asinh(y));
    }
    bool objects = cJSON_IsObject(a) && cJSON_IsObject(b);
    if (!objects && !(cJSON_IsArray(a) && cJSON_IsArray(b)))
        return a && b && json_equal(a, b) ? 0 : INFINITY;
    double sum = 0;
    const cJSON *left = a->child, *right = b->child;
    for (; left && right; left = left->next, right = right->next)
        sum += nearest_distance(left, objects ? json_get(b, left->string) : right);
    return left || right ? INFINITY : sum;
}

static bool meets_constraints(const struct job *job, const uint32_t *config)
{
    struct err err;
    struct value *values = config_values(job, config);
    bool met = true;
    for (size_t i = 0; met && i < job->parameter_count; i++)
        met = config[i] < job->parameters[i].count;
    for (size_t i = 0; met && i < job->constraint_count; i++) {
        if (!expr_eval_truth(job->constraints[i], values, &met, &err))
            met = false;
    }
    free(values);
    return met;
}

static bool is_usable(const struct job *job, const cJSON *answer)
{
    struct err err;
    const cJSON *winner = json_get(json_get(answer, "best"), "config");
    uint32_t *config = winner ? config_from_json(job, winner, &err) : NULL;
    struct plan *plan =
        config && meets_constraints(job, config) ? plan_new(job, config, &err) : NULL;
    bool usable = plan && plan_fits(plan, NULL, &err);
    plan_free(plan);
    free(config);
    return usable;
}

cJSON *nearest_answer(const struct job *job, const cJSON *answers)
{
    const cJSON *answer, *nearest = NULL;
    double least = INFINITY;
    cJSON_ArrayForEach (answer, answers) {
        double away = nearest_distance(job->problem, json_get(answer, "problem"));
        if (away < least && is_usable(job, answer)) {
            least = away;
            nearest = answer;
        }
    }
    if (!nearest)
        return NULL;
    cJSON *copy = json_copy(nearest);
    json_set_string(copy, "match", "nearest");
    json_set_flag(copy, "measured", false);
    json_set(copy, "tuned_problem", json_copy(json_get(nearest, "problem")));
    json_set(copy, "problem", json_copy(job->problem));
    /* Only the winner was checked against this problem. */
    json_set(copy, "ties", cJSON_CreateArray());
    return copy;
}
