/* A recorded space: configs with the time that each took. Errors are ERR_INPUT. */
#ifndef ISOTUNE_RECORDING_H
#define ISOTUNE_RECORDING_H

#include "common/space/space.h"
#include "common/space/word_map.h"

enum {
    RECORDING_MAX_BYTES = 1 << 30,
    RECORDING_MAX_CELLS = 100000000
};

struct recording {
    struct parameter *parameters; /* once finished: by name, and numbers ascending, as in a job */
    size_t parameter_count;
    uint32_t *configs; /* one for each row, in the file's order */
    double *times_ms;  /* INFINITY for a failure */
    size_t row_count;
    struct word_map value_by_hash; /* only while it is read */
    struct space *space;
    struct word_map row_by_key;
};

/* CSV, T4 or a Kernel Tuner cache, told apart by content. Errors with a place begin with it. */
struct recording *recording_parse(const char *text, size_t len, struct err *err);
struct recording *recording_load(const char *path, struct err *err);
void recording_free(struct recording *recording);
const uint32_t *recording_config(const struct recording *recording, size_t row);
/* The first row that holds a config of the recording's space. */
size_t recording_row(const struct recording *recording, const uint32_t *config);

/* For the readers: all parameters, then rows. A row borrows one value for each parameter. */
bool recording_add_parameter(struct recording *recording, const char *name, struct err *err);
bool recording_add_row(struct recording *recording, const struct value *values, double time_ms,
                       struct err *err);

#endif
