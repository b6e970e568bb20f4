#include "client/replay/read_csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/csv_reader.h"
#include "client/output/csv.h"
#include "common/base/mem.h"

static const char *const TIME_NAMES[] = {"time_ms", "time", NULL};
static const char *const STATUS_NAMES[] = {"status", "outcome", NULL};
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
    struct csv_reader *csv;
    size_t column_count, time_column, status_column, parameter_columns[JOB_MAX_PARAMETERS];
    bool quotes_mark_text;
};

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* Where the columns of `isotune results` begin, if the header ends with them; else CSV_ABSENT. */
static size_t find_own_columns(const struct reader *reader)
{
    if (reader->column_count < CSV_RESULT_COLUMN_COUNT)
        return CSV_ABSENT;
    size_t first = reader->column_count - CSV_RESULT_COLUMN_COUNT;
    for (size_t i = 0; i < CSV_RESULT_COLUMN_COUNT; i++)
        if (strcmp(csv_cell(reader->csv, first + i), CSV_RESULT_COLUMNS[i]) != 0)
            return CSV_ABSENT;
    return first;
}

static bool read_header(struct reader *reader, struct recording *recording, struct err *err)
{
    if (!csv_read_record(reader->csv, err))
        return false;
    for (size_t column = 0; column < reader->csv->cell_count; column++)
        if (*csv_cell(reader->csv, column))
            reader->column_count = column + 1;
    size_t own = find_own_columns(reader);
    bool is_own = own != CSV_ABSENT;
    reader->status_column = is_own ? own : csv_find_column(reader->csv, STATUS_NAMES);
    reader->time_column = is_own ? own + 1 : csv_find_column(reader->csv, TIME_NAMES);
    reader->quotes_mark_text = is_own && !reader->csv->is_quoted[own];
    if (reader->time_column == CSV_ABSENT)
        return err_set(err, ERR_INPUT, "the header has no column \"time_ms\"");
    for (size_t column = 0; column < (is_own ? own : reader->column_count); column++) {
        const char *name = csv_cell(reader->csv, column);
        if (column == reader->time_column || column == reader->status_column ||
            (is_own ? !*name : is_one_of(name, OTHER_NAMES)))
            continue;
        if (!recording_add_parameter(recording, name, err))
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

static struct value read_value(const struct reader *reader, size_t column)
{
    const char *text = csv_cell(reader->csv, column);
    if (!reader->quotes_mark_text)
        return parse_value(text, reader->csv->separator != ',');
    /* A spreadsheet drops the quotes, but isotune pads no number. */
    bool is_padded = text[0] == '0' && text[1] >= '0' && text[1] <= '9';
    if (!is_padded && (!reader->csv->is_quoted[column] || *text == '['))
        return parse_value(text, reader->csv->separator != ',');
    text += *text == '\'' && csv_needs_apostrophe(text);
    return (struct value){.kind = VALUE_STRING, .string = xstrdup(text)};
}

/* Without a status, anything that is no number (such as "RuntimeFailedConfig") is a failure. */
static bool read_time(const struct reader *reader, struct recording *recording, double *time_ms,
                      struct err *err)
{
    const char *status = csv_cell(reader->csv, reader->status_column);
    const char *text = csv_cell(reader->csv, reader->time_column);
    struct value time;
    *time_ms = INFINITY;
    if (*status && !recording_status_worked(recording, status))
        return true;
    if (parse_number(text, &time))
        return value_as_double(&time, time_ms);
    if (!*status && !recording_status_worked(recording, text))
        return true;
    return err_set(err, ERR_INPUT, "the time \"%s\" is not a number", text);
}

static bool add_record(const struct reader *reader, struct recording *recording, struct err *err)
{
    double time_ms;
    if (!csv_check_width(reader->csv, reader->column_count, err) ||
        !read_time(reader, recording, &time_ms, err))
        return false;
    struct value values[JOB_MAX_PARAMETERS];
    size_t count = recording->parameter_count;
    for (size_t i = 0; i < count; i++)
        values[i] = read_value(reader, reader->parameter_columns[i]);
    bool added = recording_add_row(recording, values, (struct measure){time_ms, time_ms}, err);
    for (size_t i = 0; i < count; i++)
        value_clear(&values[i]);
    return added;
}

bool read_csv_rows(const char *text, struct recording *recording, struct err *err)
{
    struct reader reader = {.csv = csv_reader_new(text)};
    bool ok = read_header(&reader, recording, err) && csv_read_record(reader.csv, err);
    while (ok && reader.csv->cell_count > 0)
        ok = add_record(&reader, recording, err) && csv_read_record(reader.csv, err);
    if (!ok)
        err_prefix(err, "%zu", reader.csv->record_line);
    csv_reader_free(reader.csv);
    return ok;
}
