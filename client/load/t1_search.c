/* A T1 file's search method and budget. */
#include <math.h>

#include "client/load/t1.h"
#include "common/base/mem.h"
#include "common/space/space.h"

static const struct {
    const char *theirs, *ours;
} STRATEGIES[] = {
    {"Deterministic", "exhaustive"},
    {"brute_force", "exhaustive"},
    {"Random", "random"},
    {"random_sample", "random"},
    {"diff_evo", "evolution"},
    {"genetic_algorithm", "evolution"},
};

static void read_strategy(struct t1 *t1, const cJSON *search)
{
    for (size_t i = 0; i < COUNT_OF(STRATEGIES); i++) {
        if (t1_word_is(search, "Name", STRATEGIES[i].theirs)) {
            json_set_string(json_set(t1->job, "search", cJSON_CreateObject()), "strategy",
                            STRATEGIES[i].ours);
            return;
        }
    }
    if (t1_get(search, "Name"))
        t1_warn(t1, t1_get(search, "Name"), "isotune has no strategy \"%.100s\", so it uses auto",
                t1_word(search, "Name"));
}

static bool count_configs(struct t1 *t1, double *out)
{
    const struct job *job = t1->space;
    struct space *space = space_new(job->parameters, job->parameter_count, job->constraints,
                                    job->constraint_count, t1->err);
    if (!space)
        return false;
    *out = space_size(space).valid;
    space_free(space);
    return true;
}

struct limits {
    double seconds, count, fraction;
};

static bool read_limit(struct t1 *t1, const cJSON *entry, struct limits *limits)
{
    const cJSON *node = t1_require(t1, entry, "BudgetValue");
    double value;
    if (!node)
        return false;
    if (!t1_number(node, &value) || value <= 0)
        return t1_fail(t1, node, "must be a number above 0");
    if (t1_word_is(entry, "Type", "TuningDuration"))
        limits->seconds = fmin(limits->seconds, value);
    else if (t1_word_is(entry, "Type", "ConfigurationCount"))
        limits->count = fmin(limits->count, value);
    else if (!t1_word_is(entry, "Type", "ConfigurationFraction"))
        return t1_fail(
            t1, entry,
            "its Type must be TuningDuration, ConfigurationCount or ConfigurationFraction");
    else if (value > 1)
        return t1_fail(t1, node, "a fraction must be at most 1");
    else
        limits->fraction = fmin(limits->fraction, value);
    return true;
}

/* Every entry counts, and the first that is reached ends the search. */
static bool read_budget(struct t1 *t1, const cJSON *node)
{
    struct limits limits = {INFINITY, INFINITY, INFINITY};
    bool is_list = cJSON_IsArray(node);
    double configs = 0;
    if (!node || (is_list && !node->child))
        return true;
    for (const cJSON *entry = is_list ? node->child : node; entry;
         entry = is_list ? entry->next : NULL) {
        if (!read_limit(t1, entry, &limits))
            return false;
    }
    if (isfinite(limits.fraction)) {
        if (!count_configs(t1, &configs))
            return false;
        limits.count = fmin(limits.count, limits.fraction * configs);
    }
    cJSON *budget = json_set(t1->job, "budget", cJSON_CreateObject());
    if (limits.count < 0x1p62)
        json_set_integer(budget, "candidates", (int64_t)fmax(1, round(limits.count)));
    else
        json_set_string(budget, "candidates", "all");
    if (isfinite(limits.seconds))
        json_set_number(budget, "seconds", limits.seconds);
    t1_map(t1, node, "budget");
    return true;
}

bool t1_read_search(struct t1 *t1)
{
    const cJSON *general = t1_get(t1->file, "General");
    if (t1_get(general, "Objective") && !t1_word_is(general, "Objective", "time"))
        t1_warn(t1, t1_get(general, "Objective"), "isotune always looks for the least time");
    read_strategy(t1, t1_get(t1->file, "Search"));
    return read_budget(t1, t1_get(t1->file, "Budget"));
}
