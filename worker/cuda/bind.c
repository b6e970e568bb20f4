/* Turning a plan into launches of a loaded module. */
#include <stdio.h>
#include <stdlib.h>

#include "worker/cuda/gpu.h"

enum {
    PORTABLE_CLUSTER_BLOCKS = 8,
    FIRST_CLUSTER_CAPABILITY = 90
};

static bool check_parameters(struct gpu *gpu, const struct plan *plan, const struct launch *launch,
                             CUfunction function, struct failure *failure)
{
    size_t count = 0, offset, bytes[PLAN_MAX_PARAMETERS];
    for (; count < PLAN_MAX_PARAMETERS; count++) {
        CUresult code = gpu->driver.cuFuncGetParamInfo(function, count, &offset, &bytes[count]);
        if (code == CUDA_ERROR_INVALID_VALUE)
            break; /* past the last parameter */
        if (!driver_check(&gpu->driver, code, "cuFuncGetParamInfo", failure))
            return false;
    }
    return plan_check_parameters(plan, launch, bytes, count, &failure->err);
}

static bool set_attribute(struct gpu *gpu, CUfunction function, CUfunction_attribute attribute,
                          int64_t value, const char *what, struct failure *failure)
{
    CUresult code = gpu->driver.cuFuncSetAttribute(function, attribute, (int)value);
    return driver_check_config(&gpu->driver, code, what, failure);
}

static bool set_cluster(struct gpu *gpu, const struct plan_launch *planned, struct gpu_launch *out,
                        struct failure *failure)
{
    const int64_t *cluster = planned->cluster;
    int64_t blocks = cluster[0] * cluster[1] * cluster[2], compiled_blocks = 1;
    if (blocks > 1) {
        out->cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        out->cluster.value.clusterDim.x = (unsigned)cluster[0];
        out->cluster.value.clusterDim.y = (unsigned)cluster[1];
        out->cluster.value.clusterDim.z = (unsigned)cluster[2];
        out->config.attrs = &out->cluster;
        out->config.numAttrs = 1;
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

static bool bind_launch(struct gpu *gpu, const struct plan *plan, const char *name,
                        struct failure *failure)
{
    const struct plan_launch *planned = &plan->launches[gpu->launch_count];
    struct gpu_launch *out = &gpu->launches[gpu->launch_count++];
    *out = (struct gpu_launch){
        .kernel = planned->launch->kernel,
        .config = {.gridDimX = (unsigned)planned->grid[0],
                   .gridDimY = (unsigned)planned->grid[1],
                   .gridDimZ = (unsigned)planned->grid[2],
                   .blockDimX = (unsigned)planned->block[0],
                   .blockDimY = (unsigned)planned->block[1],
                   .blockDimZ = (unsigned)planned->block[2],
                   .sharedMemBytes = (unsigned)planned->shared_bytes},
        .values = arguments_of_launch(&gpu->arguments, planned->launch),
    };
    CUresult code = gpu->driver.cuModuleGetFunction(&out->function, gpu->module, name);
    if (code == CUDA_ERROR_NOT_FOUND)
        return err_set(&failure->err, ERR_INPUT, "%s is not a __global__ function", out->kernel);
    if (!driver_check_config(&gpu->driver, code, "loading the kernel", failure) ||
        !check_parameters(gpu, plan, planned->launch, out->function, failure))
        return false;
    if (planned->shared_bytes > shared_bytes_allowed(gpu, out) &&
        !set_attribute(gpu, out->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       planned->shared_bytes, "too much dynamic shared memory", failure))
        return false;
    return set_cluster(gpu, planned, out, failure);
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

static bool bind_argument(struct gpu *gpu, const struct plan *plan, const struct binary *binary,
                          const struct buffer *buffers, size_t index, struct failure *failure)
{
    const struct argument *argument = &plan->job->arguments[index];
    const char *symbol =
        argument->symbol ? json_string(json_get(binary->json, "symbols"), argument->symbol, NULL)
                         : NULL;
    if (argument->kind == ARGUMENT_TENSOR_MAP && (symbol || is_passed(plan, index)) &&
        !encode_tensor_map(gpu, plan, index, buffers, failure))
        return false;
    if (!symbol)
        return true;
    CUdeviceptr target;
    size_t room;
    CUresult code = gpu->driver.cuModuleGetGlobal(&target, &room, gpu->module, symbol);
    /* The compiler may drop a variable that this config never reads. */
    return code == CUDA_ERROR_NOT_FOUND ||
           (driver_check(&gpu->driver, code, "cuModuleGetGlobal", failure) &&
            arguments_copy_to_symbol(&gpu->backend, &gpu->arguments, plan->job, buffers, index,
                                     target, room, failure));
}

bool gpu_bind(struct backend *backend, const struct plan *plan, const struct binary *binary,
              const struct buffer *buffers, struct failure *failure)
{
    struct gpu *gpu = gpu_of(backend);
    gpu_unbind(gpu);
    arguments_build(&gpu->arguments, plan, buffers);
    for (size_t i = 0; i < plan->launch_count; i++)
        if (!bind_launch(gpu, plan, binary_kernel_name(binary, i), failure))
            return false;
    for (size_t i = 0; i < plan->job->argument_count; i++)
        if (!bind_argument(gpu, plan, binary, buffers, i, failure))
            return false;
    return true;
}

void gpu_unbind(struct gpu *gpu)
{
    while (gpu->launch_count > 0)
        free(gpu->launches[--gpu->launch_count].values);
    arguments_clear(&gpu->arguments);
    gpu->gate_us = 0;
}
