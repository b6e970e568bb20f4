#include "daemon/tune/history.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/search/search.h"
#include "daemon/store/candidates.h"

enum {
    EARLIER_JOBS = 4,
    SEED_RANGE = 1000000000
};

uint64_t history_seed(struct tuning *tuning)
{
    const struct search_settings *search = &tuning->job->search;
    cJSON *verdict = tuning->row.verdict;
    uint64_t seed = search->seed;
    if (!search->has_seed &&
        (tuning->order.force || !json_as_u64(json_get(verdict, "seed"), &seed)))
        seed = rng_mix(uv_hrtime()) % SEED_RANGE;
    struct value number = value_of_int(seed);
    json_set(verdict, "seed", value_to_json(&number));
    json_set_string(verdict, "strategy", strategy_name(search->strategy));
    return seed;
}

static void suggest(struct tuning *tuning, const cJSON *json)
{
    struct err err;
    uint32_t *config = json ? config_from_json(tuning->job, json, &err) : NULL;
    if (config)
        searcher_suggest(tuning->trials.searcher, config);
    free(config);
}

static const cJSON *winner_of(const struct job_row *row)
{
    return json_get(json_get(row->verdict, "best"), "config");
}

/* The winner that builds have now: this job's, or that of its last version here. */
static void find_previous_winner(struct tuning *tuning, struct job_filter filter)
{
    int64_t id = 0;
    struct job_row earlier = {0};
    filter.problem = tuning->job->problem;
    filter.device = tuning->job->device.name;
    if (!winner_of(&tuning->row) && jobs_newest(tuning->db, &filter, &id, 1))
        jobs_load(tuning->db, id, &earlier);
    tuning->final.previous = json_copy(winner_of(earlier.id ? &earlier : &tuning->row));
    job_row_clear(&earlier);
}

static void warm_start(struct tuning *tuning)
{
    struct job_filter filter = {.owner = tuning->order.owner,
                                .name = tuning->job->name,
                                .except = tuning->row.id,
                                .with_winner = true};
    find_previous_winner(tuning, filter);
    suggest(tuning, tuning->final.previous);
    int64_t ids[EARLIER_JOBS];
    size_t count = jobs_newest(tuning->db, &filter, ids, COUNT_OF(ids));
    for (size_t i = 0; i < count; i++) {
        struct job_row earlier;
        jobs_load(tuning->db, ids[i], &earlier);
        suggest(tuning, winner_of(&earlier));
        job_row_clear(&earlier);
    }
    for (size_t i = 0; i < count; i++) {
        int share = (SEARCH_MAX_SUGGESTIONS - 1) / (int)count;
        cJSON *fastest = candidates_fastest(tuning->db, ids[i], share), *record;
        cJSON_ArrayForEach (record, fastest)
            suggest(tuning, json_get(record, "config"));
        cJSON_Delete(fastest);
    }
}

static void on_stored(void *context, const cJSON *json, double time_ms, bool is_twin)
{
    struct tuning *tuning = context;
    struct err err;
    uint32_t *config = config_from_json(tuning->job, json, &err);
    if (config)
        trials_count(tuning, config, time_ms, is_twin);
    if (config && isfinite(time_ms))
        trials_note_good(tuning, config);
    free(config);
}

static void start_afresh(struct tuning *tuning)
{
    candidates_remove_all(tuning->db, tuning->row.id);
    cJSON_DeleteItemFromObjectCaseSensitive(tuning->row.verdict, "reference");
    tuning->row.seconds = 0;
    /* From here on, a restart must keep what is measured. */
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &tuning->waiters, link)
        detached_drop_force(tuning->db, waiter->request);
}

static void owe_retries(struct tuning *tuning)
{
    const struct job *job = tuning->job;
    /* One that breaks a constraint waits for the reference, so that the hunt cannot take it. */
    if (job->default_config && !config_broken_constraint(job, job->default_config))
        cJSON_AddItemToArray(tuning->trials.owed, config_to_json(job, job->default_config));
    cJSON *retries = candidates_to_retry(tuning->db, tuning->row.id, job), *config;
    cJSON_ArrayForEach (config, retries) {
        candidates_remove(tuning->db, tuning->row.id, config);
        cJSON_AddItemToArray(tuning->trials.owed, json_copy(config));
    }
    cJSON_Delete(retries);
}

/* It can stay the winner only if it is timed, and not every strategy takes suggestions. */
static void owe_previous_winner(struct tuning *tuning)
{
    struct err err;
    const struct job *job = tuning->job;
    const cJSON *previous = tuning->final.previous;
    uint32_t *config = previous ? config_from_json(job, previous, &err) : NULL;
    if (config && !tuning->order.shard_count && !config_broken_constraint(job, config) &&
        (!job->configs_are_space || config_is_listed(job, config)) &&
        tuning->trials.tried + (uint64_t)cJSON_GetArraySize(tuning->trials.owed) <
            tuning->budget.candidates)
        cJSON_AddItemToArray(tuning->trials.owed, json_copy(previous));
    free(config);
}

bool history_take_up(struct tuning *tuning)
{
    struct job_row *row = &tuning->row;
    db_begin(tuning->db);
    warm_start(tuning);
    if (tuning->order.force)
        start_afresh(tuning);
    owe_retries(tuning);
    candidates_each(tuning->db, row->id, on_stored, tuning);
    owe_previous_winner(tuning);
    json_set_flag(row->verdict, "final", false);
    cJSON_DeleteItemFromObjectCaseSensitive(row->verdict, "stopped_by");
    cJSON_DeleteItemFromObjectCaseSensitive(row->verdict, "patience");
    json_set(row->verdict, "warnings", cJSON_CreateArray());
    row->exhausted = false;
    row->updated = clock_unix_s();
    jobs_save(tuning->db, row);
    return tuning_check_store(tuning);
}
