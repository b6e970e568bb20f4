#include "daemon/api/answer.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/key.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/winner.h"

cJSON *answer_new(struct db *db, const struct job_row *row, const char *match, bool running)
{
    bool settled = job_row_is_settled(row);
    cJSON *answer = cJSON_CreateObject();
    const cJSON *member;
    json_set_string(answer, "name", json_string(row->about, "name", ""));
    json_set_string(answer, "job", job_row_id(row).text);
    json_set_flag(answer, "cached", true);
    json_set_flag(answer, "complete", settled);
    json_set_string(answer, "match", match);
    json_set_string(answer, "state", running ? "running" : settled ? "done" : "stopped");
    json_set(answer, "best", json_copy(json_get(row->summary, "best")));
    json_set(answer, "ties", cJSON_CreateArray());
    json_set_flag(answer, "suspect", false);
    cJSON_ArrayForEach (member, row->summary)
        if (!summary_is_private(member->string))
            json_set(answer, member->string, json_copy(member));
    if (!settled)
        candidates_summarise(db, row->id, answer);
    json_set_number(answer, "seconds", row->seconds);
    json_set_number(answer, "updated", row->updated);
    cJSON_ArrayForEach (member, row->about)
        json_set(answer, member->string, json_copy(member));
    key_mark_earlier_method(answer);
    return answer;
}

/* The job may list `configs` that the stored search did not. */
static bool has_spent_patience(struct db *db, const struct job_row *row, const struct job *job)
{
    bool spent = (uint64_t)json_integer(row->summary, "patience", 0) >= job->budget_patience;
    for (size_t i = 0; spent && !job->configs_are_space && i < job->config_count; i++)
        spent = results_has(&(struct results){db, row->id, job}, config_listed(job, i));
    return spent;
}

/* By anything but the number of candidates. */
static bool has_run_its_course(struct db *db, const struct job_row *row, const struct job *job)
{
    return row->exhausted || row->seconds >= budget_of(job).seconds ||
           has_spent_patience(db, row, job);
}

void answer_warn_of_default_limit(cJSON *answer, const struct job *job, uint64_t candidates)
{
    const cJSON *budget = json_get(job->json, "budget");
    if (!budget || !budget->child || json_get(budget, "candidates"))
        return;
    char *warning = xasprintf(
        "the search stopped at the default limit of %llu candidates, before its %s ran out; "
        "lift that with --candidates all, or \"candidates\": \"all\" in the budget",
        (unsigned long long)candidates, job->budget_seconds ? "seconds" : "patience");
    cJSON *warnings = json_ensure_array(answer, "warnings");
    cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
    free(warning);
}

void answer_warn_of_default_budget(cJSON *answer, struct db *db, const struct job_row *row,
                                   const struct job *job)
{
    if ((uint64_t)row->tried >= job->budget_candidates && !has_run_its_course(db, row, job))
        answer_warn_of_default_limit(answer, job, job->budget_candidates);
}

static bool is_up_to_date(struct db *db, const struct settings *settings, const struct job_row *row,
                          const struct job *job)
{
    if (!job_row_is_settled(row))
        return false;
    /* An import can change outcomes and leave their number as it was. */
    if (!candidates_failures_match(db, row->id, json_get(row->summary, "counts")))
        return false;
    cJSON *retries = candidates_to_retry(db, row->id, job, settings);
    bool complete = !retries->child;
    cJSON_Delete(retries);
    return complete;
}

bool answer_is_complete(struct db *db, const struct settings *settings, const struct job_row *row,
                        const struct job *job)
{
    return ((uint64_t)row->tried >= job->budget_candidates || has_run_its_course(db, row, job)) &&
           is_up_to_date(db, settings, row, job);
}

void answer_take_stored(struct db *db, const struct settings *settings, struct order *member,
                        int64_t id)
{
    struct job_row row;
    jobs_load(db, id, &row);
    member->stored = row.id;
    member->is_searched = row.id && (summary_is_searched(&row, member->job)
                                         ? is_up_to_date(db, settings, &row, member->job)
                                         : answer_is_complete(db, settings, &row, member->job));
    job_row_clear(&row);
}

static cJSON *answer_of_verify(const struct tuning *tuning)
{
    const struct study *study = &tuning->study;
    const struct entrant *entrant = tuning->closing.final.entrants;
    struct timed_config timed = {study->order.verify,
                                 !entrant_has_failed(entrant) && entrant->rounds,
                                 entrant->timing.time_ms, entrant->timing.spread_ms};
    cJSON *answer = timed_config_to_json(study->job, &timed);
    json_set_string(answer, "outcome", outcome_name(entrant->record.result.outcome));
    json_set_string(answer, "detail", entrant->record.result.detail);
    json_set_flag(answer, "suspect", winner_is_suspect(&tuning->closing.final));
    json_set_integer(answer, "method", KEY_METHOD);
    json_set(answer, "warnings", json_copy(json_get(study->row.summary, "warnings")));
    json_set(answer, "device", json_copy(json_get(study->order.about, "device")));
    json_set(answer, "toolchain", json_copy(json_get(study->order.about, "toolchain")));
    return answer;
}

cJSON *answer_of_tuning(const struct tuning *tuning)
{
    const struct study *study = &tuning->study;
    if (study->error.code && study->error.code != ERR_NO_CONFIG)
        return NULL;
    if (study->order.verify)
        return study->error.code ? NULL : answer_of_verify(tuning);
    cJSON *answer = answer_new(study->results.db, &study->row, "exact", false);
    answer_warn_of_default_budget(answer, study->results.db, &study->row, study->job);
    json_set_flag(answer, "cached", false);
    json_set_string(answer, "miss", study->order.miss);
    return answer;
}
