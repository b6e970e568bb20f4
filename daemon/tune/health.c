#include "daemon/tune/health.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/tuning.h"

enum {
    FAULTS_IN_A_ROW = 8,
    CANARY_TRIES = 2
};

static void clear_doubts(struct site *site)
{
    cJSON_Delete(site->doubted);
    site->doubted = cJSON_CreateArray();
    site->canary_failures = 0;
}

void health_note_success(struct site *site, const struct candidate *candidate)
{
    clear_doubts(site);
    /* The reference is launched only once, so any config that has been timed is a better canary. */
    bool was_timed = candidate->purpose != PURPOSE_REFERENCE && !candidate->repeats_prepare;
    if (candidate->config && (was_timed || !site->tuning->trials.first_good))
        trials_note_good(site->tuning, candidate->config);
}

/* Until a config has worked, the reference's kernel stands in for one. */
static bool has_canary(const struct tuning *tuning)
{
    const struct job *job = tuning->job;
    return tuning->trials.first_good ||
           (job->reference.kind == REFERENCE_KERNEL && job->language != LANGUAGE_PYTHON);
}

void health_note_fault(struct site *site, const cJSON *record)
{
    if (site && has_canary(site->tuning))
        cJSON_AddItemToArray(site->doubted, json_copy(record));
}

static void send_canary(struct site *site)
{
    const struct trials *trials = &site->tuning->trials;
    struct candidate *canary;
    TAILQ_FOREACH (canary, &site->tuning->candidates, link)
        if (canary->purpose == PURPOSE_CANARY && canary->site == site)
            return;
    /* The second try takes another config, in case the first is one that fails now and then. */
    canary = candidate_new(site->tuning, PURPOSE_CANARY,
                           site->canary_failures ? trials->last_good : trials->first_good);
    if (!canary)
        return;
    canary->site = site;
    /* Until a config has passed, all that is known to work is the reference's own step. */
    canary->repeats_prepare = site->canary_failures && !trials->best && !site->canary_was_wrong;
}

void health_advance(struct site *site)
{
    if (site->shared && site->tuning->phase != PHASE_FINAL &&
        cJSON_GetArraySize(site->doubted) >= FAULTS_IN_A_ROW)
        send_canary(site);
}

bool health_settle(struct tuning *tuning)
{
    bool settled = true;
    for (size_t i = 0; i < tuning->site_count; i++) {
        struct site *site = &tuning->sites[i];
        if (!site->shared || !site->doubted->child)
            continue;
        send_canary(site);
        settled = false;
    }
    return settled;
}

static void withdraw(struct tuning *tuning, const cJSON *record)
{
    cJSON *family = candidates_family(tuning->db, tuning->row.id, record), *member;
    cJSON_ArrayForEach (member, family)
        candidates_remove(tuning->db, tuning->row.id, json_get(member, "config"));
    cJSON_Delete(family);
}

static int withdraw_doubted(struct tuning *tuning)
{
    int withdrawn = 0;
    const cJSON *record;
    for (size_t i = 0; i < tuning->site_count && tuning->row.id; i++)
        cJSON_ArrayForEach (record, tuning->sites[i].doubted) {
            if (!withdrawn++)
                db_begin(tuning->db); /* the end of the job commits it */
            withdraw(tuning, record);
        }
    return withdrawn;
}

void health_end_job(struct tuning *tuning, const char *why)
{
    if (tuning->phase == PHASE_ENDED)
        return;
    int withdrawn = withdraw_doubted(tuning);
    struct err err;
    if (withdrawn)
        err_set(&err, ERR_MACHINE,
                "%s. The faults since the last good run (%d) are withdrawn, and tuning again goes "
                "on from here",
                why, withdrawn);
    else
        err_set(&err, ERR_MACHINE, "%s. No config is blamed, and tuning again goes on from here",
                why);
    tuning_end(tuning, &err);
}

/* Until a config has passed, nothing shows that the job gives the same outputs twice. */
static bool contradicts_itself(const struct candidate *canary, const cJSON *result)
{
    const struct tuning *tuning = canary->tuning;
    enum reference_kind kind = tuning->job->reference.kind;
    return result_has_outcome(result, OUTCOME_WRONG_RESULT) && !tuning->trials.best &&
           (kind == REFERENCE_FIRST || kind == REFERENCE_CONFIG) && canary->config &&
           tuning->hunt.config && config_same(tuning->job, canary->config, tuning->hunt.config);
}

static void end_unsteady_job(struct tuning *tuning, const char *name, const cJSON *result)
{
    if (tuning->phase == PHASE_ENDED)
        return;
    /* An earlier run that was cut short may have left some that are not in doubt in this one. */
    if (withdraw_doubted(tuning))
        candidates_remove_outcome(tuning->db, tuning->row.id, OUTCOME_WRONG_RESULT);
    struct err err;
    err_set(&err, ERR_INPUT,
            "the job's outputs differ from run to run, so no config can be checked: %s. The "
            "reference (%s) does not match its own earlier outputs: %s",
            tuning->job->language == LANGUAGE_PYTHON
                ? "seed the generators that make its inputs"
                : "look for a race or for memory that is read before it is written, or widen the "
                  "tolerance",
            name, json_string(result, "detail", "no detail"));
    tuning_end(tuning, &err);
}

static void end_on_sick_device(struct site *site, const char *name, const cJSON *result)
{
    char *why =
        xasprintf("the device %s (%s) seems sick: %s worked before and now gives %s (%s)",
                  site->lane->device.name, site->lane->device.uuid, name,
                  json_string(result, "outcome", ""), json_string(result, "detail", "no detail"));
    health_end_job(site->tuning, why);
    free(why);
}

void health_finish(struct candidate *canary, const cJSON *result)
{
    struct site *site = canary->site;
    char *name = candidate_describe(canary);
    bool is_unsteady = contradicts_itself(canary, result);
    site->canary_was_wrong = result_has_outcome(result, OUTCOME_WRONG_RESULT);
    /* Nobody has promised that the reference's kernel gives the same output twice. */
    if (!canary->config && site->canary_was_wrong)
        clear_doubts(site);
    candidate_drop(canary);
    if (!result_is_ok(result) && site->doubted->child && ++site->canary_failures >= CANARY_TRIES) {
        if (is_unsteady)
            end_unsteady_job(site->tuning, name, result);
        else
            end_on_sick_device(site, name, result);
    }
    free(name);
}
