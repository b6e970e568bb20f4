/* `compare`: stored results side by side. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/command/commands.h"
#include "client/compare/comparison.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/report/formats.h"
#include "common/base/text.h"

enum {
    USUAL_WIDTH = 100
};

/* AXIS_COUNT without --by. */
static bool read_axis(const char *name, enum axis *axis, struct err *err)
{
    for (*axis = 0; *axis < AXIS_COUNT; ++*axis)
        if (name && strcmp(name, axis_name(*axis)) == 0)
            return true;
    return !name || err_set(err, ERR_INPUT, "--by is problem, device or version, not '%s'", name);
}

static bool check_format(const char *name, struct err *err)
{
    return strcmp(name, "text") == 0 || strcmp(name, "json") == 0 || strcmp(name, "html") == 0 ||
           err_set(err, ERR_INPUT, "unknown format '%s'; there are: text, json, html", name);
}

static void write_text(struct buf *out, const cJSON *comparison, bool is_standard_output)
{
    struct winsize size = {0};
    struct buf text = {0};
    bool has_size = is_standard_output && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    comparison_write_text(&text, comparison, has_size && size.ws_col ? size.ws_col : USUAL_WIDTH);
    char *clean = text_clean(text.data, text.len, 3 * text.len + 4);
    buf_puts(out, clean);
    free(clean);
    buf_clear(&text);
}

static bool write_comparison(const char *format, const char *path, const cJSON *comparison,
                             const struct grid *grid, struct err *err)
{
    struct buf out = {0};
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(comparison, "warnings"))
        print_note("warning: %s", warning->valuestring);
    if (strcmp(format, "text") == 0) {
        write_text(&out, comparison, !path);
    } else if (strcmp(format, "html") == 0) {
        report_write_grid_html(&out, comparison, grid);
    } else {
        json_write(&out, comparison, JSON_COMPACT);
        buf_puts(&out, "\n");
    }
    bool ok = output_write(path, &out, err);
    buf_clear(&out);
    return ok;
}

int command_compare(const struct options *options)
{
    const char *const *value = options->value, *usual = value[OPTION_JSON] ? "json" : "text";
    const char *format = value[OPTION_FORMAT] ? value[OPTION_FORMAT] : usual;
    struct err err;
    struct session session;
    struct stored stored = {0};
    struct grid grid = {0};
    cJSON *comparison = NULL;
    enum axis by;
    session_init(&session, options);
    if (read_axis(value[OPTION_BY], &by, &err) && check_format(format, &err) &&
        stored_gather(&stored, &session, options, &err))
        comparison = comparison_new(&stored, by, &session, &grid, &err);
    session_clear(&session);
    bool ok = comparison && write_comparison(format, value[OPTION_OUTPUT], comparison, &grid, &err);
    cJSON_Delete(comparison);
    grid_clear(&grid);
    stored_clear(&stored);
    return ok ? 0 : print_error(options, &err, NULL);
}
