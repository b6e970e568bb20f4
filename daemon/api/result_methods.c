/* The methods that read results. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/key.h"
#include "common/job/nearest.h"
#include "daemon/api/answer.h"
#include "daemon/api/methods.h"
#include "daemon/api/resolve.h"
#include "daemon/api/workload_answer.h"
#include "daemon/store/candidates.h"

enum {
    PAGE_CANDIDATES = 2000,
    PAGE_JOBS = 200,
    PAGE_WEIGHT = 8 << 20,
    EARLIER_AMONG = 64,
    NEAREST_AMONG = 1000
};

static cJSON *answer_for(struct call *call, int64_t id, const char *match)
{
    struct db *db = call->server->db;
    struct job_row row;
    jobs_load(db, id, &row);
    if (!row.id)
        return NULL;
    cJSON *answer = answer_new(db, &row, match, tuner_find(call->server->tuner, id));
    if (call->order.job)
        json_set_flag(answer, "complete",
                      answer_is_complete(db, call->server->settings, &row, call->order.job));
    job_row_clear(&row);
    return answer;
}

/* Among the order's versions: for this machine's device or, if it has none, the one asked for. */
static struct job_filter filter_for_order(const struct call *call)
{
    const struct order *order = &call->order;
    return (struct job_filter){.owner = call->uid,
                               .job_hash = json_string(order->about, "job_hash", ""),
                               .device = order->device_count
                                             ? order->job->device.name
                                             : json_string(call->params, "device", NULL)};
}

static bool has_been_decided(struct db *db, int64_t id)
{
    struct job_row row;
    jobs_load_as_stored(db, id, &row);
    bool is_decided = json_get(row.summary, "best") || json_flag(row.summary, "final");
    job_row_clear(&row);
    return is_decided;
}

/* Until a tuning under this method has been decided, builds get what an earlier release stored. */
static int64_t find_exact(struct call *call, bool with_winner)
{
    struct db *db = call->server->db;
    int64_t own = resolve_row(call, &call->order), ids[EARLIER_AMONG];
    if (own && (!with_winner || has_been_decided(db, own)))
        return own;
    /* A revision that is not current shows that something has changed since that release, too. */
    if (jobs_revisions(db, call->uid, call->order.parts, ids, 2) > (own ? 1 : 0))
        return own;
    struct job_filter filter = filter_for_order(call);
    filter.problem = call->order.job->problem;
    filter.with_winner = own != 0;
    size_t count = jobs_newest(db, &filter, ids, COUNT_OF(ids));
    for (size_t i = 0; i < count && ids[i] != own; i++) {
        cJSON *parts = jobs_parts(db, ids[i]);
        bool is_earlier = key_is_earlier_method(parts, call->order.parts);
        cJSON_Delete(parts);
        if (is_earlier)
            return ids[i];
    }
    return own;
}

/* The stored job that the parameters name, or 0. Only `best` cares whether it has a winner. */
static int64_t find_job(struct call *call, bool with_winner, const char **match)
{
    struct db *db = call->server->db;
    struct job_filter filter = {.owner = call->uid,
                                .name = json_string(call->params, "name", NULL),
                                .device = json_string(call->params, "device", NULL),
                                .constants = json_get(call->params, "problem")};
    int64_t id = 0;
    if (call->order.parts) {
        *match = "exact";
        return find_exact(call, with_winner);
    }
    if (json_string(call->params, "job", NULL)) {
        *match = "id";
        return jobs_by_prefix(db, call->uid, json_string(call->params, "job", ""));
    }
    *match = call->order.job ? "device" : "name";
    if (call->order.job) {
        filter = filter_for_order(call);
        filter.problem = call->order.job->problem;
    }
    filter.with_winner = with_winner;
    if (!jobs_newest(db, &filter, &id, 1) && with_winner) {
        filter.with_winner = false;
        jobs_newest(db, &filter, &id, 1);
    }
    return id;
}

static void report_miss(struct call *call)
{
    const struct job *job = call->order.job;
    const char *name =
        job ? job->name : json_string(call->params, "job", json_string(call->params, "name", ""));
    char *change = job ? resolve_miss(call, &call->order) : NULL;
    const char *why = change ? change : call->no_device.code ? call->no_device.msg : NULL;
    call_refuse(call, ERR_MISS, "nothing is stored for %.200s%s%s", name, why ? ": " : "",
                why ? why : "");
    free(change);
}

static cJSON *find_nearest(struct call *call)
{
    struct job_filter filter = filter_for_order(call);
    filter.with_winner = true;
    int64_t *ids = xcalloc(NEAREST_AMONG, sizeof *ids);
    size_t count = jobs_newest(call->server->db, &filter, ids, NEAREST_AMONG);
    cJSON *answers = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        cJSON *answer = answer_for(call, ids[i], "exact");
        if (!call->order.parts || (json_equal(json_get(answer, "toolchain"), call->toolchain) &&
                                   resolve_is_current(call, ids[i])))
            cJSON_AddItemToArray(answers, answer);
        else
            cJSON_Delete(answer);
    }
    cJSON *nearest = nearest_answer(call->order.job, answers);
    cJSON_Delete(answers);
    free(ids);
    return nearest;
}

static void report_no_winner(struct call *call, cJSON *answer)
{
    struct err err;
    int64_t tried = json_integer(answer, "tried", 0);
    if (json_flag(answer, "complete")) {
        summary_no_config(&err, answer, tried);
        call_fail(call, &err, answer);
        return;
    }
    const char *name = json_string(answer, "name", ""), *state = json_string(answer, "state", "");
    if (!strcmp(state, "done"))
        call_refuse(call, ERR_MISS, "%s has no winner yet: none of the %lld configs tried works",
                    name, (long long)tried);
    else
        call_refuse(call, ERR_MISS,
                    "%s has no winner yet: its tuning is %s after %lld configs, before the final",
                    name, state, (long long)tried);
    cJSON_Delete(answer);
}

static void reply_with_winner(struct call *call, int64_t id, cJSON *answer)
{
    struct err err;
    if (jobs_mark_used(call->server->db, id, &err)) {
        call_reply(call, answer);
        return;
    }
    cJSON_Delete(answer);
    call_fail(call, &err, NULL);
}

/* With no device here, the newest results of one that was asked for, or of the first problem's. */
static int64_t find_member(struct call *call, const struct order *member)
{
    if (member->parts)
        return resolve_row(call, member);
    struct job_row first;
    struct job_filter filter = filter_for_order(call);
    int64_t id = 0;
    jobs_load(call->server->db, call->order.members->stored, &first);
    filter.device = json_string(json_get(first.about, "device"), "name", filter.device);
    filter.problem = member->job->problem;
    jobs_newest(call->server->db, &filter, &id, 1);
    job_row_clear(&first);
    return id;
}

static void answer_best_workload(struct call *call)
{
    struct order *order = &call->order;
    struct err err;
    if (json_flag(call->params, "nearest")) {
        call_refuse(call, ERR_INPUT, "params.nearest: ask for each problem of the workload alone");
        return;
    }
    for (size_t i = 0; i < order->member_count; i++)
        answer_take_stored(call->server->db, call->server->settings, &order->members[i],
                           find_member(call, &order->members[i]));
    cJSON *answer = workload_answer(call->server->db, order, false, &err);
    char *change = resolve_workload_miss(call);
    if (change)
        err_set(&err, ERR_MISS, "nothing is stored for %.200s: %s", order->job->name, change);
    free(change);
    call_end_workload(call, order, answer, &err);
}

static void answer_best(struct call *call)
{
    if (call->order.member_count) {
        answer_best_workload(call);
        return;
    }
    const char *match = NULL;
    int64_t id = find_job(call, true, &match);
    cJSON *answer = answer_for(call, id, match);
    bool wants_nearest = call->order.job && json_flag(call->params, "nearest");
    cJSON *nearest = wants_nearest && !json_get(answer, "best") && !json_flag(answer, "complete")
                         ? find_nearest(call)
                         : NULL;
    if (nearest) {
        cJSON_Delete(answer);
        call_reply(call, nearest);
    } else if (json_get(answer, "best")) {
        reply_with_winner(call, id, answer);
    } else if (answer) {
        report_no_winner(call, answer);
    } else {
        report_miss(call);
    }
}

static void answer_results(struct call *call)
{
    struct db *db = call->server->db;
    const char *match = NULL;
    int64_t id = find_job(call, false, &match), after = json_integer(call->params, "after", 0);
    if (!id) {
        report_miss(call);
        return;
    }
    /* Summing up a running job again for every page would take quadratic time. */
    cJSON *answer = after ? NULL : answer_for(call, id, match);
    if (answer)
        json_set(answer, "spec", jobs_spec(db, id));
    else
        answer = cJSON_CreateObject();
    json_set(answer, "candidates", candidates_page(db, id, &after, PAGE_CANDIDATES));
    if (after)
        json_set_integer(answer, "next", after);
    call_reply(call, answer);
}

/* Otherwise it answers the call. */
static bool has_numeric_cursor(struct call *call)
{
    if (!json_string(call->params, "after", NULL))
        return true;
    call_refuse(call, ERR_INPUT, "params.after: must be the last page's `next`");
    return false;
}

static void look_up(struct call *call, void (*answer)(struct call *))
{
    if (cJSON_IsObject(json_get(call->params, "job")))
        resolve_order(call, false, answer);
    else if (json_get(call->params, "job") || json_get(call->params, "name"))
        answer(call);
    else
        call_refuse(call, ERR_INPUT, "params: give a `job` or a `name`");
}

void method_best(struct call *call)
{
    look_up(call, answer_best);
}

void method_results(struct call *call)
{
    if (has_numeric_cursor(call))
        look_up(call, answer_results);
}

void method_list(struct call *call)
{
    if (!has_numeric_cursor(call))
        return;
    struct job_filter filter = {.owner = call->uid,
                                .name = json_string(call->params, "name", NULL),
                                .job_hash = json_string(call->params, "job_hash", NULL)};
    int64_t ids[PAGE_JOBS], skip = json_integer(call->params, "after", 0);
    size_t count = jobs_page(call->server->db, &filter, skip, ids, PAGE_JOBS);
    cJSON *result = cJSON_CreateObject(), *jobs = json_set(result, "jobs", cJSON_CreateArray());
    size_t listed = 0;
    for (size_t weight = 0; listed < count && weight < PAGE_WEIGHT; listed++) {
        cJSON *answer = answer_for(call, ids[listed], "id");
        weight += call_weigh(answer);
        cJSON_AddItemToArray(jobs, answer);
    }
    if (count == PAGE_JOBS || listed < count)
        json_set_integer(result, "next", skip + (int64_t)listed);
    call_reply(call, result);
}
