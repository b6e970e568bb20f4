/* Recorded spaces in JSON: T4 results, and Kernel Tuner's cache files, closed or not. */
#ifndef ISOTUNE_READ_JSON_H
#define ISOTUNE_READ_JSON_H

#include "client/replay/recording.h"

/* Changes `text`. Errors begin with line and column. */
bool read_json_rows(char *text, struct recording *recording, struct err *err);

#endif
