#include "common/glue/glue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/embed.h"
#include "common/base/mem.h"
#include "common/glue/abi.h"
#include "common/source/names.h"
#include "common/source/token.h"

EMBED(glue_abi_text, "common/glue/abi.h");
EMBED(glue_prototype_text, "common/glue/prototype.cuh");
EMBED(glue_launcher_text, "common/glue/launcher.cuh");

bool glue_is_for_launchers(const struct plan *plan)
{
    return plan->launches[0].launch->is_launcher;
}

void glue_write_prologue(const struct plan *plan, struct buf *out)
{
    buf_printf(out, "#line 1 \"isotune/glue\"\n%s%s%s", glue_abi_text, glue_prototype_text,
               glue_is_for_launchers(plan) ? glue_launcher_text : "");
}

static void mark(struct buf *out, size_t site)
{
    buf_printf(out, "\n#line %zu \"" GLUE_FILE "\"\n", site);
}

/* A scalar that is always a 64-bit zero serves as a null pointer. */
static bool is_null(const struct plan *plan, size_t index)
{
    const struct plan_argument *value = &plan->arguments[index];
    return value->bytes == sizeof(uint64_t) &&
           expr_is_constant(plan->job->arguments[index].value) &&
           !memcmp(value->image, &(uint64_t){0}, value->bytes);
}

static int kinds_for_scalar(const struct plan *plan, size_t index)
{
    enum dtype type = plan->job->arguments[index].type;
    if (type == DTYPE_F32 || type == DTYPE_F64)
        return ISOTUNE_FLOAT;
    if (dtype_is_float(type)) /* the small ones are classes, or are passed as their bits */
        return ISOTUNE_OBJECT | ISOTUNE_INTEGER;
    return ISOTUNE_INTEGER | ISOTUNE_UINT64 |
           (is_null(plan, index) ? ISOTUNE_POINTER | ISOTUNE_STREAM : 0);
}

/* Jobs for NVRTC may also pass anything as a struct of its size, and a buffer as a number. */
static int kinds_for(const struct plan *plan, size_t index)
{
    bool is_lenient = !plan->uses_nvcc;
    switch (plan->job->arguments[index].kind) {
    case ARGUMENT_SCALAR:
        return kinds_for_scalar(plan, index) | (is_lenient ? ISOTUNE_OBJECT : 0);
    case ARGUMENT_BUFFER:
        return ISOTUNE_POINTER | (is_lenient ? ISOTUNE_OBJECT | ISOTUNE_UINT64 : 0);
    case ARGUMENT_STREAM:
        return ISOTUNE_STREAM;
    default:
        if (is_lenient)
            return ISOTUNE_OBJECT_POINTER - 1;
        return ISOTUNE_OBJECT | (glue_is_for_launchers(plan) ? ISOTUNE_OBJECT_POINTER : 0);
    }
}

static void write_prototype(const char *function, size_t site, struct buf *out)
{
    mark(out, site);
    buf_printf(out,
               "typedef decltype(isotune_glue::isotune_prototype_of(%s)) isotune_prototype_%zu; ",
               function, site);
}

#define CHECK(name) "static_assert(sizeof(isotune_glue::" name ") > 0, \"\"); "

/* Leaves default arguments, which only a launcher can use, to the call. */
static void write_checks(const struct plan *plan, const struct launch *launch,
                         const char *prototype, size_t site, struct buf *out)
{
    size_t count = launch->arg_count;
    if (plan->uses_nvcc)
        buf_printf(out, CHECK("isotune_check_count<%s, %zu, %zu, %zu>"), prototype, site, count,
                   launch->is_launcher && site < GLUE_SITE_SETUP ? PLAN_MAX_PARAMETERS : count);
    for (size_t i = 0; i < count; i++) {
        int kinds = kinds_for(plan, launch->args[i]);
        size_t bytes = plan_passed_bytes(plan, launch->args[i]);
        if (plan->uses_nvcc)
            buf_printf(out, CHECK("isotune_check_parameter<%s, %zu, %zu, %d, %zu>"), prototype,
                       site, i, kinds, bytes);
        else
            buf_printf(out, CHECK("isotune_check_kind<%s, %zu, %zu, %d, %zu, %zu>"), prototype,
                       site, i, kinds, bytes, count);
    }
}

void glue_write_checks(const struct plan *plan, struct buf *out)
{
    for (size_t i = 0; i < plan->launch_count; i++) {
        size_t site = GLUE_SITE_FUNCTION + i;
        char prototype[48];
        (void)snprintf(prototype, sizeof prototype, "isotune_prototype_%zu", site);
        write_prototype(plan->launches[i].launch->kernel, site, out);
        write_checks(plan, plan->launches[i].launch, prototype, site, out);
    }
    buf_puts(out, "\n");
}

void glue_write_shared_bytes(const struct plan *plan, size_t member, struct buf *out)
{
    for (size_t i = 0; i < plan->launch_count; i++) {
        const char *bytes = plan->launches[i].launch->shared_source;
        if (!bytes)
            continue;
        mark(out, GLUE_SITE_SHARED + i);
        buf_printf(out,
                   "extern \"C\" { __device__ long long " GLUE_SHARED
                   " = 1 + static_cast<long long>(%s); }\n",
                   member, i, bytes);
    }
}

static void write_call(const struct plan *plan, const struct launch *launch, const char *function,
                       const char *prototype, struct buf *out)
{
    buf_printf(out, "(void)((%s)(", function);
    for (size_t i = 0; i < launch->arg_count; i++) {
        enum argument_kind kind = plan->job->arguments[launch->args[i]].kind;
        buf_printf(
            out,
            "%sisotune_glue::isotune_argument<%s, %zu, %d>::isotune_at(isotune_arguments + %zu)",
            i ? ", " : "", prototype, i, kind == ARGUMENT_STRUCT || kind == ARGUMENT_TENSOR_MAP, i);
    }
    buf_puts(out, "), isotune_glue::isotune_result{isotune_to}); ");
}

#define ENTRY_PARAMETERS "(void **isotune_arguments, isotune_report *isotune_to)"
#define ENTRY(name) "extern \"C\" ISOTUNE_EXPORT void " name ENTRY_PARAMETERS " { "

/* Which of the two ways it is called is known only to the compiler. */
static void write_setup(const struct plan *plan, size_t member, size_t index, struct buf *out)
{
    const struct launch *launch = plan->launches[index].launch;
    size_t site = GLUE_SITE_SETUP + index;
    char *function =
        xasprintf("static_cast<typename isotune_p::isotune_pointer>(%s)", launch->setup);
    write_prototype(launch->setup, site, out);
    buf_printf(
        out,
        "template <class isotune_p, int = isotune_p::isotune_count> struct isotune_caller_%zu { ",
        site);
    write_checks(plan, launch, "isotune_p", site, out);
    buf_puts(out,
             "static void isotune_call" ENTRY_PARAMETERS " { isotune_to->took_arguments = 1; ");
    write_call(plan, launch, function, "isotune_p", out);
    buf_printf(out,
               "} }; template <class isotune_p> struct isotune_caller_%zu<isotune_p, 0> { "
               "static void isotune_call(void **, isotune_report *isotune_to) { "
               "(void)(%s(), isotune_glue::isotune_result{isotune_to}); } }; ",
               site, function);
    free(function);
    buf_printf(out,
               ENTRY(GLUE_SETUP) "isotune_caller_%zu<isotune_prototype_%zu>::isotune_call(isotune_"
                                 "arguments, isotune_to); }",
               member, index, site, site);
}

static void write_function(const struct plan *plan, size_t member, size_t index, struct buf *out)
{
    const struct launch *launch = plan->launches[index].launch;
    char prototype[48];
    (void)snprintf(prototype, sizeof prototype, "isotune_prototype_%zu",
                   GLUE_SITE_FUNCTION + index);
    mark(out, GLUE_SITE_FUNCTION + index);
    if (!launch->is_launcher) {
        buf_printf(out, "extern \"C\" { __device__ void *" GLUE_KERNEL " = (void *)(%s); }", member,
                   index, launch->kernel);
        return;
    }
    buf_printf(out, ENTRY(GLUE_CALL), member, index);
    write_call(plan, launch, launch->kernel, prototype, out);
    buf_puts(out, "}");
    if (launch->setup)
        write_setup(plan, member, index, out);
}

static void write_symbol(const struct plan *plan, size_t member, size_t index, struct buf *out)
{
    const char *symbol = plan->job->arguments[index].symbol;
    mark(out, GLUE_SITE_SYMBOL + index);
    if (glue_is_for_launchers(plan))
        buf_printf(out,
                   ENTRY(GLUE_SYMBOL) "cudaGetSymbolAddress((void **)isotune_arguments[0], %s); "
                                      "cudaGetSymbolSize((size_t *)isotune_arguments[1], %s); }",
                   member, index, symbol, symbol);
    else
        buf_printf(out, "extern \"C\" { __device__ const void *" GLUE_SYMBOL " = &(%s); }", member,
                   index, symbol);
}

static void write_undefs(const char *macros, struct buf *out)
{
    static const char DEFINE[] = "#define ";
    for (const char *line = macros; *line; line = strchr(line, '\n') + 1)
        if (strncmp(line, DEFINE, strlen(DEFINE)) == 0)
            buf_printf(out, "#undef %.*s\n", (int)token_length(line + strlen(DEFINE)),
                       line + strlen(DEFINE));
}

void glue_write_member(const struct plan *plan, size_t member, const char *macros,
                       const char *source, struct buf *out)
{
    buf_printf(out, "namespace isotune_member_%zu {\n", member);
    write_undefs(macros, out);
    buf_puts(out, macros);
    glue_write_checks(plan, out);
    glue_write_shared_bytes(plan, member, out);
    for (size_t i = 0; i < plan->launch_count; i++)
        write_function(plan, member, i, out);
    for (size_t i = 0; i < plan->job->argument_count; i++) {
        const char *symbol = plan->job->arguments[i].symbol;
        if (symbol && source_wants_symbol(plan, source, symbol))
            write_symbol(plan, member, i, out);
    }
    buf_puts(out, "\n}\n");
}
