/* One or more configs become one unit for nvcc: a cubin, or a shared object for launchers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "common/source/names.h"
#include "common/source/usage.h"
#include "worker/compile/cubin.h"
#include "worker/compile/diagnostics.h"
#include "worker/cuda/nvcc_run.h"

enum {
    MAX_OUTPUT_BYTES = 1 << 30,
    MAX_HEADER_BYTES = 16 << 20,
    NAME_BYTES = 64
};

struct unit {
    const struct compilation *compilation;
    struct buf source;
    enum usage *usages;
    char *macros; /* that the source sees */
};

static const struct plan *plan_of(const struct compilation *compilation, size_t member)
{
    return member ? compilation->more[member - 1] : compilation->plan;
}

static char *write_text(const struct unit *unit)
{
    const struct plan *plan = unit->compilation->plan;
    struct buf text = {0};
    glue_write_prologue(plan, &text);
    buf_printf(&text, "#line 1 \"isotune/macros\"\n%s\n#include \"%s\"\n", unit->macros,
               plan->source);
    for (size_t i = 0; i <= unit->compilation->more_count; i++) {
        char *macros = usage_macros(plan_of(unit->compilation, i), unit->usages, USAGE_NAMES);
        glue_write_member(plan_of(unit->compilation, i), i, macros, buf_text(&unit->source), &text);
        free(macros);
    }
    return buf_take(&text);
}

/* The line of a file that an error such as "file.h(12): error" or "file.h:12:3: error" is at. */
static char *blamed_line(const char *error)
{
    size_t len = strcspn(error, "(:");
    char *path = xstrndup(error, len), *line = NULL;
    struct buf text = {0};
    struct err ignored;
    if (error[len] && file_read(path, MAX_HEADER_BYTES, &text, &ignored)) {
        const char *cursor = buf_text(&text);
        for (long number = strtol(error + len + 1, NULL, 10); number > 0 && *cursor; number--) {
            free(line);
            line = diagnostics_next_line(&cursor);
        }
    }
    buf_clear(&text);
    free(path);
    return line;
}

/* The macro that stands on the line of a syntax error, or NULL. The caller frees it. */
static char *colliding_macro(const struct unit *unit, const char *error)
{
    static const char DEFINE[] = "#define ";
    char *line = strstr(error, "expected ") ? blamed_line(error) : NULL, *found = NULL;
    for (const char *at = unit->macros; line && !found && (at = strstr(at, DEFINE));) {
        at += strlen(DEFINE);
        char *name = xstrndup(at, strcspn(at, " "));
        found = source_mentions(line, name) ? xstrdup(name) : NULL;
        free(name);
    }
    free(line);
    return found;
}

/* In an installed header, which cannot have meant the job's macro, it is the job's error. */
static bool check_collision(const struct unit *unit, const char *error, struct product *product,
                            struct err *err)
{
    char *name = colliding_macro(unit, error);
    if (!name)
        return true;
    char *detail =
        xasprintf("the macro '%s' collides with a name in %s (parameters and defines are macros: "
                  "rename this one)",
                  name, product->detail);
    free(product->detail);
    product->detail = detail;
    free(name);
    return *error != '/' || err_set(err, ERR_INPUT, "%s", detail);
}

static void explain_missing_macro(const struct unit *unit, struct product *product)
{
    const struct job *job = unit->compilation->job;
    for (size_t i = 0; i < job->parameter_count; i++) {
        char *sign = xasprintf("identifier \"%s\" is undefined", job->parameters[i].name);
        if (unit->usages[i] != USAGE_SOURCE && strstr(product->detail, sign)) {
            char *detail = xasprintf("%s (that parameter is no macro, since the file also declares "
                                     "the name: rename one of the two)",
                                     product->detail);
            free(product->detail);
            product->detail = detail;
        }
        free(sign);
    }
}

/* A C++ name may be missing for some configs only, as when a template is not instantiated. */
static bool check_libraries(const char *error, struct err *err)
{
    static const char MISSING[] = "cannot find -l", UNDEFINED[] = "undefined reference to `";
    const char *library = strstr(error, MISSING), *name = strstr(error, UNDEFINED);
    if (library)
        return err_set(err, ERR_INPUT,
                       "options: the linker %s (install that library, or name its folder with -L)",
                       library);
    return !name || strpbrk(name, "(<:") ||
           err_set(err, ERR_INPUT,
                   "options: %s (name its library, as in \"-lcublas\", or include the file that "
                   "defines it)",
                   name);
}

static bool check_options(const struct job *job, const char *error, struct err *err)
{
    if (strstr(error, "nsupported gpu architecture"))
        return err_set(err, ERR_INPUT, "arch: %s", error);
    if (strstr(error, "unsupported GNU version") || strstr(error, "unsupported clang version"))
        return err_set(err, ERR_MACHINE,
                       "nvcc does not take this host compiler; set NVCC_CCBIN: %s", error);
    bool is_about_option = strncmp(error, "nvcc fatal", strlen("nvcc fatal")) == 0 ||
                           strstr(error, "nrecognized command") ||
                           strstr(error, "Unknown option") || strstr(error, "for option '");
    return !is_about_option || err_set(err, job->options.count ? ERR_INPUT : ERR_MACHINE, "%s%s",
                                       job->options.count ? "options: " : "", error);
}

static bool take_failure(const struct unit *unit, const struct child *nvcc, struct product *product,
                         struct err *err)
{
    const struct plan *plan = unit->compilation->plan;
    const char *log = buf_text(&nvcc->log);
    char *error = diagnostics_first_error(log), *end = child_describe_end(nvcc);
    char *fallback = xasprintf("nvcc %s", end);
    product_fail(product, log, fallback);
    explain_missing_macro(unit, product);
    bool is_configs =
        !error || (glue_check_arguments(plan, log, err) && glue_check_names(plan, error, err) &&
                   check_options(plan->job, error, err) && check_libraries(error, err) &&
                   check_collision(unit, error, product, err));
    free(fallback);
    free(end);
    free(error);
    return is_configs;
}

/* A name that the glue defines: for launchers itself, else that of what it points at. */
static char *find_name(const struct plan *plan, const struct buf *code, const char *format,
                       size_t member, size_t index)
{
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, format, member, index);
    return glue_is_for_launchers(plan) ? xstrdup(name)
                                       : cubin_find_target(code->data, code->len, name);
}

static bool take_launch(const struct plan *plan, size_t member, size_t index,
                        const struct buf *code, struct product *product, struct err *err)
{
    const struct launch *launch = plan->launches[index].launch;
    char *name =
        find_name(plan, code, launch->is_launcher ? GLUE_CALL : GLUE_KERNEL, member, index);
    char *setup = launch->setup ? find_name(plan, code, GLUE_SETUP, member, index) : NULL;
    cJSON *kernel =
        cubin_describe_kernel(code->data, launch->is_launcher ? 0 : code->len, name ? name : "");
    json_set_string(kernel, "setup", setup);
    product_add_kernel(product, kernel);
    free(setup);
    free(name);
    if (!launch->is_launcher && !json_get(kernel, "registers"))
        return err_set(err, ERR_INPUT,
                       "%s is not a __global__ function; name a host function as \"launcher\"",
                       launch->kernel);
    return cubin_add_shared_bytes(code, launch, member, index, kernel, err);
}

static bool take_member(const struct unit *unit, size_t member, const struct buf *code,
                        struct product *product, struct err *err)
{
    const struct plan *plan = plan_of(unit->compilation, member);
    for (size_t i = 0; i < plan->launch_count; i++)
        if (!take_launch(plan, member, i, code, product, err))
            return false;
    for (size_t i = 0; i < plan->job->argument_count; i++) {
        const char *symbol = plan->job->arguments[i].symbol;
        if (!symbol || !source_wants_symbol(plan, buf_text(&unit->source), symbol))
            continue;
        char *lowered = find_name(plan, code, GLUE_SYMBOL, member, i);
        if (!lowered)
            return err_set(err, ERR_INPUT, "%s has no __constant__ or __device__ variable '%s'",
                           plan->source, symbol);
        product_add_symbol(product, symbol, lowered);
        free(lowered);
    }
    return true;
}

static bool take_output(const struct unit *unit, struct product *product, struct err *err)
{
    struct rusage usage;
    if (getrusage(RUSAGE_CHILDREN, &usage) == 0)
        product->peak_bytes = (int64_t)usage.ru_maxrss * 1024;
    if (!file_read(NVCC_OUTPUT, MAX_OUTPUT_BYTES, &product->code, err))
        return err_prefix(err, "options: nvcc made nothing");
    struct product *member = product;
    for (size_t i = 0; take_member(unit, i, &product->code, member, err); i++) {
        if (i == unit->compilation->more_count)
            return true;
        member = member->next = xcalloc(1, sizeof *member);
    }
    return false;
}

bool compile_with_nvcc(const struct compilation *compilation, struct product *product,
                       struct err *err)
{
    const struct plan *plan = compilation->plan;
    if (!plan || !plan->uses_nvcc)
        return compile_cuda(compilation, product, err);
    if (strpbrk(plan->source, "\"\n\r"))
        return err_set(err, ERR_INPUT, "source: a file's name cannot hold a quote or a newline");
    struct unit unit = {.compilation = compilation};
    if (!compile_read_source(plan, &unit.source, err))
        return false;
    unit.usages = usage_of_parameters(plan->job, true, ".");
    unit.macros = usage_macros(plan, unit.usages, USAGE_SOURCE);
    char *text = write_text(&unit);
    struct child nvcc = {0};
    bool done = nvcc_run(plan, compilation->folder, text, &nvcc, product, err) &&
                (child_succeeded(&nvcc) ? take_output(&unit, product, err)
                                        : take_failure(&unit, &nvcc, product, err));
    remove(NVCC_OUTPUT);
    child_clear(&nvcc);
    free(text);
    free(unit.macros);
    free(unit.usages);
    buf_clear(&unit.source);
    return done;
}
