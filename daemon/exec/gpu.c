/* A GPU's machine-wide lock, and the `hold` process that keeps its driver loaded. */
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/gpu_lock.h"
#include "daemon/exec/message.h"
#include "daemon/exec/setup.h"

struct gpu {
    struct executor *executor;
    char *uuid;
    struct gpu_lock lock;
    struct process *hold;
    bool has_tried_hold, hold_is_ready;
};

struct gpu *gpu_open(struct executor *executor, const struct device *device, struct err *err)
{
    struct gpu_lock lock;
    if (!gpu_lock_init(&lock, device->uuid, err))
        return NULL;
    struct gpu *gpu = xcalloc(1, sizeof *gpu);
    *gpu = (struct gpu){.executor = executor, .uuid = xstrdup(device->uuid), .lock = lock};
    return gpu;
}

void gpu_close(struct gpu *gpu)
{
    gpu_lock_clear(&gpu->lock);
    free(gpu->uuid);
    free(gpu);
}

bool gpu_try_lock(struct gpu *gpu)
{
    return gpu_lock_try(&gpu->lock);
}

void gpu_unlock(struct gpu *gpu)
{
    gpu_lock_release(&gpu->lock);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct gpu *gpu = context;
    if (!message_is(message, "ready") || gpu->hold_is_ready)
        process_kill(gpu->hold);
    gpu->hold_is_ready = true;
}

static void on_end(void *context, const struct process_end *end)
{
    (void)end;
    struct gpu *gpu = context;
    gpu->hold = NULL;
    executor_wake(gpu->executor);
}

/* The hold only saves time, so one that fails is not replaced while the GPU stays in use. */
void gpu_keep_driver_loaded(struct gpu *gpu, bool wanted)
{
    static const struct process_events EVENTS = {on_message, on_end, NULL};
    if (!wanted && gpu->hold)
        process_kill(gpu->hold);
    gpu->has_tried_hold &= wanted;
    if (!wanted || gpu->hold || gpu->has_tried_hold)
        return;
    cJSON *setup = setup_bare_message(gpu->executor, LANGUAGE_CUDA);
    struct process_options options = {.role = "hold",
                                      .label = gpu->uuid,
                                      .visible = gpu->uuid,
                                      .setup = setup,
                                      .events = &EVENTS,
                                      .context = gpu};
    gpu->hold = process_start(gpu->executor->supervisor, &options);
    gpu->has_tried_hold = true;
    gpu->hold_is_ready = false;
    cJSON_Delete(setup);
}
