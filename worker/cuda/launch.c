/*
 * Launching and timing. The gate is a kernel that spins for a set time, while the host queues the
 * events and the candidate behind it. It waits for nothing, so it cannot deadlock, and needs no
 * pinned memory.
 */
#include <math.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "worker/cuda/gpu.h"

enum {
    GATE_US = 40,
    GATE_US_PER_LAUNCH = 10,
    MAX_GATE_US = 5000,
    LAUNCHER_GATE_US = 200,
    /* A launcher that outlasts this too, and twice its own time, can only be waiting for it. */
    DECISIVE_GATE_US = 20000,
    LATE_GATES_OF_A_WAITER = 3,
    GATES_IN_A_DEADLINE = 8,
    SET_SHARED_CYCLES = 4000
};

static bool submit(struct gpu *gpu, const struct task *task, struct failure *failure)
{
    return gpu->backend.calls->submit(&gpu->backend, task, failure);
}

static bool close_gate(struct gpu *gpu, word first_us, struct failure *failure)
{
    if (gpu->gate.us == 0)
        gpu->gate.us = first_us;
    struct task task = {.kind = TASK_WAIT,
                        .duration = gpu->gate.us * (word)gpu->device->clock_khz / 1000};
    return submit(gpu, &task, failure);
}

/* If the first event has already fired, the gate ended before all was queued. */
static bool test_gate(struct gpu *gpu, struct sample *sample, struct failure *failure)
{
    CUresult code = gpu->driver.cuEventQuery(gpu->started);
    sample->late = code != CUDA_ERROR_NOT_READY;
    return !sample->late || driver_check(&gpu->driver, code, "cuEventQuery", failure);
}

/* A kernel that reads shared memory before writing it would otherwise find its own last values. */
static bool poison_shared(struct gpu *gpu, struct failure *failure)
{
    struct task task = {.kind = TASK_SET_SHARED,
                        .bytes = (word)gpu->device->max_shared_bytes,
                        .pattern = gpu->backend.shared_poison,
                        .duration = SET_SHARED_CYCLES};
    return submit(gpu, &task, failure);
}

static bool queue_kernel(struct gpu *gpu, const struct gpu_launch *launch, struct failure *failure)
{
    CUresult code =
        gpu->driver.cuLaunchKernelEx(&launch->config, launch->function, launch->values, NULL);
    if (code == CUDA_SUCCESS)
        return true;
    char what[256];
    (void)snprintf(what, sizeof what, "the driver refuses to launch %s", launch->kernel);
    /* Earlier kernels may still run, and a result means that the GPU is idle. */
    return DRIVER_CALL(&gpu->driver, failure, cuStreamSynchronize, NULL) &&
           driver_check_config(&gpu->driver, code, what, failure);
}

static bool time_kernels(struct gpu *gpu, bool gated, struct sample *out, struct failure *failure)
{
    const struct driver *driver = &gpu->driver;
    if ((gated && !close_gate(gpu, GATE_US + GATE_US_PER_LAUNCH * gpu->launch_count, failure)) ||
        !DRIVER_CALL(driver, failure, cuEventRecord, gpu->started, NULL))
        return false;
    for (size_t i = gpu->layout_count; i < gpu->launch_count; i++)
        if ((i > gpu->layout_count && !gated && !poison_shared(gpu, failure)) ||
            !queue_kernel(gpu, &gpu->launches[i], failure))
            return false;
    if (!DRIVER_CALL(driver, failure, cuEventRecord, gpu->stopped, NULL) ||
        (gated && !test_gate(gpu, out, failure)))
        return false;
    if (out->late && gpu->gate.us < MAX_GATE_US)
        gpu->gate.us *= 2;
    return DRIVER_CALL(driver, failure, cuStreamSynchronize, NULL);
}

static bool call(struct gpu *gpu, const struct gpu_launch *launch, struct failure *failure)
{
    return launcher_call(&gpu->launcher, launch->entry, launch->values, launch->kernel, failure);
}

#define LAUNCHER_CALL(gpu, failure, name, ...)                                                     \
    launcher_check(&(gpu)->launcher, (gpu)->driver.name(__VA_ARGS__), #name, failure)

/*
 * The next gate lasts twice as long as this call did. Behind it, one that waits for the GPU takes
 * three times as long again, which must not bring it near its deadline.
 */
static void fit_gate(struct gate *gate, double call_s, double deadline_s, struct sample *sample)
{
    if (!gate->defeated_by) {
        gate->late_count = sample->late ? gate->late_count + 1 : 0;
        gate->us = GATE_US + (word)(2e6 * call_s);
        if (gate->late_count == LATE_GATES_OF_A_WAITER - 1)
            gate->us += DECISIVE_GATE_US;
        if (gate->late_count == LATE_GATES_OF_A_WAITER)
            gate->defeated_by = "waits for the GPU";
        else if (sample->late && call_s > deadline_s / GATES_IN_A_DEADLINE)
            gate->defeated_by = "waits for the GPU, or keeps the host busy for long";
    }
    if (gate->defeated_by) {
        gate->us = LAUNCHER_GATE_US;
        sample->late = false;
        sample->host_is_timed = gate->defeated_by;
    }
}

/* Work on every stream begins after the first event, and the second comes after all of it. */
static bool time_launcher(struct gpu *gpu, bool gated, struct sample *out, struct failure *failure)
{
    const struct driver *driver = &gpu->driver;
    CUstream stream = gpu->timed_stream;
    if ((gated && !close_gate(gpu, LAUNCHER_GATE_US, failure)) ||
        !DRIVER_CALL(driver, failure, cuEventRecord, gpu->started, stream) ||
        !DRIVER_CALL(driver, failure, cuCtxWaitEvent, gpu->context, gpu->started))
        return false;
    double began_s = clock_monotonic_s();
    /* The joining event is untimed: a timed one would add 5 us. */
    if (!call(gpu, &gpu->launches[gpu->layout_count], failure) ||
        !LAUNCHER_CALL(gpu, failure, cuCtxRecordEvent, gpu->context, gpu->joined) ||
        !LAUNCHER_CALL(gpu, failure, cuStreamWaitEvent, stream, gpu->joined, 0) ||
        !LAUNCHER_CALL(gpu, failure, cuEventRecord, gpu->stopped, stream) ||
        (gated && !test_gate(gpu, out, failure)))
        return false;
    if (gated)
        fit_gate(&gpu->gate, clock_monotonic_s() - began_s, gpu->launcher.session->job->run_seconds,
                 out);
    return LAUNCHER_CALL(gpu, failure, cuCtxSynchronize, );
}

/* A driver before CUDA 12.5 cannot join all streams but by waiting for them. */
static bool time_launcher_whole(struct gpu *gpu, struct sample *out, struct failure *failure)
{
    out->host_is_timed = "runs on a driver older than CUDA 12.5";
    return DRIVER_CALL(&gpu->driver, failure, cuEventRecord, gpu->started, NULL) &&
           DRIVER_CALL(&gpu->driver, failure, cuCtxSynchronize, ) &&
           call(gpu, &gpu->launches[gpu->layout_count], failure) &&
           LAUNCHER_CALL(gpu, failure, cuCtxSynchronize, ) &&
           LAUNCHER_CALL(gpu, failure, cuEventRecord, gpu->stopped, NULL) &&
           LAUNCHER_CALL(gpu, failure, cuCtxSynchronize, );
}

bool gpu_launch(struct backend *backend, bool gated, struct sample *out, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    bool can_join = gpu->driver.cuCtxRecordEvent && gpu->driver.cuCtxWaitEvent;
    float ms;
    out->is_launcher = gpu->launches->entry;
    if (!poison_shared(gpu, failure) ||
        !(!out->is_launcher ? time_kernels(gpu, gated, out, failure)
          : can_join        ? time_launcher(gpu, gated, out, failure)
                            : time_launcher_whole(gpu, out, failure)) ||
        !DRIVER_CALL(&gpu->driver, failure, cuEventElapsedTime, &ms, gpu->started, gpu->stopped))
        return false;
    /* Whole nanoseconds, and never none. */
    out->ms = fmax(rint(ms * 1e6), 1) / 1e6;
    return true;
}

bool gpu_lay_out(struct backend *backend, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    if (gpu->launches->entry)
        return call(gpu, gpu->launches, failure) && LAUNCHER_CALL(gpu, failure, cuCtxSynchronize, );
    return queue_kernel(gpu, gpu->launches, failure) &&
           DRIVER_CALL(&gpu->driver, failure, cuStreamSynchronize, NULL);
}

bool gpu_queue(struct backend *backend, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    /* Its streams may not be in order with ours, which refills its buffers. */
    if (gpu->launches->entry)
        return DRIVER_CALL(&gpu->driver, failure, cuStreamSynchronize, NULL) &&
               call(gpu, &gpu->launches[gpu->layout_count], failure) &&
               LAUNCHER_CALL(gpu, failure, cuCtxSynchronize, );
    for (size_t i = gpu->layout_count; i < gpu->launch_count; i++)
        if (!queue_kernel(gpu, &gpu->launches[i], failure))
            return false;
    return true;
}
