#include "daemon/tune/crown.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/answer.h"
#include "daemon/tune/tuning.h"

enum {
    MAX_TIES = 32
};
/* The same code differs by about this much from one process to the next. */
static const double GPU_TIE = 0.01, HOST_TIE = 0.03;
static const double SUSPECT_SHARE = 0.25;

static bool can_win(const struct entrant *entrant)
{
    return !entrant->failed && !json_get(entrant->record, "excluded");
}

static bool ties_with(const struct tuning *tuning, const struct entrant *entrant,
                      const struct entrant *fastest)
{
    return can_win(entrant) && timings_tie(&entrant->timing, &fastest->timing,
                                           tuning->job->device.gpu ? GPU_TIE : HOST_TIE);
}

static cJSON *describe(const cJSON *record, const struct timing *timing)
{
    cJSON *json = cJSON_CreateObject();
    json_set(json, "config", json_copy(json_get(record, "config")));
    if (timing) {
        json_set_number(json, "time_ms", timing->time_ms);
        json_set_number(json, "spread_ms", timing->spread_ms);
    }
    return json;
}

static void note_suspicion(struct tuning *tuning, cJSON *target)
{
    const struct final *final = &tuning->final;
    size_t rounds = 0, suspect = 0;
    for (size_t i = 0; i < final->count; i++) {
        rounds += final->entrants[i].rounds;
        suspect += final->entrants[i].suspect_rounds;
    }
    bool is_suspect = suspect > 1 && (double)suspect >= SUSPECT_SHARE * (double)rounds;
    json_set_flag(target, "suspect", is_suspect);
    if (is_suspect) {
        char *warning = xasprintf("the timings are suspect: %s", final->suspicion);
        tuning_warn(tuning, warning);
        free(warning);
    }
}

static void report_verified(struct tuning *tuning)
{
    const struct entrant *entrant = tuning->final.entrants;
    cJSON *answer = describe(entrant->record, entrant->failed ? NULL : &entrant->timing);
    json_set_string(answer, "outcome", json_string(entrant->record, "outcome", "ok"));
    json_set_string(answer, "detail", json_string(entrant->record, "detail", NULL));
    note_suspicion(tuning, answer);
    json_set(answer, "device", json_copy(json_get(tuning->order.about, "device")));
    json_set(answer, "toolchain", json_copy(json_get(tuning->order.about, "toolchain")));
    tuning->answer = answer;
    tuning_end(tuning, NULL);
}

/* Stores the careful time of an entrant and its twins, and lists them in `ties` if that is given.
 */
static void store_time(struct tuning *tuning, const struct entrant *entrant, const cJSON *winner,
                       cJSON *ties)
{
    cJSON *family = candidates_family(tuning->db, tuning->row.id, entrant->record), *member;
    cJSON_ArrayForEach (member, family) {
        json_set_number(member, "final_ms", entrant->timing.time_ms);
        candidates_put(tuning->db, tuning->row.id, member);
        if (ties && cJSON_GetArraySize(ties) < MAX_TIES &&
            !json_equal(json_get(member, "config"), json_get(winner, "config")))
            cJSON_AddItemToArray(ties, describe(member, &entrant->timing));
    }
    cJSON_Delete(family);
}

static void note_default(struct tuning *tuning, const struct entrant *winner)
{
    const struct final *final = &tuning->final;
    const struct timing *timing = NULL;
    if (!tuning->job->default_config)
        return;
    for (size_t i = 0; i < final->count; i++)
        if (final->entrants[i].is_default && !final->entrants[i].failed)
            timing = &final->entrants[i].timing;
    cJSON *config = config_to_json(tuning->job, tuning->job->default_config);
    cJSON *record = candidates_get(tuning->db, tuning->row.id, config);
    if (record) {
        cJSON *json = json_set(tuning->row.verdict, "default", describe(record, timing));
        json_set_string(json, "outcome", json_string(record, "outcome", NULL));
    }
    if (timing && winner && winner->timing.time_ms > 0)
        json_set_number(tuning->row.verdict, "speedup", timing->time_ms / winner->timing.time_ms);
    cJSON_Delete(record);
    cJSON_Delete(config);
}

static const struct entrant *choose_winner(struct tuning *tuning)
{
    const struct final *final = &tuning->final;
    const struct entrant *fastest = NULL, *end = final->entrants + final->count, *entrant;
    for (entrant = final->entrants; entrant < end; entrant++)
        if (can_win(entrant) && (!fastest || entrant->timing.time_ms < fastest->timing.time_ms))
            fastest = entrant;
    if (!fastest)
        return NULL;
    const struct entrant *winner = fastest;
    for (entrant = final->entrants; entrant < end; entrant++)
        if (entrant->is_previous && ties_with(tuning, entrant, fastest))
            winner = entrant;
    json_set(tuning->row.verdict, "best", describe(winner->record, &winner->timing));
    cJSON *ties = json_set(tuning->row.verdict, "ties", cJSON_CreateArray());
    for (entrant = final->entrants; entrant < end; entrant++)
        if (!entrant->failed)
            store_time(tuning, entrant, winner->record,
                       ties_with(tuning, entrant, fastest) ? ties : NULL);
    return winner;
}

void crown(struct tuning *tuning)
{
    cJSON *verdict = tuning->row.verdict;
    if (tuning->order.verify) {
        report_verified(tuning);
        return;
    }
    job_row_drop_winner(&tuning->row);
    db_begin(tuning->db);
    const struct entrant *winner = choose_winner(tuning);
    note_default(tuning, winner);
    note_suspicion(tuning, verdict);
    reference_review(tuning);
    json_set_flag(verdict, "final", true);
    json_set_number(verdict, "decided", clock_unix_s());
    json_set_string(verdict, "stopped_by", trials_stopped_by(tuning));
    if (tuning->trials.out_of_patience)
        json_set_integer(verdict, "patience", (int64_t)tuning->budget.patience);
    tuning->row.exhausted =
        tuning->trials.dry && !tuning->trials.cut_short && !tuning->order.shard_count;
    struct err err;
    answer_no_config(&err, (int64_t)tuning->trials.tried);
    /* The transaction ends with the job, so that a verdict is stored whole or not at all. */
    tuning_end(tuning, winner ? NULL : &err);
}
