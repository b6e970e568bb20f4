/* The CUDA driver, loaded at run time, and the meaning of its errors. */
#ifndef ISOTUNE_DRIVER_H
#define ISOTUNE_DRIVER_H

#include <cuda.h>

#include "worker/run/failure.h"

/*
 * cuda.h maps many names to versioned ones. A member has the mapped name and type, and is looked
 * up by that name, so that it always matches its prototype.
 */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxResetPersistingL2Cache)                                                                 \
    X(cuCtxSynchronize)                                                                            \
    X(cuStreamCreate)                                                                              \
    X(cuStreamWaitEvent)                                                                           \
    X(cuStreamSynchronize)                                                                         \
    X(cuMemGetInfo)                                                                                \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemCreate)                                                                                 \
    X(cuMemRelease)                                                                                \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemSetAccess)                                                                              \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemcpyHtoD)                                                                                \
    X(cuMemcpyDtoH)                                                                                \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuTensorMapEncodeTiled)                                                                      \
    X(cuLaunchKernelEx)                                                                            \
    X(cuEventCreate)                                                                               \
    X(cuEventRecord)                                                                               \
    X(cuEventQuery)                                                                                \
    X(cuEventElapsedTime)

#define DRIVER_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */

struct driver {
    void *library; /* NULL if it could not be loaded */
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    /* NULL before CUDA 12.5. */
    CUresult (*cuCtxRecordEvent)(CUcontext context, CUevent event);
    CUresult (*cuCtxWaitEvent)(CUcontext context, CUevent event);
};

/* Loads and initialises the driver, for the rest of the process's life. */
bool driver_open(struct driver *driver, struct failure *failure);

/* True for success. A fault that ends the context has its outcome; all else is the machine's. */
bool driver_check(const struct driver *driver, CUresult code, const char *what,
                  struct failure *failure);
/* For calls that carry the config's choices: a refusal or a lack of memory has an outcome too. */
bool driver_check_config(const struct driver *driver, CUresult code, const char *what,
                         struct failure *failure);

#define DRIVER_CALL(driver, failure, name, ...)                                                    \
    driver_check(driver, (driver)->name(__VA_ARGS__), #name, failure)

#endif
