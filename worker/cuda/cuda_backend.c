#include "worker/cuda/cuda_backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/cuda/gpu.h"

enum {
    MAX_CUBIN_BYTES = 1 << 30,
    TASK_BLOCKS_PER_SM = 8,
    GATE_US = 40,
    GATE_US_PER_LAUNCH = 10,
    MAX_GATE_US = 5000,
    SET_SHARED_CYCLES = 4000
};

static bool load_module(struct gpu *gpu, const struct binary *binary, CUmodule *out,
                        struct failure *failure)
{
    struct buf image = {0};
    if (!file_read_fd(binary->fd, MAX_CUBIN_BYTES, &image, &failure->err))
        return failure_blame_machine(failure);
    CUresult code = gpu->driver.cuModuleLoadData(out, buf_text(&image));
    buf_clear(&image);
    if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return err_set(&failure->err, ERR_INPUT, "arch: code for it does not run on %s, an %s",
                       gpu->device->name, gpu->device->arch);
    return driver_check_config(&gpu->driver, code, "loading the cubin", failure);
}

static bool start(struct backend *backend, const struct binary *support, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    CUmodule module = NULL;
    size_t bytes;
    if (gpu->task_kernel)
        return true;
    if (!load_module(gpu, support, &module, failure))
        return failure->outcome && failure_blame_machine(failure);
    return DRIVER_CALL(&gpu->driver, failure, cuModuleGetGlobal, &gpu->findings, &bytes, module,
                       "isotune_findings") &&
           DRIVER_CALL(&gpu->driver, failure, cuModuleGetFunction, &gpu->task_kernel, module,
                       "isotune_task") &&
           DRIVER_CALL(&gpu->driver, failure, cuFuncSetAttribute, gpu->task_kernel,
                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       (int)gpu->device->max_shared_bytes);
}

static void close_backend(struct backend *backend)
{
    gpu_unbind(gpu_of(backend));
    free(backend);
}

static bool submit(struct backend *backend, const struct task *task, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    bool spins = task->kind == TASK_WAIT || task->kind == TASK_WATCH;
    word blocks = task->bytes / (TASK_CHUNK_BYTES * TASK_GPU_THREADS) + 1;
    word most = (word)gpu->device->sm_count * TASK_BLOCKS_PER_SM;
    CUlaunchConfig config = {.gridDimX = (unsigned)(blocks < most ? blocks : most),
                             .gridDimY = 1,
                             .gridDimZ = 1,
                             .blockDimX = spins ? 1 : TASK_GPU_THREADS,
                             .blockDimY = 1,
                             .blockDimZ = 1};
    if (task->kind == TASK_SET_SHARED) {
        config.gridDimX = (unsigned)gpu->device->sm_count;
        config.sharedMemBytes = (unsigned)task->bytes;
    }
    /* Lines loaded with evict_last outlast any flush. A GPU that refuses this has no such lines. */
    if (task->kind == TASK_READ)
        gpu->driver.cuCtxResetPersistingL2Cache();
    void *values[] = {(void *)task};
    return DRIVER_CALL(&gpu->driver, failure, cuLaunchKernelEx, &config, gpu->task_kernel, values,
                       NULL);
}

static bool collect(struct backend *backend, struct finding *out, size_t count,
                    struct failure *failure)
{
    static const struct finding nothing[TASK_FINDINGS];
    struct gpu *gpu = gpu_of(backend);
    size_t bytes = count * sizeof *out;
    if (!DRIVER_CALL(&gpu->driver, failure, cuStreamSynchronize, NULL) ||
        !gpu_download(backend, out, gpu->findings, bytes, failure))
        return false;
    /* Resets the findings on the GPU, unless they are still zero, as after a good candidate. */
    return count == 0 || memcmp((const void *)out, (const void *)nothing, bytes) == 0 ||
           gpu_upload(backend, gpu->findings, nothing, bytes, failure);
}

static bool load(struct backend *backend, const struct binary *binary, struct failure *failure)
{
    return load_module(gpu_of(backend), binary, &gpu_of(backend)->module, failure);
}

static void unload(struct backend *backend)
{
    struct gpu *gpu = gpu_of(backend);
    if (gpu->module)
        gpu->driver.cuModuleUnload(gpu->module);
    gpu->module = NULL;
}

/*
 * The gate is a kernel that spins for a set time, while the host queues the events and the
 * candidate behind it. It waits for nothing, so it cannot deadlock, and needs no pinned memory.
 */
static bool close_gate(struct gpu *gpu, struct failure *failure)
{
    if (gpu->gate_us == 0)
        gpu->gate_us = GATE_US + GATE_US_PER_LAUNCH * gpu->launch_count;
    struct task task = {.kind = TASK_WAIT,
                        .duration = gpu->gate_us * (word)gpu->device->clock_khz / 1000};
    return submit(&gpu->backend, &task, failure);
}

/*
 * The gate kernel should delay the launches until all are queued. If the first event has already
 * fired, it ended too soon: the sample is marked late, and the next gate lasts twice as long.
 */
static bool test_gate(struct gpu *gpu, struct sample *sample, struct failure *failure)
{
    CUresult code = gpu->driver.cuEventQuery(gpu->started);
    if (code == CUDA_ERROR_NOT_READY)
        return true;
    sample->late = true;
    if (gpu->gate_us < MAX_GATE_US)
        gpu->gate_us *= 2;
    return driver_check(&gpu->driver, code, "cuEventQuery", failure);
}

/* A kernel that reads shared memory before writing it would otherwise find its own last values. */
static bool poison_shared(struct gpu *gpu, struct failure *failure)
{
    struct task task = {.kind = TASK_SET_SHARED,
                        .bytes = (word)gpu->device->max_shared_bytes,
                        .pattern = gpu->backend.shared_poison,
                        .duration = SET_SHARED_CYCLES};
    return submit(&gpu->backend, &task, failure);
}

static bool launch(struct backend *backend, bool gated, struct sample *out, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    const struct driver *driver = &gpu->driver;
    if (!poison_shared(gpu, failure) || (gated && !close_gate(gpu, failure)) ||
        !DRIVER_CALL(driver, failure, cuEventRecord, gpu->started, NULL))
        return false;
    for (size_t i = 0; i < gpu->launch_count; i++) {
        const struct gpu_launch *next = &gpu->launches[i];
        if (i > 0 && !gated && !poison_shared(gpu, failure))
            return false;
        CUresult code = driver->cuLaunchKernelEx(&next->config, next->function, next->values, NULL);
        if (code != CUDA_SUCCESS) {
            char what[256];
            (void)snprintf(what, sizeof what, "the driver refuses to launch %s", next->kernel);
            /* Earlier kernels may still run, and a result means that the GPU is idle. */
            return DRIVER_CALL(driver, failure, cuStreamSynchronize, NULL) &&
                   driver_check_config(driver, code, what, failure);
        }
    }
    float ms;
    if (!DRIVER_CALL(driver, failure, cuEventRecord, gpu->stopped, NULL) ||
        (gated && !test_gate(gpu, out, failure)) ||
        !DRIVER_CALL(driver, failure, cuStreamSynchronize, NULL) ||
        !DRIVER_CALL(driver, failure, cuEventElapsedTime, &ms, gpu->started, gpu->stopped))
        return false;
    /* Whole nanoseconds, and never none. */
    out->ms = fmax(rint(ms * 1e6), 1) / 1e6;
    return true;
}

static bool make_context(struct gpu *gpu, struct failure *failure)
{
    struct driver *driver = &gpu->driver;
    CUcontext context;
    return driver_open(driver, failure) &&
           DRIVER_CALL(driver, failure, cuDeviceGet, &gpu->handle, 0) &&
           DRIVER_CALL(driver, failure, cuDevicePrimaryCtxRetain, &context, gpu->handle) &&
           DRIVER_CALL(driver, failure, cuCtxSetCurrent, context) &&
           DRIVER_CALL(driver, failure, cuEventCreate, &gpu->started, CU_EVENT_DEFAULT) &&
           DRIVER_CALL(driver, failure, cuEventCreate, &gpu->stopped, CU_EVENT_DEFAULT) &&
           gpu_find_granule(gpu, failure);
}

struct backend *cuda_backend_open(const struct device *device, struct failure *failure)
{
    static const struct backend_calls calls = {
        .start = start,
        .close = close_backend,
        .free_bytes = gpu_free_bytes,
        .allocate = gpu_allocate,
        .share = gpu_share,
        .import = gpu_import,
        .release = gpu_release,
        .upload = gpu_upload,
        .download = gpu_download,
        .submit = submit,
        .collect = collect,
        .load = load,
        .unload = unload,
        .bind = gpu_bind,
        .launch = launch,
    };
    struct gpu *gpu = xcalloc(1, sizeof *gpu);
    gpu->backend.calls = &calls;
    gpu->device = device;
    if (make_context(gpu, failure))
        return &gpu->backend;
    free(gpu);
    err_prefix(&failure->err, "cannot make a context on %s", device->name);
    return NULL;
}
