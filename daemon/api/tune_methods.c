/* The methods that start work on a device. */
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/api/answer.h"
#include "daemon/api/methods.h"
#include "daemon/api/progress.h"
#include "daemon/api/resolve.h"
#include "daemon/api/snapshot.h"
#include "daemon/api/workload_answer.h"
#include "daemon/exec/preload.h"

enum {
    MAX_SHARDS = 1000000
};

static void submit(struct call *call);

static void on_progress(void *context, const struct tuning *tuning)
{
    struct call *call = context;
    cJSON *progress = progress_new(tuning);
    /* One that still has its order has not begun, however far the job in front of it is. */
    if (call->order.job)
        json_set_string(progress, "phase", "queued");
    call_notify(call, "progress", progress);
    cJSON_Delete(progress);
}

static void answer_workload(struct call *call, const struct order *order)
{
    struct err err;
    cJSON *answer = workload_answer(call->server->db, order, true, &err);
    json_set_string(answer, "miss", order->miss);
    call_end_workload(call, order, answer, &err);
}

static void on_end(void *context, const struct tuning *tuning)
{
    struct call *call = context;
    const struct err *error = &tuning->study.error;
    /* A call that still has its order asked for more than the job that it waited behind. */
    if (call->order.job && error->code != ERR_CANCELLED && error->code != ERR_STOPPING)
        submit(call);
    else if (error->code)
        call_fail(call, error, tuning->workload ? NULL : answer_of_tuning(tuning));
    else if (tuning->workload)
        answer_workload(call, &tuning->study.order);
    else
        call_reply(call, answer_of_tuning(tuning));
}

static bool too_many_jobs(int64_t most, struct err *err)
{
    return err_set(
        err, ERR_MACHINE,
        "too many jobs are queued: the limit is max_jobs (%lld), and half of it for one user",
        (long long)most);
}

/* A call that still has its order waits behind `tuning`; otherwise that is its job. */
static bool awaits_force(const struct call *call, const struct tuning *tuning)
{
    return json_flag(call->params, "force") && (call->order.job || tuning->phase == PHASE_QUEUED);
}

/* The request again, with its files by digest, and with `force` only until that has happened. */
static cJSON *request_to_resume(const struct call *call, const struct tuning *tuning)
{
    static const char *const KEPT[] = {"job",    "isolation",   "visible_devices", "device_order",
                                       "device", "environment", "shard",           "detach"};
    cJSON *request = cJSON_CreateObject(),
          *files = json_set(request, "files", cJSON_CreateObject());
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        json_set(request, KEPT[i], json_copy(json_get(call->params, KEPT[i])));
    if (awaits_force(call, tuning))
        json_set_flag(request, "force", true);
    const cJSON *digest;
    cJSON_ArrayForEach (digest, tuning->study.order.files)
        json_set_string(cJSON_AddObjectToObject(files, digest->string), "sha256",
                        digest->valuestring);
    return request;
}

/* Detached calls outlive their connections, and many can wait behind one job. */
static bool may_detach(const struct call *call, struct err *err)
{
    int64_t own = 0, most = call->server->settings->max_jobs;
    const struct call *other;
    TAILQ_FOREACH (other, &call->server->detached, link)
        own += other->uid == call->uid;
    return own < (most + 1) / 2 || too_many_jobs(most, err);
}

/* `is_spare`: an earlier detached call already keeps this very job going. */
static void detach(struct call *call, const struct tuning *tuning, bool is_spare)
{
    struct err err;
    if (!is_spare && !may_detach(call, &err)) {
        call_fail(call, &err, NULL);
        return;
    }
    cJSON *request = is_spare ? NULL : request_to_resume(call, tuning);
    int64_t id = request ? detached_add(call->server->db, call->uid, request) : 0;
    cJSON_Delete(call->params);
    call->params = request;
    if (!db_check(call->server->db, &err)) {
        call_fail(call, &err, NULL);
        return;
    }
    call->detached_id = id;
    call->waiter.request = call->order.job ? 0 : id;
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "name", tuning->study.job->name);
    json_set_string(result, "job", job_row_id(&tuning->study.row).text);
    json_set_flag(result, "detached", true);
    if (is_spare)
        call_reply(call, result);
    else
        call_detach(call, result);
}

/* Without a budget, the call only looks on. */
static void wait_for(struct call *call, struct tuning *tuning, const struct budget *budget,
                     bool watch)
{
    call->waiter = (struct waiter){.needs_job = budget != NULL,
                                   .budget = budget ? *budget : (struct budget){0},
                                   .request = call->order.job ? 0 : call->detached_id,
                                   .on_progress = watch ? on_progress : NULL,
                                   .on_end = on_end,
                                   .context = call};
    waiters_add(&tuning->waiters, &call->waiter);
}

void methods_follow(struct call *call, struct tuning *tuning)
{
    wait_for(call, tuning, NULL, true);
}

static bool has_room(const struct call *call, struct err *err)
{
    struct tuner *tuner = call->server->tuner;
    int64_t all = 0, own = 0, most = call->server->settings->max_jobs;
    *err = tuner->draining;
    for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning)); all++)
        own += tuning->study.order.owner == call->uid;
    if (all >= most || own >= (most + 1) / 2)
        too_many_jobs(most, err);
    return !err->code;
}

/* NULL if the call has been answered. */
static struct tuning *start(struct call *call)
{
    struct err err;
    if (!snapshot_require(call))
        return NULL;
    struct preload *preload = call->connection ? call->connection->preload : NULL;
    struct tuning *tuning =
        has_room(call, &err) ? tuner_add(call->server->tuner, &call->order, preload, &err) : NULL;
    if (!tuning)
        call_fail(call, &err, NULL);
    return tuning;
}

static bool answer_from_store(struct call *call, int64_t id)
{
    struct db *db = call->server->db;
    struct job_row row;
    struct err err;
    jobs_load(db, id, &row);
    bool complete = row.id && answer_is_complete(db, call->server->settings, &row, call->order.job);
    cJSON *answer = complete ? answer_new(db, &row, "exact", false) : NULL;
    if (complete)
        answer_warn_of_default_budget(answer, db, &row, call->order.job);
    if (complete && jobs_mark_used(db, id, &err)) {
        summary_no_config(&err, row.summary, row.tried);
    } else {
        cJSON_Delete(answer);
        answer = NULL;
    }
    if (json_get(answer, "best"))
        call_reply(call, answer);
    else if (complete)
        call_fail(call, &err, answer);
    job_row_clear(&row);
    return complete;
}

static bool have_same(const struct call *a, const struct call *b, const char *parameter)
{
    return json_equal(json_get(a->params, parameter), json_get(b->params, parameter));
}

/* The running job may serve a client too, so it says nothing of what a restart would take up. */
static bool is_detached_already(const struct call *call, const struct tuning *tuning)
{
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &tuning->waiters.list, link)
        if (waiter->is_detached && have_same(call, waiter->context, "job") &&
            have_same(call, waiter->context, "shard"))
            return !awaits_force(call, tuning) || awaits_force(waiter->context, tuning);
    return false;
}

/* One that is no config of this job any more is passed over. */
static void read_previous_winner(struct call *call)
{
    const struct job *job = call->order.job;
    const cJSON *config = json_get(json_get(call->params, "previous"), job->device.name);
    struct err ignored;
    call->order.previous = config ? config_from_json(job, config, &ignored) : NULL;
}

static void wait_or_detach(struct call *call, struct tuning *tuning, const struct budget *budget,
                           bool is_shared)
{
    bool detaches = json_flag(call->params, "detach");
    bool is_spare = detaches && is_shared && is_detached_already(call, tuning);
    wait_for(call, tuning, budget, json_flag(call->params, "watch"));
    call->waiter.is_detached = detaches;
    if (detaches && call->connection)
        detach(call, tuning, is_spare);
}

static bool answer_workload_from_store(struct call *call)
{
    struct err err;
    cJSON *answer = workload_answer(call->server->db, &call->order, false, &err);
    if (err.code == ERR_MISS)
        cJSON_Delete(answer);
    else
        call_end_workload(call, &call->order, answer, &err);
    return err.code != ERR_MISS;
}

/* It shares no job: it waits behind any that has one of its problems, and then asks again. */
static void submit_workload(struct call *call)
{
    struct order *order = &call->order;
    struct budget budget = budget_of(order->job);
    struct tuning *tuning = NULL;
    bool is_searched = !order->shard_count;
    for (size_t i = 0; !tuning && i < order->member_count; i++) {
        struct order *member = &order->members[i];
        answer_take_stored(call->server->db, call->server->settings, member,
                           resolve_row(call, member));
        member->is_searched &= !order->force;
        is_searched &= member->is_searched;
        tuning = tuner_find(call->server->tuner, member->stored);
    }
    if (!tuning && is_searched && answer_workload_from_store(call))
        return;
    if (!tuning && !order->miss)
        order->miss = resolve_workload_miss(call);
    for (size_t i = 0; !tuning && i < order->member_count; i++)
        jobs_set_revision(call->server->db, call->uid, order->members[i].parts,
                          order->members[i].stored);
    if (tuning || (tuning = start(call)))
        wait_or_detach(call, tuning, &budget, false);
}

static void submit(struct call *call)
{
    struct order *order = &call->order;
    if (order->member_count) {
        submit_workload(call);
        return;
    }
    int64_t id = resolve_row(call, &call->order);
    struct tuning *tuning = tuner_find(call->server->tuner, id);
    struct budget budget = budget_of(order->job);
    /* A stored request loses its `force` only when a job begins for it. */
    bool is_shared = tuning && order_covers(&tuning->study.order, order) &&
                     budget_covers(tuning->study.budget, budget) &&
                     !(call->detached_id && order->force && tuning->phase != PHASE_QUEUED);
    if (is_shared) {
        order_clear(order);
    } else if (!tuning) {
        if (id && !order->force && !order->shard_count && answer_from_store(call, id))
            return;
        if (!id && !order->miss)
            order->miss = resolve_miss(call, &call->order);
        read_previous_winner(call);
        jobs_set_revision(call->server->db, call->uid, order->parts, id);
        if (!(tuning = start(call)))
            return;
    }
    wait_or_detach(call, tuning, &budget, is_shared);
}

void method_tune(struct call *call)
{
    const cJSON *shard = json_get(call->params, "shard");
    uint64_t index = 0, count = 0;
    if (shard &&
        !(cJSON_GetArraySize(shard) == 2 && json_as_u64(shard->child, &index) &&
          json_as_u64(shard->child->next, &count) && index < count && count <= MAX_SHARDS)) {
        call_refuse(call, ERR_INPUT,
                    "params.shard: must be [index, count], with index < count <= %d", MAX_SHARDS);
        return;
    }
    call->order.shard_index = (uint32_t)index;
    call->order.shard_count = (uint32_t)count;
    call->order.force = json_flag(call->params, "force");
    resolve_order(call, true, submit);
}

static void submit_verify(struct call *call)
{
    struct err err;
    if (call->order.member_count) {
        call_refuse(call, ERR_INPUT, "params.job: verify takes one problem, not a workload");
        return;
    }
    call->order.verify = config_from_json(call->order.job, json_get(call->params, "config"), &err);
    if (!call->order.verify) {
        err_prefix(&err, "params.config");
        call_fail(call, &err, NULL);
        return;
    }
    struct tuning *tuning = start(call);
    if (tuning)
        wait_for(call, tuning, &tuning->study.budget, json_flag(call->params, "watch"));
}

void method_verify(struct call *call)
{
    cJSON *job = json_get(call->params, "job");
    const cJSON *at = json_get(call->params, "at");
    call->order.only_validates = at != NULL;
    if (at && cJSON_IsObject(job))
        json_set(job, "validate", json_copy(at));
    resolve_order(call, true, submit_verify);
}

static void submit_preload(struct call *call)
{
    struct err err = call->server->tuner->draining;
    if (!call->order.job->language->has_server)
        err_set(&err, ERR_INPUT, "params.job: only a python job can be preloaded");
    struct preload *preload =
        err.code ? NULL : preload_open(call->server->executor, &call->order, &err);
    if (!preload) {
        call_fail(call, &err, NULL);
        return;
    }
    preload_release(call->connection->preload);
    call->connection->preload = preload;
    call_reply(call, cJSON_CreateObject());
}

void method_preload(struct call *call)
{
    resolve_order(call, true, submit_preload);
}

void methods_resume(struct server *server)
{
    struct err err;
    cJSON *left = detached_list(server->db), *entry;
    if (!db_check(server->db, &err))
        log_error("cannot take up the detached jobs: %s", err.msg);
    cJSON_ArrayForEach (entry, left) {
        struct call *call = call_new_detached(server, (uid_t)json_integer(entry, "owner", -1),
                                              json_copy(json_get(entry, "request")));
        call->detached_id = json_integer(entry, "id", 0);
        method_tune(call);
    }
    cJSON_Delete(left);
}
