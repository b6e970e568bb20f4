#include "daemon/tune/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/workload.h"
#include "common/search/subset.h"

/* In looks at a cell. The daemon waits meanwhile, for some tens of milliseconds. */
static const double ANSWER_EFFORT = 4e7, CURVE_EFFORT = 2e6;
/* So that a result beats a guess of the same, and a likely failure is the last resort. */
static const double GUESS_COST = 1e-9, FAILURE_COST = 100;

/* A logarithm of time over the best for each cell; INFINITY where it cannot serve. */
static double *make_lags(const struct matrix *matrix, bool guesses)
{
    double *lags = xcalloc(matrix->line_count * matrix->column_count + 1, sizeof *lags),
           *lag = lags;
    for (size_t i = 0; i < matrix->line_count; i++)
        for (size_t j = 0; j < matrix->column_count; j++, lag++) {
            const struct line *line = matrix->lines[i];
            bool is_unknown =
                line->cells[j].state == CELL_OPEN || line->cells[j].state == CELL_SKIPPED;
            *lag = INFINITY;
            if (matrix->columns[j].is_lost)
                continue;
            if (line->cells[j].state == CELL_OK) {
                *lag = fmin(matrix_lag(matrix, line, j), FAILURE_COST);
            } else if (is_unknown && guesses) {
                struct forecast forecast = matrix_forecast(matrix, line, j);
                *lag = GUESS_COST + (forecast.will_fail ? FAILURE_COST : forecast.least);
            }
        }
    return lags;
}

/* A flag for each line, which the caller frees. */
static bool *mark_serving(const struct matrix *matrix, const size_t *serving)
{
    bool *serves = xcalloc(matrix->line_count + 1, sizeof *serves);
    for (size_t i = 0; i < matrix->column_count; i++)
        if (serving[i] != NO_PLACE)
            serves[serving[i]] = true;
    return serves;
}

static size_t count_lines(const struct matrix *matrix, const size_t *serving)
{
    bool *serves = mark_serving(matrix, serving);
    size_t count = 0;
    for (size_t i = 0; i < matrix->line_count; i++)
        count += serves[i];
    free(serves);
    return count;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp((*(struct line *const *)a)->text, (*(struct line *const *)b)->text);
}

/* The lines go in by their text, so that the order in which results came settles no tie. */
static struct subset choose_lines(const struct matrix *matrix, const double *lags, uint64_t most,
                                  double effort)
{
    size_t columns = matrix->column_count, count = 0;
    struct line **sorted = xcalloc(matrix->line_count + 1, sizeof(struct line *));
    for (size_t i = 0; i < matrix->line_count; i++) {
        size_t first = 0;
        while (first < columns && isinf(lags[i * columns + first]))
            first++;
        if (first < columns)
            sorted[count++] = matrix->lines[i];
    }
    qsort(sorted, count, sizeof(struct line *), compare_texts);
    double *costs = xcalloc(count * columns + 1, sizeof *costs);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < columns; j++) {
            double lag = lags[sorted[i]->place * columns + j];
            costs[i * columns + j] = isinf(lag) ? INFINITY : lag * matrix->columns[j].weight;
        }
    struct subset set = subset_choose(&(struct costs){costs, count, columns}, most, effort);
    for (size_t i = 0; i < set.count; i++)
        set.members[i] = sorted[set.members[i]]->place;
    free(costs);
    free(sorted);
    return set;
}

static struct selection choose(const struct matrix *matrix, const double *lags, uint64_t most,
                               double effort)
{
    size_t columns = matrix->column_count;
    struct subset set = choose_lines(matrix, lags, most, effort);
    struct selection selection = {xcalloc(columns, sizeof(size_t)), set.count, set.is_proven};
    for (size_t j = 0; j < columns; j++) {
        double least = INFINITY;
        selection.serving[j] = NO_PLACE;
        for (size_t i = 0; i < set.count; i++)
            if (lags[set.members[i] * columns + j] < least) {
                least = lags[set.members[i] * columns + j];
                selection.serving[j] = set.members[i];
            }
    }
    free(set.members);
    return selection;
}

/* Each problem's own winner, if every problem has one or can have none, and they are few enough. */
static bool choose_winners(const struct matrix *matrix, struct selection *selection)
{
    size_t *serving = xcalloc(matrix->column_count, sizeof *serving);
    bool is_decided = true;
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct column *column = &matrix->columns[i];
        serving[i] = column->winner;
        is_decided &= column->winner != NO_PLACE || column->is_lost || isinf(column->best_ms);
    }
    size_t count = count_lines(matrix, serving);
    uint64_t most = matrix->job->workload->max_configs;
    *selection = (struct selection){serving, count, true};
    if (most >= matrix->column_count || (is_decided && count <= most))
        return true;
    selection_clear(selection);
    return false;
}

struct selection selection_make(const struct matrix *matrix)
{
    struct selection selection;
    if (choose_winners(matrix, &selection))
        return selection;
    double *lags = make_lags(matrix, false);
    selection = choose(matrix, lags, matrix->job->workload->max_configs, ANSWER_EFFORT);
    free(lags);
    /* A final knows better than the search which of the chosen is the fastest. */
    bool *is_chosen = mark_serving(matrix, selection.serving);
    for (size_t i = 0; i < matrix->column_count; i++)
        if (matrix->columns[i].winner != NO_PLACE && is_chosen[matrix->columns[i].winner])
            selection.serving[i] = matrix->columns[i].winner;
    selection.count = count_lines(matrix, selection.serving);
    free(is_chosen);
    return selection;
}

void selection_clear(struct selection *selection)
{
    free(selection->serving);
    *selection = (struct selection){0};
}

double selection_loss_of_size(const struct matrix *matrix, size_t size)
{
    double *lags = make_lags(matrix, false), mean = 0;
    struct selection selection = choose(matrix, lags, size, CURVE_EFFORT);
    for (size_t i = 0; i < matrix->column_count; i++)
        mean +=
            selection.serving[i] == NO_PLACE
                ? INFINITY
                : matrix->columns[i].weight * lags[selection.serving[i] * matrix->column_count + i];
    selection_clear(&selection);
    free(lags);
    return expm1(mean);
}

bool selection_is_checked(const struct matrix *matrix, const struct selection *selection,
                          size_t column)
{
    const struct column *own = &matrix->columns[column];
    size_t line = selection->serving[column];
    if (own->is_lost)
        return true;
    return own->row.id && job_row_is_settled(&own->row) &&
           (line == NO_PLACE || matrix->lines[line]->cells[column].final_ms);
}

static bool want_for_size(struct matrix *matrix, const double *lags, uint64_t size, double effort)
{
    struct selection selection = choose(matrix, lags, size, effort);
    bool wants = false;
    for (size_t i = 0; i < matrix->column_count; i++) {
        struct cell *cell = selection.serving[i] == NO_PLACE
                                ? NULL
                                : &matrix->lines[selection.serving[i]]->cells[i];
        if (cell && cell->state != CELL_OK)
            wants = cell->is_wanted = true;
    }
    selection_clear(&selection);
    return wants;
}

/* With no limit, a skipped config can matter only where no other works. */
static bool want_for_unserved(struct matrix *matrix, const double *lags)
{
    bool wants = false;
    for (size_t j = 0; j < matrix->column_count; j++)
        for (size_t i = 0; isinf(matrix->columns[j].best_ms) && i < matrix->line_count; i++)
            if (isfinite(lags[i * matrix->column_count + j]))
                wants = matrix->lines[i]->cells[j].is_wanted = true;
    return wants;
}

bool selection_want_cells(struct matrix *matrix, bool with_curve)
{
    uint64_t most = matrix->job->workload->max_configs;
    double *lags = make_lags(matrix, true);
    struct selection winners;
    bool wants = want_for_unserved(matrix, lags);
    if (!choose_winners(matrix, &winners))
        wants |= want_for_size(matrix, lags, most, ANSWER_EFFORT);
    for (size_t size = 1; with_curve && size <= SELECTION_CURVE && size < matrix->column_count;
         size++)
        wants |= size != most && want_for_size(matrix, lags, size, CURVE_EFFORT);
    selection_clear(&winners);
    free(lags);
    return wants;
}
