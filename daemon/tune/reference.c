#include "daemon/tune/reference.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/tuning.h"

enum {
    FEWEST_CONTRADICTIONS = 2
};
static const double NEARLY_ALL = 0.8;

void hunt_clear(struct hunt *hunt)
{
    free(hunt->config);
}

static bool is_named(const struct job *job)
{
    return job->reference.kind != REFERENCE_FIRST &&
           (job->reference.kind != REFERENCE_CONFIG || json_get(job->json, "reference"));
}

bool reference_is_out(const struct tuning *tuning)
{
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->purpose == PURPOSE_REFERENCE)
            return true;
    return false;
}

/* The config of the hunt's step, or NULL. Past `configs`, it gets half the budget at most. */
static const uint32_t *listed(const struct tuning *tuning, size_t step)
{
    const struct config_list *firsts = &searcher_survey(tuning->trials.searcher)->firsts;
    if (step == 0)
        return tuning->job->reference.config;
    uint64_t most = tuning->budget.candidates / (step > tuning->job->config_count ? 2 : 1);
    if (step > firsts->count || (step > 1 && step > most))
        return NULL;
    return config_list_at(firsts, tuning->job, step - 1);
}

static struct candidate *try_config(struct tuning *tuning, const uint32_t *config)
{
    cJSON *json = config_to_json(tuning->job, config);
    cJSON *stored = candidates_get(tuning->db, tuning->row.id, json);
    struct candidate *candidate = NULL;
    if (tuning_check_store(tuning) && (tuning->order.verify || result_is_ok(stored)))
        candidate = candidate_new(tuning, PURPOSE_REFERENCE, config);
    else if (!stored)
        candidate = trials_force(tuning, config);
    cJSON_Delete(stored);
    cJSON_Delete(json);
    return candidate;
}

static struct candidate *hunt_next(struct tuning *tuning)
{
    struct hunt *hunt = &tuning->hunt;
    struct candidate *candidate = NULL;
    while (!candidate && !hunt->in_any_order && tuning->phase != PHASE_ENDED) {
        size_t step = hunt->step++;
        const uint32_t *config = listed(tuning, step);
        hunt->in_any_order = step > 0 && !config;
        /* The longer the hunt, the further ahead it compiles. */
        for (size_t ahead = step + 1; !tuning->order.verify && ahead + 1 < 2 * step; ahead++)
            if (listed(tuning, ahead))
                trials_force(tuning, listed(tuning, ahead));
        candidate = config ? try_config(tuning, config) : NULL;
    }
    if (candidate || tuning->phase == PHASE_ENDED)
        return candidate;
    const uint32_t *known = tuning->order.verify ? tuning->order.verify : tuning->trials.first_good;
    if (known) {
        hunt->settled = true;
        return candidate_new(tuning, PURPOSE_REFERENCE, known);
    }
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->counted)
            return candidate;
    return NULL;
}

/* An earlier run of this job checked its results against a config, so this run must too. */
static void recall(struct tuning *tuning)
{
    struct err err;
    const struct job *job = tuning->job;
    const cJSON *earlier = json_get(json_get(tuning->row.verdict, "reference"), "config");
    if (job->reference.kind == REFERENCE_CONFIG && is_named(job))
        tuning->hunt.config = config_copy(job, job->reference.config);
    else if (earlier && !is_named(job))
        tuning->hunt.config = config_from_json(job, earlier, &err);
    tuning->hunt.settled = tuning->hunt.config || is_named(job);
}

void reference_advance(struct tuning *tuning)
{
    size_t index = 0;
    while (index < tuning->site_count && tuning->sites[index].shared)
        index++;
    if (index == tuning->site_count || tuning->phase >= PHASE_FINAL || reference_is_out(tuning) ||
        (index > 0 && trials_are_over(tuning)))
        return;
    if (!tuning->hunt.settled && !tuning->hunt.step)
        recall(tuning);
    struct candidate *candidate =
        tuning->hunt.settled ? candidate_new(tuning, PURPOSE_REFERENCE, tuning->hunt.config)
                             : hunt_next(tuning);
    if (!candidate || tuning->phase == PHASE_ENDED)
        return;
    candidate->purpose = PURPOSE_REFERENCE;
    candidate->site = &tuning->sites[index];
    candidate_move_to_front(candidate);
}

static void settle(struct tuning *tuning, const struct candidate *candidate)
{
    static const char *const KINDS[] = {"first", "config", "kernel", "files", "none"};
    const struct job *job = tuning->job;
    enum reference_kind kind = job->reference.kind;
    if (kind == REFERENCE_CONFIG && !config_same(job, candidate->config, job->reference.config)) {
        kind = REFERENCE_FIRST;
        tuning_warn(tuning, "the default config fails, so outputs were checked against the first "
                            "config that runs");
    }
    cJSON *reference = json_set(tuning->row.verdict, "reference", cJSON_CreateObject());
    json_set_string(reference, "kind", KINDS[kind]);
    json_set(reference, "config", json_copy(json_get(candidate->record, "config")));
    if (kind == REFERENCE_KERNEL)
        json_set_string(reference, "kernel", job->reference.launch.kernel);
    if (candidate->config && !tuning->hunt.config)
        tuning->hunt.config = config_copy(job, candidate->config);
    tuning->hunt.settled = true;
    jobs_save(tuning->db, &tuning->row);
}

static void give_up(struct candidate *candidate, const cJSON *result)
{
    struct tuning *tuning = candidate->tuning;
    const char *outcome = json_string(result, "outcome", "");
    const char *detail = json_string(result, "detail", "no detail");
    char *which = candidate_describe(candidate);
    struct err err;
    if (json_get(tuning->row.verdict, "reference") ||
        (!is_named(tuning->job) && !tuning->order.verify))
        err_set(
            &err, ERR_MACHINE,
            "the reference (%s) worked before and now gives %s (%s), so the device may be sick; "
            "--force chooses the reference afresh",
            which, outcome, detail);
    else
        err_set(&err, ERR_INPUT, "reference: the reference (%s) fails with %s: %s", which, outcome,
                detail);
    free(which);
    tuning_end(tuning, &err);
}

void reference_finish(struct candidate *candidate, const cJSON *result, struct site *site)
{
    struct tuning *tuning = candidate->tuning;
    if (result_is_ok(result)) {
        settle(tuning, candidate);
        candidate->purpose = PURPOSE_TRIAL;
        candidate->site = NULL;
        candidate->forced = true;
        if (!candidate->counted)
            candidate_drop(candidate);
        if (tuning_check_store(tuning) && tuning->job->default_config && !tuning->order.verify)
            trials_force(tuning, tuning->job->default_config);
    } else if (candidate->counted) {
        trials_finish(candidate, result, site);
    } else if (tuning->order.verify && !tuning->hunt.settled) {
        candidate_drop(candidate);
    } else {
        give_up(candidate, result);
    }
}

void reference_review(struct tuning *tuning)
{
    cJSON *summary = cJSON_CreateObject();
    candidates_summarise(tuning->db, tuning->row.id, summary);
    const cJSON *counts = json_get(summary, "counts");
    int64_t wrong = json_integer(counts, outcome_name(OUTCOME_WRONG_RESULT), 0);
    int64_t right = json_integer(counts, outcome_name(OUTCOME_OK), 0);
    cJSON_Delete(summary);
    if (tuning->hunt.config && right)
        right--; /* it agrees with itself */
    if (wrong < FEWEST_CONTRADICTIONS || (double)wrong < NEARLY_ALL * (double)(wrong + right))
        return;
    char *warning =
        xasprintf("%lld of %lld configs that ran contradict the reference: the reference "
                  "may be the one that is wrong, or the tolerance too tight",
                  (long long)wrong, (long long)wrong + right);
    tuning_warn(tuning, warning);
    free(warning);
}
