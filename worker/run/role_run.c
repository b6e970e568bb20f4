/* The `run` role: takes requests, and decides who is to blame for one that fails. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/run/buffers.h"
#include "worker/run/checker.h"
#include "worker/run/roles.h"
#include "worker/run/trial.h"
#include "worker/toolchain.h"

static bool find_binary(struct run_state *run, const struct request *request, const char *member,
                        struct binary *out)
{
    out->json = json_get(request->json, member);
    return run_descriptor(run, request->fds, json_integer(out->json, "fd", -1), &out->fd);
}

static bool answer(struct run_state *run, struct request *request, cJSON *result,
                   struct fd_list *result_fds)
{
    struct backend *backend = run->backend;
    struct binary support = {0}, checker;
    const char *type = json_string(request->json, "type", "");
    bool prepare = strcmp(type, "prepare") == 0;
    if (!prepare && (strcmp(type, "run") != 0 || !request->plan))
        return err_set(&run->failure.err, ERR_MACHINE, "a run worker cannot answer this request");
    if (request->plan) {
        if (!find_binary(run, request, "binary", &request->binary))
            return false;
        if (!plan_fits(request->plan, json_get(request->binary.json, "kernels"),
                       &run->failure.err)) {
            run->failure.outcome = OUTCOME_OVER_LIMIT;
            return false;
        }
    }
    if ((!backend->is_host && !find_binary(run, request, "support", &support)) ||
        !backend->calls->start(backend, &support, &run->failure))
        return false;
    if (run->job->checker.function && !run->checker &&
        !(find_binary(run, request, "checker", &checker) && checker_load(run, &checker)))
        return false;
    return prepare ? trial_prepare(run, request, result, result_fds)
                   : trial_run(run, request, result);
}

/* Whether what was wanted would have fitted, had other programs not taken the memory. */
static bool crowded_out(struct run_state *run)
{
    size_t total = (size_t)run->job->device.memory_bytes, free_bytes;
    size_t held = run->store.on_device.bytes + run->staging.bytes;
    struct failure ignored = {0};
    if (!run->backend->calls->free_bytes(run->backend, &free_bytes, &ignored))
        return true;
    for (size_t i = 0; i < run->job->argument_count; i++)
        held += run->buffers[i].region.bytes + run->originals[i].region.bytes;
    /* This much is always taken: by the driver, and by the contexts of workers that wait. */
    size_t usual = piece_bytes(total / 4, (size_t)4 << 30) + total / 16;
    return held + free_bytes + usual < total && held + run->wanted_bytes + usual < total;
}

static void assign_blame(struct run_state *run)
{
    struct failure *failure = &run->failure;
    if (failure->fault && !run->launched) {
        err_prefix(&failure->err, "the device failed before the config was launched");
        failure_blame_machine(failure);
    } else if (failure->outcome == OUTCOME_OUT_OF_MEMORY && failure->err.code != ERR_INPUT &&
               crowded_out(run)) {
        err_prefix(&failure->err, "another program has filled the device's memory");
        failure_blame_machine(failure);
    }
}

/* Returns the exit status. */
static int report_failure(struct run_state *run)
{
    const struct failure *failure = &run->failure;
    assign_blame(run);
    /* The next worker may get the slot before this one's exit has freed its memory. */
    if (!failure->fault && buffers_are_large(run))
        buffers_release(run);
    if (failure->outcome == OUTCOME_OK)
        return session_send_error(run->session, &failure->err);
    bool is_vague = failure->outcome == OUTCOME_ILLEGAL_ADDRESS && !run->diagnose;
    return !session_send_marked_failure(run->session, failure->outcome, failure->err.msg, NULL,
                                        is_vague ? "recheck" : failure->mark);
}

static void begin_request(struct run_state *run, const cJSON *json)
{
    if (run->job != run->session->job) {
        trial_forget_problem(run);
        run->checker = NULL; /* it may have been compiled with the problem's sizes */
    }
    run->job = run->session->job;
    run->data_seed = (uint64_t)json_integer(json, "data_seed", 0);
    run->diagnose = run->copies_inputs = json_flag(json, "diagnose") && !run->backend->is_host;
    run->launched = run->watches_variation = false;
    run->varying = NULL;
    memset(run->checksums, 0, sizeof run->checksums);
}

static bool serve(struct run_state *run, const cJSON *json, const struct fd_list *fds)
{
    struct request request = {.json = json, .fds = fds};
    struct fd_list result_fds = {0};
    struct plan *plan = NULL;
    cJSON *result = cJSON_CreateObject();
    begin_request(run, json);
    bool ok = !json_get(json, "unit") ||
              (request.plan = plan = session_plan(run->session, json, &run->failure.err)) != NULL;
    run->plan = plan;
    ok = ok && answer(run, &request, result, &result_fds);
    if (ok)
        session_send_result(run->session, result, result_fds.fds, result_fds.count);
    else
        cJSON_Delete(result);
    fd_list_clear(&result_fds);
    plan_free(plan);
    return ok;
}

int role_run(struct session *session)
{
    struct run_state *run = xcalloc(1, sizeof *run);
    int status = 0;
    run->session = session;
    run->job = session->job;
    run->backend = session->toolchain->open_backend(session, &run->failure);
    if (!run->backend) {
        failure_blame_machine(&run->failure);
        status = session_send_error(session, &run->failure.err);
        free(run);
        return status;
    }
    struct fd_list fds = {0};
    cJSON *request;
    for (bool ok = session_send_ready(session); ok && (request = session_receive(session, &fds));) {
        ok = serve(run, request, &fds);
        if (!ok)
            status = report_failure(run);
        cJSON_Delete(request);
        fd_list_clear(&fds);
    }
    run->backend->calls->close(run->backend);
    free(run);
    return status;
}
