/* A recorded space: configs with the time that each took, or another score. Errors are ERR_INPUT.
 */
#ifndef ISOTUNE_RECORDING_H
#define ISOTUNE_RECORDING_H

#include "common/base/string_list.h"
#include "common/space/space.h"
#include "common/space/word_map.h"

enum {
    RECORDING_MAX_BYTES = 1 << 30,
    RECORDING_MAX_CELLS = 100000000
};

struct measure {
    double time_ms; /* INFINITY for a failure, and NAN if only another score was recorded */
    double score;   /* the objective's value, which is the time unless one is named */
};

enum direction {
    DIRECTION_BY_NAME,
    DIRECTION_MINIMIZE,
    DIRECTION_MAXIMIZE
};

struct recording {
    struct parameter *parameters; /* once finished: by name, and numbers ascending, as in a job */
    size_t parameter_count;
    uint32_t *configs; /* one for each row, in the file's order */
    struct measure *measures;
    double *costs; /* the scores as a strategy takes times: from 0, and INFINITY for a failure */
    size_t row_count;
    char *objective; /* NULL for the time */
    bool has_objective, maximizes;
    struct string_list warnings;
    struct word_map value_by_hash; /* only while it is read */
    struct space *space;
    struct word_map row_by_key;
};

/*
 * CSV, T4, a Kernel Tuner cache or KTT's JSON, packed by gzip or not, and told apart by content.
 * Errors with a place begin with it. `direction` is for an objective other than the time.
 */
struct recording *recording_parse(const char *text, size_t len, enum direction direction,
                                  struct err *err);
struct recording *recording_load(const char *path, enum direction direction, struct err *err);
void recording_free(struct recording *recording);
const uint32_t *recording_config(const struct recording *recording, size_t row);
/* The first row that holds a config of the recording's space. */
size_t recording_row(const struct recording *recording, const uint32_t *config);

/* For the readers: all parameters, then rows. A row borrows one value for each parameter. */
bool recording_add_parameter(struct recording *recording, const char *name, struct err *err);
bool recording_add_row(struct recording *recording, const struct value *values,
                       struct measure measure, struct err *err);
/* Borrows `name`, which is NULL for the time. All rows that worked must have the same. */
bool recording_set_objective(struct recording *recording, const char *name, struct err *err);
/* A word that no tuner is known to write is a failure, with a warning. */
bool recording_status_worked(struct recording *recording, const char *status);
/* Each warning is kept once, and only the first few. */
void recording_warn(struct recording *recording, const char *format, const char *word);

#endif
