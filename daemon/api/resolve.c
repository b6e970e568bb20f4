/*
 *   read the request -> probe the GPUs -> probe the host -> probe the interpreter or nvcc -> key
 *
 * A probe that the job has no use for is passed over.
 */
#include "daemon/api/resolve.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/key.h"
#include "common/job/problem_files.h"
#include "common/job/workload.h"
#include "daemon/api/devices.h"
#include "daemon/api/snapshot.h"
#include "daemon/exec/outside.h"
#include "daemon/store/dependencies.h"

enum {
    /* A file that is changed back finds its old results among this many. */
    REVISIONS_TRIED = 16
};

static void ask(struct call *call, const struct language *language,
                void (*on_done)(void *, const cJSON *, const struct err *))
{
    call->probe_wait =
        (struct probe_wait){.on_done = on_done,
                            .context = call,
                            .visible = json_string(call->params, "visible_devices", NULL)};
    probes_ask(&call->server->probes, language, &call->order, &call->probe_wait);
}

static void add_toolchain(struct call *call, const cJSON *answer, const char *only)
{
    const cJSON *member;
    const char *objection = json_string(answer, "objection", NULL);
    if (objection && !only && !call->no_device.code)
        err_set(&call->no_device, ERR_MACHINE, "%s", objection);
    cJSON_ArrayForEach (member, json_get(answer, "toolchain"))
        if (member->string && (!only || !strcmp(member->string, only)))
            json_set(call->toolchain, member->string, json_copy(member));
    if (json_get(answer, "outside")) {
        cJSON_Delete(call->order.probed);
        call->order.probed = json_copy(json_get(answer, "outside"));
    }
}

static void describe(const struct call *call, struct order *order)
{
    const struct job *job = order->job;
    const char *isolation = order->reuse ? "reuse" : "process";
    order->about = cJSON_CreateObject();
    json_set_string(order->about, "name", job->name);
    json_set_string(order->about, "job_hash", key_job_hash(job, order->files).hex);
    json_set_integer(order->about, "method", KEY_METHOD);
    json_set(order->about, "problem", json_copy(job->problem));
    json_set_string(order->about, "isolation", isolation);
    json_set_string(order->about, "timing", job->warm_cache ? "warm" : "cold");
    json_set_string(order->about, "load", job->steady_load ? "steady" : NULL);
    json_set(order->about, "device", device_to_json(&job->device));
    json_set(order->about, "toolchain", json_copy(call->toolchain));
    if (order->device_count)
        order->parts = key_parts(job, order->files, isolation, &job->device, call->toolchain);
}

/* Each gets the files that it would send alone. */
static bool resolve_members(struct call *call, struct err *err)
{
    struct order *order = &call->order;
    struct job **jobs = workload_jobs(order->job, err);
    if (!jobs)
        return false;
    size_t count = order->member_count = order->job->workload->problem_count;
    cJSON *shared = json_copy(order->files);
    order->members = xcalloc(count, sizeof *order->members);
    for (size_t i = 0; i < count; i++) {
        order->members[i] = (struct order){.owner = order->owner,
                                           .job = jobs[i],
                                           .reuse = order->reuse,
                                           .device_count = order->device_count,
                                           .shard_index = order->shard_index,
                                           .shard_count = order->shard_count};
        problem_files_drop(jobs[i], shared);
    }
    free(jobs);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct order *member = &order->members[i];
        member->files = json_copy(shared);
        key_add_data_files(member->job, order->files, member->files);
        ok = key_check_files(member->job, member->files, err);
        describe(call, member);
    }
    cJSON_Delete(shared);
    return ok;
}

static bool check_can_run(const struct call *call, struct err *err)
{
    const struct language *language = call->order.job->language;
    if (call->no_device.code) {
        *err = call->no_device;
        return false;
    }
    return !language->has_binary || json_get(call->toolchain, "compiler") ||
           err_set(err, ERR_MACHINE, "the daemon cannot find %s", language->compiler_missing);
}

static void finish(struct call *call)
{
    struct order *order = &call->order;
    struct err err;
    if (call->will_run && !check_can_run(call, &err)) {
        call_fail(call, &err, NULL);
        return;
    }
    if (order->device_count) {
        job_free(order->job);
        order->job = job_parse(json_get(call->params, "job"), order->devices, &err);
    }
    if (!order->job || (order->job->workload && !resolve_members(call, &err))) {
        call_fail(call, &err, NULL);
        return;
    }
    describe(call, order);
    call->on_resolved(call);
}

static void on_tools(void *context, const cJSON *answer, const struct err *error)
{
    add_toolchain(context, answer, NULL);
    if (answer)
        finish(context);
    else
        call_fail(context, error, NULL);
}

static void after_devices(struct call *call)
{
    const struct language *language = call->order.job->language;
    if ((!language->has_server && language != LANGUAGE_NVCC) || !call->order.device_count)
        finish(call);
    else if (!language->has_server || snapshot_require(call))
        ask(call, language, on_tools);
}

static void take_devices(struct call *call, const cJSON *answer, const struct device_wish *wish)
{
    free(call->order.devices);
    call->order.devices =
        devices_choose(json_get(answer, "devices"), wish, &call->order.device_count);
}

static void on_host(void *context, const cJSON *answer, const struct err *error)
{
    struct call *call = context;
    if (!answer) {
        call_fail(call, error, NULL);
        return;
    }
    add_toolchain(call, answer, NULL);
    struct device_wish wish = {.model = json_string(call->params, "device", NULL)};
    take_devices(call, answer, &wish);
    if (!call->order.device_count)
        err_set(&call->no_device, ERR_MACHINE, "this machine is not \"%s\"",
                wish.model ? wish.model : "");
    after_devices(call);
}

/* The probe for a command describes the host, and looks for no compiler. */
static void ask_host(struct call *call)
{
    const struct language *language = call->order.job->language;
    ask(call, language->has_binary ? language : LANGUAGE_COMMAND, on_host);
}

static void explain_no_gpu(const cJSON *answer, const struct device_wish *wish, struct err *err)
{
    int present = cJSON_GetArraySize(json_get(answer, "devices"));
    if (!present)
        err_set(err, ERR_MACHINE, "no GPU: %s",
                json_string(answer, "reason", "the driver lists none"));
    else
        err_set(err, ERR_MACHINE,
                "no GPU: none of this machine's %d fits the daemon's devices (%s), "
                "CUDA_VISIBLE_DEVICES (%s) and --device (%s)",
                present, wish->allowed ? wish->allowed : "all",
                wish->visible ? wish->visible : "all", wish->model ? wish->model : "any");
}

/* Not on a machine with no sign of a GPU, nor if the client hid them all or named the host. */
static bool may_expect_gpu(const cJSON *answer, const struct device_wish *wish)
{
    /* A container that was given no GPU still sees the kernel's driver. */
    bool has_sign = cJSON_GetArraySize(json_get(answer, "devices")) ||
                    json_flag(answer, "has_driver") || access("/proc/driver/nvidia", F_OK) == 0;
    bool hidden = wish->visible && (!*wish->visible || *wish->visible == '-');
    return has_sign && !hidden && !wish->model;
}

/* Code that the worker itself launches runs between guards, on inputs that are shared. */
static void check_features(struct call *call, const cJSON *answer)
{
    const cJSON *device;
    cJSON_ArrayForEach (device, json_get(answer, "devices"))
        if (json_string(device, "lacks", NULL) &&
            !strcmp(json_string(device, "uuid", ""), call->order.devices->uuid))
            err_set(&call->no_device, ERR_MACHINE,
                    "the driver offers no %s on %s, and CUDA jobs need that",
                    json_string(device, "lacks", NULL), call->order.devices->name);
}

static void on_gpus(void *context, const cJSON *answer, const struct err *error)
{
    struct call *call = context;
    const struct job *job = call->order.job;
    if (!answer) {
        call_fail(call, error, NULL);
        return;
    }
    if (!devices_name_mig(json_string(call->params, "visible_devices", NULL)))
        server_note_gpus(call->server, answer);
    struct device_wish wish = {
        .allowed = call->server->settings->devices,
        .visible = json_string(call->params, "visible_devices", NULL),
        .by_pci = !strcmp(json_string(call->params, "device_order", ""), "PCI_BUS_ID"),
        .model = json_string(call->params, "device", NULL),
    };
    take_devices(call, answer, &wish);
    if (!call->order.device_count && job->gpu == GPU_IF_PRESENT) {
        if (may_expect_gpu(answer, &wish))
            explain_no_gpu(answer, &wish, &call->why_on_cpu);
        ask_host(call);
        return;
    }
    if (!call->order.device_count)
        explain_no_gpu(answer, &wish, &call->no_device);
    else if (job->language->has_device_code)
        check_features(call, answer);
    add_toolchain(call, answer, job->language == LANGUAGE_CUDA ? NULL : "driver");
    after_devices(call);
}

/* The daemon's CC comes first, and another user's may lie where the daemon cannot reach it. */
static bool takes_compiler(const struct call *call)
{
    const char *own = getenv("CC");
    return call->order.job->language->has_host_code && call->uid == geteuid() && !(own && *own) &&
           *json_string(json_get(call->params, "environment"), "CC", "");
}

static bool read_environment(struct call *call, struct err *err)
{
    const cJSON *environment = json_get(call->params, "environment"), *variable;
    bool takes_all = call->order.job->language->takes_environment;
    if (!takes_all && !takes_compiler(call))
        return true;
    if (cJSON_GetArraySize(environment) > JOB_MAX_VARIABLES)
        return err_set(err, ERR_INPUT, "params.environment: more than the limit of %d variables",
                       JOB_MAX_VARIABLES);
    cJSON_ArrayForEach (variable, environment) {
        if (!text_is_identifier(variable->string) || !cJSON_IsString(variable) ||
            strlen(variable->valuestring) > JOB_MAX_VARIABLE_BYTES)
            return err_set(
                err, ERR_INPUT,
                "params.environment.%.100s: must be a name with a string of at most %d bytes",
                variable->string, JOB_MAX_VARIABLE_BYTES);
    }
    call->order.environment = cJSON_CreateObject();
    if (!takes_all) {
        json_set_string(call->order.environment, "CC", json_string(environment, "CC", NULL));
        json_set_string(call->order.environment, "PATH", json_string(environment, "PATH", NULL));
        return true;
    }
    json_set_all(call->order.environment, environment);
    json_set_all(call->order.environment, call->order.job->environment);
    /* These would act on the worker itself, before it is confined, or switch that off. */
    static const char *const NOT_TAKEN[] = {"LD_PRELOAD", "LD_AUDIT", "ISOTUNE_LANDLOCK"};
    for (size_t i = 0; i < COUNT_OF(NOT_TAKEN); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(call->order.environment, NOT_TAKEN[i]);
    return true;
}

static bool check_rights(const struct call *call, struct err *err)
{
    const struct job *job = call->order.job;
    const struct settings *settings = call->server->settings;
    /* Even a look-up may run the caller's code: the probe imports the job, or starts its nvcc. */
    bool runs_code =
        call->will_run || (job->language->takes_environment && !job->language->has_command);
    if (runs_code && job_runs_host_code(job) && !settings_allow_host_code(settings, call->uid))
        return err_set(
            err, ERR_DENIED,
            "this daemon takes %s jobs%s, which run host code, only from its own user and "
            "those in its host_code_users",
            job->language->name,
            job->language->has_host_code ? "" : " with a checker or a layout step");
    if (call->will_run && (job->run_seconds > (double)settings->max_run_seconds ||
                           job->compile_seconds > (double)settings->max_run_seconds))
        return err_set(err, ERR_INPUT, "timeouts: over this daemon's max_run_seconds of %lld",
                       (long long)settings->max_run_seconds);
    return true;
}

static bool read_order(struct call *call, struct err *err)
{
    struct order *order = &call->order;
    const cJSON *job = json_get(call->params, "job");
    const char *isolation = json_string(call->params, "isolation", "process");
    order->owner = call->uid;
    order->reuse = !strcmp(isolation, "reuse");
    if (!order->reuse && strcmp(isolation, "process") != 0)
        return err_set(err, ERR_INPUT, "params.isolation: must be \"process\" or \"reuse\"");
    if (!cJSON_IsObject(job))
        return err_set(err, ERR_INPUT, "params.job: must be the object of a job file");
    order->job = job_parse(job, NULL, err);
    if (!order->job || !check_rights(call, err) || !read_environment(call, err))
        return false;
    if (order->attachments.count && !order->job->language->has_server)
        return err_set(err, ERR_INPUT, "params.fds: only a python job takes descriptors");
    order->files = snapshot_read(call, call->will_run || order->job->language->has_server, err);
    return order->files && key_check_files(order->job, order->files, err);
}

void resolve_order(struct call *call, bool will_run, void (*next)(struct call *call))
{
    struct err err = call->server->tuner->draining;
    call->will_run = will_run;
    call->on_resolved = next;
    call->toolchain = cJSON_CreateObject();
    if (err.code || !read_order(call, &err))
        call_fail(call, &err, NULL);
    else if (call->order.job->gpu == GPU_UNUSED)
        ask_host(call);
    else
        ask(call, LANGUAGE_CUDA, on_gpus);
}

static char *changes_outside(struct call *call, int64_t id)
{
    cJSON *dependencies = dependencies_of(call->server->db, id, true);
    char *changes = outside_changes(call->server->executor, &call->order, dependencies);
    cJSON_Delete(dependencies);
    return changes;
}

bool resolve_is_current(struct call *call, int64_t id)
{
    char *changes = changes_outside(call, id);
    bool is_current = !changes;
    free(changes);
    return is_current;
}

int64_t resolve_row(struct call *call, const struct order *order)
{
    const cJSON *parts = order->parts;
    int64_t ids[REVISIONS_TRIED];
    size_t count =
        parts ? jobs_revisions(call->server->db, call->uid, parts, ids, COUNT_OF(ids)) : 0;
    for (size_t i = 0; i < count; i++)
        if (resolve_is_current(call, ids[i]))
            return ids[i];
    return 0;
}

char *resolve_miss(struct call *call, const struct order *order)
{
    struct db *db = call->server->db;
    struct job_filter filter = {
        .owner = call->uid, .name = order->job->name, .problem = order->job->problem};
    int64_t id = 0;
    if (order->parts && jobs_revisions(db, call->uid, order->parts, &id, 1))
        return changes_outside(call, id);
    if (!jobs_newest(db, &filter, &id, 1)) {
        filter.problem = NULL;
        jobs_newest(db, &filter, &id, 1);
    }
    cJSON *earlier = id && order->parts ? jobs_base_parts(db, id) : NULL;
    char *change = earlier ? key_difference(earlier, order->parts) : NULL;
    cJSON_Delete(earlier);
    return change;
}

char *resolve_workload_miss(struct call *call)
{
    for (size_t i = 0; i < call->order.member_count; i++)
        if (call->order.members[i].stored)
            return NULL;
    return resolve_miss(call, call->order.members);
}
