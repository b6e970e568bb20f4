#include "daemon/store/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"

enum {
    MAX_WARNINGS = 32,
    WARNING_BYTES = 1000
};

void decision_clear(struct decision *decision)
{
    free(decision->winner.config);
    free(decision->default_config.config);
    for (size_t i = 0; i < decision->tie_count; i++)
        free(decision->ties[i].config);
    for (size_t i = 0; i < decision->finalist_count; i++)
        free(decision->finalists[i].config);
}

cJSON *timed_config_to_json(const struct job *job, const struct timed_config *timed)
{
    cJSON *json = cJSON_CreateObject();
    json_set(json, "config", config_to_json(job, timed->config));
    if (timed->is_timed) {
        json_set_number(json, "time_ms", timed->time_ms);
        json_set_number(json, "spread_ms", timed->spread_ms);
    }
    return json;
}

bool summary_seed(const struct job_row *row, uint64_t *seed)
{
    return json_as_u64(json_get(row->summary, "seed"), seed);
}

void summary_set_search(struct job_row *row, enum strategy strategy, uint64_t seed)
{
    json_set(row->summary, "seed", json_new_unsigned(seed));
    json_set_string(row->summary, "strategy", strategy_name(strategy));
}

bool summary_has_reference(const struct job_row *row)
{
    return json_get(row->summary, "reference") != NULL;
}

static uint32_t *config_of(const struct job_row *row, const char *member, const struct job *job)
{
    struct err err;
    const cJSON *json = json_get(json_get(row->summary, member), "config");
    return json ? config_from_json(job, json, &err) : NULL;
}

uint32_t *summary_reference(const struct job_row *row, const struct job *job)
{
    return config_of(row, "reference", job);
}

uint32_t *summary_winner(const struct job_row *row, const struct job *job)
{
    return config_of(row, "best", job);
}

void summary_set_reference(struct job_row *row, const struct job *job, enum reference_kind kind,
                           const uint32_t *config)
{
    static const char *const KINDS[] = {"first", "config", "kernel", "files", "none"};
    cJSON *reference = json_set(row->summary, "reference", cJSON_CreateObject());
    json_set_string(reference, "kind", KINDS[kind]);
    if (config)
        json_set(reference, "config", config_to_json(job, config));
    if (kind == REFERENCE_KERNEL)
        json_set_string(reference, "kernel", job->reference.launch.kernel);
    json_set_string(reference, "checker", job->checker.function);
}

void summary_start_afresh(struct job_row *row)
{
    row->seconds = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(row->summary, "reference");
    cJSON_DeleteItemFromObjectCaseSensitive(row->summary, "searched");
    cJSON_DeleteItemFromObjectCaseSensitive(row->summary, "finalists");
}

static bool read_timed(const cJSON *json, const struct job *job, struct timed_config *out)
{
    struct err err;
    *out = (struct timed_config){
        .config = json ? config_from_json(job, json_get(json, "config"), &err) : NULL,
        .is_timed = true,
        .time_ms = json_number(json, "time_ms", 0),
        .spread_ms = json_number(json, "spread_ms", 0)};
    return out->config;
}

size_t summary_finalists(const struct job_row *row, const struct job *job,
                         struct timed_config out[DECISION_MAX_FINALISTS + 1])
{
    size_t count = read_timed(json_get(row->summary, "best"), job, out);
    const cJSON *finalist;
    cJSON_ArrayForEach (finalist, json_get(row->summary, "finalists"))
        if (count && count <= DECISION_MAX_FINALISTS)
            count += read_timed(finalist, job, &out[count]);
    return count;
}

/* A limit that is left out was none. */
void summary_set_searched(struct job_row *row, const struct job *job, const char *stopped_by)
{
    bool space_is_spent = strcmp(stopped_by, "space") == 0;
    cJSON *searched = json_set(row->summary, "searched", cJSON_CreateObject());
    json_set_string(searched, "stopped_by", stopped_by);
    json_set_flag(searched, "exhaustive", job->search.strategy == STRATEGY_EXHAUSTIVE);
    if (!space_is_spent && job->budget_candidates != UINT64_MAX)
        json_set_integer(searched, "candidates", (int64_t)job->budget_candidates);
    if (!space_is_spent && job->budget_seconds)
        json_set_number(searched, "seconds", job->budget_seconds);
    if (!space_is_spent && job->budget_patience != UINT64_MAX)
        json_set_integer(searched, "patience", (int64_t)job->budget_patience);
}

bool summary_is_searched(const struct job_row *row, const struct job *job)
{
    const cJSON *searched = json_get(row->summary, "searched");
    return searched &&
           (json_flag(searched, "exhaustive") || job->search.strategy != STRATEGY_EXHAUSTIVE) &&
           json_number(searched, "candidates", INFINITY) >= (double)job->budget_candidates &&
           json_number(searched, "seconds", INFINITY) >=
               (job->budget_seconds ? job->budget_seconds : INFINITY) &&
           json_number(searched, "patience", INFINITY) >= (double)job->budget_patience;
}

bool summary_is_private(const char *member)
{
    return !strcmp(member, "final") || !strcmp(member, "decided") || !strcmp(member, "finalists") ||
           !strcmp(member, "searched");
}

void summary_warn(struct job_row *row, const char *warning)
{
    cJSON *warnings = json_ensure_array(row->summary, "warnings"), *known;
    char *clean = text_clean(warning, strlen(warning), WARNING_BYTES);
    bool is_new = cJSON_GetArraySize(warnings) < MAX_WARNINGS;
    cJSON_ArrayForEach (known, warnings)
        is_new = is_new && !(cJSON_IsString(known) && !strcmp(known->valuestring, clean));
    if (is_new)
        cJSON_AddItemToArray(warnings, cJSON_CreateString(clean));
    free(clean);
}

void summary_reopen(struct job_row *row)
{
    json_set_flag(row->summary, "final", false);
    cJSON_DeleteItemFromObjectCaseSensitive(row->summary, "stopped_by");
    cJSON_DeleteItemFromObjectCaseSensitive(row->summary, "patience");
    json_set(row->summary, "warnings", cJSON_CreateArray());
    row->exhausted = false;
    row->updated = clock_unix_s();
}

static cJSON *reference_timing(const struct job *job, const struct decision *decision)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "launcher", job->reference.launch.kernel);
    json_set_number(json, "time_ms", decision->reference.time_ms);
    json_set_number(json, "spread_ms", decision->reference.spread_ms);
    if (decision->winner.time_ms > 0)
        json_set_number(json, "speedup", decision->reference.time_ms / decision->winner.time_ms);
    return json;
}

static bool lists_config(const cJSON *list, const cJSON *config)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (json_equal(json_get(item, "config"), config))
            return true;
    return false;
}

/* Those of earlier finals stay, since workloads with other limits may be served by them. */
static cJSON *list_finalists(const struct job *job, const struct decision *decision,
                             const cJSON *earlier)
{
    cJSON *finalists = cJSON_CreateArray();
    const cJSON *item;
    for (size_t i = 0; i < decision->finalist_count; i++)
        cJSON_AddItemToArray(finalists, timed_config_to_json(job, &decision->finalists[i]));
    cJSON_ArrayForEach (item, earlier)
        if (cJSON_GetArraySize(finalists) < DECISION_MAX_FINALISTS &&
            !lists_config(finalists, json_get(item, "config")))
            cJSON_AddItemToArray(finalists, json_copy(item));
    return finalists;
}

void summary_decide(struct job_row *row, const struct job *job, const struct decision *decision)
{
    cJSON *summary = row->summary;
    const struct timed_config *winner = &decision->winner, *usual = &decision->default_config;
    cJSON *finalists =
        winner->config ? list_finalists(job, decision, json_get(summary, "finalists")) : NULL;
    job_row_drop_winner(row);
    json_set(summary, "finalists", finalists);
    if (winner->config) {
        json_set(summary, "best", timed_config_to_json(job, winner));
        cJSON *ties = json_set(summary, "ties", cJSON_CreateArray());
        for (size_t i = 0; i < decision->tie_count; i++)
            cJSON_AddItemToArray(ties, timed_config_to_json(job, &decision->ties[i]));
    }
    if (usual->config)
        json_set_string(json_set(summary, "default", timed_config_to_json(job, usual)), "outcome",
                        outcome_name(decision->default_outcome));
    if (usual->is_timed && winner->time_ms > 0)
        json_set_number(summary, "speedup",
                        decision->default_ties ? 1 : usual->time_ms / winner->time_ms);
    if (decision->reference.is_timed)
        json_set(summary, "reference_timing", reference_timing(job, decision));
    json_set_string(summary, "varies", decision->varies);
    if (decision->majority) {
        cJSON *outvoted = json_set(summary, "outvoted", cJSON_CreateObject());
        json_set(outvoted, "config", config_to_json(job, decision->majority->config));
        json_set_integer(outvoted, "votes", decision->majority->votes);
        json_set_integer(outvoted, "against", decision->majority->against);
    }
    json_set_flag(summary, "suspect", decision->is_suspect);
    json_set_flag(summary, "final", true);
    json_set_number(summary, "decided", clock_unix_s());
    json_set_string(summary, "stopped_by", decision->stopped_by);
    if (decision->spent_patience)
        json_set_integer(summary, "patience", (int64_t)decision->spent_patience);
    row->exhausted = decision->covers_space;
}

void summary_no_config(struct err *err, const cJSON *summary, int64_t tried)
{
    const cJSON *outvoted = json_get(summary, "outvoted");
    if (!outvoted) {
        err_set(err, ERR_NO_CONFIG, "no config works, of %lld tried", (long long)tried);
        return;
    }
    char *reference = config_describe(json_get(json_get(summary, "reference"), "config"));
    char *other = config_describe(json_get(outvoted, "config"));
    err_set(err, ERR_NO_CONFIG,
            "no config wins, since the reference is outvoted: %lld configs, such as %.250s, agree "
            "on other outputs than the %lld that pass. Nobody chose that reference (%.250s), so "
            "name a config that is right as the job's \"default\" or \"reference\"",
            (long long)json_integer(outvoted, "votes", 0), other,
            (long long)json_integer(outvoted, "against", 0), reference);
    free(reference);
    free(other);
}

void summary_save_with_counts(struct db *db, struct job_row *row)
{
    candidates_summarise(db, row->id, row->summary);
    row->tried = json_integer(row->summary, "tried", 0);
    row->updated = clock_unix_s();
    jobs_save(db, row);
}
