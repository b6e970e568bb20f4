/* The limits of a launch that can be checked without a context. */
#include "common/job/plan.h"

#include <inttypes.h>

enum {
    MAX_CLUSTER_BLOCKS = 16, /* 8 are portable; the driver decides about more */
    REGISTER_UNIT = 8,
    TENSOR_ALIGNMENT = 16,
    MAX_BOX = 256
};

static bool check_dimensions(const char *what, const int64_t *sizes, const int64_t *limits,
                             struct err *why)
{
    for (int i = 0; i < 3; i++) {
        if (sizes[i] < 1 || sizes[i] > limits[i])
            return err_set(why, ERR_INPUT, "%s %c is %" PRId64 ", and must be 1 to %" PRId64, what,
                           "xyz"[i], sizes[i], limits[i]);
    }
    return true;
}

static bool check_cluster(const struct plan_launch *launch, const struct device *device,
                          struct err *why)
{
    static const int64_t LIMITS[] = {MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS};
    if (!check_dimensions("cluster", launch->cluster, LIMITS, why))
        return false;
    int64_t blocks = launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
    if (blocks > 1 && device->compute_capability < 90)
        return err_set(why, ERR_INPUT, "clusters need compute capability 9.0");
    if (blocks > MAX_CLUSTER_BLOCKS)
        return err_set(why, ERR_INPUT, "%" PRId64 " blocks in a cluster, and the limit is %d",
                       blocks, MAX_CLUSTER_BLOCKS);
    for (int i = 0; i < 3; i++) {
        if (launch->grid[i] % launch->cluster[i] != 0)
            return err_set(why, ERR_INPUT,
                           "cluster %c is %" PRId64 ", which does not divide the grid's %" PRId64,
                           "xyz"[i], launch -> cluster[i], launch -> grid[i]);
    }
    return true;
}

/* A worker's number, kept small enough that the arithmetic below cannot overflow. */
static int64_t reported(const cJSON *kernel, const char *key)
{
    int64_t number = json_integer(kernel, key, 0);
    return number > 0 && number <= INT32_MAX ? number : 0;
}

static bool check_resources(const struct plan_launch *launch, const struct device *device,
                            const cJSON *kernel, struct err *why)
{
    int64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    int64_t bound = reported(kernel, "max_threads"), fixed = reported(kernel, "shared_bytes");
    int64_t registers = reported(kernel, "registers");
    if (threads > device->max_threads_per_block)
        return err_set(why, ERR_INPUT, "%" PRId64 " threads in a block, and the limit is %" PRId64,
                       threads, device->max_threads_per_block);
    if (bound && threads > bound)
        return err_set(why, ERR_INPUT,
                       "%" PRId64 " threads in a block, and the kernel allows %" PRId64, threads,
                       bound);
    /* Registers are given to whole warps, in units. */
    int64_t needed = (registers + REGISTER_UNIT - 1) / REGISTER_UNIT * REGISTER_UNIT *
                     ((threads + 31) / 32 * 32);
    if (needed > device->registers_per_block)
        return err_set(why, ERR_INPUT,
                       "%" PRId64 " threads of %" PRId64 " registers need %" PRId64
                       ", and the limit is %" PRId64,
                       threads, registers, needed, device->registers_per_block);
    if (launch->shared_bytes < 0 || launch->shared_bytes > device->max_shared_bytes - fixed)
        return err_set(why, ERR_INPUT,
                       "%" PRId64 " dynamic and %" PRId64
                       " static bytes of shared memory, and the limit is %" PRId64,
                       launch->shared_bytes, fixed, device->max_shared_bytes);
    return true;
}

static bool check_shape(const struct argument *map, const struct plan_argument *shape,
                        struct err *why)
{
    for (size_t i = 0; i < map->rank; i++) {
        if (shape->dims[i] < 1 || shape->dims[i] > INT64_C(1) << 32)
            return err_set(why, ERR_INPUT, "dims[%zu] is %" PRId64 ", and must be 1 to 2^32", i,
                           shape->dims[i]);
        if (shape->box[i] < 1 || shape->box[i] > MAX_BOX)
            return err_set(why, ERR_INPUT, "box[%zu] is %" PRId64 ", and must be 1 to %d", i,
                           shape->box[i], MAX_BOX);
        int64_t stride = i + 1 < map->rank ? shape->strides[i] : 0;
        if (stride < 0 || stride >= INT64_C(1) << 40 || stride % TENSOR_ALIGNMENT != 0)
            return err_set(why, ERR_INPUT,
                           "strides[%zu] is %" PRId64 " bytes, not a multiple of 16 below 2^40", i,
                           stride);
    }
    int64_t row = shape->box[0] * (int64_t)dtype_size(map->type);
    if (row % TENSOR_ALIGNMENT != 0)
        return err_set(why, ERR_INPUT,
                       "a row of the box is %" PRId64 " bytes, not a multiple of 16", row);
    if (shape->swizzle && row > shape->swizzle)
        return err_set(why, ERR_INPUT,
                       "a row of the box is %" PRId64 " bytes, more than the swizzle's %" PRId64,
                       row, shape->swizzle);
    return true;
}

static bool check_tensor_map(const struct plan *plan, size_t index, struct err *why)
{
    const struct job *job = plan->job;
    const struct argument *map = &job->arguments[index], *buffer = &job->arguments[map->of];
    if (job->device.compute_capability < 90)
        return err_set(why, ERR_INPUT, "tensor maps need compute capability 9.0");
    if (buffer->offset * dtype_size(buffer->type) % TENSOR_ALIGNMENT != 0)
        return err_set(why, ERR_INPUT, "the offset of %s is not a multiple of 16 bytes",
                       buffer->name);
    return check_shape(map, &plan->arguments[index], why);
}

static bool check_launch(const struct plan *plan, const struct plan_launch *launch,
                         const cJSON *kernel, struct err *why)
{
    static const int64_t MAX_GRID[] = {INT32_MAX, 65535, 65535}, MAX_BLOCK[] = {1024, 1024, 64};
    const struct job *job = plan->job;
    if (!check_dimensions("grid", launch->grid, MAX_GRID, why) ||
        !check_dimensions("block", launch->block, MAX_BLOCK, why) ||
        !check_cluster(launch, &job->device, why) ||
        !check_resources(launch, &job->device, kernel, why))
        return false;
    for (size_t i = 0; i < launch->launch->arg_count; i++) {
        size_t index = launch->launch->args[i];
        if (job->arguments[index].kind == ARGUMENT_TENSOR_MAP &&
            !check_tensor_map(plan, index, why))
            return err_prefix(why, "tensor map %s", job->arguments[index].name);
    }
    return true;
}

bool plan_fits(const struct plan *plan, const cJSON *kernels, struct err *why)
{
    for (size_t i = 0; plan->job->language->has_grid && i < plan->launch_count; i++) {
        struct plan_launch launch = plan->launches[i];
        launch.shared_bytes = plan_shared_bytes(plan, i, kernels);
        if (!check_launch(plan, &launch, cJSON_GetArrayItem(kernels, (int)i), why))
            return plan->job->launch_count + plan_layout_count(plan) > 1 &&
                   err_prefix(why, "%s", launch.launch->kernel);
    }
    return true;
}

int64_t plan_shared_bytes(const struct plan *plan, size_t index, const cJSON *kernels)
{
    return json_integer(cJSON_GetArrayItem(kernels, (int)index), "dynamic_shared_bytes",
                        plan->launches[index].shared_bytes);
}

size_t plan_passed_bytes(const struct plan *plan, size_t argument)
{
    bool is_buffer = plan->job->arguments[argument].kind == ARGUMENT_BUFFER;
    return is_buffer ? sizeof(uint64_t) : plan->arguments[argument].bytes;
}

bool plan_check_parameters(const struct plan *plan, const struct launch *launch,
                           const size_t *bytes, size_t count, struct err *err)
{
    const struct argument *arguments = plan->job->arguments;
    for (size_t i = 0; i < count && i < launch->arg_count; i++) {
        size_t passed = plan_passed_bytes(plan, launch->args[i]);
        if (passed != bytes[i])
            return err_set(err, ERR_INPUT,
                           "argument %s has %zu bytes, but parameter %zu of kernel %s takes %zu",
                           arguments[launch->args[i]].name, passed, i + 1, launch->kernel,
                           bytes[i]);
    }
    if (count < launch->arg_count)
        return err_set(err, ERR_INPUT,
                       "kernel %s takes %zu arguments, but the job passes %zu; %s is one too many",
                       launch->kernel, count, launch->arg_count,
                       arguments[launch->args[count]].name);
    return count == launch->arg_count ||
           err_set(err, ERR_INPUT, "kernel %s takes %zu arguments, but the job passes %zu",
                   launch->kernel, count, launch->arg_count);
}

bool plan_check_compiled_parameters(const struct plan *plan, size_t index, const cJSON *kernels,
                                    struct err *err)
{
    const cJSON *list = json_get(cJSON_GetArrayItem(kernels, (int)index), "parameter_bytes"), *item;
    size_t bytes[PLAN_MAX_PARAMETERS], count = 0;
    cJSON_ArrayForEach (item, list) {
        if (count < PLAN_MAX_PARAMETERS)
            bytes[count++] = (size_t)item->valueint;
    }
    return !list || plan_check_parameters(plan, plan->launches[index].launch, bytes, count, err);
}
