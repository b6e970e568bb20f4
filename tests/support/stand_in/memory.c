/* Virtual memory management, on memfds, and copies. */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/stand_in/stand_in.h"

enum {
    SLOTS = 512
};

/* A slot is free while its `bytes` are zero. A handle is one more than its slot. */
static struct allocation {
    size_t bytes;
    int fd;
    bool exportable;
} allocations[SLOTS];

static struct range {
    CUdeviceptr start;
    size_t bytes;
    CUmemAccess_flags access;
} reservations[SLOTS], mappings[SLOTS];

static struct allocation *allocation_of(CUmemGenericAllocationHandle handle)
{
    return handle >= 1 && handle <= SLOTS && allocations[handle - 1].bytes
               ? &allocations[handle - 1]
               : NULL;
}

static struct range *overlapping(struct range *ranges, CUdeviceptr start, size_t bytes)
{
    for (struct range *range = ranges; range < ranges + SLOTS; range++)
        if (range->bytes && start < range->start + range->bytes && range->start < start + bytes)
            return range;
    return NULL;
}

static struct range *exactly(struct range *ranges, CUdeviceptr start, size_t bytes)
{
    struct range *range = overlapping(ranges, start, bytes);
    return range && range->start == start && range->bytes == bytes ? range : NULL;
}

static CUresult add_range(struct range *ranges, CUdeviceptr start, size_t bytes)
{
    for (struct range *range = ranges; range < ranges + SLOTS; range++)
        if (!range->bytes) {
            *range = (struct range){.start = start, .bytes = bytes};
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult add_allocation(struct allocation allocation, CUmemGenericAllocationHandle *handle)
{
    for (*handle = 1; *handle <= SLOTS; ++*handle)
        if (!allocation_of(*handle)) {
            allocations[*handle - 1] = allocation;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static size_t free_bytes(void)
{
    script_reload();
    size_t total = device_memory_bytes(process.device);
    size_t used = (size_t)script_device_number(process.device, "stranger_bytes", 0);
    for (size_t i = 0; i < SLOTS; i++)
        used += allocations[i].bytes;
    return used < total ? total - used : 0;
}

size_t memory_reach(CUdeviceptr address, bool writing)
{
    const struct range *mapping = overlapping(mappings, address, 1);
    if (!mapping)
        return modules_reach(address);
    bool allowed = mapping->access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ||
                   (mapping->access == CU_MEM_ACCESS_FLAGS_PROT_READ && !writing);
    return allowed ? mapping->start + mapping->bytes - address : 0;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    *available = free_bytes();
    *total = device_memory_bytes(process.device);
    return CUDA_SUCCESS;
}

static bool is_valid(const CUmemAllocationProp *properties)
{
    return properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && properties->location.id == 0;
}

static bool is_whole(size_t bytes)
{
    return bytes > 0 && bytes % GRANULE_BYTES == 0;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    (void)option;
    ENTER(NEEDS_INIT);
    *granularity = GRANULE_BYTES;
    return is_valid(properties) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    if (!is_valid(properties) || !is_whole(bytes) || flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > free_bytes())
        return CUDA_ERROR_OUT_OF_MEMORY;
    int fd = memfd_create("stand-in-gpu", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    script_log("allocate", ",\"bytes\":%zu", bytes);
    bool exportable = properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    return add_allocation((struct allocation){bytes, fd, exportable}, handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(NEEDS_CONTEXT);
    struct allocation *allocation = allocation_of(handle);
    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;
    script_log("release", ",\"bytes\":%zu", allocation->bytes);
    close(allocation->fd);
    allocation->bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *out, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    const struct allocation *allocation = allocation_of(handle);
    if (!allocation || !allocation->exportable || flags ||
        type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)out = fcntl(allocation->fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)out < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type)
{
    ENTER(NEEDS_CONTEXT);
    struct stat status;
    int fd = (int)(intptr_t)shared;
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || fstat(fd, &status) != 0 ||
        !is_whole((size_t)status.st_size))
        return CUDA_ERROR_INVALID_VALUE;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    script_log("import", ",\"bytes\":%zu", (size_t)status.st_size);
    return add_allocation((struct allocation){(size_t)status.st_size, fd, false}, handle);
}

static char *map_nothing(CUdeviceptr start, size_t bytes)
{
    return mmap((void *)start, bytes, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
}

CUresult cuMemAddressReserve(CUdeviceptr *start, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)hint;
    ENTER(NEEDS_CONTEXT);
    if (!is_whole(bytes) || alignment & (alignment - 1) || alignment > GRANULE_BYTES || flags)
        return CUDA_ERROR_INVALID_VALUE;
    char *rough = map_nothing(0, bytes + GRANULE_BYTES);
    if (rough == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t head = -(uintptr_t)rough % GRANULE_BYTES;
    munmap(rough, head);
    munmap(rough + head + bytes, GRANULE_BYTES - head);
    *start = (CUdeviceptr)(rough + head);
    return add_range(reservations, *start, bytes);
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    struct range *reservation = exactly(reservations, start, bytes);
    if (!reservation || overlapping(mappings, start, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    munmap((void *)start, bytes);
    reservation->bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    const struct allocation *allocation = allocation_of(handle);
    const struct range *reservation = overlapping(reservations, start, 1);
    if (!allocation || !reservation || bytes != allocation->bytes || offset || flags ||
        start % GRANULE_BYTES || start + bytes > reservation->start + reservation->bytes ||
        overlapping(mappings, start, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    if (mmap((void *)start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, allocation->fd,
             0) == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return add_range(mappings, start, bytes);
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    struct range *mapping = exactly(mappings, start, bytes);
    if (!mapping)
        return CUDA_ERROR_INVALID_VALUE;
    map_nothing(start, bytes);
    mapping->bytes = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    ENTER(NEEDS_CONTEXT);
    struct range *mapping = exactly(mappings, start, bytes);
    if (!mapping || count != 1 || access->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    mapping->access = access->flags;
    return CUDA_SUCCESS;
}

static CUresult copy(void *target, const void *source, size_t bytes, size_t reach)
{
    CUresult code = bytes > reach ? CUDA_ERROR_INVALID_VALUE : launches_finish();
    if (code == CUDA_SUCCESS)
        memcpy(target, source, bytes);
    return code;
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    script_log("upload", ",\"bytes\":%zu", bytes);
    return copy((void *)target, source, bytes, memory_reach(target, true));
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    return copy(target, (const void *)source, bytes, memory_reach(source, false));
}
