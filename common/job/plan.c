#include "common/job/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/macro.h"
#include "common/job/options.h"

enum {
    TENSOR_MAP_BYTES = 128,
    MAX_MACRO_BYTES = 16 << 20
};

struct planner {
    struct plan *plan;
    const struct value *values;
    struct err *err;
};

/* Puts one more step before the place that the message begins with. */
static bool within(struct err *err, const char *key, size_t index)
{
    struct err inner = *err;
    return err_set(err, inner.code, "%s[%zu].%s", key, index, inner.msg);
}

static bool evaluate_integer(struct planner *planner, const char *key, const struct expr *expr,
                             int64_t *out)
{
    return !expr || expr_eval_i64(expr, planner->values, out, planner->err) ||
           err_prefix(planner->err, "%s", key);
}

static bool evaluate_integers(struct planner *planner, const char *key, struct expr *const *exprs,
                              size_t count, int64_t *out)
{
    for (size_t i = 0; i < count; i++) {
        out[i] = 1;
        if (exprs[i] && !expr_eval_i64(exprs[i], planner->values, &out[i], planner->err))
            return err_prefix(planner->err, "%s[%zu]", key, i);
    }
    return true;
}

static bool store_number(struct planner *planner, const struct expr *expr, enum dtype type,
                         void *element)
{
    struct value value = {0};
    if (!expr_eval(expr, planner->values, &value, planner->err))
        return err_prefix(planner->err, "value");
    bool ok = dtype_store_value(type, &value, element, planner->err);
    value_clear(&value);
    return ok || err_prefix(planner->err, "value: \"%.200s\"", expr_text(expr));
}

static bool plan_buffer(struct planner *planner, const struct argument *buffer,
                        struct plan_argument *out)
{
    int64_t count = 0, size = (int64_t)dtype_size(buffer->type);
    if (!evaluate_integer(planner, "count", buffer->count, &count))
        return false;
    if (count < 0 || count > JOB_MAX_BUFFER_BYTES / size)
        return err_set(planner->err, ERR_INPUT,
                       "count: \"%.200s\" is %" PRId64 ", but a buffer has 0 to 2^48 bytes",
                       expr_text(buffer->count), count);
    /* A config that needs no scratch still gets a pointer to pass. */
    out->count = count ? (size_t)count : 1;
    out->bytes = out->count * (size_t)size;
    return true;
}

static bool plan_struct(struct planner *planner, const struct argument *argument,
                        struct plan_argument *out)
{
    out->bytes = argument->struct_bytes;
    out->image = xcalloc(out->bytes + 1, 1);
    for (size_t i = 0; i < argument->field_count; i++) {
        const struct field *field = &argument->fields[i];
        if (field->value &&
            !store_number(planner, field->value, field->type, out->image + field->offset))
            return within(planner->err, "fields", field->entry);
    }
    return true;
}

static bool plan_tensor_map(struct planner *planner, const struct argument *map,
                            struct plan_argument *out)
{
    out->bytes = TENSOR_MAP_BYTES;
    if (!evaluate_integers(planner, "dims", map->dims, COUNT_OF(out->dims), out->dims) ||
        !evaluate_integers(planner, "box", map->box, COUNT_OF(out->box), out->box) ||
        !evaluate_integers(planner, "strides", map->strides, map->rank - 1, out->strides) ||
        !evaluate_integer(planner, "swizzle", map->swizzle, &out->swizzle))
        return false;
    int64_t stride = (int64_t)dtype_size(map->type);
    for (size_t i = 0; !map->strides[0] && i + 1 < map->rank; i++) {
        if (__builtin_mul_overflow(stride, out->dims[i], &stride))
            return err_set(planner->err, ERR_INPUT, "dims: their product overflows");
        out->strides[i] = stride;
    }
    if (out->swizzle != 0 && out->swizzle != 32 && out->swizzle != 64 && out->swizzle != 128)
        return err_set(planner->err, ERR_INPUT,
                       "swizzle: \"%.200s\" is %" PRId64 ", not 0, 32, 64 or 128",
                       expr_text(map->swizzle), out->swizzle);
    return true;
}

static bool plan_argument(struct planner *planner, const struct argument *argument,
                          struct plan_argument *out)
{
    switch (argument->kind) {
    case ARGUMENT_SCALAR:
        out->bytes = dtype_size(argument->type);
        out->image = xcalloc(1, sizeof(uint64_t));
        return store_number(planner, argument->value, argument->type, out->image);
    case ARGUMENT_BUFFER:
        return plan_buffer(planner, argument, out);
    case ARGUMENT_STRUCT:
        return plan_struct(planner, argument, out);
    case ARGUMENT_STREAM:
        out->bytes = sizeof(uint64_t);
        return true;
    default:
        return plan_tensor_map(planner, argument, out);
    }
}

static bool plan_arguments(struct planner *planner)
{
    const struct job *job = planner->plan->job;
    for (size_t i = 0; i < job->argument_count; i++) {
        if (!plan_argument(planner, &job->arguments[i], &planner->plan->arguments[i]))
            return within(planner->err, "arguments", i);
    }
    return true;
}

static bool evaluate_flag(struct planner *planner, const char *key, const struct expr *expr,
                          bool *out)
{
    return !expr || expr_eval_truth(expr, planner->values, out, planner->err) ||
           err_prefix(planner->err, "%s", key);
}

static bool plan_launch(struct planner *planner, const struct launch *launch)
{
    bool wanted = launch->kernel;
    if (!evaluate_flag(planner, "when", launch->when, &wanted))
        return false;
    if (!wanted)
        return true;
    struct plan_launch *out = &planner->plan->launches[planner->plan->launch_count++];
    out->launch = launch;
    return evaluate_integers(planner, "grid", launch->grid, 3, out->grid) &&
           evaluate_integers(planner, "block", launch->block, 3, out->block) &&
           evaluate_integers(planner, "cluster", launch->cluster, 3, out->cluster) &&
           evaluate_integer(planner, "shared_bytes", launch->shared_bytes, &out->shared_bytes) &&
           evaluate_flag(planner, "cooperative", launch->cooperative, &out->cooperative) &&
           evaluate_flag(planner, "programmatic", launch->programmatic, &out->programmatic);
}

static bool plan_own_launches(struct planner *planner)
{
    const struct job *job = planner->plan->job;
    planner->plan->source = job->source;
    if (!plan_launch(planner, &job->layout))
        return err_prefix(planner->err, "layout");
    for (size_t i = 0; i < job->launch_count; i++) {
        if (!plan_launch(planner, &job->launches[i]))
            return json_get(job->json, "launches") && within(planner->err, "launches", i);
    }
    return job->launch_count == 0 ||
           planner->plan->launch_count > plan_layout_count(planner->plan) ||
           err_set(planner->err, ERR_INPUT, "launches: no \"when\" holds, so nothing would run");
}

static bool plan_reference_launch(struct planner *planner)
{
    const struct reference *reference = &planner->plan->job->reference;
    planner->plan->source = reference->source;
    planner->plan->is_reference = true;
    planner->plan->uses_nvcc |= reference->launch.is_launcher;
    return (plan_launch(planner, &reference->layout) && plan_launch(planner, &reference->launch)) ||
           err_prefix(planner->err, "reference");
}

static bool plan_options(struct planner *planner, const uint32_t *config)
{
    struct plan *plan = planner->plan;
    const struct job *job = plan->job;
    bool ok = true;
    for (size_t i = 0; ok && i < job->options.count; i++) {
        char *option = option_expand(job, job->options.items[i], config);
        bool suits = !job->language->has_device_code ||
                     (plan->uses_nvcc ? option_suits_nvcc(option) : option_suits_nvrtc(option));
        ok = option_check(job, option, planner->err) || err_prefix(planner->err, "options");
        if (*option && suits)
            string_list_add(&plan->options, option);
        free(option);
    }
    return ok;
}

size_t plan_layout_count(const struct plan *plan)
{
    return plan->launch_count && plan->launches[0].launch->is_layout;
}

static void write_macro(struct buf *out, const struct job *job, const char *name,
                        const struct value *value)
{
    /* nvcc expands no macro in `#pragma unroll`; Kernel Tuner's kernels expect a constant there. */
    if (job->language->has_device_code && value->kind == VALUE_INT &&
        strstr(name, "loop_unroll_factor")) {
        buf_printf(out, "#undef %s\n[[maybe_unused]] constexpr int %s = ", name, name);
        plan_write_macro_value(out, value);
        buf_puts(out, ";\n");
    }
    buf_printf(out, "#define %s ", name);
    plan_write_macro_value(out, value);
    buf_puts(out, "\n");
}

static bool write_define(struct planner *planner, const struct define *define, struct buf *out)
{
    struct value value = {0};
    bool ok = expr_eval(define->value, planner->values, &value, planner->err) &&
              macro_check_value(&value, planner->err);
    if (ok)
        write_macro(out, planner->plan->job, define->name, &value);
    if (ok && out->len > MAX_MACRO_BYTES)
        ok = err_set(planner->err, ERR_INPUT, "the macros pass the limit of 16 MiB");
    value_clear(&value);
    return ok || err_prefix(planner->err, "defines.%s", define->name);
}

static bool plan_macros(struct planner *planner)
{
    const struct job *job = planner->plan->job;
    struct buf out = {0};
    bool ok = true;
    buf_puts(&out, "#define ISOTUNE_TUNING 1\n");
    for (size_t i = 0; i < job->parameter_count; i++)
        write_macro(&out, job, job->parameters[i].name, &planner->values[i]);
    for (size_t i = 0; ok && i < job->define_count; i++)
        ok = write_define(planner, &job->defines[i], &out);
    planner->plan->macros = buf_take(&out);
    return ok;
}

static void name_config(const struct job *job, const uint32_t *config, struct err *err)
{
    struct err cause = *err;
    char *text = config_name(job, config);
    err_set(err, cause.code, "%s (with %s)", cause.msg, text);
    free(text);
}

static struct plan *plan_with(bool (*plan_launches)(struct planner *), const struct job *job,
                              const uint32_t *config, struct err *err)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    struct value *values = config_values(job, config);
    struct planner planner = {plan, values, err};
    plan->job = job;
    plan->uses_nvcc = job->uses_nvcc;
    plan->arguments = xcalloc(job->argument_count + 1, sizeof *plan->arguments);
    bool ok = plan_macros(&planner) && plan_arguments(&planner) && plan_launches(&planner) &&
              plan_options(&planner, config);
    free(values);
    if (ok)
        return plan;
    name_config(job, config, err);
    plan_free(plan);
    return NULL;
}

struct plan *plan_new(const struct job *job, const uint32_t *config, struct err *err)
{
    return plan_with(plan_own_launches, job, config, err);
}

struct plan *plan_new_reference(const struct job *job, struct err *err)
{
    if (job->reference.kind != REFERENCE_KERNEL) {
        err_set(err, ERR_INPUT, "reference: the job names no reference kernel");
        return NULL;
    }
    return plan_with(plan_reference_launch, job, job->reference.config, err);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->job->argument_count; i++)
        free(plan->arguments[i].image);
    free(plan->arguments);
    free(plan->macros);
    string_list_clear(&plan->options);
    free(plan);
}

static void hash_launch(struct hasher *hasher, const struct plan_launch *launch)
{
    hasher_field(hasher, launch->launch->kernel);
    hasher_add(hasher, launch->grid, sizeof launch->grid);
    hasher_add(hasher, launch->block, sizeof launch->block);
    hasher_add(hasher, launch->cluster, sizeof launch->cluster);
    hasher_add(hasher, &launch->shared_bytes, sizeof launch->shared_bytes);
    hasher_add(hasher, &launch->launch->arg_count, sizeof(size_t));
    hasher_add(hasher, launch->launch->args, launch->launch->arg_count * sizeof(size_t));
    if (launch->cooperative)
        hasher_field(hasher, "cooperative");
    if (launch->programmatic)
        hasher_field(hasher, "programmatic");
}

static void hash_argument(struct hasher *hasher, const struct plan_argument *argument)
{
    hasher_add(hasher, &argument->bytes, sizeof argument->bytes);
    if (argument->image)
        hasher_add(hasher, argument->image, argument->bytes);
    hasher_add(hasher, argument->dims, sizeof argument->dims);
    hasher_add(hasher, argument->strides, sizeof argument->strides);
    hasher_add(hasher, argument->box, sizeof argument->box);
    hasher_add(hasher, &argument->swizzle, sizeof argument->swizzle);
}

struct digest plan_launch_digest(const struct plan *plan)
{
    const struct job *job = plan->job;
    struct hasher hasher;
    hasher_init(&hasher);
    /* A command is handed the whole config. A Python compile's digest covers the launch too. */
    if (job->language->has_command)
        hasher_field(&hasher, plan->macros);
    for (size_t i = 0; i < job->argument_count; i++)
        hash_argument(&hasher, &plan->arguments[i]);
    for (size_t i = 0; i < plan->launch_count; i++)
        hash_launch(&hasher, &plan->launches[i]);
    return hasher_finish(&hasher);
}
