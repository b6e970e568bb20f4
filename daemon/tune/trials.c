#include "daemon/tune/trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/health.h"
#include "daemon/tune/history.h"
#include "daemon/tune/tuning.h"

/* When the first few configs fail alike, some from all over the space decide whether all do. */
enum {
    SUSPICIOUS_FAILURES = 4,
    SUSPICIOUS_LISTED_FAILURES = 16, /* the order of `configs` is not given up so soon */
    CONVINCING_FAILURES = 20
};
static const double STRAGGLER_S = 2, STRAGGLER_TIMES_MEAN = 2.5;
static const double LEAST_GAIN = 0.01; /* of the best time, to renew the patience */

/* The trials in the pipeline. */
struct flight {
    uint64_t all, uncompiled, compiled, forced, stragglers;
};

void trials_clear(struct trials *trials)
{
    searcher_free(trials->searcher);
    cJSON_Delete(trials->owed);
    cJSON_Delete(trials->best);
    free(trials->first_good);
    free(trials->last_good);
    free(trials->common_failure);
}

void trials_note_compile(struct trials *trials, const uint32_t *config, double seconds,
                         bool succeeded)
{
    /* An error cuts a compile short, which must not make the configs around it look cheap. */
    searcher_charge(trials->searcher, config, seconds, succeeded);
    trials->compile_total_s += seconds;
    trials->compiles++;
}

void trials_note_good(struct tuning *tuning, const uint32_t *config)
{
    struct trials *trials = &tuning->trials;
    if (!trials->first_good)
        trials->first_good = config_copy(tuning->job, config);
    free(trials->last_good);
    trials->last_good = config_copy(tuning->job, config);
}

/* The trial of that config, new or not; NULL if it has a result or the job has ended. */
static struct candidate *add_trial(struct tuning *tuning, const uint32_t *config)
{
    struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->counted && config_same(tuning->job, candidate->config, config))
            return candidate;
    cJSON *json = config_to_json(tuning->job, config);
    bool is_stored = candidates_has(tuning->db, tuning->row.id, json);
    cJSON_Delete(json);
    if (!tuning_check_store(tuning) || is_stored)
        return NULL;
    candidate = candidate_new(tuning, PURPOSE_TRIAL, config);
    if (candidate)
        candidate->counted = true;
    return candidate;
}

struct candidate *trials_force(struct tuning *tuning, const uint32_t *config)
{
    struct candidate *candidate = add_trial(tuning, config);
    if (!candidate || candidate->forced)
        return candidate;
    candidate->forced = true;
    candidate_move_to_front(candidate);
    searcher_claim(tuning->trials.searcher, config);
    /* A default that breaks a constraint is timed for comparison, and cannot win. */
    if (config_broken_constraint(tuning->job, config))
        json_set_flag(candidate->record, "excluded", true);
    return candidate;
}

static void on_answer(void *context, const struct searcher_answer *answer)
{
    struct tuning *tuning = context;
    struct trials *trials = &tuning->trials;
    scheduler_poke(tuning->scheduler);
    if (answer->error) {
        tuning_end(tuning, answer->error);
        return;
    }
    if (!trials->is_open)
        trials->listed_left = searcher_survey(trials->searcher)->listed_left;
    if (!trials->is_open && tuning->order.shard_count) { /* the store may hold other shards too */
        trials->tried = trials->tried_before = searcher_survey(trials->searcher)->told;
        trials->without_gain = 0;
    }
    trials->is_open = true;
    trials->dry |= answer->dry;
    for (size_t i = 0; i < answer->configs.count; i++)
        add_trial(tuning, config_list_at(&answer->configs, tuning->job, i));
}

void trials_begin(struct tuning *tuning)
{
    struct trials *trials = &tuning->trials;
    trials->owed = cJSON_CreateArray();
    trials->searcher =
        searcher_new(tuning->scheduler->loop, &tuning->order, trials->seed, on_answer, tuning);
    if (!tuning->order.verify && !history_take_up(tuning))
        return;
    trials->tried_before = trials->tried;
    trials->seconds_before = tuning->row.seconds;
    searcher_ask(trials->searcher, 0);
}

static bool may_be_dropped(const struct candidate *candidate)
{
    return candidate->purpose == PURPOSE_TRIAL && !candidate->forced;
}

static bool is_straggler(const struct candidate *candidate, double now_s)
{
    const struct trials *trials = &candidate->tuning->trials;
    double seconds = now_s - candidate->compile_started_s;
    return candidate->state == CANDIDATE_COMPILING && may_be_dropped(candidate) &&
           trials->compiles && seconds > STRAGGLER_S &&
           seconds > STRAGGLER_TIMES_MEAN * trials->compile_total_s / (double)trials->compiles;
}

static struct flight count_flight(const struct tuning *tuning)
{
    struct flight flight = {0};
    double now = clock_monotonic_s();
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link) {
        if (!candidate->counted)
            continue;
        flight.all++;
        flight.uncompiled += candidate->state < CANDIDATE_COMPILED;
        flight.compiled += candidate->state == CANDIDATE_COMPILED;
        flight.forced += candidate->forced;
        flight.stragglers += is_straggler(candidate, now);
    }
    return flight;
}

static bool time_is_up(const struct tuning *tuning)
{
    return tuning->row.seconds >= tuning->budget.seconds;
}

static uint64_t budget_left(const struct tuning *tuning)
{
    const struct trials *trials = &tuning->trials;
    uint64_t budget = tuning->budget.candidates;
    bool is_spent =
        trials->tried >= budget || trials->out_of_patience || (time_is_up(tuning) && trials->best);
    return is_spent ? 0 : budget - trials->tried;
}

static bool wants_more(const struct tuning *tuning)
{
    return !tuning->trials.dry && budget_left(tuning) &&
           !(time_is_up(tuning) && tuning->trials.tried);
}

bool trials_are_over(const struct tuning *tuning)
{
    const struct trials *trials = &tuning->trials;
    return tuning->order.verify || (!wants_more(tuning) && !count_flight(tuning).all &&
                                    !trials->owed->child && !searcher_is_busy(trials->searcher));
}

const char *trials_stopped_by(const struct tuning *tuning)
{
    const struct trials *trials = &tuning->trials;
    if (trials->dry && !trials->cut_short)
        return "space";
    if (trials->out_of_patience)
        return "patience";
    return trials->tried < tuning->budget.candidates && time_is_up(tuning) ? "seconds"
                                                                           : "candidates";
}

static void pay_owed(struct tuning *tuning, uint64_t room)
{
    cJSON *owed = tuning->trials.owed;
    struct err err;
    while (owed->child && room && tuning->phase != PHASE_ENDED) {
        uint32_t *config = config_from_json(tuning->job, owed->child, &err);
        cJSON_DeleteItemFromArray(owed, 0);
        room -= config && trials_force(tuning, config);
        free(config);
    }
}

/* Drops the newest first. A straggler is passed over as long as any of the budget is left. */
static void drop_surplus(struct tuning *tuning, uint64_t counted, uint64_t left)
{
    double now = clock_monotonic_s();
    struct candidate *candidate = TAILQ_LAST(&tuning->candidates, candidate_list), *previous;
    for (; candidate && (counted > left || !left); candidate = previous) {
        previous = TAILQ_PREV(candidate, candidate_list, link);
        if (!may_be_dropped(candidate) || candidate->state == CANDIDATE_RUNNING ||
            (left && is_straggler(candidate, now)))
            continue;
        candidate_drop(candidate);
        tuning->trials.cut_short = true;
        counted -= counted > 0;
    }
}

static void end_early(struct tuning *tuning)
{
    struct err err;
    err_set(&err, ERR_NO_CONFIG,
            "no config works: the job ended early, since all %llu that were tried, from all over "
            "the space, failed in the same way: %s",
            (unsigned long long)tuning->trials.common_failures, tuning->trials.common_failure);
    job_row_drop_winner(&tuning->row);
    tuning_end(tuning, &err);
}

static void ask(struct tuning *tuning, uint64_t count)
{
    double now = clock_monotonic_s();
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->counted && candidate->state == CANDIDATE_COMPILING)
            searcher_charge(tuning->trials.searcher, candidate->config,
                            now - candidate->compile_started_s, false);
    searcher_ask(tuning->trials.searcher, count);
}

bool trials_advance(struct tuning *tuning)
{
    struct trials *trials = &tuning->trials;
    if (tuning->order.verify)
        return tuning->sites[0].shared != NULL;
    uint64_t ahead = tuning->site_count * (uint64_t)site_contexts_ahead(tuning->sites);
    uint64_t cores = (uint64_t)tuning->scheduler->settings->compile_jobs, depth = cores + ahead;
    struct flight flight = count_flight(tuning);
    pay_owed(tuning, flight.forced < depth ? depth - flight.forced : 0);
    flight = count_flight(tuning);
    if (trials->common_failure && trials->common_failures >= CONVINCING_FAILURES && !flight.forced)
        end_early(tuning);
    if (tuning->phase == PHASE_ENDED)
        return false;

    /* For good: a late gain could not bring back the trials that are dropped now. */
    trials->out_of_patience |=
        trials->best && !trials->listed_left && trials->without_gain >= tuning->budget.patience;
    /* A slow compile gets a stand-in, and the budget goes to whichever finishes first. */
    uint64_t left = budget_left(tuning), counted = flight.all - flight.stragglers;
    drop_surplus(tuning, counted, left);
    /* Only when a core is free and the device has little waiting: asked later, the model knows
     * more. */
    if (wants_more(tuning) && !searcher_is_busy(trials->searcher) && !trials->owed->child &&
        counted < left && flight.uncompiled < cores && flight.compiled < 2 * ahead) {
        uint64_t room = cores - flight.uncompiled;
        ask(tuning, room < left - counted ? room : left - counted);
    }
    return trials_are_over(tuning);
}

static void watch_for_common_failure(struct tuning *tuning, const cJSON *record)
{
    struct trials *trials = &tuning->trials;
    const char *detail = json_string(record, "detail", "");
    uint64_t suspicious =
        tuning->job->config_count ? SUSPICIOUS_LISTED_FAILURES : SUSPICIOUS_FAILURES;
    if (!trials->common_failures++ && !trials->best)
        trials->common_failure = xstrdup(detail);
    if (!trials->common_failure)
        return;
    if (!json_flag(record, "general") || strcmp(trials->common_failure, detail) != 0) {
        free(trials->common_failure);
        trials->common_failure = NULL;
    } else if (trials->common_failures == suspicious && budget_left(tuning) > CONVINCING_FAILURES) {
        const struct config_list *spread = &searcher_survey(trials->searcher)->spread;
        for (size_t i = 0; i < spread->count; i++)
            cJSON_AddItemToArray(
                trials->owed, config_to_json(tuning->job, config_list_at(spread, tuning->job, i)));
        tuning->hunt.in_any_order = true;
    }
}

void trials_count(struct tuning *tuning, const uint32_t *config, double time_ms, bool is_twin)
{
    struct trials *trials = &tuning->trials;
    double best_ms = json_number(trials->best, "time_ms", INFINITY);
    bool is_listed = config_is_listed(tuning->job, config);
    trials->listed_left -= is_listed && trials->listed_left;
    if (is_listed || time_ms < (1 - LEAST_GAIN) * best_ms)
        trials->without_gain = 0;
    else
        trials->without_gain += !is_twin;
    trials->tried++;
    trials->failed += isinf(time_ms) != 0;
    searcher_tell(trials->searcher, config, time_ms);
    if (time_ms >= best_ms)
        return;
    cJSON_Delete(trials->best);
    trials->best = cJSON_CreateObject();
    json_set(trials->best, "config", config_to_json(tuning->job, config));
    json_set_number(trials->best, "time_ms", time_ms);
}

static bool store_record(struct candidate *candidate, const cJSON *record)
{
    struct tuning *tuning = candidate->tuning;
    enum outcome outcome = OUTCOME_CRASH;
    db_begin(tuning->db);
    candidates_put(tuning->db, tuning->row.id, record);
    jobs_save_seconds(tuning->db, tuning->row.id, tuning->row.seconds);
    if (!tuning_check_store(tuning))
        return false;
    outcome_from_name(json_string(record, "outcome", NULL), &outcome);
    tuning->scheduler->outcomes[outcome]++;
    watch_for_common_failure(tuning, record);
    trials_count(tuning, candidate->config,
                 outcome == OUTCOME_OK ? json_number(record, "time_ms", 0) : INFINITY,
                 json_get(record, "same_as") != NULL);
    candidate_drop(candidate);
    return true;
}

static bool store_twin(struct candidate *candidate, const cJSON *original)
{
    static const char *const SHARED[] = {"outcome", "time_ms", "detail", "limit_s"};
    cJSON *result = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        json_set(result, SHARED[i], json_copy(json_get(original, SHARED[i])));
    json_set(result, "same_as", json_copy(json_get(original, "config")));
    cJSON *record = candidate_record(candidate, result);
    bool stored = store_record(candidate, record);
    cJSON_Delete(record);
    cJSON_Delete(result);
    return stored;
}

void trials_reuse_twin(struct candidate *candidate)
{
    struct tuning *tuning = candidate->tuning;
    cJSON *original = candidates_original(tuning->db, tuning->row.id, candidate->record);
    if (tuning_check_store(tuning) && original)
        store_twin(candidate, original);
    cJSON_Delete(original);
}

void trials_finish(struct candidate *candidate, const cJSON *result, struct site *site)
{
    struct tuning *tuning = candidate->tuning;
    cJSON *record = candidate_record(candidate, result);
    bool stored = store_record(candidate, record);
    if (stored && !result_is_ok(record))
        health_note_fault(site, record);
    for (struct candidate *other = TAILQ_FIRST(&tuning->candidates), *next; stored && other;
         other = next) {
        next = TAILQ_NEXT(other, link);
        if (other->purpose == PURPOSE_TRIAL && other->state == CANDIDATE_COMPILED &&
            candidates_are_twins(other->record, record))
            stored = store_twin(other, record);
    }
    cJSON_Delete(record);
}
