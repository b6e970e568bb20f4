/* Turning a plan into launches of loaded code. */
#include <stdio.h>
#include <stdlib.h>

#include "common/glue/glue.h"
#include "worker/cuda/gpu.h"

enum {
    PORTABLE_CLUSTER_BLOCKS = 8,
    FIRST_CLUSTER_CAPABILITY = 90
};

/* A driver before CUDA 12.4 cannot say what a kernel takes, which leaves what its cubin says. */
static bool check_parameters(struct gpu *gpu, const struct plan *plan, const struct binary *binary,
                             size_t index, struct failure *failure)
{
    if (!gpu->driver.cuFuncGetParamInfo)
        return plan_check_compiled_parameters(plan, index, json_get(binary->json, "kernels"),
                                              &failure->err);
    CUfunction function = gpu->launches[index].function;
    size_t count = 0, offset, bytes[PLAN_MAX_PARAMETERS];
    for (; count < PLAN_MAX_PARAMETERS; count++) {
        CUresult code = gpu->driver.cuFuncGetParamInfo(function, count, &offset, &bytes[count]);
        if (code == CUDA_ERROR_INVALID_VALUE)
            break; /* past the last parameter */
        if (!driver_check(&gpu->driver, code, "cuFuncGetParamInfo", failure))
            return false;
    }
    return plan_check_parameters(plan, plan->launches[index].launch, bytes, count, &failure->err);
}

static bool set_attribute(struct gpu *gpu, CUfunction function, CUfunction_attribute attribute,
                          int64_t value, const char *what, struct failure *failure)
{
    CUresult code = gpu->driver.cuFuncSetAttribute(function, attribute, (int)value);
    return driver_check_config(&gpu->driver, code, what, failure);
}

static CUlaunchAttributeValue *add_attribute(struct gpu_launch *launch, CUlaunchAttributeID id)
{
    CUlaunchAttribute *attribute = &launch->attributes[launch->config.numAttrs++];
    launch->config.attrs = launch->attributes;
    attribute->id = id;
    return &attribute->value;
}

static bool set_cluster(struct gpu *gpu, const struct plan_launch *planned, struct gpu_launch *out,
                        struct failure *failure)
{
    const int64_t *cluster = planned->cluster;
    int64_t blocks = cluster[0] * cluster[1] * cluster[2], compiled_blocks = 1;
    if (blocks > 1) {
        CUlaunchAttributeValue *value = add_attribute(out, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
        value->clusterDim.x = (unsigned)cluster[0];
        value->clusterDim.y = (unsigned)cluster[1];
        value->clusterDim.z = (unsigned)cluster[2];
    }
    if (gpu->device->compute_capability < FIRST_CLUSTER_CAPABILITY)
        return true;
    static const CUfunction_attribute axes[] = {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    for (size_t i = 0; i < 3; i++) {
        int extent;
        if (!DRIVER_CALL(&gpu->driver, failure, cuFuncGetAttribute, &extent, axes[i],
                         out->function))
            return false;
        compiled_blocks *= extent;
    }
    out->has_clusters = blocks > 1 || compiled_blocks > 1;
    if (blocks <= PORTABLE_CLUSTER_BLOCKS && compiled_blocks <= PORTABLE_CLUSTER_BLOCKS)
        return true;
    return set_attribute(gpu, out->function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                         "a cluster of more than 8 blocks", failure);
}

/* The limit belongs to the function, so a later launch of it must not lower an earlier one's. */
static int64_t shared_bytes_allowed(const struct gpu *gpu, const struct gpu_launch *launch)
{
    int64_t most = 0;
    for (const struct gpu_launch *earlier = gpu->launches; earlier < launch; earlier++)
        if (earlier->function == launch->function && earlier->config.sharedMemBytes > most)
            most = earlier->config.sharedMemBytes;
    return most;
}

static bool bind_kernel(struct gpu *gpu, const struct plan *plan, const struct binary *binary,
                        struct failure *failure)
{
    size_t index = gpu->launch_count++;
    const struct plan_launch *planned = &plan->launches[index];
    const char *name = binary_kernel_name(binary, index);
    int64_t shared_bytes = plan_shared_bytes(plan, index, json_get(binary->json, "kernels"));
    struct gpu_launch *out = &gpu->launches[index];
    *out = (struct gpu_launch){
        .kernel = planned->launch->kernel,
        .config = {.gridDimX = (unsigned)planned->grid[0],
                   .gridDimY = (unsigned)planned->grid[1],
                   .gridDimZ = (unsigned)planned->grid[2],
                   .blockDimX = (unsigned)planned->block[0],
                   .blockDimY = (unsigned)planned->block[1],
                   .blockDimZ = (unsigned)planned->block[2],
                   .sharedMemBytes = (unsigned)shared_bytes},
        .values = arguments_of_launch(&gpu->arguments, planned->launch),
    };
    CUresult code = gpu->driver.cuModuleGetFunction(&out->function, gpu->module, name);
    if (code == CUDA_ERROR_NOT_FOUND)
        return err_set(&failure->err, ERR_INPUT, "%s is not a __global__ function", out->kernel);
    if (!driver_check_config(&gpu->driver, code, "loading the kernel", failure) ||
        !check_parameters(gpu, plan, binary, index, failure))
        return false;
    if (shared_bytes > shared_bytes_allowed(gpu, out) &&
        !set_attribute(gpu, out->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       shared_bytes, "too much dynamic shared memory", failure))
        return false;
    if (planned->cooperative)
        add_attribute(out, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)->cooperative = 1;
    if (planned->programmatic)
        add_attribute(out, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            ->programmaticStreamSerializationAllowed = 1;
    return set_cluster(gpu, planned, out, failure);
}

static bool bind_stream(struct gpu *gpu, const struct plan *plan, struct failure *failure)
{
    const struct launch *timed = plan->launches[plan->launch_count - 1].launch;
    if (!gpu->stream &&
        !(DRIVER_CALL(&gpu->driver, failure, cuStreamCreate, &gpu->stream, CU_STREAM_DEFAULT) &&
          DRIVER_CALL(&gpu->driver, failure, cuEventCreate, &gpu->joined, CU_EVENT_DISABLE_TIMING)))
        return false;
    for (size_t i = 0; i < plan->job->argument_count; i++)
        if (plan->job->arguments[i].kind == ARGUMENT_STREAM)
            *(CUstream *)gpu->arguments.values[i] = gpu->stream;
    gpu->timed_stream = NULL;
    for (size_t i = 0; i < timed->arg_count; i++)
        if (plan->job->arguments[timed->args[i]].kind == ARGUMENT_STREAM)
            gpu->timed_stream = gpu->stream;
    return true;
}

static bool bind_launchers(struct gpu *gpu, const struct plan *plan, const struct binary *binary,
                           struct failure *failure)
{
    if (!bind_stream(gpu, plan, failure) ||
        !launcher_open(&gpu->launcher, binary, plan, &gpu->arguments, failure))
        return false;
    for (size_t i = 0; i < plan->launch_count; i++) {
        const struct launch *launch = plan->launches[i].launch;
        isotune_entry *entry = launcher_find(&gpu->launcher, binary_kernel_name(binary, i));
        if (!entry)
            return err_set(&failure->err, ERR_MACHINE, "the compiled code lacks %s",
                           launch->kernel);
        gpu->launches[gpu->launch_count++] =
            (struct gpu_launch){.kernel = launch->kernel,
                                .entry = entry,
                                .values = arguments_of_launch(&gpu->arguments, launch)};
    }
    return true;
}

static CUtensorMapDataType tensor_type(enum dtype type)
{
    switch (type) {
    case DTYPE_I16:
    case DTYPE_U16:
        return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case DTYPE_I32:
        return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DTYPE_U32:
        return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case DTYPE_I64:
        return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case DTYPE_U64:
        return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    case DTYPE_F16:
        return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DTYPE_BF16:
        return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DTYPE_F32:
        return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DTYPE_F64:
        return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    default:
        return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    }
}

/* plan_fits has tested the shape, since the driver gives no reason when it refuses one. */
static bool encode_tensor_map(struct gpu *gpu, const struct plan *plan, size_t index,
                              const struct buffer *buffers, struct failure *failure)
{
    const struct argument *argument = &plan->job->arguments[index];
    const struct plan_argument *shape = &plan->arguments[index];
    const struct buffer *buffer = &buffers[argument->of];
    cuuint64_t dims[5] = {0}, strides[5] = {0};
    cuuint32_t box[5] = {0}, steps[5] = {1, 1, 1, 1, 1};
    for (size_t i = 0; i < argument->rank; i++) {
        dims[i] = (cuuint64_t)shape->dims[i];
        box[i] = (cuuint32_t)shape->box[i];
        strides[i] = i + 1 < argument->rank ? (cuuint64_t)shape->strides[i] : 0;
    }
    CUtensorMapSwizzle swizzle = shape->swizzle == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                 : shape->swizzle == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                 : shape->swizzle == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                        : CU_TENSOR_MAP_SWIZZLE_NONE;
    CUresult code = gpu->driver.cuTensorMapEncodeTiled(
        gpu->arguments.values[index], tensor_type(buffer->argument->type),
        (cuuint32_t)argument->rank, (void *)buffer->address, dims, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    char what[160];
    (void)snprintf(what, sizeof what, "the driver refuses the tensor map %s", argument->name);
    return driver_check_config(&gpu->driver, code, what, failure);
}

static bool is_passed(const struct plan *plan, size_t index)
{
    for (size_t i = 0; i < plan->launch_count; i++)
        for (size_t j = 0; j < plan->launches[i].launch->arg_count; j++)
            if (plan->launches[i].launch->args[j] == index)
                return true;
    return false;
}

static bool copy_to_symbol(struct gpu *gpu, const struct plan *plan, const char *symbol,
                           const struct buffer *buffers, size_t index, struct failure *failure)
{
    CUdeviceptr target = 0;
    size_t room = 0;
    CUresult code = CUDA_SUCCESS;
    if (!glue_is_for_launchers(plan))
        code = gpu->driver.cuModuleGetGlobal(&target, &room, gpu->module, symbol);
    else if (!launcher_call(&gpu->launcher, launcher_find(&gpu->launcher, symbol),
                            (void *[]){&target, &room}, plan->job->arguments[index].symbol,
                            failure))
        return false;
    /* The compiler may drop a variable that this config never reads. */
    return code == CUDA_ERROR_NOT_FOUND ||
           (driver_check(&gpu->driver, code, "cuModuleGetGlobal", failure) &&
            arguments_copy_to_symbol(&gpu->backend, &gpu->arguments, plan->job, buffers, index,
                                     target, room, failure));
}

static const char *symbol_of(const struct argument *argument, const struct binary *binary)
{
    return argument->symbol ? json_string(json_get(binary->json, "symbols"), argument->symbol, NULL)
                            : NULL;
}

bool gpu_bind(struct backend *backend, const struct plan *plan, const struct binary *binary,
              const struct buffer *buffers, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    const struct job *job = plan->job;
    gpu_unbind(gpu);
    gpu->layout_count = plan_layout_count(plan);
    arguments_build(&gpu->arguments, plan, buffers);
    for (size_t i = 0; i < job->argument_count; i++)
        if (job->arguments[i].kind == ARGUMENT_TENSOR_MAP &&
            (symbol_of(&job->arguments[i], binary) || is_passed(plan, i)) &&
            !encode_tensor_map(gpu, plan, i, buffers, failure))
            return false;
    if (glue_is_for_launchers(plan) && !bind_launchers(gpu, plan, binary, failure))
        return false;
    while (gpu->launch_count < plan->launch_count)
        if (!bind_kernel(gpu, plan, binary, failure))
            return false;
    for (size_t i = 0; i < job->argument_count; i++) {
        const char *symbol = symbol_of(&job->arguments[i], binary);
        if (symbol && !copy_to_symbol(gpu, plan, symbol, buffers, i, failure))
            return false;
    }
    return true;
}

void gpu_unbind(struct gpu *gpu)
{
    while (gpu->launch_count > 0)
        free(gpu->launches[--gpu->launch_count].values);
    arguments_clear(&gpu->arguments);
}
