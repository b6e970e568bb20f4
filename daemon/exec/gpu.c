/* A GPU's machine-wide lock, and the processes that keep its driver loaded and read its load. */
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/gpu_lock.h"
#include "daemon/exec/message.h"
#include "daemon/exec/setup.h"

static const double METER_SILENCE_S = 20;

struct attendant {
    struct process *process;
    bool has_tried, has_spoken;
};

struct gpu {
    struct executor *executor;
    struct device device;
    struct gpu_lock lock;
    struct attendant hold, meter;
    struct gpu_reading reading;
    bool has_new_reading, has_logged_meter;
};

struct gpu *gpu_open(struct executor *executor, const struct device *device, struct err *err)
{
    struct gpu_lock lock;
    if (!gpu_lock_init(&lock, device->uuid, err))
        return NULL;
    struct gpu *gpu = xcalloc(1, sizeof *gpu);
    *gpu = (struct gpu){.executor = executor, .device = *device, .lock = lock};
    return gpu;
}

void gpu_close(struct gpu *gpu)
{
    gpu_lock_clear(&gpu->lock);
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

/* Neither attendant is needed, so one that fails is not replaced while it stays wanted. */
static void keep(struct gpu *gpu, struct attendant *attendant, const char *role,
                 const struct process_events *events, bool wanted)
{
    if (!wanted && attendant->process)
        process_kill(attendant->process);
    attendant->has_tried &= wanted;
    if (!wanted || attendant->process || attendant->has_tried)
        return;
    cJSON *setup = setup_bare_message(gpu->executor, LANGUAGE_CUDA);
    json_set(setup, "device", device_to_json(&gpu->device));
    struct process_options options = {.role = role,
                                      .label = gpu->device.uuid,
                                      .visible = gpu->device.uuid,
                                      .setup = setup,
                                      .events = events,
                                      .context = gpu};
    *attendant = (struct attendant){.process = process_start(gpu->executor->supervisor, &options),
                                    .has_tried = true};
    cJSON_Delete(setup);
}

static void on_hold_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct attendant *hold = &((struct gpu *)context)->hold;
    if (!message_is(message, "ready") || hold->has_spoken)
        process_kill(hold->process);
    hold->has_spoken = true;
}

static void on_hold_end(void *context, const struct process_end *end)
{
    (void)end;
    struct gpu *gpu = context;
    gpu->hold.process = NULL;
    executor_wake(gpu->executor);
}

void gpu_keep_driver_loaded(struct gpu *gpu, bool wanted)
{
    static const struct process_events EVENTS = {on_hold_message, on_hold_end, NULL};
    keep(gpu, &gpu->hold, "hold", &EVENTS, wanted);
}

static void note_reading(struct gpu *gpu, struct gpu_reading reading)
{
    gpu->reading = reading;
    gpu->has_new_reading = gpu->meter.has_tried;
    executor_wake(gpu->executor);
}

static void on_meter_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct gpu *gpu = context;
    if (!message_is(message, "reading")) {
        if (!gpu->has_logged_meter)
            log_info("%s: other programs' load cannot be seen: %s", gpu->device.uuid,
                     json_string(message, "message", "the meter sent a bad message"));
        gpu->has_logged_meter = true;
        process_kill(gpu->meter.process);
        return;
    }
    process_set_deadline(gpu->meter.process, METER_SILENCE_S);
    note_reading(gpu, (struct gpu_reading){.is_measured = true,
                                           .percent = json_number(message, "percent", 0),
                                           .rested_s = gpu_lock_rested_s(&gpu->lock)});
}

static void on_meter_end(void *context, const struct process_end *end)
{
    (void)end;
    struct gpu *gpu = context;
    gpu->meter.process = NULL;
    note_reading(gpu, (struct gpu_reading){.is_measured = false});
}

void gpu_keep_metered(struct gpu *gpu, bool wanted)
{
    static const struct process_events EVENTS = {on_meter_message, on_meter_end, NULL};
    bool had_tried = gpu->meter.has_tried;
    keep(gpu, &gpu->meter, "meter", &EVENTS, wanted);
    if (gpu->meter.has_tried && !had_tried)
        process_set_deadline(gpu->meter.process, METER_SILENCE_S);
    gpu->has_new_reading &= wanted;
}

bool gpu_take_reading(struct gpu *gpu, struct gpu_reading *reading)
{
    bool is_new = gpu->has_new_reading;
    gpu->has_new_reading = false;
    *reading = gpu->reading;
    return is_new;
}
