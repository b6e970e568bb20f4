#include "client/output/header.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/load/load.h"
#include "client/output/c_text.h"
#include "common/base/mem.h"
#include "common/base/text.h"

struct writer {
    struct buf *out;
    cJSON *names; /* the macros of the current winner */
    char *clash;
};

/* Writes "#define NAME " and leaves the line open. */
static void start_macro(struct writer *writer, const char *prefix, const char *name)
{
    struct buf macro = {0};
    buf_puts(&macro, prefix);
    if (*prefix)
        c_write_name(&macro, name);
    else
        c_write_member(&macro, name);
    if (json_get(writer->names, buf_text(&macro)) && !writer->clash)
        writer->clash = xstrdup(buf_text(&macro));
    cJSON_AddNullToObject(writer->names, buf_text(&macro));
    buf_printf(writer->out, "#define %s ", buf_text(&macro));
    buf_clear(&macro);
}

static void define_group(struct writer *writer, const char *prefix, const struct value_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        start_macro(writer, prefix, group->items[i].name);
        plan_write_macro_value(writer->out, &group->items[i].value);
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

/* A launch that is left out still has its macros, so that the same host code compiles. */
static void define_launch(struct writer *writer, const char *prefix, const struct winner *winner,
                          size_t index)
{
    static const struct plan_launch left_out;
    const struct plan_launch *launch =
        winner->launches[index] ? winner->launches[index] : &left_out;
    bool several = winner->job->launch_count > 1;
    char *own = several ? xasprintf("%sLAUNCH%zu_", prefix, index) : xasprintf("%sLAUNCH_", prefix);
    buf_puts(writer->out, "\n");
    if (several)
        define_integer(writer, own, "ENABLED", launch != &left_out);
    if (winner->job->language->has_grid) {
        define_dimensions(writer, own, "GRID", launch->grid);
        define_dimensions(writer, own, "BLOCK", launch->block);
        if (winner->job->launches[index].cluster[0])
            define_dimensions(writer, own, "CLUSTER", launch->cluster);
        define_integer(writer, own, "SHARED_BYTES", launch->shared_bytes);
    }
    free(own);
}

static void define_winner(struct writer *writer, const char *prefix, const struct winner *winner)
{
    const struct job *job = winner->job;
    char *problem = xasprintf("%sPROBLEM_", prefix);
    writer->names = cJSON_CreateObject();
    buf_puts(writer->out, "\n");
    define_group(writer, prefix, &winner->config);
    define_group(writer, problem, &winner->problem);
    for (size_t i = 0; i < job->launch_count; i++) {
        if (job->language->has_grid || job->launch_count > 1)
            define_launch(writer, prefix, winner, i);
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

static void define_sweep(struct writer *writer, const char *stem, const struct winner *winners,
                         size_t count)
{
    buf_printf(writer->out, "\n#define %s_COUNT %zu\n#define %s_FOR_EACH(X)", stem, count, stem);
    for (size_t i = 0; i < count; i++)
        buf_printf(writer->out, "%sX(%zu)", i % 8 ? " " : " \\\n    ", i);
    buf_puts(writer->out, "\n");
    for (size_t i = 0; i < count; i++) {
        char *prefix = xasprintf("%s_%zu_", stem, i);
        define_winner(writer, prefix, &winners[i]);
        free(prefix);
    }
    char *lower = make_stem(stem, tolower);
    header_write_table(writer->out, winners, count, lower);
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

bool header_write(struct buf *out, const struct winner *winners, size_t count, const char *prefix,
                  struct err *err)
{
    struct writer writer = {.out = out};
    char *stem =
        prefix && *prefix ? make_stem(prefix, NULL) : make_stem(winners->job->name, toupper);
    write_start(out, winners->job->name, prefix);
    if (count > 1) {
        define_sweep(&writer, stem, winners, count);
    } else {
        char *start = prefix && !*prefix ? xstrdup("") : xasprintf("%s_", stem);
        define_winner(&writer, start, winners);
        free(start);
    }
    buf_puts(out, "\n#endif\n");
    bool distinct = !writer.clash;
    if (!distinct)
        err_set(err, ERR_INPUT, "the header would define %s twice; rename the parameter",
                writer.clash);
    free(writer.clash);
    free(stem);
    return distinct;
}
