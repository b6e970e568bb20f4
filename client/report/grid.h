/* Configs against columns, each column being one stored job: what a heat map shows. */
#ifndef ISOTUNE_REPORT_GRID_H
#define ISOTUNE_REPORT_GRID_H

#include "client/link/session.h"
#include "common/base/numbering.h"
#include "common/job/outcome.h"

#define GRID_NO_CONFIG SIZE_MAX

struct grid_cell {
    size_t config;
    enum outcome outcome;
    double time_ms;
    char *detail; /* of a failure, shortened; or NULL */
};

struct grid_column {
    cJSON *about;            /* as it was given */
    struct grid_cell *cells; /* in the order of the grid's configs */
    size_t count;
    size_t chosen; /* the config in `about`, or GRID_NO_CONFIG */
};

/* Zero-initialise it. */
struct grid {
    cJSON **configs; /* each once */
    size_t config_count;
    struct numbering places; /* of the configs */
    struct grid_column *columns;
    size_t column_count;
};

/*
 * Takes `about`, and fetches the candidates of its `job` if it has one. Its `config` and `time_ms`
 * replace that config's cell. If it has none and `may_choose`, it gets those of the fastest
 * candidate, and the flag `provisional`.
 */
bool grid_add_column(struct grid *grid, struct session *session, cJSON *about, bool may_choose,
                     struct err *err);
/* The config's place, which is added if need be. */
size_t grid_place(struct grid *grid, const cJSON *config);
/* NULL if the config was not run there. */
const struct grid_cell *grid_cell(const struct grid_column *column, size_t config);
/* Gives each column a `label`: the constants of its `problem` that not all columns share. */
void grid_label_problems(struct grid *grid);
void grid_clear(struct grid *grid);

/* The answer of `results` for a stored job, with all its candidates. */
cJSON *grid_fetch_job(struct session *session, const char *id, struct err *err);

#endif
