#include "client/init/choice.h"

#include <string.h>

#include "common/job/job.h"

struct definitions {
    const struct definition **items;
    size_t count;
};

static bool is_in_source(const struct outline *outline, const struct definition *function)
{
    return !outline->unit->path || strcmp(function->name->file, outline->unit->path) == 0;
}

static bool can_be_tuned(const struct definition *function)
{
    return function->kind == DEFINES_KERNEL ||
           (function->kind == DEFINES_HOST_FUNCTION && !lexeme_is(function->name, "main") &&
            !lexeme_is(function->name - 1, "::"));
}

static bool takes_a_buffer(const struct definition *function)
{
    struct span parameters = span_inside(function->name + 1);
    return span_has(parameters, "* [") && !span_has(parameters, "argv");
}

/* `launchers` has the names of those that came before. */
static bool is_launcher(const struct definition *function, struct numbering *launchers)
{
    for (const struct lexeme *at = function->body.at; at < function->body.end; at++) {
        if (lexeme_is(at, "<<< cudaLaunchKernel cudaLaunchKernelEx cudaLaunchCooperativeKernel") ||
            numbering_find(launchers, at->text) != NUMBERING_ABSENT) {
            numbering_add(launchers, function->name->text, NULL);
            return true;
        }
    }
    return false;
}

static const char *full_name(struct pool *pool, const struct definition *function)
{
    return pool_printf(pool, "%s%s", function->scope, function->name->text);
}

static const char *with_line(struct pool *pool, const char *name, const struct definition *function)
{
    return pool_printf(pool, "%s:%d", name, function->name->line);
}

static bool answers_to(struct pool *pool, const struct definition *function, const char *wanted,
                       bool in_full)
{
    const char *name = in_full ? full_name(pool, function) : function->name->text;
    return strcmp(name, wanted) == 0 || strcmp(with_line(pool, name, function), wanted) == 0;
}

static struct definitions find_named(const struct outline *outline, const char *wanted,
                                     bool in_full)
{
    struct definitions found = {0};
    for (size_t i = 0; i < outline->all.count; i++)
        if (can_be_tuned(outline->all.items[i]) &&
            answers_to(outline->pool, outline->all.items[i], wanted, in_full))
            POOL_ADD(outline->pool, found, outline->all.items[i]);
    return found;
}

static void list_choices(const struct outline *outline, struct definitions list, bool is_cuda,
                         cJSON *choices)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct definition *function = list.items[i];
        const char *name = full_name(outline->pool, function);
        cJSON *choice = cJSON_CreateObject();
        for (const struct definition *other =
                 outline_find(outline, function->name->text, DEFINES_KERNEL, DEFINES_HOST_FUNCTION);
             other; other = other->namesake)
            if (other != function && can_be_tuned(other) && !strcmp(other->scope, function->scope))
                name = with_line(outline->pool, full_name(outline->pool, function), function);
        json_set_string(choice, "name", name);
        json_set_string(choice, "kind",
                        function->kind == DEFINES_KERNEL ? "kernel"
                        : is_cuda                        ? "launcher"
                                                         : "function");
        json_set_string(choice, "file", function->name->file);
        json_set_integer(choice, "line", function->name->line);
        cJSON_AddItemToArray(choices, choice);
    }
}

static const struct definition *checked(const struct definition *function, struct err *err)
{
    if (function->parameters.count <= JOB_MAX_ARGUMENTS)
        return function;
    err_set(err, ERR_INPUT, "%.100s has more than the %d arguments that a job can pass",
            function->name->text, JOB_MAX_ARGUMENTS);
    return NULL;
}

const struct definition *choice_make(const struct outline *outline, const char *wanted,
                                     bool is_cuda, cJSON *choices, struct err *err)
{
    struct definitions named = {0}, likely = {0}, kernels = {0}, own_kernels = {0};
    for (int in_full = 1; wanted && !named.count && in_full >= 0; in_full--)
        named = find_named(outline, wanted, in_full);
    if (named.count == 1)
        return checked(*named.items, err);
    struct numbering launchers = {0};
    for (size_t i = 0; i < outline->all.count; i++) {
        const struct definition *one = outline->all.items[i];
        bool is_kernel = one->kind == DEFINES_KERNEL;
        if (is_kernel || (can_be_tuned(one) && (!is_cuda || is_launcher(one, &launchers)) &&
                          is_in_source(outline, one) && takes_a_buffer(one)))
            POOL_ADD(outline->pool, likely, one);
        if (is_kernel)
            POOL_ADD(outline->pool, kernels, one);
        if (is_kernel && is_in_source(outline, one))
            POOL_ADD(outline->pool, own_kernels, one);
    }
    numbering_clear(&launchers);
    struct definitions best = own_kernels.count ? own_kernels : kernels.count ? kernels : likely;
    if (!wanted && best.count == 1)
        return checked(*best.items, err);
    list_choices(outline, named.count ? named : likely, is_cuda, choices);
    if (wanted && !named.count)
        err_set(err, ERR_INPUT, "it defines no kernel or host function named %.200s", wanted);
    else if (best.count || named.count)
        err_set(err, ERR_INPUT, "there are several to tune; choose one with --kernel NAME");
    else
        err_set(err, ERR_INPUT, "it defines no %s; name any host function with --kernel NAME",
                is_cuda ? "__global__ function" : "function that takes a buffer");
    return NULL;
}
