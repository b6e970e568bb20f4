/*
 * The driver calls of the Python worker, on a GPU that only keeps a clock. A job's file calls the
 * pretend_ functions through ctypes, in place of launching kernels.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only ctypes calls these, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    INVALID_VALUE = 1,
    NOT_INITIALIZED = 3,
    NOT_READY = 600
};

static const float IDLE_MS = 100, FLUSH_MS = 7;
static pid_t initialiser;
static int fault;
static float clock_ms;
static bool paused;
static float side_ms; /* of work on another stream, which nothing has waited for */
static bool persisting;
static unsigned shared_word;
static uint64_t watched[3] = {5000000, 5000000, 0}; /* nanoseconds, cycles and gaps */
static char poison_kernel, watch_kernel;

/* Unless the stream is paused, the GPU has been idle while the host was busy. */
void pretend_launch(int microseconds, int code)
{
    clock_ms += (paused ? 0 : IDLE_MS) + (float)microseconds / 1000;
    fault = code;
}

void pretend_side_launch(int microseconds)
{
    side_ms += (float)microseconds / 1000;
}

/* Takes half the time if its input is still in the cache, where it asks to keep it. */
void pretend_persisting_launch(int microseconds)
{
    pretend_launch(persisting ? microseconds / 2 : microseconds, 0);
    persisting = true;
}

unsigned pretend_shared_exchange(unsigned word)
{
    unsigned found = shared_word;
    shared_word = word;
    return found;
}

void pretend_disturbance(unsigned cycles, unsigned gaps)
{
    watched[1] = cycles;
    watched[2] = gaps;
}

int cuInit(unsigned flags)
{
    (void)flags;
    if (initialiser && initialiser != getpid())
        return NOT_INITIALIZED;
    initialiser = getpid();
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return initialiser ? 0 : NOT_INITIALIZED;
}

int cuGetErrorName(int code, const char **name)
{
    *name = code == 716 ? "CUDA_ERROR_MISALIGNED_ADDRESS" : NULL;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    (void)device;
    *context = &fault;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    return context != &fault;
}

int cuCtxSynchronize(void)
{
    paused = false;
    side_ms = 0;
    return fault;
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    (void)size;
    *address = UINT64_C(1) << 40;
    return 0;
}

int cuMemsetD32Async(uint64_t address, unsigned word, size_t count, void *stream)
{
    (void)word;
    (void)count;
    (void)stream;
    clock_ms += FLUSH_MS;
    return address != UINT64_C(1) << 40;
}

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *argument)
{
    (void)stream;
    function(argument);
    paused = true;
    return fault;
}

int cuEventCreate(float **event, unsigned flags)
{
    (void)flags;
    *event = calloc(1, sizeof **event);
    return !*event;
}

int cuEventRecord(float *event, void *stream)
{
    (void)stream;
    *event = clock_ms;
    return fault;
}

int cuEventQuery(const float *event)
{
    (void)event;
    return paused ? NOT_READY : fault;
}

int cuEventElapsedTime(float *elapsed_ms, const float *start, const float *stop)
{
    *elapsed_ms = *stop - *start;
    return 0;
}

int cuCtxResetPersistingL2Cache(void)
{
    persisting = false;
    return 0;
}

#ifndef OLD_DRIVER
int cuCtxWaitEvent(void *context, const float *event)
{
    return context == &fault && event ? fault : INVALID_VALUE;
}

int cuCtxRecordEvent(void *context, float *event)
{
    *event = clock_ms + side_ms;
    return context == &fault ? fault : INVALID_VALUE;
}

int cuModuleLoadData(const void **module, const char *image)
{
    *module = image;
    return 0;
}
#else
int cuModuleLoadData(const void **module, const char *image)
{
    (void)module, (void)image;
    return INVALID_VALUE;
}
#endif

int cuStreamWaitEvent(void *stream, const float *event, unsigned flags)
{
    (void)stream, (void)flags;
    clock_ms = *event > clock_ms ? *event : clock_ms;
    return fault;
}

int cuModuleGetFunction(void **kernel, const char *module, const char *name)
{
    *kernel = strcmp(name, "watch") == 0 ? &watch_kernel : &poison_kernel;
    return strstr(module, name) ? 0 : INVALID_VALUE;
}

int cuFuncSetAttribute(void *kernel, int attribute, int value)
{
    return kernel == &poison_kernel && attribute == 8 && value > 0 ? 0 : INVALID_VALUE;
}

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra)
{
    if (!grid_x || !block_x || grid_y * grid_z * block_y * block_z != 1 || stream || extra)
        return INVALID_VALUE;
    if (kernel == &watch_kernel)
        return *(uint64_t *)arguments[0] == UINT64_C(1) << 40 ? fault : INVALID_VALUE;
    shared_word = *(unsigned *)arguments[1];
    return *(unsigned *)arguments[0] == shared_bytes ? fault : INVALID_VALUE;
}

int cuMemcpyDtoH_v2(void *host, uint64_t address, size_t size)
{
    if (address != UINT64_C(1) << 40 || size != sizeof watched)
        return INVALID_VALUE;
    memcpy(host, watched, size);
    return fault;
}
