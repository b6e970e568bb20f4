/* Which of a job's expressions depend on a parameter. */
#include "common/base/mem.h"
#include "common/job/options.h"

static bool any_uses(struct expr *const *exprs, size_t count, size_t parameter)
{
    for (size_t i = 0; i < count; i++)
        if (exprs[i] && expr_uses(exprs[i], parameter))
            return true;
    return false;
}

static bool launch_uses(const struct launch *launch, size_t parameter)
{
    struct expr *const others[] = {launch->shared_bytes, launch->cooperative, launch->programmatic,
                                   launch->when};
    return any_uses(launch->grid, COUNT_OF(launch->grid), parameter) ||
           any_uses(launch->block, COUNT_OF(launch->block), parameter) ||
           any_uses(launch->cluster, COUNT_OF(launch->cluster), parameter) ||
           any_uses(others, COUNT_OF(others), parameter);
}

static bool argument_uses(const struct argument *argument, size_t parameter)
{
    struct expr *const others[] = {argument->value, argument->count, argument->swizzle};
    for (size_t i = 0; i < argument->field_count; i++)
        if (any_uses(&argument->fields[i].value, 1, parameter))
            return true;
    return any_uses(argument->dims, COUNT_OF(argument->dims), parameter) ||
           any_uses(argument->strides, COUNT_OF(argument->strides), parameter) ||
           any_uses(argument->box, COUNT_OF(argument->box), parameter) ||
           any_uses(others, COUNT_OF(others), parameter);
}

bool job_uses_at_run_time(const struct job *job, size_t parameter)
{
    bool uses = launch_uses(&job->layout, parameter);
    for (size_t i = 0; !uses && i < job->launch_count; i++)
        uses = launch_uses(&job->launches[i], parameter);
    for (size_t i = 0; !uses && i < job->argument_count; i++)
        uses = argument_uses(&job->arguments[i], parameter);
    for (size_t i = 0; !uses && i < job->options.count; i++)
        uses = option_uses(job, job->options.items[i], parameter);
    return uses;
}
