/* The CUDA driver, loaded at run time, and the meaning of its errors. */
#ifndef ISOTUNE_DRIVER_H
#define ISOTUNE_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "common/base/string_list.h"
#include "worker/run/failure.h"

/*
 * Each entry point is asked for by the CUDA version that introduced the form we call, and has the
 * type that cudaTypedefs.h gives that version. Neither depends on the toolkit that built us.
 * Every driver from 525 (CUDA 12.0) has these.
 */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, 2000)                                                                                \
    X(cuDriverGetVersion, 2020)                                                                    \
    X(cuGetErrorName, 6000)                                                                        \
    X(cuDeviceGetCount, 2000)                                                                      \
    X(cuDeviceGet, 2000)                                                                           \
    X(cuDeviceGetName, 2000)                                                                       \
    X(cuDeviceGetUuid, 11040)                                                                      \
    X(cuDeviceGetPCIBusId, 4010)                                                                   \
    X(cuDeviceGetAttribute, 2000)                                                                  \
    X(cuDeviceTotalMem, 3020)                                                                      \
    X(cuDevicePrimaryCtxRetain, 7000)                                                              \
    X(cuCtxSetCurrent, 4000)                                                                       \
    X(cuCtxResetPersistingL2Cache, 11000)                                                          \
    X(cuCtxSynchronize, 2000)                                                                      \
    X(cuStreamCreate, 2000)                                                                        \
    X(cuStreamDestroy, 4000)                                                                       \
    X(cuStreamWaitEvent, 3020)                                                                     \
    X(cuStreamSynchronize, 2000)                                                                   \
    X(cuMemGetInfo, 3020)                                                                          \
    X(cuMemGetAllocationGranularity, 10020)                                                        \
    X(cuMemCreate, 10020)                                                                          \
    X(cuMemRelease, 10020)                                                                         \
    X(cuMemAddressReserve, 10020)                                                                  \
    X(cuMemAddressFree, 10020)                                                                     \
    X(cuMemMap, 10020)                                                                             \
    X(cuMemUnmap, 10020)                                                                           \
    X(cuMemSetAccess, 10020)                                                                       \
    X(cuMemExportToShareableHandle, 10020)                                                         \
    X(cuMemImportFromShareableHandle, 10020)                                                       \
    X(cuMemcpyHtoD, 3020)                                                                          \
    X(cuMemcpyDtoH, 3020)                                                                          \
    X(cuModuleLoadData, 2000)                                                                      \
    X(cuModuleUnload, 2000)                                                                        \
    X(cuModuleGetFunction, 2000)                                                                   \
    X(cuModuleGetGlobal, 3020)                                                                     \
    X(cuFuncGetAttribute, 2020)                                                                    \
    X(cuFuncSetAttribute, 9000)                                                                    \
    X(cuTensorMapEncodeTiled, 12000)                                                               \
    X(cuLaunchKernelEx, 11060)                                                                     \
    X(cuEventCreate, 2000)                                                                         \
    X(cuEventRecord, 2000)                                                                         \
    X(cuEventQuery, 2000)                                                                          \
    X(cuEventElapsedTime, 2000)

/*
 * These are NULL if the driver lacks them. Older toolkits do not declare them, so each row has its
 * parameters, in types that CUDA 12.0 knows.
 */
#define DRIVER_OPTIONAL_FUNCTIONS(X)                                                               \
    X(cuFuncGetParamInfo, 12040, CUfunction, size_t, size_t *, size_t *)                           \
    X(cuDeviceGetDevResource, 12040, CUdevice, void *, int)                                        \
    X(cuDevSmResourceSplitByCount, 12040, void *, unsigned *, const void *, void *, unsigned,      \
      unsigned)                                                                                    \
    X(cuDevResourceGenerateDesc, 12040, void **, void *, unsigned)                                 \
    X(cuGreenCtxCreate, 12040, void **, void *, CUdevice, unsigned)                                \
    X(cuGreenCtxDestroy, 12040, void *)                                                            \
    X(cuGreenCtxStreamCreate, 12050, CUstream *, void *, unsigned, int)                            \
    X(cuCtxRecordEvent, 12050, CUcontext, CUevent)                                                 \
    X(cuCtxWaitEvent, 12050, CUcontext, CUevent)

#define DRIVER_MEMBER(name, version) PFN_##name##_v##version name;
#define DRIVER_OPTIONAL_MEMBER(name, version, ...) CUresult (*(name))(__VA_ARGS__);

struct driver {
    void *library; /* NULL if it could not be loaded */
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    DRIVER_OPTIONAL_FUNCTIONS(DRIVER_OPTIONAL_MEMBER)
    /* The first form of cuDeviceGetUuid, which for a MIG instance names its whole GPU. May be NULL.
     */
    PFN_cuDeviceGetUuid_v9020 get_parent_uuid;
};

/* Loads and initialises the driver, for the rest of the process's life. */
bool driver_open(struct driver *driver, struct failure *failure);

/* The newest major version of CUDA whose code it loads, or 0 if there is no driver. No cuInit. */
int driver_cuda_major(void);
/* Adds the folder that the library really lies in, where it finds its other parts. No cuInit. */
void driver_add_folder(struct string_list *folders);
/* By which the loader found the library; NULL if it did not. */
const char *driver_path(const struct driver *driver);

/* What the device lacks for guarded and shared buffers, as under vGPU or WSL it may; else NULL. */
const char *driver_lacking_feature(const struct driver *driver, CUdevice device);

/* True for success. A fault that ends the context has its outcome; all else is the machine's. */
bool driver_check(const struct driver *driver, CUresult code, const char *what,
                  struct failure *failure);
/* For calls that carry the config's choices: a refusal or a lack of memory has an outcome too. */
bool driver_check_config(const struct driver *driver, CUresult code, const char *what,
                         struct failure *failure);

#define DRIVER_CALL(driver, failure, name, ...)                                                    \
    driver_check(driver, (driver)->name(__VA_ARGS__), #name, failure)

#endif
