#include "worker/cuda/cuda_backend.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "worker/cuda/gpu.h"

enum {
    MAX_CUBIN_BYTES = 1 << 30,
    TASK_BLOCKS_PER_SM = 8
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

/* A launcher's code is loaded as it is bound, since its setup may take the arguments. */
static bool load(struct backend *backend, const struct plan *plan, const struct binary *binary,
                 struct failure *failure)
{
    return glue_is_for_launchers(plan) ||
           load_module(gpu_of(backend), binary, &gpu_of(backend)->module, failure);
}

static void unload(struct backend *backend)
{
    struct gpu *gpu = gpu_of(backend);
    if (gpu->module)
        gpu->driver.cuModuleUnload(gpu->module);
    gpu->module = NULL;
    gpu->gate = (struct gate){0};
    launcher_forget(&gpu->launcher);
}

static bool make_context(struct gpu *gpu, struct failure *failure)
{
    struct driver *driver = &gpu->driver;
    return driver_open(driver, failure) &&
           DRIVER_CALL(driver, failure, cuDeviceGet, &gpu->handle, 0) &&
           DRIVER_CALL(driver, failure, cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle) &&
           DRIVER_CALL(driver, failure, cuCtxSetCurrent, gpu->context) &&
           DRIVER_CALL(driver, failure, cuEventCreate, &gpu->started, CU_EVENT_DEFAULT) &&
           DRIVER_CALL(driver, failure, cuEventCreate, &gpu->stopped, CU_EVENT_DEFAULT) &&
           gpu_find_granule(gpu, failure);
}

struct backend *cuda_backend_open(struct session *session, struct failure *failure)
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
        .lay_out = gpu_lay_out,
        .launch = gpu_launch,
        .queue = gpu_queue,
        .launch_narrow = gpu_launch_narrow,
    };
    struct gpu *gpu = xcalloc(1, sizeof *gpu);
    gpu->backend.calls = &calls;
    gpu->device = &session->job->device;
    gpu->launcher = (struct launcher){.session = session, .driver = &gpu->driver};
    if (make_context(gpu, failure))
        return &gpu->backend;
    free(gpu);
    err_prefix(&failure->err, "cannot make a context on %s", session->device.name);
    return NULL;
}
