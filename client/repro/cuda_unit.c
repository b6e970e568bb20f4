/*
 * A CUDA unit: a config's macros and the source, inside the same glue as when it was tuned. nvcc
 * pastes its arguments into shell lines, so macros and folders go past it, in NAME.options.
 */
#include <stdlib.h>
#include <string.h>

#include "client/local/parameters.h"
#include "client/output/c_text.h"
#include "client/repro/folder.h"
#include "common/base/mem.h"
#include "common/glue/glue.h"
#include "common/job/options.h"
#include "common/source/names.h"

void list_cuda_options(const struct unit *unit, struct string_list *options)
{
    const struct plan *plan = unit->plan;
    if (!plan->uses_nvcc)
        string_list_add(options, "--expt-relaxed-constexpr");
    for (size_t i = 0; i < plan->options.count; i++) {
        const char *option = plan->options.items[i];
        if (option_suits_nvcc(option) && !option_is_macro(option) &&
            (glue_is_for_launchers(plan) || !option_is_for_linker(option)))
            string_list_add(options, option);
    }
}

static void write_host_options(const struct plan *plan, struct buf *out)
{
    bool links = glue_is_for_launchers(plan);
    for (size_t i = 0; i < plan->job->include_dirs.count; i++) {
        buf_puts(out, "-I./");
        c_write_option(out, plan->job->include_dirs.items[i]);
    }
    for (size_t i = 0; plan->uses_nvcc && i < plan->options.count; i++) {
        const char *option = plan->options.items[i];
        if (option_is_macro(option))
            c_write_option(out, option);
        else if (links && strncmp(option, "-L", 2) == 0)
            buf_printf(out, "-Wl,-rpath=%s\n", option + 2);
    }
    /* What no entry leads to, such as `main`, is left out, and needs no library. */
    if (links)
        buf_puts(out, "-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections\n"
                      "-Wl,--gc-sections,--as-needed,-Bsymbolic,-z,defs " GLUE_LINK_OPTIONS "\n");
}

/* Writes the files beside the unit, and its first line. */
static bool begin(const struct folder *folder, const struct unit *unit, struct buf *out,
                  struct err *err)
{
    char *options_name = xasprintf("%s.options", unit->name);
    char *glue_name = xasprintf("kit/%s_glue.cuh", unit->name);
    struct buf options = {0}, glue = {0};
    write_host_options(unit->plan, &options);
    glue_write_prologue(unit->plan, &glue);
    buf_printf(out, "#include \"%s\"\n", glue_name);
    bool ok = folder_put_text(folder, options_name, &options, err) &&
              folder_put_text(folder, glue_name, &glue, err);
    buf_clear(&glue);
    free(glue_name);
    free(options_name);
    return ok;
}

static void end(const struct unit *unit, const char *macros_before, const char *macros_after,
                struct buf *out)
{
    buf_printf(out, "\n%s\n#include \"src/%s\"\n\n", macros_before, unit->plan->source);
    glue_write_member(unit->plan, 0, macros_after, buf_text(&unit->source), out);
}

bool write_nvcc_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                     struct err *err)
{
    struct parameter_survey survey;
    if (!parameters_survey(unit->plan, &folder->subject->results.loaded->snapshot, &survey, err) ||
        !begin(folder, unit, out, err))
        return false;
    if (folder->dialect->adapt_source)
        buf_puts(out, "#include \"kit/prelude.cuh\"\n");
    char *before = usage_macros(unit->plan, survey.usages, USAGE_SOURCE);
    char *after = usage_macros(unit->plan, survey.usages, USAGE_NAMES);
    end(unit, before, after, out);
    free(after);
    free(before);
    return true;
}

/* As options they would reach the headers that nvcc includes unasked, which NVRTC has not. */
static void write_macro_options(const struct plan *plan, struct buf *out)
{
    for (size_t i = 0; i < plan->options.count; i++) {
        const char *option = plan->options.items[i], *name = option + strspn(option, "-");
        bool defines = name[0] == 'D' || strncmp(name, "define-macro=", 13) == 0;
        if (!defines && name[0] != 'U' && strncmp(name, "undefine-macro=", 15) != 0)
            continue;
        name = name[0] == 'D' || name[0] == 'U' ? name + 1 : strchr(name, '=') + 1;
        int len = (int)strcspn(name, "=");
        if (defines)
            buf_printf(out, "#define %.*s %s\n", len, name, name[len] ? name + len + 1 : "1");
        else
            buf_printf(out, "#undef %s\n", name);
    }
}

bool write_nvrtc_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                      struct err *err)
{
    if (!begin(folder, unit, out, err))
        return false;
    write_macro_options(unit->plan, out);
    buf_puts(out, "#include \"kit/prelude.cuh\"\n");
    if (folder->system_headers.count)
        buf_puts(out, "\n// These come first, so that no parameter's name can disturb them.\n");
    for (size_t i = 0; i < folder->system_headers.count; i++)
        buf_printf(out, "#if __has_include(<%s>)\n#include <%s>\n#endif\n",
                   folder->system_headers.items[i], folder->system_headers.items[i]);
    struct buf before = {0}, after = {0};
    source_place_macros(unit->plan, buf_text(&unit->source), &before, &after);
    end(unit, buf_text(&before), buf_text(&after), out);
    buf_clear(&after);
    buf_clear(&before);
    return true;
}
