/* Recorded spaces in CSV, also as spreadsheets save it: quotes, semicolons, decimal commas. */
#ifndef ISOTUNE_READ_CSV_H
#define ISOTUNE_READ_CSV_H

#include "client/replay/recording.h"

/* Errors begin with the line. */
bool read_csv_rows(const char *text, struct recording *recording, struct err *err);

#endif
