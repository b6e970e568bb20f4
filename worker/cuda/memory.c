/* Guarded regions of GPU memory, made with the driver's virtual memory calls. */
#include <unistd.h>

#include "worker/cuda/gpu.h"

enum {
    ALLOCATION_RETRIES = 10,
    ALLOCATION_RETRY_US = 50000
};

static CUmemAllocationProp properties(const struct gpu *gpu, bool shareable)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes =
            shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->handle},
    };
}

bool gpu_find_granule(struct gpu *gpu, struct failure *failure)
{
    CUmemAllocationProp shareable = properties(gpu, true);
    return DRIVER_CALL(&gpu->driver, failure, cuMemGetAllocationGranularity, &gpu->backend.granule,
                       &shareable, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

bool gpu_free_bytes(struct backend *backend, size_t *out, struct failure *failure)
{
    size_t total;
    return DRIVER_CALL(&gpu_of(backend)->driver, failure, cuMemGetInfo, out, &total);
}

static size_t guard_bytes(const struct gpu *gpu)
{
    size_t granule = gpu->backend.granule;
    return (GUARD_BYTES + granule - 1) / granule * granule;
}

static bool map(struct gpu *gpu, const struct region *region, CUmemAccess_flags flags,
                struct failure *failure)
{
    CUmemAccessDesc access = {
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->handle},
        .flags = flags,
    };
    return DRIVER_CALL(&gpu->driver, failure, cuMemMap, region->address, region->bytes, 0,
                       region->handle, 0) &&
           DRIVER_CALL(&gpu->driver, failure, cuMemSetAccess, region->address, region->bytes,
                       &access, 1);
}

/* A failure ends the process, so what was made on the way is not undone. */
static bool place(struct gpu *gpu, CUmemGenericAllocationHandle handle, size_t bytes,
                  CUmemAccess_flags flags, struct region *out, struct failure *failure)
{
    CUdeviceptr start;
    size_t guard = guard_bytes(gpu);
    if (!DRIVER_CALL(&gpu->driver, failure, cuMemAddressReserve, &start, bytes + 2 * guard,
                     gpu->backend.granule, 0, 0))
        return false;
    struct region region = {.address = start + guard, .bytes = bytes, .handle = handle};
    if (!map(gpu, &region, flags, failure))
        return false;
    *out = region;
    return true;
}

bool gpu_allocate(struct backend *backend, size_t bytes, bool shareable, struct region *out,
                  struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    CUmemAllocationProp wanted = properties(gpu, shareable);
    CUmemGenericAllocationHandle handle;
    CUresult code = gpu->driver.cuMemCreate(&handle, bytes, &wanted, 0);
    /* A worker that faulted cannot free its buffers: they go only when it has exited. */
    for (int tries = 0; code == CUDA_ERROR_OUT_OF_MEMORY && tries < ALLOCATION_RETRIES; tries++) {
        usleep(ALLOCATION_RETRY_US);
        code = gpu->driver.cuMemCreate(&handle, bytes, &wanted, 0);
    }
    if (code == CUDA_ERROR_OUT_OF_MEMORY)
        return failure_set(failure, OUTCOME_OUT_OF_MEMORY, "the GPU is out of memory");
    return driver_check(&gpu->driver, code, "cuMemCreate", failure) &&
           place(gpu, handle, bytes, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, out, failure);
}

bool gpu_share(struct backend *backend, struct region *region, int *fd, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    const struct driver *driver = &gpu->driver;
    return DRIVER_CALL(driver, failure, cuStreamSynchronize, NULL) &&
           DRIVER_CALL(driver, failure, cuMemUnmap, region->address, region->bytes) &&
           map(gpu, region, CU_MEM_ACCESS_FLAGS_PROT_READ, failure) &&
           DRIVER_CALL(driver, failure, cuMemExportToShareableHandle, fd, region->handle,
                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

/* Gives up the memory, and keeps the addresses. */
static void unmap(struct gpu *gpu, const struct region *region)
{
    /* Unmapping does not wait for tasks that still use the memory. */
    gpu->driver.cuStreamSynchronize(NULL);
    gpu->driver.cuMemUnmap(region->address, region->bytes);
    gpu->driver.cuMemRelease(region->handle);
}

bool gpu_import(struct backend *backend, int fd, size_t bytes, struct region *out,
                struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    CUmemGenericAllocationHandle handle;
    if (!DRIVER_CALL(&gpu->driver, failure, cuMemImportFromShareableHandle, &handle,
                     (void *)(intptr_t)fd, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
        return false;
    if (!out->bytes)
        return place(gpu, handle, bytes, CU_MEM_ACCESS_FLAGS_PROT_READ, out, failure);
    unmap(gpu, out);
    out->handle = handle;
    return map(gpu, out, CU_MEM_ACCESS_FLAGS_PROT_READ, failure);
}

void gpu_release(struct backend *backend, struct region *region)
{
    struct gpu *gpu = gpu_of(backend);
    if (!region->bytes)
        return;
    size_t guard = guard_bytes(gpu);
    unmap(gpu, region);
    gpu->driver.cuMemAddressFree(region->address - guard, region->bytes + 2 * guard);
    *region = (struct region){0};
}

bool gpu_upload(struct backend *backend, word target, const void *data, size_t bytes,
                struct failure *failure)
{
    return bytes == 0 ||
           DRIVER_CALL(&gpu_of(backend)->driver, failure, cuMemcpyHtoD, target, data, bytes);
}

bool gpu_download(struct backend *backend, void *out, word source, size_t bytes,
                  struct failure *failure)
{
    return bytes == 0 ||
           DRIVER_CALL(&gpu_of(backend)->driver, failure, cuMemcpyDtoH, out, source, bytes);
}
