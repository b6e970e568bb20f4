/* The records of CSV text, also as spreadsheets save it: with quotes, semicolons or tabs. */
#ifndef ISOTUNE_CSV_READER_H
#define ISOTUNE_CSV_READER_H

#include "common/base/buf.h"
#include "common/base/err.h"

enum {
    CSV_MAX_COLUMNS = 1024,
    CSV_ABSENT = CSV_MAX_COLUMNS /* a column whose cells are all empty */
};

struct csv_reader {
    const char *at;
    char separator;
    size_t line, record_line; /* from 1; the second is where the last record began */
    struct buf cells[CSV_MAX_COLUMNS];
    bool is_quoted[CSV_MAX_COLUMNS];
    size_t cell_count;
};

/* Borrows `text`. */
struct csv_reader *csv_reader_new(const char *text);
void csv_reader_free(struct csv_reader *reader);
/* The next record that is not blank; at the end of the text it has no cells. */
bool csv_read_record(struct csv_reader *reader, struct err *err);
/* Of the last record; "" past its end. */
const char *csv_cell(const struct csv_reader *reader, size_t column);
/* The column with the earliest of these names, in any case, or CSV_ABSENT. NULL ends `names`. */
size_t csv_find_column(const struct csv_reader *reader, const char *const *names);
/* ERR_INPUT unless the last record has that many cells, and then only empty ones. */
bool csv_check_width(const struct csv_reader *reader, size_t columns, struct err *err);

#endif
