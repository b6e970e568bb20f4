/* The methods that look after the daemon and its store. */
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/api/methods.h"
#include "daemon/api/progress.h"
#include "daemon/api/snapshot.h"
#include "daemon/store/gc.h"
#include "daemon/store/schema.h"
#include "daemon/store/transfer.h"

enum {
    PROTOCOL_VERSION = 1
};

static cJSON *identity(void)
{
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "version", ISOTUNE_VERSION);
    json_set_integer(result, "protocol", PROTOCOL_VERSION);
    json_set_integer(result, "pid", getpid());
    return result;
}

void method_ping(struct call *call)
{
    call_reply(call, identity());
}

static bool may_see(const struct call *call, uid_t owner)
{
    return owner == call->uid || call_is_from_admin(call);
}

static cJSON *job_status(const struct call *call, const struct tuning *tuning)
{
    cJSON *status = progress_new(tuning);
    if (!may_see(call, tuning->study.order.owner)) {
        cJSON *phase = cJSON_DetachItemFromObjectCaseSensitive(status, "phase");
        cJSON_Delete(status);
        status = cJSON_CreateObject();
        json_set(status, "phase", phase);
    } else {
        int64_t clients = 0, detached = 0;
        const struct waiter *waiter;
        TAILQ_FOREACH (waiter, &tuning->waiters.list, link) {
            clients += waiter->needs_job && !waiter->is_detached;
            detached += waiter->is_detached;
        }
        json_set_integer(status, "clients", clients);
        json_set_flag(status, "detached", detached);
        json_set_flag(status, "own", tuning->study.order.owner == call->uid);
        json_set_number(status, "queued_seconds", tuning->ticket->queued_s);
    }
    json_set_integer(status, "uid", tuning->study.order.owner);
    return status;
}

static cJSON *outcome_counts(const uint64_t *outcomes)
{
    cJSON *counts = cJSON_CreateObject();
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (outcomes[outcome])
            json_set_integer(counts, outcome_name(outcome), (int64_t)outcomes[outcome]);
    return counts;
}

static void add_use(cJSON *device, const struct device_queue *queue)
{
    json_set_flag(device, "busy", queue->roster && device_queue_is_busy(queue));
    json_set_flag(device, "paused", queue->is_paused);
    json_set_integer(device, "admitted_jobs", (int64_t)queue->admitted_jobs);
    json_set_number(device, "queued_seconds", queue->queued_s);
    json_set_number(device, "slot_seconds", queue->slot_s);
    json_set(device, "candidates", outcome_counts(queue->outcomes));
    if (queue->strangers.is_measured) {
        json_set_number(device, "utilisation", queue->strangers.percent);
        json_set_flag(device, "used_by_others", queue->strangers.verdict == STRANGERS_PRESENT);
    }
}

static cJSON *devices_status(const struct server *server)
{
    static const struct device_queue UNUSED;
    cJSON *devices = server->gpus ? json_copy(server->gpus) : cJSON_CreateArray(), *device;
    const struct device_queue *queue;
    TAILQ_FOREACH (queue, &server->tuner->scheduler.devices, link)
        if (!queue->gpu)
            cJSON_AddItemToArray(devices, device_to_json(&queue->device));
    cJSON_ArrayForEach (device, devices) {
        TAILQ_FOREACH (queue, &server->tuner->scheduler.devices, link)
            if (!strcmp(queue->device.uuid, json_string(device, "uuid", "")))
                break;
        add_use(device, queue ? queue : &UNUSED);
    }
    return devices;
}

static cJSON *workers_status(const struct call *call)
{
    cJSON *workers = cJSON_CreateArray();
    const struct process *process;
    TAILQ_FOREACH (process, &call->server->executor->supervisor->processes, link) {
        cJSON *worker = cJSON_CreateObject();
        json_set_integer(worker, "pid", process->pid);
        json_set_string(worker, "role", process->role);
        json_set_string(worker, "job", may_see(call, process->owner) ? process->label : NULL);
        json_set_number(worker, "seconds", clock_monotonic_s() - process->started_s);
        cJSON_AddItemToArray(workers, worker);
    }
    return workers;
}

static cJSON *store_status(const struct server *server)
{
    cJSON *store = cJSON_CreateObject();
    struct err err;
    json_set_string(store, "trouble", state_keep(server->state, &err) ? NULL : err.msg);
    json_set_string(store, "notice", server->state->notice);
    json_set_integer(store, "version", STORE_VERSION);
    json_set_integer(store, "bytes", gc_size(server->state));
    json_set_integer(store, "max_bytes", server->settings->store_size);
    json_set_integer(store, "jobs", jobs_count(server->state->db));
    json_set_integer(store, "cache_bytes", cache_bytes(server->state->cache));
    return store;
}

static void answer_status(void *context, const cJSON *probed, const struct err *error)
{
    (void)error;
    struct call *call = context;
    struct server *server = call->server;
    const struct tuner *tuner = server->tuner;
    if (probed)
        server_note_gpus(server, probed);
    cJSON *status = identity();
    json_set_number(status, "uptime_s", clock_monotonic_s() - server->started_s);
    json_set_string(status, "socket", server->path);
    json_set_string(status, "state", server->state->folder);
    json_set_integer(status, "connections", (int64_t)server->connection_count);
    json_set_flag(status, "paused", tuner->scheduler.roster.is_paused);
    cJSON *jobs = json_set(status, "jobs", cJSON_CreateArray());
    for (int queued = 0; queued <= 1; queued++) /* running jobs come first */
        for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning));)
            if ((tuning->phase == PHASE_QUEUED) == queued)
                cJSON_AddItemToArray(jobs, job_status(call, tuning));
    json_set(status, "devices", devices_status(server));
    json_set(status, "workers", workers_status(call));
    json_set(status, "store", store_status(server));
    json_set(status, "candidates", outcome_counts(tuner->tally.outcomes));
    call_reply(call, status);
}

void method_status(struct call *call)
{
    struct server *server = call->server;
    /* Only the first time does it wait for the driver, which may be the very thing that hangs. */
    if (server->status_has_probed || server->gpus || server->tuner->draining.code) {
        answer_status(call, NULL, NULL);
        return;
    }
    server->status_has_probed = true;
    call->probe_wait = (struct probe_wait){.on_done = answer_status, .context = call};
    probes_ask(&server->probes, LANGUAGE_CUDA, NULL, &call->probe_wait);
}

void method_stop(struct call *call)
{
    struct server *server = call->server;
    if (!call_is_from_admin(call)) {
        call_refuse(call, ERR_DENIED, "only the daemon's own user and root may stop it");
        return;
    }
    call_reply(call, identity());
    server->on_stop(server->context);
}

static bool is_running(void *context, int64_t job)
{
    return tuner_find(context, job) != NULL;
}

void method_gc(struct call *call)
{
    struct server *server = call->server;
    struct gc_policy policy = {
        .max_bytes = json_integer(call->params, "max_bytes", server->settings->store_size),
        .is_running = is_running,
        .context = server->tuner};
    if (!call_is_from_admin(call))
        call_refuse(call, ERR_DENIED, "only the daemon's own user and root may run gc");
    else
        call_reply(call, gc_run(server->state, &policy));
}

static bool take_piece(struct call *call, struct buf *bytes, struct err *err)
{
    struct upload *upload = &call->connection->upload;
    const char *sha256 = json_string(call->params, "sha256", "");
    int64_t offset = json_integer(call->params, "offset", 0);
    if (!digest_is_valid(sha256))
        return err_set(err, ERR_INPUT, "params.sha256: must be 64 lower-case hex digits");
    if (!base64_read(json_string(call->params, "base64", ""), bytes))
        return err_set(err, ERR_INPUT, "params.base64: is not base64");
    if (offset == 0)
        upload_clear(upload);
    if (offset != upload->bytes)
        return err_set(err, ERR_INPUT, "params.offset: %lld bytes have come on this connection",
                       (long long)upload->bytes);
    return snapshot_append(call, upload, bytes, err) &&
           (!json_flag(call->params, "last") || upload_finish(upload, sha256, err));
}

void method_upload(struct call *call)
{
    struct buf bytes = {0};
    struct err err;
    bool ok = take_piece(call, &bytes, &err);
    buf_clear(&bytes);
    if (!ok || json_flag(call->params, "last"))
        upload_clear(&call->connection->upload);
    if (ok)
        call_reply(call, cJSON_CreateObject());
    else
        call_fail(call, &err, NULL);
}

void method_export(struct call *call)
{
    if (cJSON_IsNumber(json_get(call->params, "after"))) {
        call_refuse(call, ERR_INPUT, "params.after: must be the last page's `next`");
        return;
    }
    call_reply(call,
               transfer_export(call->server->db, call->uid, json_string(call->params, "name", NULL),
                               json_string(call->params, "after", "")));
}

void method_import(struct call *call)
{
    struct server *server = call->server;
    const cJSON *records = json_get(call->params, "records"), *record;
    if (db_bytes(call->server->db) > server->settings->store_size) {
        call_refuse(call, ERR_MACHINE,
                    "the results here are over the limit store_size (%lld bytes); run isotune gc, "
                    "or raise it",
                    (long long)server->settings->store_size);
        return;
    }
    /* A running job would not see the new results, and would choose its winner without them. */
    cJSON_ArrayForEach (record, records) {
        const struct tuning *tuning =
            tuner_find(server->tuner,
                       jobs_by_key(call->server->db, call->uid, json_string(record, "key", "")));
        if (tuning) {
            call_refuse(call, ERR_MACHINE,
                        "%s is being tuned here now; import again when it has ended",
                        tuning->study.job->name);
            return;
        }
    }
    call_reply(call, transfer_import(call->server->db, call->uid, records));
}
