#include "daemon/tune/matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/nearest.h"
#include "common/job/workload.h"
#include "common/space/space.h"
#include "daemon/store/results.h"

enum {
    REACH = 32, /* so many problems to each side, in the order of size, are neighbours */
    SIMILAR_RATIO = 8,
    CONVINCING_FAILURES = 3
};
/* A config is taken to catch up by at most this power of the ratio of two sizes. */
static const double CATCHING_UP = 0.5;
static const double LEAST_GAIN = 0.01, SHORTEST_MS = 1e-9;

/* Constants that only follow these would count twice. */
static cJSON *varied_constants(const struct workload *workload, const struct job *job)
{
    cJSON *sizes = cJSON_CreateObject();
    for (size_t i = 0; i < workload->varied.count; i++)
        json_set(sizes, workload->varied.items[i],
                 json_copy(json_get(job->problem, workload->varied.items[i])));
    return sizes;
}

struct placed {
    size_t column;
    cJSON *sizes;
};

static int compare_sizes(const cJSON *a, const cJSON *b)
{
    if (a->type != b->type)
        return a->type - b->type;
    if (cJSON_IsNumber(a))
        return (a->valuedouble > b->valuedouble) - (a->valuedouble < b->valuedouble);
    int order = cJSON_IsString(a) ? strcmp(a->valuestring, b->valuestring) : 0;
    for (a = a->child, b = b->child; !order && a && b; a = a->next, b = b->next)
        order = compare_sizes(a, b);
    return order ? order : (a != NULL) - (b != NULL);
}

static int compare_placed(const void *a, const void *b)
{
    return compare_sizes(((const struct placed *)a)->sizes, ((const struct placed *)b)->sizes);
}

static void find_neighbours(struct matrix *matrix)
{
    size_t count = matrix->column_count;
    struct placed *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct placed){
            i, varied_constants(matrix->job->workload, matrix->columns[i].order->job)};
    qsort(sorted, count, sizeof *sorted, compare_placed);
    for (size_t i = 0; i < count; i++) {
        struct column *column = &matrix->columns[sorted[i].column];
        column->neighbours = xcalloc((size_t)2 * REACH, sizeof *column->neighbours);
        for (size_t j = i > REACH ? i - REACH : 0; j < count && j <= i + REACH; j++)
            if (j != i)
                column->neighbours[column->neighbour_count++] = (struct neighbour){
                    sorted[j].column, nearest_distance(sorted[i].sizes, sorted[j].sizes)};
    }
    for (size_t i = 0; i < count; i++)
        cJSON_Delete(sorted[i].sizes);
    free(sorted);
}

static void weigh_columns(struct matrix *matrix)
{
    const struct workload *workload = matrix->job->workload;
    double total = 0;
    for (size_t i = 0; i < workload->entry_count; i++)
        total += workload->entries[i].weight;
    for (size_t i = 0; i < workload->entry_count; i++)
        matrix->columns[workload->entries[i].problem].weight += workload->entries[i].weight / total;
}

void matrix_init(struct matrix *matrix, struct db *db, const struct order *order)
{
    *matrix = (struct matrix){.db = db, .job = order->job, .column_count = order->member_count};
    matrix->columns = xcalloc(matrix->column_count, sizeof *matrix->columns);
    for (size_t i = 0; i < matrix->column_count; i++)
        matrix->columns[i].order = &order->members[i];
    weigh_columns(matrix);
    find_neighbours(matrix);
    for (size_t i = 0; i < matrix->column_count; i++)
        matrix_load(matrix, i);
}

void matrix_clear(struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->column_count; i++) {
        job_row_clear(&matrix->columns[i].row);
        free(matrix->columns[i].neighbours);
    }
    for (size_t i = 0; i < matrix->line_count; i++) {
        cJSON_Delete(matrix->lines[i]->config);
        free(matrix->lines[i]->text);
        free(matrix->lines[i]);
    }
    numbering_clear(&matrix->places);
    free(matrix->lines);
    free(matrix->columns);
    *matrix = (struct matrix){0};
}

uint32_t *matrix_config(const struct matrix *matrix, const struct line *line, size_t column)
{
    struct err ignored;
    return config_from_json(matrix->columns[column].order->job, line->config, &ignored);
}

static bool can_win(const struct order *order, const uint32_t *config)
{
    const struct job *job = order->job;
    if (space_shard_of(config, job->parameter_count, order->shard_count) != order->shard_index)
        return false;
    bool is_searched = !job->configs_are_space || config_is_listed(job, config);
    for (size_t i = 0; i < job->parameter_count; i++)
        is_searched &= config[i] < job->parameters[i].count;
    return (is_searched ||
            (job->default_config && config_same(job, config, job->default_config))) &&
           !config_broken_constraint(job, config);
}

static void add_line(struct matrix *matrix, struct line *line)
{
    matrix->lines = xreallocarray(matrix->lines, ++matrix->line_count, sizeof(struct line *));
    matrix->lines[line->place] = line;
    for (size_t i = 0; i < matrix->column_count; i++) {
        uint32_t *config = matrix_config(matrix, line, i);
        bool is_allowed = config && can_win(matrix->columns[i].order, config);
        line->cells[i].state = is_allowed ? CELL_OPEN : CELL_BARRED;
        line->is_allowed |= is_allowed;
        free(config);
    }
}

struct line *matrix_line(struct matrix *matrix, size_t column, const uint32_t *config)
{
    struct line wanted = {.config = config_to_json(matrix->columns[column].order->job, config)};
    wanted.text = json_print(wanted.config, JSON_CANONICAL);
    if (!numbering_add(&matrix->places, wanted.text, &wanted.place)) {
        cJSON_Delete(wanted.config);
        free(wanted.text);
        return matrix->lines[wanted.place];
    }
    struct line *line = xcalloc(1, sizeof *line + matrix->column_count * sizeof *line->cells);
    *line = wanted;
    add_line(matrix, line);
    return line;
}

struct line *matrix_note(struct matrix *matrix, size_t column, const uint32_t *config,
                         double time_ms)
{
    struct line *line = matrix_line(matrix, column, config);
    double *best_ms = &matrix->columns[column].best_ms;
    if (line->cells[column].state == CELL_BARRED)
        return line;
    line->cells[column] = (struct cell){.state = isfinite(time_ms) ? CELL_OK : CELL_FAILED,
                                        .time_ms = fmax(time_ms, SHORTEST_MS)};
    line->has_result = true;
    line->has_worked |= isfinite(time_ms);
    line->has_gained |= time_ms < (1 - LEAST_GAIN) * *best_ms;
    *best_ms = fmin(*best_ms, line->cells[column].time_ms);
    return line;
}

struct loading {
    struct matrix *matrix;
    size_t column;
};

static void on_stored(void *context, const uint32_t *config, double time_ms, bool is_duplicate)
{
    const struct loading *loading = context;
    (void)is_duplicate;
    matrix_note(loading->matrix, loading->column, config, time_ms);
}

static void load_finalists(struct matrix *matrix, size_t index)
{
    struct column *column = &matrix->columns[index];
    struct timed_config finalists[DECISION_MAX_FINALISTS + 1];
    size_t count = summary_finalists(&column->row, column->order->job, finalists);
    for (size_t i = 0; i < count; i++) {
        struct line *line = matrix_line(matrix, index, finalists[i].config);
        struct cell *cell = &line->cells[index];
        if (cell->state == CELL_OK) {
            cell->final_ms = fmax(finalists[i].time_ms, SHORTEST_MS);
            cell->spread_ms = finalists[i].spread_ms;
            column->winner = i ? column->winner : line->place;
        }
        free(finalists[i].config);
    }
}

void matrix_load(struct matrix *matrix, size_t index)
{
    struct column *column = &matrix->columns[index];
    for (size_t i = 0; i < matrix->line_count; i++) {
        struct cell *cell = &matrix->lines[i]->cells[index];
        if (cell->state == CELL_OK || cell->state == CELL_FAILED)
            *cell = (struct cell){.state = CELL_OPEN};
    }
    column->best_ms = INFINITY;
    column->winner = NO_PLACE;
    job_row_clear(&column->row);
    jobs_load(matrix->db, column->order->stored, &column->row);
    if (!column->row.id)
        return;
    results_each(&(struct results){matrix->db, column->row.id, column->order->job}, on_stored,
                 &(struct loading){matrix, index});
    if (job_row_is_settled(&column->row))
        load_finalists(matrix, index);
    column->is_lost = job_row_is_settled(&column->row) && json_get(column->row.summary, "outvoted");
}

double matrix_lag(const struct matrix *matrix, const struct line *line, size_t column)
{
    return log(line->cells[column].time_ms / matrix->columns[column].best_ms);
}

/* A failure is often one of that size alone, such as a tail that is not handled. */
struct forecast matrix_forecast(const struct matrix *matrix, const struct line *line, size_t column)
{
    struct forecast forecast = {.likely = INFINITY};
    double nearest = INFINITY, similar = log(SIMILAR_RATIO) + SHORTEST_MS;
    size_t failures = 0;
    const struct column *own = &matrix->columns[column];
    for (size_t n = 0; n < own->neighbour_count; n++) {
        size_t i = own->neighbours[n].column;
        double distance = own->neighbours[n].distance;
        failures += line->cells[i].state == CELL_FAILED;
        forecast.will_fail |= line->cells[i].state == CELL_FAILED && distance <= similar;
        if (line->cells[i].state != CELL_OK)
            continue;
        double lag = matrix_lag(matrix, line, i);
        if (distance <= similar)
            forecast.least = fmax(forecast.least, lag - CATCHING_UP * distance);
        if (distance <= nearest) {
            nearest = distance;
            forecast.likely = lag;
        }
    }
    forecast.will_fail &= failures >= CONVINCING_FAILURES && isinf(forecast.likely);
    return forecast;
}
