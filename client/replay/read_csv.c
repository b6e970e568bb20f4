/*
 * A recorded space as CSV. A quote inside a bare cell is text, as in ["a"], but text after a
 * closing quote is an error. libcsv has no such mode: it refuses both, or else merges rows at the
 * second.
 */
#include "client/replay/read_csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/mem.h"

enum {
    MAX_COLUMNS = 1024,
    ABSENT = MAX_COLUMNS
};

static const char *const TIME_NAMES[] = {"time_ms", "time", NULL};
static const char *const STATUS_NAMES[] = {"status", "outcome", NULL};
static const char *const SUCCESSES[] = {"ok", "correct", NULL};
/* What isotune and Kernel Tuner write beside the parameters. */
static const char *const OTHER_NAMES[] = {"",
                                          "detail",
                                          "pid",
                                          "same_as",
                                          "final_ms",
                                          "compile_ms",
                                          "at_s",
                                          "timestamp",
                                          "times",
                                          "compile_time",
                                          "benchmark_time",
                                          "framework_time",
                                          "strategy_time",
                                          "verification_time",
                                          NULL};

struct reader {
    const char *at;
    char separator;
    size_t line, record_line;
    struct buf cells[MAX_COLUMNS];
    size_t cell_count;
    size_t column_count, time_column, status_column, parameter_columns[JOB_MAX_PARAMETERS];
};

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

static const char *cell(const struct reader *reader, size_t column)
{
    return column < reader->cell_count ? buf_text(&reader->cells[column]) : "";
}

static void skip_line_end(struct reader *reader)
{
    reader->at += *reader->at == '\r';
    reader->at += *reader->at == '\n';
    reader->line++;
}

/* The one that Excel's "sep=" line names, or else the first in the header. */
static void find_separator(struct reader *reader)
{
    const char *at = reader->at;
    if (strncmp(at, "sep=", 4) == 0 && at[4] && strchr(",;\t|", at[4])) {
        reader->separator = at[4];
        reader->at += 5;
        return;
    }
    for (bool quoted = false; *at && (quoted || !strchr(",;\t", *at)); at++)
        quoted ^= *at == '"';
    reader->separator = *at ? *at : ',';
}

static bool read_quoted(struct reader *reader, struct buf *out, struct err *err)
{
    do {
        size_t len = strcspn(++reader->at, "\"");
        for (size_t i = 0; i < len; i++)
            reader->line += reader->at[i] == '\n';
        if (!reader->at[len])
            return err_set(err, ERR_INPUT, "a quote is never closed");
        buf_add(out, reader->at, len + (reader->at[len + 1] == '"'));
        reader->at += len + 1;
    } while (*reader->at == '"');
    reader->at += strspn(reader->at, " ");
    if (*reader->at != reader->separator && !strchr("\r\n", *reader->at))
        return err_set(err, ERR_INPUT, "there is text after a closing quote");
    return true;
}

static bool read_cell(struct reader *reader, struct buf *out, struct err *err)
{
    buf_drop(out, out->len);
    reader->at += strspn(reader->at, " ");
    if (*reader->at == '"')
        return read_quoted(reader, out, err);
    const char *start = reader->at;
    size_t len = strcspn(start, (const char[]){reader->separator, '\r', '\n', '\0'});
    reader->at += len;
    while (len > 0 && start[len - 1] == ' ')
        len--;
    buf_add(out, start, len);
    return true;
}

/* The next record that is not blank; at the end of the text it has no cells. */
static bool read_record(struct reader *reader, struct err *err)
{
    for (bool blank = true; blank;) {
        reader->cell_count = 0;
        if (!*reader->at)
            return true;
        reader->record_line = reader->line;
        for (bool more = true; more; reader->at += more) {
            if (reader->cell_count == MAX_COLUMNS)
                return err_set(err, ERR_INPUT, "more columns than the limit of %d", MAX_COLUMNS);
            struct buf *out = &reader->cells[reader->cell_count++];
            if (!read_cell(reader, out, err))
                return false;
            blank &= out->len == 0;
            more = *reader->at == reader->separator;
        }
        skip_line_end(reader);
    }
    return true;
}

/* The column with the earliest of these names. */
static size_t find_column(const struct reader *reader, const char *const *names)
{
    for (; *names; names++)
        for (size_t column = 0; column < reader->cell_count; column++)
            if (strcasecmp(cell(reader, column), *names) == 0)
                return column;
    return ABSENT;
}

static bool read_header(struct reader *reader, struct recording *recording, struct err *err)
{
    if (!read_record(reader, err))
        return false;
    reader->time_column = find_column(reader, TIME_NAMES);
    reader->status_column = find_column(reader, STATUS_NAMES);
    if (reader->time_column == ABSENT)
        return err_set(err, ERR_INPUT, "the header has no column \"time_ms\"");
    for (size_t column = 0; column < reader->cell_count; column++) {
        if (*cell(reader, column))
            reader->column_count = column + 1;
        if (column == reader->time_column || column == reader->status_column ||
            is_one_of(cell(reader, column), OTHER_NAMES))
            continue;
        if (!recording_add_parameter(recording, cell(reader, column), err))
            return false;
        reader->parameter_columns[recording->parameter_count - 1] = column;
    }
    return true;
}

/* Takes a decimal comma too. */
static bool parse_number(const char *text, struct value *out)
{
    char plain[64], *end;
    size_t len = strlen(text);
    if (len == 0 || len >= sizeof plain || text[strspn(text, "+-0123456789.,eE")])
        return false;
    if (len < 19 && !strpbrk(text, ".,eE")) {
        *out = value_of_int(strtoll(text, &end, 10));
        return !*end;
    }
    memcpy(plain, text, len + 1);
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    *out = value_of_float(strtod(plain, &end));
    return !*end && isfinite(out->real);
}

static struct value parse_value(const char *text, bool decimal_comma)
{
    struct value value;
    struct err ignored;
    size_t digits = strspn(text + (*text == '-'), "0123456789");
    bool long_integer = digits >= 18 && !text[digits + (*text == '-')];
    if (*text == '[' || long_integer) {
        cJSON *json = json_parse(text, strlen(text), &ignored);
        bool parsed = json && value_from_json(json, &value, &ignored);
        cJSON_Delete(json);
        if (parsed)
            return value;
    } else if ((decimal_comma || !strchr(text, ',')) && parse_number(text, &value)) {
        return value;
    }
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return (struct value){.kind = VALUE_BOOL, .integer = strcasecmp(text, "true") == 0};
    if (strcmp(text, "null") == 0 || strcmp(text, "None") == 0)
        return (struct value){.kind = VALUE_NULL};
    return (struct value){.kind = VALUE_STRING, .string = xstrdup(text)};
}

/* Without a status, anything that is no number (such as "RuntimeFailedConfig") is a failure. */
static bool read_time(const struct reader *reader, double *time_ms, struct err *err)
{
    const char *status = cell(reader, reader->status_column);
    const char *text = cell(reader, reader->time_column);
    struct value time;
    *time_ms = INFINITY;
    if (*status && !is_one_of(status, SUCCESSES))
        return true;
    if (parse_number(text, &time))
        return value_as_double(&time, time_ms);
    return !*status || err_set(err, ERR_INPUT, "the time \"%s\" is not a number", text);
}

static bool add_record(const struct reader *reader, struct recording *recording, struct err *err)
{
    size_t used = reader->cell_count;
    while (used > reader->column_count && !*cell(reader, used - 1))
        used--;
    if (used != reader->column_count)
        return err_set(err, ERR_INPUT, "this row has %zu columns, but the header has %zu", used,
                       reader->column_count);
    double time_ms;
    if (!read_time(reader, &time_ms, err))
        return false;
    struct value values[JOB_MAX_PARAMETERS];
    size_t count = recording->parameter_count;
    for (size_t i = 0; i < count; i++)
        values[i] =
            parse_value(cell(reader, reader->parameter_columns[i]), reader->separator != ',');
    bool added = recording_add_row(recording, values, time_ms, err);
    for (size_t i = 0; i < count; i++)
        value_clear(&values[i]);
    return added;
}

bool read_csv_rows(const char *text, struct recording *recording, struct err *err)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->at = text;
    reader->line = reader->record_line = 1;
    find_separator(reader);
    bool ok = read_header(reader, recording, err) && read_record(reader, err);
    while (ok && reader->cell_count > 0)
        ok = add_record(reader, recording, err) && read_record(reader, err);
    if (!ok)
        err_prefix(err, "%zu", reader->record_line);
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        buf_clear(&reader->cells[i]);
    free(reader);
    return ok;
}
