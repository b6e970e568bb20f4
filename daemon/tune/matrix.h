/* What is known of a workload: a line for each config that was tried anywhere, by its problems. */
#ifndef ISOTUNE_DAEMON_TUNE_MATRIX_H
#define ISOTUNE_DAEMON_TUNE_MATRIX_H

#include "common/base/numbering.h"
#include "daemon/order.h"
#include "daemon/store/summary.h"

#define NO_PLACE SIZE_MAX

struct cell {
    enum {
        CELL_OPEN,
        CELL_BARRED,  /* the config is not in that problem's space, or not in the shard */
        CELL_SKIPPED, /* far behind at a similar problem, or failing everywhere */
        CELL_RUNNING,
        CELL_FAILED,
        CELL_OK
    } state;
    bool is_wanted;             /* it is to be run, whatever is known */
    double time_ms;             /* from the search */
    double final_ms, spread_ms; /* 0 unless it has passed that problem's last final */
};

struct line {
    cJSON *config;
    char *text; /* canonical */
    size_t place;
    bool is_new, has_gained;     /* in this run; it beat some problem's best time */
    int results, duplicates;     /* in this run */
    bool is_counted;             /* against the patience */
    bool is_allowed;             /* some cell was not barred at first */
    bool has_result, has_worked; /* anywhere */
    struct cell cells[];
};

struct neighbour {
    size_t column;
    double distance; /* the logarithm of the ratio in size */
};

struct column {
    const struct order *order;    /* of that problem alone */
    struct job_row row;           /* as of the last load; its id is 0 if nothing is stored */
    double weight;                /* all add up to 1 */
    struct neighbour *neighbours; /* the only columns whose results say anything of this one */
    size_t neighbour_count;
    double best_ms; /* in the search; INFINITY until a config has worked */
    size_t winner;  /* a line, or NO_PLACE unless the problem is decided and has one */
    bool is_lost;   /* no config may serve it, whatever the cells say */
};

struct matrix {
    struct db *db;
    const struct job *job; /* with the workload */
    struct column *columns;
    size_t column_count;
    struct line **lines;
    size_t line_count;
    struct numbering places; /* of the lines, by their text */
};

/* Borrows `order`, and loads all that its members have stored. Failures come through db_check. */
void matrix_init(struct matrix *matrix, struct db *db, const struct order *order);
void matrix_clear(struct matrix *matrix);
/* Replaces the column's results with those of the store. */
void matrix_load(struct matrix *matrix, size_t column);

/* The line of a config of that column's job, which is added if it is new. */
struct line *matrix_line(struct matrix *matrix, size_t column, const uint32_t *config);
/* The reverse, for a cell that is not barred. The caller frees it. */
uint32_t *matrix_config(const struct matrix *matrix, const struct line *line, size_t column);
/* A failure has an infinite time. */
struct line *matrix_note(struct matrix *matrix, size_t column, const uint32_t *config,
                         double time_ms);

/* What the results at other problems say of a cell without one. */
struct forecast {
    double least;  /* the logarithm of how far behind the best it will be, at the least */
    double likely; /* the same as at the nearest problem where it works; INFINITY if at none */
    bool will_fail;
};

struct forecast matrix_forecast(const struct matrix *matrix, const struct line *line,
                                size_t column);
/* The logarithm of a good result's time over the column's best. */
double matrix_lag(const struct matrix *matrix, const struct line *line, size_t column);

#endif
