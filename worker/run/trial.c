#include "worker/run/trial.h"

#include <stdio.h>
#include <string.h>

#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/timing.h"

void trial_unload(struct rig *rig)
{
    rig->backend->calls->unload(rig->backend);
    rig->loaded.hex[0] = '\0';
}

bool trial_bind(struct rig *rig, const struct request *request)
{
    struct backend *backend = rig->backend;
    if (!rig->loaded.hex[0]) {
        backend->calls->unload(backend);
        if (backend->is_host && !rig_phase(rig, PHASE_LAUNCH))
            return false;
        if (!backend->calls->load(backend, &request->binary, &rig->failure))
            return false;
    }
    return backend->calls->bind(backend, request->plan, &request->binary, rig->buffers,
                                &rig->failure);
}

static bool set_up(struct rig *rig, const struct request *request)
{
    const cJSON *shared = json_get(request->json, "shared");
    if (rig->diagnose || !rig->store.id[0] ||
        strcmp(rig->store.id, json_string(shared, "id", "")) != 0) {
        buffers_release(rig);
        store_release(rig);
        if (!store_attach(rig, shared, request->fds))
            return false;
    }
    return buffers_measure(rig, request->plan) && buffers_place(rig, request->fds) &&
           buffers_reset(rig) && trial_bind(rig, request);
}

static bool check_and_time(struct rig *rig, struct timing *timing)
{
    double rough_ms;
    if (!timing_first_launch(rig, &rough_ms) || !check_all(rig))
        return false;
    return timing_settle_early(timing, rough_ms) || timing_measure(rig, timing);
}

bool trial_run(struct rig *rig, const struct request *request, cJSON *result)
{
    struct timing timing = {
        .careful = strcmp(json_string(request->json, "mode", ""), "careful") == 0,
        .best_ms = json_number(request->json, "best_ms", 0),
    };
    /* Code stays loaded between a final's rounds, so that what its variables gather can show. */
    const char *digest = timing.careful ? json_string(request->binary.json, "digest", "") : "";
    if (strcmp(digest, rig->loaded.hex) != 0)
        trial_unload(rig);
    bool ok = set_up(rig, request) && check_and_time(rig, &timing);
    (void)snprintf(rig->loaded.hex, sizeof rig->loaded.hex, "%s", digest);
    if (!ok)
        return false;
    if (rig->diagnose || buffers_are_large(rig))
        buffers_release(rig);
    cJSON *samples = json_set(result, "samples_ms", cJSON_CreateArray());
    for (size_t i = 0; i < timing.count; i++)
        cJSON_AddItemToArray(samples, json_new_number(timing.samples_ms[i]));
    json_set_string(result, "suspect", timing.suspect);
    return true;
}
