#include "client/report/grid.h"

#include <stdlib.h>
#include <string.h>

#include "client/report/candidate.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"

enum {
    MAX_DETAIL_BYTES = 200
};

size_t grid_place(struct grid *grid, const cJSON *config)
{
    size_t place;
    if (!numbering_add_json(&grid->places, config, &place))
        return place;
    grid->configs = xreallocarray(grid->configs, grid->config_count + 1, sizeof(cJSON *));
    grid->configs[grid->config_count] = json_copy(config);
    return grid->config_count++;
}

static int compare_cells(const void *left, const void *right)
{
    const struct grid_cell *a = left, *b = right;
    return (a->config > b->config) - (a->config < b->config);
}

const struct grid_cell *grid_cell(const struct grid_column *column, size_t config)
{
    return bsearch(&(struct grid_cell){.config = config}, column->cells, column->count,
                   sizeof *column->cells, compare_cells);
}

static struct grid_cell read_cell(size_t config, const cJSON *candidate)
{
    struct grid_cell cell = {config, OUTCOME_CRASH, candidate_time_ms(candidate), NULL};
    const char *detail = json_string(candidate, "detail", NULL);
    outcome_from_name(json_string(candidate, "outcome", NULL), &cell.outcome);
    if (detail && cell.outcome != OUTCOME_OK)
        cell.detail = text_clean(detail, strlen(detail), MAX_DETAIL_BYTES);
    return cell;
}

static void choose_fastest(cJSON *about, const cJSON *candidates)
{
    const cJSON *candidate, *fastest = NULL;
    cJSON_ArrayForEach (candidate, candidates)
        if (!candidate_outcome_words(candidate).error && !json_flag(candidate, "excluded") &&
            (!fastest || candidate_time_ms(candidate) < candidate_time_ms(fastest)))
            fastest = candidate;
    if (!fastest)
        return;
    json_set(about, "config", json_copy(json_get(fastest, "config")));
    json_set_number(about, "time_ms", candidate_time_ms(fastest));
    json_set_flag(about, "provisional", true);
}

cJSON *grid_fetch_job(struct session *session, const char *id, struct err *err)
{
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "job", id);
    cJSON *results = session_call_all(session, "results", params, NULL, "candidates", err);
    cJSON_Delete(params);
    return results;
}

bool grid_add_column(struct grid *grid, struct session *session, cJSON *about, bool may_choose,
                     struct err *err)
{
    const char *id = json_string(about, "job", NULL);
    cJSON *results = id ? grid_fetch_job(session, id, err) : NULL;
    const cJSON *candidates = json_get(results, "candidates"), *candidate;
    grid->columns = xreallocarray(grid->columns, grid->column_count + 1, sizeof *grid->columns);
    struct grid_column *column = &grid->columns[grid->column_count++];
    *column = (struct grid_column){.about = about, .chosen = GRID_NO_CONFIG};
    column->cells = xcalloc((size_t)cJSON_GetArraySize(candidates) + 1, sizeof *column->cells);
    if (may_choose && !json_get(about, "config"))
        choose_fastest(about, candidates);
    if (json_get(about, "config")) {
        column->chosen = grid_place(grid, json_get(about, "config"));
        column->cells[column->count++] =
            (struct grid_cell){column->chosen, OUTCOME_OK, json_number(about, "time_ms", 0), NULL};
    }
    cJSON_ArrayForEach (candidate, candidates) {
        size_t config = grid_place(grid, json_get(candidate, "config"));
        if (config != column->chosen)
            column->cells[column->count++] = read_cell(config, candidate);
    }
    qsort(column->cells, column->count, sizeof *column->cells, compare_cells);
    bool ok = !id || results;
    cJSON_Delete(results);
    return ok;
}

static void drop_unless_shared(cJSON *shared, const cJSON *problem)
{
    for (cJSON *constant = shared->child, *next; constant; constant = next) {
        const cJSON *other = json_get(problem, constant->string);
        next = constant->next;
        if (!other || !json_equal(constant, other))
            cJSON_Delete(cJSON_DetachItemViaPointer(shared, constant));
    }
}

void grid_label_problems(struct grid *grid)
{
    cJSON *shared = cJSON_CreateObject();
    if (grid->column_count > 1)
        json_set_all(shared, json_get(grid->columns[0].about, "problem"));
    for (size_t i = 1; i < grid->column_count; i++)
        drop_unless_shared(shared, json_get(grid->columns[i].about, "problem"));
    for (size_t i = 0; i < grid->column_count; i++) {
        cJSON *own = cJSON_CreateObject();
        const cJSON *constant;
        cJSON_ArrayForEach (constant, json_get(grid->columns[i].about, "problem"))
            if (!json_get(shared, constant->string))
                json_set(own, constant->string, json_copy(constant));
        char *label = config_describe(own);
        json_set_string(grid->columns[i].about, "label", *label ? label : "-");
        free(label);
        cJSON_Delete(own);
    }
    cJSON_Delete(shared);
}

void grid_clear(struct grid *grid)
{
    for (size_t i = 0; i < grid->column_count; i++) {
        for (size_t j = 0; j < grid->columns[i].count; j++)
            free(grid->columns[i].cells[j].detail);
        free(grid->columns[i].cells);
        cJSON_Delete(grid->columns[i].about);
    }
    for (size_t i = 0; i < grid->config_count; i++)
        cJSON_Delete(grid->configs[i]);
    numbering_clear(&grid->places);
    free(grid->configs);
    free(grid->columns);
    *grid = (struct grid){0};
}
