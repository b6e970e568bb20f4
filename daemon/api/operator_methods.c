/* The methods by which root or the daemon's user steers the daemon. */
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "daemon/api/devices.h"
#include "daemon/api/methods.h"

static bool is_refused(struct call *call, const char *verb)
{
    bool is_admin = call_is_from_admin(call);
    if (!is_admin)
        call_refuse(call, ERR_DENIED, "only the daemon's own user and root may %s it", verb);
    return !is_admin;
}

static struct device_queue *find_gpu(const struct server *server, const char *name, struct err *err)
{
    struct device_wish wish = {.visible = name, .by_pci = true};
    size_t count = 0;
    struct device *device = devices_choose(server->gpus, &wish, &count);
    struct device_queue *queue = NULL;
    if (count && !strpbrk(name, ", "))
        queue = scheduler_device(&server->tuner->scheduler, device, err);
    else
        err_set(err, ERR_INPUT,
                "\"%.80s\" names no single GPU of the %d here: give an index or a UUID, as "
                "nvidia-smi -L lists them",
                name, cJSON_GetArraySize(server->gpus));
    free(device);
    return queue;
}

static void set_paused(struct call *call, bool is_paused)
{
    struct scheduler *scheduler = &call->server->tuner->scheduler;
    const char *name = json_string(call->params, "gpu", NULL);
    struct err err;
    struct device_queue *queue = name ? find_gpu(call->server, name, &err) : NULL;
    if (name && !queue) {
        call_fail(call, &err, NULL);
        return;
    }
    *(queue ? &queue->is_paused : &scheduler->roster.is_paused) = is_paused;
    executor_wake(call->server->executor);
    log_info("uid %u %s %s", (unsigned)call->uid, is_paused ? "paused" : "resumed",
             queue ? queue->device.uuid : "the daemon");

    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "gpu", queue ? queue->device.uuid : NULL);
    json_set_flag(result, "paused", scheduler->roster.is_paused);
    cJSON *gpus = json_set(result, "paused_gpus", cJSON_CreateArray());
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (queue->is_paused)
            cJSON_AddItemToArray(gpus, cJSON_CreateString(queue->device.uuid));
    call_reply(call, result);
}

static void on_probed(void *context, const cJSON *probed, const struct err *error)
{
    struct call *call = context;
    if (!probed) {
        call_fail(call, error, NULL);
        return;
    }
    server_note_gpus(call->server, probed);
    call->on_resolved(call);
}

/* Any earlier list will do: a probe would wait for the driver, which may be what is wrong. */
static void with_gpus(struct call *call, void (*method)(struct call *call))
{
    struct server *server = call->server;
    if (!json_get(call->params, "gpu") || cJSON_GetArraySize(server->gpus) ||
        server->tuner->draining.code) {
        method(call);
        return;
    }
    call->on_resolved = method;
    call->probe_wait = (struct probe_wait){.on_done = on_probed, .context = call};
    probes_ask(&server->probes, LANGUAGE_CUDA, NULL, &call->probe_wait);
}

static void pause_now(struct call *call)
{
    set_paused(call, true);
}

static void resume_now(struct call *call)
{
    set_paused(call, false);
}

void method_pause(struct call *call)
{
    if (!is_refused(call, "pause"))
        with_gpus(call, pause_now);
}

void method_resume(struct call *call)
{
    if (!is_refused(call, "resume"))
        with_gpus(call, resume_now);
}

void method_reload(struct call *call)
{
    if (is_refused(call, "reload"))
        return;
    struct err err;
    cJSON *result = call->server->on_reload(call->server->context, &err);
    if (result)
        call_reply(call, result);
    else
        call_fail(call, &err, NULL);
}
