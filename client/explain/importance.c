#include "client/explain/importance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/job/config.h"
#include "common/search/relevance.h"

enum {
    MAX_RESULTS = 192,
    FOLDS = 4,
    STEPS = 30,
    PROBE_BLOCKS = 8
};

/* A model that predicts less of the variance of results that it has not seen ranks nothing. */
static const double LEAST_PREDICTED = 0.4;

struct result {
    uint32_t *config;
    double time_ms;
};

struct sample {
    struct result *items;
    size_t count;
};

struct fit {
    struct relevance relevance;
    struct block block;
    float mean;
};

struct share {
    size_t parameter;
    double variance;
};

/* A default may have values that are not searched, which the model has no place for. */
static bool is_searched(const struct job *job, const uint32_t *config)
{
    for (size_t i = 0; i < job->parameter_count; i++)
        if (config[i] >= job->parameters[i].count)
            return false;
    return true;
}

/* Those that worked, in a random order, so that any part of them is a fair sample. */
static struct sample read_results(const struct job *job, const cJSON *candidates, struct rng *rng)
{
    struct sample results = {xcalloc(cJSON_GetArraySize(candidates) + 1, sizeof(struct result)), 0};
    const cJSON *record;
    cJSON_ArrayForEach (record, candidates) {
        struct err err;
        struct result result = {config_from_json(job, json_get(record, "config"), &err),
                                json_number(record, "time_ms", 0)};
        if (!result.config || !is_searched(job, result.config) || result.time_ms <= 0 ||
            strcmp(json_string(record, "outcome", ""), "ok") != 0) {
            free(result.config);
            continue;
        }
        size_t place = rng_below(rng, results.count + 1);
        results.items[results.count++] = results.items[place];
        results.items[place] = result;
    }
    return results;
}

/* To all results but every FOLDSth from `fold` on; a `fold` of FOLDS leaves none out. */
static struct fit *fit_new(const struct job *job, struct sample results, const float *speeds,
                           size_t fold)
{
    struct fit *fit = xcalloc(1, sizeof *fit);
    const uint32_t *configs[MAX_RESULTS];
    float targets[MAX_RESULTS];
    size_t count = 0;
    for (size_t i = 0; i < results.count; i++) {
        if (i % FOLDS == fold)
            continue;
        configs[count] = results.items[i].config;
        fit->mean += targets[count++] = speeds[i];
    }
    fit->mean /= (float)count;
    for (size_t i = 0; i < count; i++)
        targets[i] -= fit->mean;
    relevance_init(&fit->relevance, job->parameters, job->parameter_count);
    relevance_fit(&fit->relevance, configs, targets, count, STEPS);
    model_fit(fit->relevance.model, targets);
    block_init(&fit->block, fit->relevance.model);
    return fit;
}

static void fit_free(struct fit *fit)
{
    block_clear(&fit->block);
    relevance_clear(&fit->relevance);
    free(fit);
}

/* The share of the speeds' variance that fits to the other results predict. */
static double cross_validate(const struct job *job, struct sample results, const float *speeds)
{
    double errors = 0, spread = 0;
    for (size_t fold = 0; fold < FOLDS; fold++) {
        struct fit *fit = fit_new(job, results, speeds, fold);
        for (size_t i = fold; i < results.count; i += FOLDS) {
            float means[BLOCK_LANES], variances[BLOCK_LANES];
            block_set(&fit->block, fit->relevance.model, 0, results.items[i].config);
            model_predict(fit->relevance.model, &fit->block, means, variances);
            errors += pow(speeds[i] - fit->mean - means[0], 2);
            spread += pow(speeds[i] - fit->mean, 2);
        }
        fit_free(fit);
    }
    return errors < spread ? 1 - errors / spread : 0;
}

/* The distinct values of a parameter among the results. */
static size_t list_values(struct sample results, size_t parameter, uint32_t *values)
{
    size_t count = 0;
    for (size_t i = 0; i < results.count; i++) {
        size_t known = 0;
        values[count] = results.items[i].config[parameter];
        while (values[known] != values[count])
            known++;
        count += known == count;
    }
    return count;
}

/* How the predicted speeds of the results vary when the parameter alone takes any of its values. */
static double variance_by(const struct job *job, struct sample results, struct fit *fit,
                          size_t parameter, struct rng *rng)
{
    uint32_t values[MAX_RESULTS], config[JOB_MAX_PARAMETERS];
    size_t value_count = list_values(results, parameter, values);
    double sum = 0;
    for (size_t block = 0; block < PROBE_BLOCKS; block++) {
        float means[BLOCK_LANES], variances[BLOCK_LANES];
        for (size_t lane = 0; lane < BLOCK_LANES; lane++) {
            size_t pair = (block * BLOCK_LANES + lane) / 2;
            memcpy(config, results.items[pair % results.count].config,
                   job->parameter_count * sizeof *config);
            config[parameter] = values[rng_below(rng, value_count)];
            block_set(&fit->block, fit->relevance.model, lane, config);
        }
        model_predict(fit->relevance.model, &fit->block, means, variances);
        for (size_t lane = 0; lane < BLOCK_LANES; lane += 2)
            sum += pow(means[lane] - means[lane + 1], 2);
    }
    return sum;
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    if (a->variance != b->variance)
        return a->variance > b->variance ? -1 : 1;
    return (a->parameter > b->parameter) - (a->parameter < b->parameter);
}

static void add_shares(const struct job *job, struct sample results, const float *speeds,
                       struct rng *rng, cJSON *list)
{
    struct fit *fit = fit_new(job, results, speeds, FOLDS);
    struct share shares[JOB_MAX_PARAMETERS];
    uint32_t values[MAX_RESULTS];
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < job->parameter_count; i++) {
        if (list_values(results, i, values) < 2)
            continue;
        shares[count] = (struct share){i, variance_by(job, results, fit, i, rng)};
        total += shares[count++].variance;
    }
    qsort(shares, count, sizeof *shares, compare_shares);
    for (size_t i = 0; i < count; i++) {
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "name", job->parameters[shares[i].parameter].name);
        json_set_number(entry, "share", round(1000 * shares[i].variance / total) / 1000);
        cJSON_AddItemToArray(list, entry);
    }
    fit_free(fit);
}

static void rank(const struct job *job, struct sample results, struct rng *rng, cJSON *json)
{
    float speeds[MAX_RESULTS];
    double best_ms = INFINITY;
    for (size_t i = 0; i < results.count; i++)
        best_ms = fmin(best_ms, results.items[i].time_ms);
    for (size_t i = 0; i < results.count; i++)
        speeds[i] = (float)(best_ms / results.items[i].time_ms);
    double predicted = cross_validate(job, results, speeds);
    json_set_number(json, "predicted", round(100 * predicted) / 100);
    if (predicted >= LEAST_PREDICTED)
        add_shares(job, results, speeds, rng, json_get(json, "parameters"));
}

cJSON *importance_new(const struct job *job, const cJSON *results)
{
    size_t tunable = 0;
    for (size_t i = 0; i < job->parameter_count; i++)
        tunable += job->parameters[i].count > 1;
    if (tunable < 2)
        return NULL;
    struct rng rng = {0};
    struct sample all = read_results(job, json_get(results, "candidates"), &rng);
    struct sample sample = {all.items, all.count < MAX_RESULTS ? all.count : MAX_RESULTS};
    cJSON *json = cJSON_CreateObject();
    json_set_integer(json, "results", (int64_t)sample.count);
    json_set(json, "parameters", cJSON_CreateArray());
    if (sample.count >= IMPORTANCE_MIN_RESULTS)
        rank(job, sample, &rng, json);
    for (size_t i = 0; i < all.count; i++)
        free(all.items[i].config);
    free(all.items);
    return json;
}
