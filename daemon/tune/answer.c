#include "daemon/tune/answer.h"

#include <string.h>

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

bool answer_is_complete(struct db *db, const struct job_row *row, const struct job *job)
{
    struct budget budget = budget_of(job);
    if (!job_row_is_settled(row) || !(row->exhausted || (uint64_t)row->tried >= budget.candidates ||
                                      row->seconds >= budget.seconds))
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
