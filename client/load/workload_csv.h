/* The rows of a workload in CSV. A number that could be read in two ways is an error. */
#ifndef ISOTUNE_WORKLOAD_CSV_H
#define ISOTUNE_WORKLOAD_CSV_H

#include "client/csv_reader.h"
#include "common/base/json.h"

/* Reads the header: the names of the columns, as an array. One without a name has "". */
cJSON *workload_csv_header(struct csv_reader *csv, struct err *err);
/* The last record as an object, without its empty cells. `own` is the job's `problem`, or NULL. */
cJSON *workload_csv_row(const struct csv_reader *csv, const cJSON *header, const cJSON *own,
                        struct err *err);
/* The next record that is no comment. */
bool workload_csv_next(struct csv_reader *csv, struct err *err);

#endif
