/*
 * The driver calls of the Python worker, on a GPU that only keeps a clock. A job's file calls the
 * pretend_ functions through ctypes, in place of launching kernels.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/* Only ctypes calls these, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    NOT_INITIALIZED = 3,
    NOT_READY = 600
};

static const float IDLE_MS = 100, FLUSH_MS = 7;
static pid_t initialiser;
static int fault;
static float clock_ms;
static bool paused;

/* Unless the stream is paused, the GPU has been idle while the host was busy. */
void pretend_launch(int microseconds, int code)
{
    clock_ms += (paused ? 0 : IDLE_MS) + (float)microseconds / 1000;
    fault = code;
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
