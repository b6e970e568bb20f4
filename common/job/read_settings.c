/* How a job is searched and timed. */
#include "common/job/reader.h"

#include <string.h>

#include "common/base/mem.h"

enum {
    DEFAULT_CANDIDATES = 200,
    DEFAULT_POPULATION = 40,
    DEFAULT_GENERATIONS = 20,
    MIN_POPULATION = 4, /* a member and the three that its trial is made of */
    MAX_POPULATION = 10000,
    MAX_GENERATIONS = 1000000
};

static const double MIN_SECONDS = 0.001, MAX_SECONDS = 1e9;
static const char *const STRATEGIES[] = {"auto", "evolution", "random", "exhaustive"};

const char *strategy_name(enum strategy strategy)
{
    return STRATEGIES[strategy];
}

bool strategy_from_name(const char *name, enum strategy *out)
{
    for (size_t i = 0; name && i < COUNT_OF(STRATEGIES); i++) {
        if (strcmp(name, STRATEGIES[i]) == 0) {
            *out = (enum strategy)i;
            return true;
        }
    }
    return false;
}

struct search_settings search_settings_default(void)
{
    return (struct search_settings){.strategy = STRATEGY_AUTO,
                                    .population = DEFAULT_POPULATION,
                                    .generations = DEFAULT_GENERATIONS,
                                    .crossover = 0.8};
}

uint64_t search_settings_budget(const struct search_settings *settings)
{
    if (settings->strategy == STRATEGY_EVOLUTION)
        return (uint64_t)settings->population * settings->generations;
    return settings->strategy == STRATEGY_EXHAUSTIVE ? UINT64_MAX : DEFAULT_CANDIDATES;
}

static bool read_search(struct reader *reader, const cJSON *node, struct search_settings *out)
{
    static const char *const KEYS[] = {"strategy",    "seed",      "population",
                                       "generations", "crossover", NULL};
    *out = search_settings_default();
    int strategy = out->strategy;
    uint64_t population = out->population, generations = out->generations;
    out->has_seed = json_get(node, "seed") != NULL;
    bool ok =
        reader_check_keys(reader, node, KEYS) &&
        reader_choice(reader, json_get(node, "strategy"), "strategy", STRATEGIES,
                      COUNT_OF(STRATEGIES), &strategy) &&
        reader_integer(reader, json_get(node, "seed"), 0, UINT64_MAX, &out->seed) &&
        reader_integer(reader, json_get(node, "population"), MIN_POPULATION, MAX_POPULATION,
                       &population) &&
        reader_integer(reader, json_get(node, "generations"), 1, MAX_GENERATIONS, &generations) &&
        reader_number(reader, json_get(node, "crossover"), 0, 1, &out->crossover);
    out->strategy = (enum strategy)strategy;
    out->population = population;
    out->generations = generations;
    return ok;
}

static bool read_budget(struct reader *reader, const cJSON *node, struct job *job)
{
    static const char *const KEYS[] = {"candidates", "seconds", "patience", NULL};
    bool all = strcmp(json_string(node, "candidates", ""), "all") == 0;
    uint64_t usual = search_settings_budget(&job->search);
    bool unlimited = all || usual == UINT64_MAX || job->configs_are_space;
    job->budget_candidates = unlimited ? UINT64_MAX : job->config_count + usual;
    job->budget_patience = UINT64_MAX;
    return reader_check_keys(reader, node, KEYS) &&
           reader_integer(reader, all ? NULL : json_get(node, "candidates"), 1, INT64_MAX,
                          &job->budget_candidates) &&
           reader_integer(reader, json_get(node, "patience"), 1, INT64_MAX,
                          &job->budget_patience) &&
           reader_number(reader, json_get(node, "seconds"), MIN_SECONDS, MAX_SECONDS,
                         &job->budget_seconds);
}

static bool read_timeouts(struct reader *reader, const cJSON *node, struct job *job)
{
    static const char *const KEYS[] = {"compile_seconds", "run_seconds", "wait_seconds", NULL};
    job->compile_seconds = job->language->compile_seconds;
    job->run_seconds = job->language->run_seconds;
    return reader_check_keys(reader, node, KEYS) &&
           reader_number(reader, json_get(node, "compile_seconds"), MIN_SECONDS, MAX_SECONDS,
                         &job->compile_seconds) &&
           reader_number(reader, json_get(node, "run_seconds"), MIN_SECONDS, MAX_SECONDS,
                         &job->run_seconds) &&
           reader_number(reader, json_get(node, "wait_seconds"), 0, MAX_SECONDS,
                         &job->wait_seconds);
}

static bool read_timing(struct reader *reader, const cJSON *node, struct job *job)
{
    static const char *const KEYS[] = {"cache", "load", NULL};
    static const char *const CACHES[] = {"cold", "warm"}, *const LOADS[] = {"burst", "steady"};
    const cJSON *load = json_get(node, "load");
    int warm = 0, steady = 0;
    bool ok =
        reader_check_keys(reader, node, KEYS) &&
        reader_choice(reader, json_get(node, "cache"), "cache", CACHES, COUNT_OF(CACHES), &warm) &&
        reader_choice(reader, load, "load", LOADS, COUNT_OF(LOADS), &steady);
    job->warm_cache = warm;
    job->steady_load = steady;
    if (ok && steady && job->language->has_command)
        return reader_fail(reader, load,
                           "a command times itself, so it must also keep up its own load");
    return ok;
}

bool read_settings(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *root = reader->root;
    return read_search(reader, json_get(root, "search"), &job->search) &&
           read_budget(reader, json_get(root, "budget"), job) &&
           read_timeouts(reader, json_get(root, "timeouts"), job) &&
           read_timing(reader, json_get(root, "timing"), job);
}
