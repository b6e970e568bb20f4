#include "daemon/tune/final.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/crown.h"
#include "daemon/tune/health.h"
#include "daemon/tune/runner.h"

/* Quick timings are good to within this, so a slower config cannot be the best. */
static const double GPU_REACH = 1.15, HOST_REACH = 1.5;

static void clear_entrants(struct final *final)
{
    for (size_t i = 0; i < final->count; i++) {
        cJSON_Delete(final->entrants[i].record);
        free(final->entrants[i].samples);
    }
    free(final->suspicion);
    *final = (struct final){.previous = final->previous};
}

void final_clear(struct final *final)
{
    clear_entrants(final);
    cJSON_Delete(final->previous);
}

static struct entrant *find_entrant(struct final *final, const cJSON *record)
{
    for (size_t i = 0; i < final->count; i++) {
        const cJSON *known = final->entrants[i].record;
        if (candidates_are_twins(known, record) ||
            json_equal(json_get(known, "config"), json_get(record, "config")))
            return &final->entrants[i];
    }
    return NULL;
}

/* A twin that is already in gives its place, and its flags, to this record. */
static struct entrant *enter(struct final *final, const cJSON *record)
{
    struct entrant *entrant = find_entrant(final, record);
    if (!entrant)
        entrant = &final->entrants[final->count++];
    cJSON_Delete(entrant->record);
    entrant->record = json_copy(record);
    return entrant;
}

static struct entrant *enter_if_ok(struct tuning *tuning, const cJSON *config)
{
    cJSON *record = config ? candidates_get(tuning->db, tuning->row.id, config) : NULL;
    struct entrant *entrant = result_is_ok(record) ? enter(&tuning->final, record) : NULL;
    cJSON_Delete(record);
    return entrant;
}

static cJSON *leaders_of(const struct tuning *tuning)
{
    cJSON *leaders = candidates_fastest(tuning->db, tuning->row.id, FINAL_LEADERS);
    double reach_ms = json_number(leaders->child, "time_ms", 0) *
                      (tuning->job->device.gpu ? GPU_REACH : HOST_REACH);
    for (int last = cJSON_GetArraySize(leaders) - 1; last >= FINAL_FEWEST_LEADERS; last--)
        if (json_number(cJSON_GetArrayItem(leaders, last), "time_ms", 0) > reach_ms)
            cJSON_DeleteItemFromArray(leaders, last);
    return leaders;
}

static void choose_entrants(struct tuning *tuning)
{
    const struct job *job = tuning->job;
    const uint32_t *own = tuning->order.verify ? tuning->order.verify : job->default_config;
    cJSON *config = own ? config_to_json(job, own) : NULL, *record;
    if (tuning->order.verify) {
        record = cJSON_CreateObject();
        json_set(record, "config", config);
        enter(&tuning->final, record);
        cJSON_Delete(record);
        return;
    }
    cJSON *leaders = leaders_of(tuning);
    cJSON_ArrayForEach (record, leaders)
        enter(&tuning->final, record);
    struct entrant *entrant = enter_if_ok(tuning, config);
    if (entrant)
        entrant->is_default = true;
    if ((entrant = enter_if_ok(tuning, tuning->final.previous)))
        entrant->is_previous = true;
    cJSON_Delete(leaders);
    cJSON_Delete(config);
}

/* Its twins have the same code, so they fail with it. */
static void fail_family(struct tuning *tuning, const cJSON *record, bool in_final)
{
    static const char *const SHARED[] = {"outcome", "detail", "log", "limit_s"};
    cJSON *family = candidates_family(tuning->db, tuning->row.id, record), *member;
    cJSON_ArrayForEach (member, family) {
        if (!in_final && !result_is_ok(member))
            continue;
        cJSON_DeleteItemFromObjectCaseSensitive(member, "time_ms");
        cJSON_DeleteItemFromObjectCaseSensitive(member, "samples_ms");
        cJSON_DeleteItemFromObjectCaseSensitive(member, "final_ms");
        for (size_t i = 0; i < COUNT_OF(SHARED); i++)
            json_set(member, SHARED[i], json_copy(json_get(record, SHARED[i])));
        if (in_final)
            json_set_flag(member, "failed_in_final", true);
        else
            json_set(member, "same_as", json_copy(json_get(record, "config")));
        candidates_put(tuning->db, tuning->row.id, member);
    }
    cJSON_Delete(family);
}

/* Code that fails only now and then may have passed in one store and failed in another. */
static void settle_contradictions(struct tuning *tuning)
{
    cJSON *failed = candidates_contradicted(tuning->db, tuning->row.id), *record;
    if (failed->child)
        db_begin(tuning->db);
    cJSON_ArrayForEach (record, failed)
        fail_family(tuning, record, false);
    cJSON_Delete(failed);
}

static void begin(struct tuning *tuning)
{
    struct final *final = &tuning->final;
    clear_entrants(final);
    final->has_begun = true;
    settle_contradictions(tuning);
    if (tuning->sites[0].shared)
        choose_entrants(tuning);
    tuning_check_store(tuning);
    for (size_t i = 0; i < final->count && tuning->phase != PHASE_ENDED; i++) {
        struct entrant *entrant = &final->entrants[i];
        struct err err;
        uint32_t *config = config_from_json(tuning->job, json_get(entrant->record, "config"), &err);
        if (!config) {
            err_prefix(&err,
                       "a stored config does not belong to this job (--force measures afresh)");
            tuning_end(tuning, &err);
        } else if ((entrant->candidate = candidate_new(tuning, PURPOSE_FINALIST, config))) {
            entrant->candidate->site = tuning->sites;
        }
        free(config);
    }
}

static bool has_rounds_left(const struct entrant *entrant)
{
    return entrant->candidate && entrant->rounds < FINAL_ROUNDS;
}

bool final_is_lined_up(const struct tuning *tuning)
{
    bool any = false;
    for (size_t i = 0; i < tuning->final.count; i++) {
        const struct entrant *entrant = &tuning->final.entrants[i];
        if (!has_rounds_left(entrant))
            continue;
        if (!entrant->candidate->runner)
            return false;
        any = true;
    }
    return any;
}

struct candidate *final_next(const struct tuning *tuning)
{
    const struct lane *lane = tuning->sites[0].lane;
    const struct final *final = &tuning->final;
    const struct entrant *next = NULL;
    /* An exclusive device has room for one finalist at a time, so they cannot take turns. */
    if (tuning->phase != PHASE_FINAL || (lane->quiet != tuning && !lane->device.exclusive))
        return NULL;
    for (size_t i = 0; i < final->count; i++) {
        const struct entrant *entrant = &final->entrants[i];
        /* Odd rounds go backwards, so that a drift favours nobody. */
        if (has_rounds_left(entrant) && entrant->candidate->runner &&
            (!next || entrant->rounds < next->rounds ||
             (entrant->rounds == next->rounds && entrant->rounds % 2)))
            next = entrant;
    }
    return next ? next->candidate : NULL;
}

static void give_workers(struct tuning *tuning)
{
    struct runner *runner;
    for (size_t i = 0; i < tuning->final.count; i++) {
        struct entrant *entrant = &tuning->final.entrants[i];
        struct candidate *candidate = entrant->candidate;
        if (!has_rounds_left(entrant) || candidate->runner ||
            candidate->state != CANDIDATE_COMPILED || !(runner = site_fresh_runner(tuning->sites)))
            continue;
        candidate->runner = runner;
        runner->candidate = candidate;
        /* All its launches must share one process, to catch a config that fails late. */
        entrant->rounds = entrant->sample_count = entrant->suspect_rounds = 0;
    }
}

static void retire(struct entrant *entrant)
{
    if (entrant->candidate)
        candidate_drop(entrant->candidate);
    entrant->candidate = NULL;
}

static bool failures_let_others_in(struct tuning *tuning)
{
    bool any_failed = false, any_new = false;
    for (size_t i = 0; i < tuning->final.count; i++)
        any_failed |= tuning->final.entrants[i].failed;
    if (!any_failed || tuning->order.verify)
        return false;
    cJSON *leaders = leaders_of(tuning), *record;
    cJSON_ArrayForEach (record, leaders)
        any_new |= !find_entrant(&tuning->final, record);
    cJSON_Delete(leaders);
    return tuning_check_store(tuning) && any_new;
}

void final_advance(struct tuning *tuning)
{
    struct final *final = &tuning->final;
    if (!final->has_begun)
        begin(tuning);
    if (tuning->phase == PHASE_ENDED)
        return;
    give_workers(tuning);
    for (size_t i = 0; i < final->count; i++)
        if (has_rounds_left(&final->entrants[i]))
            return;
    for (size_t i = 0; i < final->count; i++)
        retire(&final->entrants[i]);
    if (!tuning->order.verify && !health_settle(tuning))
        return;
    if (failures_let_others_in(tuning))
        begin(tuning);
    else if (tuning->phase != PHASE_ENDED)
        crown(tuning);
}

static void add_round(struct final *final, struct entrant *entrant, const cJSON *result)
{
    const cJSON *samples = json_get(result, "samples_ms"), *sample;
    entrant->samples =
        xreallocarray(entrant->samples, entrant->sample_count + (size_t)cJSON_GetArraySize(samples),
                      sizeof *entrant->samples);
    cJSON_ArrayForEach (sample, samples)
        entrant->samples[entrant->sample_count++] = sample->valuedouble;
    entrant->round_medians[entrant->rounds++] = json_number(result, "time_ms", 0);
    const char *suspicion = json_string(result, "suspect", NULL);
    entrant->suspect_rounds += suspicion != NULL;
    if (suspicion && !final->suspicion)
        final->suspicion = xstrdup(suspicion);
    if (entrant->rounds == FINAL_ROUNDS)
        entrant->timing = timing_of(entrant->samples, entrant->sample_count, entrant->round_medians,
                                    FINAL_ROUNDS);
}

static void store_failure(struct tuning *tuning, const cJSON *record)
{
    db_begin(tuning->db);
    fail_family(tuning, record, true);
    tuning_check_store(tuning);
}

void final_finish_round(struct candidate *candidate, const cJSON *result, struct site *site)
{
    struct tuning *tuning = candidate->tuning;
    struct entrant *entrant = tuning->final.entrants;
    while (entrant->candidate != candidate)
        entrant++;
    if (result_is_ok(result)) {
        add_round(&tuning->final, entrant, result);
        /* Otherwise it waits for the rest: the end of a context would disturb their timings. */
        if (entrant->rounds == FINAL_ROUNDS && site->lane->device.exclusive)
            retire(entrant);
        return;
    }
    const cJSON *member;
    cJSON_ArrayForEach (member, result)
        json_set(entrant->record, member->string, json_copy(member));
    entrant->failed = true;
    retire(entrant);
    health_note_fault(site, entrant->record);
    if (!tuning->order.verify)
        store_failure(tuning, entrant->record);
}
