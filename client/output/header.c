#include "client/output/header.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/load/load.h"
#include "client/output/c_text.h"
#include "client/output/header_table.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/token.h"

struct writer {
    struct buf *out;
    const char *own_prefix; /* for names that cannot go without one */
    cJSON *names;           /* the macros of the current winner */
    char *clash;
};

static void write_name(struct buf *out, const char *prefix, const char *name)
{
    buf_puts(out, prefix);
    if (*prefix)
        c_write_name(out, name);
    else
        c_write_member(out, name);
}

static const char *prefix_of(const struct writer *writer, const char *prefix,
                             const struct named_value *item)
{
    return item->needs_prefix ? writer->own_prefix : prefix;
}

/* Writes "#define NAME " and leaves the line open. */
static void start_macro(struct writer *writer, const char *prefix, const char *name)
{
    struct buf macro = {0};
    write_name(&macro, prefix, name);
    if (json_get(writer->names, buf_text(&macro)) && !writer->clash)
        writer->clash = xstrdup(buf_text(&macro));
    cJSON_AddNullToObject(writer->names, buf_text(&macro));
    buf_printf(writer->out, "#define %s ", buf_text(&macro));
    buf_clear(&macro);
}

static void define_group(struct writer *writer, const char *prefix, const struct value_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        start_macro(writer, prefix_of(writer, prefix, &group->items[i]), group->items[i].name);
        c_write_value(writer->out, &group->items[i].value);
        buf_puts(writer->out, "\n");
    }
}

static void define_integer(struct writer *writer, const char *prefix, const char *name,
                           int64_t value)
{
    start_macro(writer, prefix, name);
    buf_printf(writer->out, "%" PRId64 "\n", value);
}

static void define_dimensions(struct writer *writer, const char *prefix, const char *what,
                              const int64_t *sizes)
{
    for (int axis = 0; axis < 3; axis++) {
        char *name = xasprintf("%s_%c", what, "XYZ"[axis]);
        define_integer(writer, prefix, name, sizes[axis]);
        free(name);
    }
}

/* The job's own C++, with the header's macros in place of the config's names. */
static void write_expression(struct writer *writer, const char *prefix,
                             const struct value_group *config, const char *text)
{
    for (struct token token = token_first(text); token.len; token = token_next(token)) {
        for (const struct named_value *item = config->items; item < config->items + config->count;
             item++) {
            if (!token_is(token, item->name))
                continue;
            buf_add(writer->out, text, (size_t)(token.start - text));
            write_name(writer->out, prefix_of(writer, prefix, item), item->name);
            text = token.start + token.len;
        }
    }
    buf_puts(writer->out, text);
}

/* One of the job's launches, or its layout step. */
struct step {
    const struct launch *written;
    const struct plan_launch *planned; /* NULL if it is left out */
    bool has_switch;
};

static void define_source_bytes(struct writer *writer, const char *prefix, const char *own,
                                const struct winner *winner, const struct launch *launch)
{
    start_macro(writer, own, "SHARED_BYTES");
    buf_puts(writer->out, "(");
    write_expression(writer, prefix, &winner->config, launch->shared_source);
    buf_puts(writer->out, ")\n");
}

static void define_shared_bytes(struct writer *writer, const char *prefix, const char *own,
                                const struct winner *winner, const struct plan_launch *launch)
{
    if (launch && launch->launch->shared_source && !winner->kernels) {
        define_source_bytes(writer, prefix, own, winner, launch->launch);
        return;
    }
    define_integer(writer, own, "SHARED_BYTES",
                   launch
                       ? plan_shared_bytes(winner->plan, (size_t)(launch - winner->plan->launches),
                                           winner->kernels)
                       : 0);
}

/* A step that is left out still has its macros, so that the same host code compiles. */
static void define_step(struct writer *writer, const char *prefix, const char *name,
                        const struct winner *winner, struct step step)
{
    static const struct plan_launch left_out;
    const struct plan_launch *launch = step.planned ? step.planned : &left_out;
    bool has_geometry = step.written->grid[0];
    char *own = xasprintf("%s%s_", prefix, name);
    buf_puts(writer->out, step.has_switch || has_geometry ? "\n" : "");
    if (step.has_switch)
        define_integer(writer, own, "ENABLED", step.planned != NULL);
    if (has_geometry) {
        define_dimensions(writer, own, "GRID", launch->grid);
        define_dimensions(writer, own, "BLOCK", launch->block);
        if (step.written->cluster[0])
            define_dimensions(writer, own, "CLUSTER", launch->cluster);
        define_shared_bytes(writer, prefix, own, winner, step.planned);
    }
    if (step.written->cooperative)
        define_integer(writer, own, "COOPERATIVE", launch->cooperative);
    if (step.written->programmatic)
        define_integer(writer, own, "PROGRAMMATIC", launch->programmatic);
    free(own);
}

static void define_options(struct writer *writer, const char *prefix,
                           const struct string_list *options)
{
    struct buf joined = {0};
    for (size_t i = 0; i < options->count; i++)
        buf_printf(&joined, "%s%s", i ? " " : "", options->items[i]);
    start_macro(writer, prefix, "COMPILE_OPTIONS");
    c_write_quoted(writer->out,
                   &(struct value){.kind = VALUE_STRING, .string = (char *)buf_text(&joined)});
    buf_puts(writer->out, "\n");
    buf_clear(&joined);
}

/* How the macros of launch `index` begin; one past the last is the layout step. */
static char *step_name(const struct job *job, size_t index)
{
    if (index == job->launch_count)
        return xstrdup("LAYOUT");
    return job->launch_count > 1 ? xasprintf("LAUNCH%zu", index) : xstrdup("LAUNCH");
}

static void define_winner(struct writer *writer, const char *prefix, const struct winner *winner)
{
    const struct job *job = winner->job;
    char *problem = xasprintf("%sPROBLEM_", prefix);
    bool several = job->launch_count > 1;
    writer->names = cJSON_CreateObject();
    buf_puts(writer->out, "\n");
    define_group(writer, prefix, &winner->config);
    define_group(writer, problem, &winner->problem);
    if (winner->has_options)
        define_options(writer, prefix, &winner->options);
    if (job->layout.kernel)
        define_step(writer, prefix, "LAYOUT", winner,
                    (struct step){&job->layout, winner->layout, true});
    for (size_t i = 0; i < job->launch_count; i++) {
        char *name = step_name(job, i);
        define_step(writer, prefix, name, winner,
                    (struct step){&job->launches[i], winner->launches[i], several});
        free(name);
    }
    cJSON_Delete(writer->names);
    free(problem);
}

static char *make_stem(const char *name, int (*change_case)(int))
{
    struct buf stem = {0};
    if (!isalpha((unsigned char)name[0]) && name[0] != '_')
        buf_puts(&stem, "job_");
    c_write_name(&stem, name);
    if (stem.len > 1 && stem.data[stem.len - 1] == '_')
        stem.data[--stem.len] = 0;
    for (size_t i = 0; change_case && i < stem.len; i++)
        stem.data[i] = (char)change_case((unsigned char)stem.data[i]);
    return buf_take(&stem);
}

/* What an instantiation needs, whatever the problem. */
static void define_config(struct writer *writer, const char *prefix, const struct winner *winner)
{
    const struct job *job = winner->job;
    writer->names = cJSON_CreateObject();
    buf_puts(writer->out, "\n");
    define_group(writer, prefix, &winner->config);
    if (winner->has_options)
        define_options(writer, prefix, &winner->options);
    for (size_t i = 0; i <= job->launch_count; i++) {
        const struct launch *launch = i < job->launch_count ? &job->launches[i] : &job->layout;
        char *name = step_name(job, i), *own = xasprintf("%s%s_", prefix, name);
        if (launch->shared_source)
            define_source_bytes(writer, prefix, own, winner, launch);
        free(own);
        free(name);
    }
    cJSON_Delete(writer->names);
}

static void define_list(struct writer *writer, const char *stem, const char *what, size_t count)
{
    buf_printf(writer->out, "\n#define %s%s_COUNT %zu\n#define %s_FOR_EACH%s(X)", stem, what, count,
               stem, what);
    for (size_t i = 0; i < count; i++)
        buf_printf(writer->out, "%sX(%zu)", i % 8 ? " " : " \\\n    ", i);
    buf_puts(writer->out, "\n");
}

static void define_sweep(struct writer *writer, const char *stem, const struct dispatch *dispatch)
{
    define_list(writer, stem, "", dispatch->models->count);
    for (size_t i = 0; i < dispatch->models->count; i++) {
        char *prefix = xasprintf("%s_%zu_", stem, i);
        define_winner(writer, prefix, dispatch->models->entries[i].winner);
        free(prefix);
    }
    define_list(writer, stem, "_CONFIG", dispatch->config_count);
    for (size_t i = 0; i < dispatch->config_count; i++) {
        char *prefix = xasprintf("%s_CONFIG_%zu_", stem, i);
        define_config(writer, prefix, dispatch->configs[i]);
        free(prefix);
    }
    char *lower = make_stem(stem, tolower);
    struct header_table table = {writer->out, lower, dispatch};
    buf_printf(writer->out,
               "\n#define %s_MODEL_COUNT %zu\n\n#ifndef __CUDACC_RTC__\n#include <string.h>\n\n",
               stem, dispatch->model_count);
    header_write_table(&table);
    header_write_functions(&table);
    buf_puts(writer->out, "#endif\n");
    free(lower);
}

/* Jobs may share a prefix, and one job may have headers with several, so the guard has both. */
static void write_start(struct buf *out, const char *name, const char *prefix)
{
    char *stem = make_stem(name, toupper);
    char *guard = xasprintf("ISOTUNE_%s_H%s%s", stem, prefix ? "_" : "", prefix ? prefix : "");
    buf_printf(out, LOAD_HEADER_MARK "\n#ifndef %s\n#define %s\n", name, guard, guard);
    free(guard);
    free(stem);
}

bool header_check_prefix(const char *prefix, struct err *err)
{
    return !prefix || !*prefix || text_is_identifier(prefix) ||
           err_set(err, ERR_INPUT, "--prefix needs letters, digits and '_', not '%s'", prefix);
}

bool header_write(struct buf *out, const struct winner *winner, const struct dispatch *dispatch,
                  const char *prefix, struct err *err)
{
    struct writer writer = {.out = out};
    char *stem =
        prefix && *prefix ? make_stem(prefix, NULL) : make_stem(winner->job->name, toupper);
    char *own_prefix = xasprintf("%s_", stem);
    writer.own_prefix = own_prefix;
    write_start(out, winner->job->name, prefix);
    if (dispatch)
        define_sweep(&writer, stem, dispatch);
    else
        define_winner(&writer, prefix && !*prefix ? "" : own_prefix, winner);
    buf_puts(out, "\n#endif\n");
    bool distinct = !writer.clash;
    if (!distinct)
        err_set(err, ERR_INPUT, "the header would define %s twice; rename the parameter",
                writer.clash);
    free(writer.clash);
    free(own_prefix);
    free(stem);
    return distinct;
}
