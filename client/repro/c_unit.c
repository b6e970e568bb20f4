/* A C unit: a config's macros, the source, and the functions that the kit calls. */
#include <string.h>

#include "client/local/worker.h"
#include "client/repro/folder.h"
#include "common/job/config.h"

static void write_scalar_type(enum dtype type, struct buf *out)
{
    if (type == DTYPE_F16 || type == DTYPE_F32 || type == DTYPE_F64)
        buf_puts(out, type == DTYPE_F16 ? "_Float16" : type == DTYPE_F32 ? "float" : "double");
    else
        buf_printf(out, "__%sINT%zu_TYPE__", type <= DTYPE_I64 ? "" : "U", 8 * dtype_size(type));
}

/* `struct_types` has, by position, the spelling of each struct that is taken by value. */
static void write_call(const struct plan *plan, size_t index, const cJSON *struct_types,
                       struct buf *out)
{
    const struct launch *launch = plan->launches[index].launch;
    buf_printf(out,
               "\nextern __typeof__(%1$s) %1$s;\n"
               "static __typeof__(%1$s) *volatile repro_function_%2$zu = %1$s;\n"
               "REPRO_EXPORT void repro_call_%2$zu(void **);\n"
               "void repro_call_%2$zu(void **repro_args)\n{\n    (void)repro_args;\n"
               "    repro_function_%2$zu(",
               launch->kernel, index);
    for (size_t i = 0; i < launch->arg_count; i++) {
        const struct argument *argument = &plan->job->arguments[launch->args[i]];
        const char *type = cJSON_GetStringValue(cJSON_GetArrayItem(struct_types, (int)i));
        buf_puts(out, i ? ",\n        " : "\n        ");
        if (argument->kind == ARGUMENT_BUFFER) {
            buf_puts(out, "*(void **)");
        } else if (argument->kind == ARGUMENT_SCALAR) {
            buf_puts(out, "*(");
            write_scalar_type(argument->type, out);
            buf_puts(out, " *)");
        } else if (type && *type && !strchr(type, '*')) {
            buf_printf(out, "*(%s *)", type);
        }
        buf_printf(out, "repro_args[%zu]", i);
    }
    buf_puts(out, ");\n}\n");
}

/* Only a compiler can name the type of a parameter, so a job with structs is compiled once. */
static bool learn_structs(const struct folder *folder, const struct unit *unit, cJSON **compiled,
                          struct err *err)
{
    const struct job *job = unit->plan->job;
    bool has_struct = false;
    for (size_t i = 0; i < job->argument_count; i++)
        has_struct |= job->arguments[i].kind == ARGUMENT_STRUCT;
    if (!has_struct)
        return true;
    cJSON *config = unit->config ? config_to_json(job, unit->config) : NULL;
    *compiled = worker_compile(folder->subject->results.loaded, job, config, NULL, err);
    cJSON_Delete(config);
    return *compiled != NULL;
}

bool write_c_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                  struct err *err)
{
    const struct plan *plan = unit->plan;
    cJSON *compiled = NULL;
    if (!learn_structs(folder, unit, &compiled, err))
        return false;
    buf_printf(out,
               "%s\n#include \"src/%s\"\n\n"
               "#define REPRO_EXPORT __attribute__((__visibility__(\"default\")))\n",
               plan->macros, plan->source);
    for (size_t i = 0; i < plan->job->argument_count; i++)
        if (unit->has_symbol[i])
            buf_printf(out,
                       "REPRO_EXPORT const volatile void *const repro_symbol_%1$zu = &%2$s;\n"
                       "REPRO_EXPORT const __SIZE_TYPE__ repro_room_%1$zu = sizeof %2$s;\n",
                       i, plan->job->arguments[i].symbol);
    for (size_t i = 0; i < plan->launch_count; i++) {
        const cJSON *kernel = cJSON_GetArrayItem(json_get(compiled, "kernels"), (int)i);
        write_call(plan, i, json_get(kernel, "struct_types"), out);
    }
    cJSON_Delete(compiled);
    return true;
}

void list_c_options(const struct unit *unit, struct string_list *options)
{
    const struct plan *plan = unit->plan;
    for (size_t i = 0; i < plan->job->include_dirs.count; i++)
        string_list_printf(options, "-I./%s", plan->job->include_dirs.items[i]);
    for (size_t i = 0; i < plan->options.count; i++)
        string_list_add(options, plan->options.items[i]);
}
