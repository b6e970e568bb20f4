/* `results`: every candidate of a job, in one of several formats. */
#include "client/command/results.h"

#include <string.h>
#include <strings.h>

#include "client/command/commands.h"
#include "client/output/csv.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/report/formats.h"
#include "client/report/picks.h"
#include "common/base/mem.h"

static bool write_json(struct buf *out, const struct results *results, struct err *err)
{
    (void)err;
    json_write(out, results->json, JSON_COMPACT);
    buf_puts(out, "\n");
    return true;
}

/* The first is the default. */
static const struct format {
    const char *name;
    bool (*write)(struct buf *out, const struct results *results, struct err *err);
    /* NULL for a format that holds one problem. */
    bool (*write_workload)(struct buf *out, struct workload_results *results, struct err *err);
} formats[] = {
    {"json", write_json, workload_results_write_json},
    {"csv", csv_write_results, workload_results_write_csv},
    {"t4", report_write_t4, NULL},
    {"kt-cache", report_write_kt_cache, NULL},
    {"html", report_write_html, workload_results_write_html},
};

static const struct format *find_format(const char *name, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!name || strcmp(name, formats[i].name) == 0)
            return &formats[i];
    }
    struct buf known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buf_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
    err_set(err, ERR_INPUT, "unknown format '%s'; there are: %s", name, buf_text(&known));
    buf_clear(&known);
    return NULL;
}

void results_warn_if_old(const cJSON *answer)
{
    if (json_flag(answer, "predates_checks"))
        print_note(
            "warning: these results predate the stricter checks; isotune tune takes them again");
}

static bool write_one(struct buf *out, const struct format *format, const struct results *results,
                      struct err *err)
{
    results_warn_if_old(results->json);
    return format->write(out, results, err);
}

static bool write_job(struct buf *out, const struct format *format, const struct options *options,
                      struct err *err)
{
    struct results results;
    bool ok = results_fetch(options, &results, err) && write_one(out, format, &results, err);
    results_clear(&results);
    return ok;
}

/* A problem that has been picked out is shown as the job that it is alone. */
static bool write_picked(struct buf *out, const struct format *format,
                         struct workload_results *workload, struct err *err)
{
    struct results one;
    bool ok = workload_results_of(workload, workload->problems->child, &one, err);
    one.loaded = workload->loaded;
    ok = ok && write_one(out, format, &one, err);
    one.loaded = NULL;
    results_clear(&one);
    return ok;
}

bool results_write_workload(struct buf *out, const char *name, const struct options *options,
                            struct workload_results *results, struct err *err)
{
    const struct format *format = find_format(name, err);
    int count = cJSON_GetArraySize(results->problems);
    if (!format)
        return false;
    if (count == 1 && (options->set_count || !format->write_workload))
        return write_picked(out, format, results, err);
    if (format->write_workload)
        return format->write_workload(out, results, err);
    return err_set(err, ERR_INPUT, "%s holds one problem, not %d; pick one with --set NAME=VALUE",
                   format->name, count);
}

static bool write_workload(struct buf *out, const struct format *format,
                           const struct options *options, struct err *err)
{
    struct workload_results results;
    bool ok = workload_results_fetch(options, &results, err) &&
              results_write_workload(out, format->name, options, &results, err);
    workload_results_clear(&results);
    return ok;
}

/* The file's name has never chosen the format, and scripts rely on that. */
static void warn_of_ending(const struct options *options)
{
    const char *path = options->value[OPTION_OUTPUT], *ending = path ? strrchr(path, '.') : NULL;
    if (!ending || options->value[OPTION_FORMAT])
        return;
    if (strcasecmp(ending, ".html") == 0 || strcasecmp(ending, ".htm") == 0)
        print_note("warning: %s holds JSON; for the page add --format html, or use isotune report",
                   path);
    else if (strcasecmp(ending, ".csv") == 0)
        print_note("warning: %s holds JSON; for a table add --format csv", path);
}

int command_results(const struct options *options)
{
    struct err err;
    struct buf text = {0};
    const struct format *format = find_format(options->value[OPTION_FORMAT], &err);
    bool ok = format &&
              (picks_names_workload(options) ? write_workload(&text, format, options, &err)
                                             : write_job(&text, format, options, &err)) &&
              output_write(options->value[OPTION_OUTPUT], &text, &err);
    buf_clear(&text);
    if (ok)
        warn_of_ending(options);
    return ok ? 0 : print_error(options, &err, NULL);
}
