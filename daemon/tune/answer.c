#include "daemon/tune/answer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/budget.h"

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
    json_set(answer, "best", json_copy(json_get(row->verdict, "best")));
    json_set(answer, "ties", cJSON_CreateArray());
    json_set_flag(answer, "suspect", false);
    cJSON_ArrayForEach (member, row->verdict)
        if (strcmp(member->string, "final") != 0 && strcmp(member->string, "decided") != 0)
            json_set(answer, member->string, json_copy(member));
    if (!settled)
        candidates_summarise(db, row->id, answer);
    json_set_number(answer, "seconds", row->seconds);
    json_set_number(answer, "updated", row->updated);
    cJSON_ArrayForEach (member, row->about)
        json_set(answer, member->string, json_copy(member));
    return answer;
}

/* The job may list `configs` that the stored search did not. */
static bool has_spent_patience(struct db *db, const struct job_row *row, const struct job *job)
{
    bool spent = (uint64_t)json_integer(row->verdict, "patience", 0) >= job->budget_patience;
    for (size_t i = 0; spent && i < job->config_count; i++) {
        cJSON *config = config_to_json(job, config_listed(job, i));
        spent = candidates_has(db, row->id, config);
        cJSON_Delete(config);
    }
    return spent;
}

/* By anything but the number of candidates. */
static bool has_run_its_course(struct db *db, const struct job_row *row, const struct job *job)
{
    return row->exhausted || row->seconds >= budget_of(job).seconds ||
           has_spent_patience(db, row, job);
}

void answer_warn_of_default_budget(cJSON *answer, struct db *db, const struct job_row *row,
                                   const struct job *job)
{
    const cJSON *budget = json_get(job->json, "budget");
    if (!budget || !budget->child || json_get(budget, "candidates") ||
        (uint64_t)row->tried < job->budget_candidates || has_run_its_course(db, row, job))
        return;
    char *warning = xasprintf(
        "the search stopped at the default limit of %llu candidates, before its %s ran out; "
        "lift that with --candidates all, or \"candidates\": \"all\" in the budget",
        (unsigned long long)job->budget_candidates, job->budget_seconds ? "seconds" : "patience");
    cJSON *warnings = json_get(answer, "warnings");
    if (!cJSON_IsArray(warnings))
        warnings = json_set(answer, "warnings", cJSON_CreateArray());
    cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
    free(warning);
}

bool answer_is_complete(struct db *db, const struct job_row *row, const struct job *job)
{
    if (!job_row_is_settled(row) ||
        ((uint64_t)row->tried < job->budget_candidates && !has_run_its_course(db, row, job)))
        return false;
    /* An import can change outcomes and leave their number as it was. */
    if (!candidates_failures_match(db, row->id, json_get(row->verdict, "counts")))
        return false;
    cJSON *retries = candidates_to_retry(db, row->id, job);
    bool complete = !retries->child;
    cJSON_Delete(retries);
    return complete;
}

void answer_no_config(struct err *err, int64_t tried)
{
    err_set(err, ERR_NO_CONFIG, "no config works, of %lld tried", (long long)tried);
}
