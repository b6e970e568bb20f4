/* The `run` role: takes requests, and decides who is to blame for one that fails. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/run/buffers.h"
#include "worker/run/roles.h"
#include "worker/run/trial.h"
#include "worker/toolchain.h"

static bool find_binary(struct rig *rig, const struct request *request, const char *member,
                        struct binary *out)
{
    out->json = json_get(request->json, member);
    return rig_descriptor(rig, request->fds, json_integer(out->json, "fd", -1), &out->fd);
}

static bool answer(struct rig *rig, struct request *request, cJSON *result,
                   struct fd_list *result_fds)
{
    struct backend *backend = rig->backend;
    struct binary support = {0};
    const char *type = json_string(request->json, "type", "");
    bool prepare = strcmp(type, "prepare") == 0;
    if (!prepare && (strcmp(type, "run") != 0 || !request->plan))
        return err_set(&rig->failure.err, ERR_MACHINE, "a run worker cannot answer this request");
    if (request->plan) {
        if (!find_binary(rig, request, "binary", &request->binary))
            return false;
        if (!plan_fits(request->plan, json_get(request->binary.json, "kernels"),
                       &rig->failure.err)) {
            rig->failure.outcome = OUTCOME_OVER_LIMIT;
            return false;
        }
    }
    if ((!backend->is_host && !find_binary(rig, request, "support", &support)) ||
        !backend->calls->start(backend, &support, &rig->failure))
        return false;
    return prepare ? trial_prepare(rig, request, result, result_fds)
                   : trial_run(rig, request, result);
}

/* Whether what was wanted would have fitted, had other programs not taken the memory. */
static bool crowded_out(struct rig *rig)
{
    size_t total = (size_t)rig->job->device.memory_bytes, free_bytes;
    size_t held = rig->store.on_device.bytes + rig->staging.bytes;
    struct failure ignored = {0};
    if (!rig->backend->calls->free_bytes(rig->backend, &free_bytes, &ignored))
        return true;
    for (size_t i = 0; i < rig->job->argument_count; i++)
        held += rig->buffers[i].region.bytes + rig->originals[i].region.bytes;
    /* This much is always taken: by the driver, and by the contexts of workers that wait. */
    size_t usual = piece_bytes(total / 4, (size_t)4 << 30) + total / 16;
    return held + free_bytes + usual < total && held + rig->wanted_bytes + usual < total;
}

static void assign_blame(struct rig *rig)
{
    struct failure *failure = &rig->failure;
    if (failure->fault && !rig->launched) {
        err_prefix(&failure->err, "the device failed before the config was launched");
        failure_blame_machine(failure);
    } else if (failure->outcome == OUTCOME_OUT_OF_MEMORY && failure->err.code != ERR_INPUT &&
               crowded_out(rig)) {
        err_prefix(&failure->err, "another program has filled the device's memory");
        failure_blame_machine(failure);
    }
}

/* Returns the exit status. */
static int report_failure(struct rig *rig)
{
    const struct failure *failure = &rig->failure;
    assign_blame(rig);
    /* The next worker may get the slot before this one's exit has freed its memory. */
    if (!failure->fault && buffers_are_large(rig))
        buffers_release(rig);
    if (failure->outcome == OUTCOME_OK)
        return session_send_error(rig->session, &failure->err);
    if (failure->outcome != OUTCOME_ILLEGAL_ADDRESS || rig->diagnose)
        return !session_send_failure(rig->session, failure->outcome, failure->err.msg, NULL);
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "outcome", outcome_name(failure->outcome));
    json_set_string(result, "detail", failure->err.msg);
    json_set_flag(result, "recheck", true);
    return !session_send(rig->session, "result", result, NULL, 0);
}

static bool serve(struct rig *rig, const cJSON *json, const struct fd_list *fds)
{
    struct request request = {.json = json, .fds = fds};
    struct fd_list result_fds = {0};
    struct plan *plan = NULL;
    cJSON *result = cJSON_CreateObject();
    rig->diagnose = json_flag(json, "diagnose") && !rig->backend->is_host;
    rig->launched = false;
    bool ok = !json_get(json, "unit") ||
              (request.plan = plan = session_plan(rig->session, json, &rig->failure.err)) != NULL;
    ok = ok && answer(rig, &request, result, &result_fds);
    if (ok)
        session_send_result(rig->session, result, result_fds.fds, result_fds.count);
    else
        cJSON_Delete(result);
    fd_list_clear(&result_fds);
    plan_free(plan);
    return ok;
}

int role_run(struct session *session)
{
    struct rig *rig = xcalloc(1, sizeof *rig);
    int status = 0;
    rig->session = session;
    rig->job = session->job;
    rig->backend = session->toolchain->open_backend(session, &rig->failure);
    if (!rig->backend) {
        failure_blame_machine(&rig->failure);
        status = session_send_error(session, &rig->failure.err);
        free(rig);
        return status;
    }
    struct fd_list fds = {0};
    cJSON *request;
    for (bool ok = session_send_ready(session); ok && (request = session_receive(session, &fds));) {
        ok = serve(rig, request, &fds);
        if (!ok)
            status = report_failure(rig);
        cJSON_Delete(request);
        fd_list_clear(&fds);
    }
    rig->backend->calls->close(rig->backend);
    free(rig);
    return status;
}
