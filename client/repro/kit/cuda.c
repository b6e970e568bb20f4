/* The first visible GPU, through the driver: a unit is a cubin, or holds launchers. */
#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "repro.h"

/* The driver is loaded at run time, so that a machine without one can build this. */
#define QUOTE(name) #name
#define DRIVER(name) ((__typeof__(&(name)))find_entry(QUOTE(name)))
#define CALL(name, ...) check(DRIVER(name)(__VA_ARGS__), #name, false)
/* For calls that a config can make the driver refuse. */
#define TRY(name, ...) check(DRIVER(name)(__VA_ARGS__), #name, true)

enum {
    PORTABLE_CLUSTER_BLOCKS = 8,
    FIRST_CLUSTER_MAJOR = 9,
    /* The runtime's other errors have the driver's numbers. */
    RUNTIME_INVALID_CONFIGURATION = 9,
    RUNTIME_INSUFFICIENT_DRIVER = 35
};

static struct {
    void *driver;
    CUdevice device;
    int major;
    CUmemAllocationProp memory;
    size_t granule;
    CUmodule module;
    char *cubin; /* NULL for launchers */
    CUstream stream;
} gpu;

static void *find_entry(const char *name)
{
    void *entry = dlsym(gpu.driver, name);
    if (!entry)
        trouble("the driver has no %s", name);
    return entry;
}

static const char *outcome_of(CUresult code, bool config_matters)
{
    switch (code) {
    case CUDA_ERROR_MISALIGNED_ADDRESS:
        return "misaligned_address";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
        return "illegal_address";
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_PC:
        return "illegal_instruction";
    case CUDA_ERROR_ASSERT:
        return "device_assert";
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "timeout";
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_LAUNCH_FAILED:
        return "launch_failure";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "out_of_memory";
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        return config_matters ? "over_limit" : NULL;
    default:
        return NULL;
    }
}

static void check(CUresult code, const char *call, bool config_matters)
{
    if (code == CUDA_SUCCESS)
        return;
    const char *name = NULL, *outcome = outcome_of(code, config_matters);
    if (DRIVER(cuGetErrorName)(code, &name) != CUDA_SUCCESS || !name)
        name = "an unknown error";
    if (outcome)
        fail(outcome, "%s returned %s (%d)", call, name, (int)code);
    trouble("%s returned %s (%d)", call, name, (int)code);
}

void gpu_check_launcher(const char *what, int code, const char *text)
{
    /* A fault outranks the runtime's last error, which may be only its echo. */
    CUresult waited = DRIVER(cuCtxSynchronize)();
    if (waited != CUDA_SUCCESS) {
        code = (int)waited;
        DRIVER(cuGetErrorName)(waited, &text);
    }
    if (!code)
        return;
    if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
        trouble("%s is for another GPU; build it with make ARCH=native", what);
    if (code == RUNTIME_INSUFFICIENT_DRIVER || code == CUDA_ERROR_NO_DEVICE)
        trouble("the CUDA runtime fails: %s (%d)", text, code);
    const char *outcome =
        code == RUNTIME_INVALID_CONFIGURATION ? "over_limit" : outcome_of((CUresult)code, true);
    fail(outcome ? outcome : "launch_failure", "%s: CUDA error %d (%s)", what, code,
         text ? text : "unknown");
}

static void open_driver(void)
{
    CUcontext context;
    gpu.driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!gpu.driver)
        trouble("no CUDA driver: %s", dlerror());
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &gpu.device, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, gpu.device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuDeviceGetAttribute, &gpu.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
         gpu.device);
    gpu.memory.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    gpu.memory.location = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu.device};
    CALL(cuMemGetAllocationGranularity, &gpu.granule, &gpu.memory,
         CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

struct layout device_open(void)
{
    if (!gpu.driver)
        open_driver();
    return (struct layout){gpu.granule, GPU_SLACK_BYTES};
}

static size_t guard_bytes(void)
{
    return (GUARD_BYTES + gpu.granule - 1) / gpu.granule * gpu.granule;
}

word device_allocate(size_t bytes)
{
    CUdeviceptr start;
    if (state.mode == EXACT) {
        CALL(cuMemAlloc, &start, bytes);
        return start;
    }
    CUmemGenericAllocationHandle handle;
    CUmemAccessDesc access = {gpu.memory.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CALL(cuMemCreate, &handle, bytes, &gpu.memory, 0);
    CALL(cuMemAddressReserve, &start, bytes + 2 * guard_bytes(), gpu.granule, 0, 0);
    start += guard_bytes();
    CALL(cuMemMap, start, bytes, 0, handle, 0);
    CALL(cuMemSetAccess, start, bytes, &access, 1);
    CALL(cuMemRelease, handle); /* the memory now lasts as long as its mapping */
    return start;
}

void device_release(word region, size_t bytes)
{
    CALL(cuMemUnmap, region, bytes);
    CALL(cuMemAddressFree, region - guard_bytes(), bytes + 2 * guard_bytes());
}

/* A fault on a GPU has no address, so inputs stay writable and are compared afterwards. */
void device_protect(word region, size_t bytes)
{
    (void)region;
    (void)bytes;
}

void device_upload(word target, const void *data, size_t bytes)
{
    if (bytes)
        CALL(cuMemcpyHtoD, target, data, bytes);
}

void device_download(void *out, word source, size_t bytes)
{
    if (bytes)
        CALL(cuMemcpyDtoH, out, source, bytes);
}

static CUtensorMapDataType tensor_type(struct element_format format)
{
    bool is_float = format.kind == ELEMENT_FLOAT, is_signed = format.kind == ELEMENT_SIGNED;
    if (format.bytes == 8)
        return is_float    ? CU_TENSOR_MAP_DATA_TYPE_FLOAT64
               : is_signed ? CU_TENSOR_MAP_DATA_TYPE_INT64
                           : CU_TENSOR_MAP_DATA_TYPE_UINT64;
    if (format.bytes == 4)
        return is_float    ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
               : is_signed ? CU_TENSOR_MAP_DATA_TYPE_INT32
                           : CU_TENSOR_MAP_DATA_TYPE_UINT32;
    if (format.bytes == 2)
        return !is_float                   ? CU_TENSOR_MAP_DATA_TYPE_UINT16
               : format.exponent_bits == 8 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16
                                           : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    return CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

static unsigned narrow(long long extent)
{
    if (extent < 0 || extent > INT_MAX)
        fail("over_limit", "an extent of %lld", extent);
    return (unsigned)extent;
}

static void encode_tensor_map(const struct argument *map, CUtensorMap *out)
{
    const struct buffer *buffer = &buffers[map->of];
    cuuint64_t dims[5], strides[5];
    cuuint32_t box[5], steps[5] = {1, 1, 1, 1, 1};
    for (size_t i = 0; i < 5; i++) {
        dims[i] = (cuuint64_t)map->dims[i];
        strides[i] = (cuuint64_t)map->strides[i];
        box[i] = narrow(map->box[i]);
    }
    CUtensorMapSwizzle swizzle = map->swizzle == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                 : map->swizzle == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                 : map->swizzle == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                      : CU_TENSOR_MAP_SWIZZLE_NONE;
    TRY(cuTensorMapEncodeTiled, out, tensor_type(buffer->argument->format), (cuuint32_t)map->rank,
        (void *)buffer->address, dims, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static void load_cubin(const struct unit *unit, size_t bytes)
{
    gpu.cubin = data_make(&(struct argument){.name = "a cubin", .bytes = bytes},
                          &(struct data){.kind = FROM_FILE, .file = unit->binary});
    CUresult code = DRIVER(cuModuleLoadData)(&gpu.module, gpu.cubin);
    if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
        trouble("%s is for another GPU; build it with make ARCH=native", unit->binary);
    check(code, "cuModuleLoadData", true);
}

static void load_launchers(const struct unit *unit, void **values)
{
    const struct launch *launch = &unit->launches[unit->launch_count - 1];
    void *passed[MAX_ARGUMENTS];
    if (!gpu.stream)
        CALL(cuStreamCreate, &gpu.stream, CU_STREAM_DEFAULT);
    for (size_t i = 0; i < unit->argument_count; i++)
        if (unit->arguments[i].kind == STREAM)
            *(CUstream *)values[i] = gpu.stream;
    values_select(launch, values, passed);
    watch_start();
    launcher_load(unit->binary);
    if (launch->setup)
        launcher_call("isotune_setup_0", unit->launch_count - 1, launch->setup, passed);
    watch_stop();
}

void device_load(const struct unit *unit, void **values)
{
    struct stat status;
    if (stat(unit->binary, &status) != 0)
        trouble("%s is missing; run make", unit->binary);
    for (size_t i = 0; i < unit->argument_count; i++)
        if (unit->arguments[i].rank)
            encode_tensor_map(&unit->arguments[i], values[i]);
    free(gpu.cubin);
    gpu.cubin = NULL;
    if (unit->launches->is_launcher)
        load_launchers(unit, values);
    else
        load_cubin(unit, (size_t)status.st_size);
}

static const char *mangled_name(const char *stem, size_t index)
{
    char pointer[64];
    (void)snprintf(pointer, sizeof pointer, "%s_%zu", stem, index);
    const char *name = cubin_target_of(gpu.cubin, pointer);
    if (!name)
        trouble("the cubin does not tell what %s points at", pointer);
    return name;
}

word device_symbol(size_t argument, size_t bytes)
{
    CUdeviceptr address = 0;
    size_t room = 0;
    if (gpu.cubin)
        CALL(cuModuleGetGlobal, &address, &room, gpu.module,
             mangled_name("isotune_symbol_0", argument));
    else
        launcher_call("isotune_symbol_0", argument, "finding a symbol",
                      (void *[]){&address, &room});
    if (bytes > room)
        trouble("argument %zu has %zu bytes, but its symbol only %zu", argument + 1, bytes, room);
    return address;
}

static void allow_large_cluster(CUfunction function, long long blocks)
{
    static const CUfunction_attribute axes[] = {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    long long compiled_blocks = 1;
    for (size_t i = 0; i < 3; i++) {
        int extent;
        CALL(cuFuncGetAttribute, &extent, axes[i], function);
        compiled_blocks *= extent;
    }
    if (blocks > PORTABLE_CLUSTER_BLOCKS || compiled_blocks > PORTABLE_CLUSTER_BLOCKS)
        TRY(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

/* The glue adds 1, so that the cubin holds even a 0. */
static long long shared_bytes_of(const struct launch *launch, size_t index)
{
    char name[64];
    (void)snprintf(name, sizeof name, "isotune_shared_0_%zu", index);
    return launch->has_shared_constant ? cubin_value_of(gpu.cubin, name) - 1 : launch->shared_bytes;
}

static void queue_kernel(const struct launch *launch, size_t index, void **values)
{
    const long long *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
    long long cluster_blocks = cluster[0] * cluster[1] * cluster[2];
    CUlaunchAttribute attributes[3];
    unsigned count = 0;
    if (cluster_blocks > 1)
        attributes[count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value.clusterDim = {narrow(cluster[0]), narrow(cluster[1]), narrow(cluster[2])}};
    if (launch->cooperative)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (launch->programmatic)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {.gridDimX = narrow(grid[0]),
                             .gridDimY = narrow(grid[1]),
                             .gridDimZ = narrow(grid[2]),
                             .blockDimX = narrow(block[0]),
                             .blockDimY = narrow(block[1]),
                             .blockDimZ = narrow(block[2]),
                             .sharedMemBytes = narrow(shared_bytes_of(launch, index)),
                             .attrs = count ? attributes : NULL,
                             .numAttrs = count};
    CUfunction function;
    TRY(cuModuleGetFunction, &function, gpu.module, mangled_name("isotune_kernel_0", index));
    if (config.sharedMemBytes)
        TRY(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (int)config.sharedMemBytes);
    if (gpu.major >= FIRST_CLUSTER_MAJOR)
        allow_large_cluster(function, cluster_blocks);
    TRY(cuLaunchKernelEx, &config, function, values, NULL);
}

void device_launch(const struct launch *launch, size_t index, void **values, bool overlaps)
{
    if (launch->is_launcher) {
        launcher_call("isotune_call_0", index, launch->kernel, values);
        return;
    }
    queue_kernel(launch, index, values);
    if (!overlaps)
        check(DRIVER(cuStreamSynchronize)(NULL), launch->kernel, false);
}
