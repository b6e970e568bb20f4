/* Green contexts, of which a process has one at a time. A resource holds only its count of SMs. */
#include <string.h>

#include "tests/support/stand_in/stand_in.h"

/* The toolkit may not declare these, or their types. */
#define EXPORT(name, ...)                                                                          \
    CUresult own_##name(__VA_ARGS__) __asm__(#name);                                               \
    CUresult own_##name(__VA_ARGS__)

static unsigned sms;

EXPORT(cuDeviceGetDevResource, CUdevice device, void *resource, int type)
{
    ENTER(NEEDS_INIT);
    (void)device, (void)resource;
    return type == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT(cuDevSmResourceSplitByCount, void *result, const unsigned *groups, const void *input,
       void *remaining, unsigned flags, unsigned least)
{
    ENTER(NEEDS_INIT);
    (void)groups, (void)input, (void)remaining;
    unsigned step = flags ? 2 : 8, count = (least + step - 1) / step * step;
    memcpy(result, &count, sizeof count);
    return CUDA_SUCCESS;
}

EXPORT(cuDevResourceGenerateDesc, void **description, void *resources, unsigned count)
{
    ENTER(NEEDS_INIT);
    *description = resources;
    return count == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT(cuGreenCtxCreate, void **green, void *description, CUdevice device, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    (void)device;
    if (sms || flags != 1)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&sms, description, sizeof sms);
    *green = &sms;
    return CUDA_SUCCESS;
}

EXPORT(cuGreenCtxStreamCreate, CUstream *stream, void *green, unsigned flags, int priority)
{
    ENTER(NEEDS_CONTEXT);
    *stream = green;
    return flags == CU_STREAM_NON_BLOCKING && !priority ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT(cuGreenCtxDestroy, void *green)
{
    ENTER(NEEDS_CONTEXT);
    sms = 0;
    return green == &sms ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return green_sms(stream) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

unsigned green_sms(CUstream stream)
{
    return stream == (CUstream)&sms ? sms : 0;
}
