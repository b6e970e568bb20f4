#include "daemon/tune/history.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/key.h"

enum {
    EARLIER_JOBS = 4,
    SEED_RANGE = 1000000000
};

uint64_t history_seed(const struct study *study)
{
    uint64_t seed = study->job->search.seed;
    if (study->job->search.has_seed || (!study->order.force && summary_seed(&study->row, &seed)))
        return seed;
    return rng_mix((uint64_t)(study->now_s * 1e9)) % SEED_RANGE;
}

/* As a config of this job; NULL if it has none, or that is not one. */
static uint32_t *winner_of(const struct study *study, int64_t id)
{
    struct job_row row;
    jobs_load(study->results.db, id, &row);
    uint32_t *winner = summary_winner(&row, study->job);
    job_row_clear(&row);
    return winner;
}

static struct job_filter earlier_jobs(const struct study *study)
{
    return (struct job_filter){.owner = study->order.owner,
                               .name = study->job->name,
                               .except = study->row.id,
                               .with_winner = true};
}

/* This job's, that of its last version for the same problem and device, or the client's. */
static uint32_t *previous_winner(const struct study *study)
{
    uint32_t *own = summary_winner(&study->row, study->job);
    struct job_filter filter = earlier_jobs(study);
    filter.problem = study->job->problem;
    filter.device = study->job->device.name;
    int64_t id = 0;
    if (!own && jobs_newest(study->results.db, &filter, &id, 1))
        own = winner_of(study, id);
    return own || !study->order.previous ? own : config_copy(study->job, study->order.previous);
}

/* The winners of the last few jobs of this name, and then their runners-up. */
static void suggest_earlier_leaders(const struct study *study, struct searcher *searcher)
{
    struct job_filter filter = earlier_jobs(study);
    int64_t ids[EARLIER_JOBS];
    size_t count = jobs_newest(study->results.db, &filter, ids, COUNT_OF(ids));
    for (size_t i = 0; i < count; i++) {
        uint32_t *winner = winner_of(study, ids[i]);
        if (winner)
            searcher_suggest(searcher, winner);
        free(winner);
    }
    for (size_t i = 0; i < count; i++) {
        struct results earlier = {study->results.db, ids[i], study->job};
        struct record_list fastest =
            results_fastest(&earlier, (SEARCH_MAX_SUGGESTIONS - 1) / (int)count);
        for (size_t j = 0; j < fastest.count; j++)
            if (fastest.items[j].config)
                searcher_suggest(searcher, fastest.items[j].config);
        record_list_clear(&fastest);
    }
}

struct counting {
    struct trials *trials;
    struct health *health;
};

static void on_stored(void *context, const uint32_t *config, double time_ms, bool is_duplicate)
{
    const struct counting *counting = context;
    trials_count_stored(counting->trials, config, time_ms, is_duplicate);
    if (isfinite(time_ms))
        health_note_good(counting->health, config);
}

static void owe_default_and_retries(struct exploration *exploration)
{
    const struct job *job = exploration->study->job;
    /* A default that breaks a constraint is tried only once another config is the reference. */
    if (job->default_config && !config_broken_constraint(job, job->default_config))
        exploration_owe(exploration, job->default_config);
    struct config_list retries = {0};
    results_take_retries(&exploration->study->results, exploration->study->settings, &retries);
    for (size_t i = 0; i < retries.count; i++)
        exploration_owe(exploration, retries.items[i]);
    config_list_clear(&retries);
}

/* It can stay the winner only if it is timed, and not every strategy takes suggestions. */
static void owe_previous_winner(struct exploration *exploration, const uint32_t *previous)
{
    const struct study *study = exploration->study;
    const struct job *job = study->job;
    if (!study->order.shard_count && !config_broken_constraint(job, previous) &&
        (!job->configs_are_space || config_is_listed(job, previous)) &&
        exploration->trials.scores.tried + exploration->owed.count < study->budget.candidates)
        exploration_owe(exploration, previous);
}

uint32_t *history_take_up(struct exploration *exploration, struct health *health)
{
    struct study *study = exploration->study;
    uint32_t *previous = previous_winner(study);
    if (previous)
        searcher_suggest(exploration->searcher, previous);
    suggest_earlier_leaders(study, exploration->searcher);
    if (study->order.force) {
        results_remove_all(&study->results);
        summary_start_afresh(&study->row);
    }
    owe_default_and_retries(exploration);
    results_each(&study->results, on_stored, &(struct counting){&exploration->trials, health});
    if (previous)
        owe_previous_winner(exploration, previous);
    summary_reopen(&study->row);
    jobs_save(study->results.db, &study->row);
    return previous;
}

void history_withdraw_earlier(const struct study *study, bool is_unfounded)
{
    struct db *db = study->results.db;
    struct job_filter filter = earlier_jobs(study);
    filter.name = NULL;
    filter.job_hash = json_string(study->order.about, "job_hash", "");
    filter.problem = study->job->problem;
    filter.device = study->job->device.name;
    int64_t ids[EARLIER_JOBS];
    size_t count = study->order.verify ? 0 : jobs_newest(db, &filter, ids, COUNT_OF(ids));
    for (size_t i = 0; i < count; i++) {
        struct job_row row;
        struct record record = {0};
        jobs_load_as_stored(db, ids[i], &row);
        uint32_t *winner = summary_winner(&row, study->job);
        bool has_failed = winner && results_get(&study->results, winner, &record) &&
                          record.result.outcome != OUTCOME_OK;
        if (json_integer(row.about, "method", 1) < KEY_METHOD && (is_unfounded || has_failed)) {
            job_row_drop_winner(&row);
            jobs_save(db, &row);
        }
        record_clear(&record);
        free(winner);
        job_row_clear(&row);
    }
}
