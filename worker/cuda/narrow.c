/* A launch on a few SMs, through a green context. Whatever the driver refuses leaves it out. */
#include "worker/cuda/gpu.h"

/* cuda.h has these only from CUDA 12.4. */
enum {
    RESOURCE_OF_SMS = 1,
    IGNORE_COSCHEDULING = 1,
    WITH_DEFAULT_STREAM = 1
};
struct resource {
    _Alignas(16) unsigned char opaque[1024];
};

static void *make_green_context(const struct gpu *gpu, unsigned sms)
{
    const struct driver *driver = &gpu->driver;
    struct resource all = {0}, few = {0};
    unsigned groups = 1, flags = IGNORE_COSCHEDULING;
    void *description, *green;
    for (size_t i = 0; i < gpu->launch_count; i++)
        flags = gpu->launches[i].has_clusters ? 0 : flags;
    if (driver->cuDeviceGetDevResource(gpu->handle, &all, RESOURCE_OF_SMS) ||
        driver->cuDevSmResourceSplitByCount(&few, &groups, &all, NULL, flags, sms) || !groups ||
        driver->cuDevResourceGenerateDesc(&description, &few, 1) ||
        driver->cuGreenCtxCreate(&green, description, gpu->handle, WITH_DEFAULT_STREAM))
        return NULL;
    return green;
}

static bool launch_on(struct gpu *gpu, CUstream stream, struct failure *failure)
{
    for (size_t i = gpu->layout_count; i < gpu->launch_count; i++) {
        const struct gpu_launch *launch = &gpu->launches[i];
        CUlaunchConfig config = launch->config;
        config.hStream = stream;
        if (gpu->driver.cuLaunchKernelEx(&config, launch->function, launch->values, NULL))
            break;
    }
    return DRIVER_CALL(&gpu->driver, failure, cuStreamSynchronize, stream) &&
           DRIVER_CALL(&gpu->driver, failure, cuStreamDestroy, stream);
}

bool gpu_launch_narrow(struct backend *backend, int sms, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    const struct driver *driver = &gpu->driver;
    /* It is the newest of these entry points. */
    void *green = driver->cuGreenCtxStreamCreate ? make_green_context(gpu, (unsigned)sms) : NULL;
    CUstream stream;
    return !green || ((driver->cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0) ||
                       launch_on(gpu, stream, failure)) &&
                      DRIVER_CALL(driver, failure, cuGreenCtxDestroy, green));
}
