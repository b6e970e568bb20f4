/*
 * A quote inside a bare cell is text, as in ["a"], but text after a closing quote is an error.
 * libcsv has no such mode: it refuses both, or else merges rows at the second.
 */
#include "client/csv_reader.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/mem.h"

const char *csv_cell(const struct csv_reader *reader, size_t column)
{
    return column < reader->cell_count ? buf_text(&reader->cells[column]) : "";
}

static void skip_line_end(struct csv_reader *reader)
{
    reader->at += *reader->at == '\r';
    reader->at += *reader->at == '\n';
    reader->line++;
}

/* The one that Excel's "sep=" line names, or else the first in the header. */
static void find_separator(struct csv_reader *reader)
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

static bool read_quoted(struct csv_reader *reader, struct buf *out, struct err *err)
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

static bool read_cell(struct csv_reader *reader, struct buf *out, struct err *err)
{
    buf_drop(out, out->len);
    reader->at += strspn(reader->at, " ");
    if ((reader->is_quoted[out - reader->cells] = *reader->at == '"'))
        return read_quoted(reader, out, err);
    const char *start = reader->at;
    size_t len = strcspn(start, (const char[]){reader->separator, '\r', '\n', '\0'});
    reader->at += len;
    while (len > 0 && start[len - 1] == ' ')
        len--;
    buf_add(out, start, len);
    return true;
}

bool csv_read_record(struct csv_reader *reader, struct err *err)
{
    for (bool blank = true; blank;) {
        reader->cell_count = 0;
        if (!*reader->at)
            return true;
        reader->record_line = reader->line;
        for (bool more = true; more; reader->at += more) {
            if (reader->cell_count == CSV_MAX_COLUMNS)
                return err_set(err, ERR_INPUT, "more columns than the limit of %d",
                               CSV_MAX_COLUMNS);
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

size_t csv_find_column(const struct csv_reader *reader, const char *const *names)
{
    for (; *names; names++)
        for (size_t column = 0; column < reader->cell_count; column++)
            if (strcasecmp(csv_cell(reader, column), *names) == 0)
                return column;
    return CSV_ABSENT;
}

bool csv_check_width(const struct csv_reader *reader, size_t columns, struct err *err)
{
    size_t used = reader->cell_count;
    while (used > columns && !*csv_cell(reader, used - 1))
        used--;
    return used == columns ||
           err_set(err, ERR_INPUT, "this row has %zu columns, but the header has %zu", used,
                   columns);
}

struct csv_reader *csv_reader_new(const char *text)
{
    struct csv_reader *reader = xcalloc(1, sizeof *reader);
    reader->at = text;
    reader->line = reader->record_line = 1;
    find_separator(reader);
    return reader;
}

void csv_reader_free(struct csv_reader *reader)
{
    for (size_t i = 0; reader && i < CSV_MAX_COLUMNS; i++)
        buf_clear(&reader->cells[i]);
    free(reader);
}
