#include "worker/run/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/memoising.h"
#include "worker/run/poison.h"
#include "worker/run/timing.h"

void trial_unload(struct run_state *run)
{
    run->backend->calls->unload(run->backend);
    run->loaded.hex[0] = '\0';
}

bool trial_rebind(struct run_state *run, const struct request *request)
{
    struct backend *backend = run->backend;
    /* A launcher's constructors and its setup may run now. */
    if (request->plan->launches[0].launch->is_launcher &&
        !(run_collect(run, NULL, 0) && timing_begin_launch(run)))
        return false;
    return backend->calls->bind(backend, request->plan, &request->binary, run->buffers,
                                &run->failure);
}

bool trial_bind(struct run_state *run, const struct request *request)
{
    struct backend *backend = run->backend;
    if (!run->loaded.hex[0]) {
        backend->calls->unload(backend);
        if (backend->is_host && !run_phase(run, PHASE_LAUNCH))
            return false;
        if (!backend->calls->load(backend, request->plan, &request->binary, &run->failure))
            return false;
    }
    return trial_rebind(run, request);
}

/* Other data goes to the same addresses, where a config that remembers its answer will show. */
static bool attach_store(struct run_state *run, const struct request *request)
{
    const cJSON *shared = json_get(request->json, "shared");
    if (run->diagnose)
        buffers_release(run);
    else if (run->store.id[0] && strcmp(run->store.id, json_string(shared, "id", "")) == 0)
        return true;
    store_release(run);
    return store_attach(run, shared, request->fds) && buffers_swap_inputs(run, request->fds);
}

static bool set_up(struct run_state *run, const struct request *request)
{
    return attach_store(run, request) && buffers_measure(run, request->plan) &&
           buffers_place(run, request->fds) && buffers_reset(run) && trial_bind(run, request);
}

/* It leaves no trace: the buffers and the code's own variables are as before. */
static bool launch_narrow(struct run_state *run, const struct request *request)
{
    int sms = (int)json_integer(request->json, "narrow_sms", 0);
    for (size_t i = 0; i < request->plan->launch_count; i++)
        if (request->plan->launches[i].launch->is_launcher ||
            request->plan->launches[i].cooperative)
            return true;
    if (!sms || run->backend->is_host)
        return true;
    if (!timing_narrow_launch(run, sms))
        return false;
    trial_unload(run);
    return buffers_reset(run) && trial_bind(run, request);
}

static bool check_and_time(struct run_state *run, struct timing *timing, bool is_timed,
                           bool is_thorough)
{
    double rough_ms;
    if (!timing_first_launch(run, &rough_ms) || !check_all(run) ||
        (is_thorough && !poison_test_config(run)))
        return false;
    return !is_timed || timing_settle_early(timing, rough_ms) || timing_measure(run, timing);
}

static bool test_for_replays(struct run_state *run, const struct request *request)
{
    run->copies_inputs = true;
    bool ok = buffers_place(run, request->fds) && trial_bind(run, request) && memoising_test(run);
    if (ok)
        buffers_release(run);
    return ok;
}

static void warn_of_host_time(const cJSON *request, const char *cause, cJSON *result)
{
    bool is_reference = strcmp(json_string(request, "unit", ""), "reference") == 0;
    char *text = xasprintf("the %s %s, so its times include some of the host's work",
                           is_reference ? "reference" : "launcher", cause);
    cJSON_AddItemToArray(json_set(result, "warnings", cJSON_CreateArray()),
                         cJSON_CreateString(text));
    free(text);
}

bool trial_run(struct run_state *run, const struct request *request, cJSON *result)
{
    const char *mode = json_string(request->json, "mode", "");
    bool is_timed = strcmp(mode, "check") != 0;
    struct timing timing = {
        .careful = strcmp(mode, "careful") == 0,
        .steady = run->job->steady_load,
        .best_ms = json_number(request->json, "best_ms", 0),
    };
    /* Code stays loaded between a final's rounds, so that state that builds up in it is caught. */
    bool keeps_code = timing.careful || !is_timed;
    const char *digest = keeps_code ? json_string(request->binary.json, "digest", "") : "";
    run->watches_variation = timing.careful || run->job->is_deterministic;
    if (strcmp(digest, run->loaded.hex) != 0)
        trial_unload(run);
    bool has_had_rounds = run->loaded.hex[0];
    bool ok = set_up(run, request) && launch_narrow(run, request) &&
              check_and_time(run, &timing, is_timed, timing.careful && !has_had_rounds);
    (void)snprintf(run->loaded.hex, sizeof run->loaded.hex, "%s", digest);
    if (!ok || (has_had_rounds && run->data_seed && !test_for_replays(run, request)))
        return false;
    if (run->diagnose || buffers_are_large(run))
        buffers_release(run);
    cJSON *samples = json_set(result, "samples_ms", cJSON_CreateArray());
    for (size_t i = 0; i < timing.count; i++)
        cJSON_AddItemToArray(samples, json_new_number(timing.samples_ms[i]));
    if (timing.host_is_timed)
        warn_of_host_time(request->json, timing.host_is_timed, result);
    json_set_string(result, "suspect", timing.suspect);
    json_set_string(result, "varies", run->varying);
    return true;
}
