/* `results`: every candidate of a job, in one of several formats. */
#include <string.h>

#include "client/command/commands.h"
#include "client/output/csv.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/report/formats.h"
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
} formats[] = {
    {"json", write_json},        {"csv", csv_write_results},
    {"t4", report_write_t4},     {"kt-cache", report_write_kt_cache},
    {"html", report_write_html},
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

int command_results(const struct options *options)
{
    struct err err;
    struct results results = {0};
    struct buf text = {0};
    const struct format *format = find_format(options->value[OPTION_FORMAT], &err);
    bool ok = format && results_fetch(options, &results, &err) &&
              format->write(&text, &results, &err) &&
              output_write(options->value[OPTION_OUTPUT], &text, &err);
    if (ok && json_flag(results.json, "predates_checks"))
        print_note(
            "warning: these results predate the stricter checks; isotune tune takes them again");
    buf_clear(&text);
    results_clear(&results);
    return ok ? 0 : print_error(options, &err, NULL);
}
