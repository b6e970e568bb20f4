#include "client/compare/comparison.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/mem.h"

static void label_version(cJSON *about, const struct focus *focus)
{
    const char *hash = json_string(about, "job_hash", "");
    double updated = json_number(about, "updated", 0);
    time_t whole = updated > 0 && updated < 1e11 ? (time_t)updated : 0;
    struct tm parts;
    char when[40] = "locked";
    if (focus->job_hash && strcmp(hash, focus->job_hash) == 0)
        (void)snprintf(when, sizeof when, "current");
    else if (whole && localtime_r(&whole, &parts))
        (void)strftime(when, sizeof when, "%F %R", &parts);
    char *label = xasprintf("%.8s (%s)", hash, when);
    json_set_string(about, "label", label);
    free(label);
}

static void label_columns(struct grid *grid, enum axis by, const struct focus *focus)
{
    if (by == AXIS_PROBLEM)
        grid_label_problems(grid);
    for (size_t i = 0; i < grid->column_count; i++) {
        cJSON *about = grid->columns[i].about;
        if (by == AXIS_DEVICE)
            json_set_string(about, "label", json_string(about, "device", ""));
        if (by == AXIS_VERSION)
            label_version(about, focus);
    }
}

static cJSON *describe_result(const struct grid_column *column, size_t config)
{
    const struct grid_cell *cell = grid_cell(column, config);
    double best_ms = json_number(column->about, "time_ms", 0);
    if (!cell)
        return cJSON_CreateNull();
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "outcome", outcome_name(cell->outcome));
    json_set_string(result, "detail", cell->detail);
    if (cell->outcome == OUTCOME_OK)
        json_set_number(result, "time_ms", cell->time_ms);
    if (cell->outcome == OUTCOME_OK && best_ms > 0)
        json_set_number(result, "slowdown", cell->time_ms / best_ms);
    return result;
}

static void add_columns(cJSON *comparison, const struct grid *grid)
{
    cJSON *columns = json_set(comparison, "columns", cJSON_CreateArray());
    cJSON *winners = json_set(comparison, "winners", cJSON_CreateArray());
    int64_t *numbers = xcalloc(grid->config_count + 1, sizeof *numbers), count = 0; /* from 1 */
    for (size_t i = 0; i < grid->column_count; i++) {
        size_t config = grid->columns[i].chosen;
        cJSON *column = json_copy(grid->columns[i].about);
        cJSON_AddItemToArray(columns, column);
        if (config == GRID_NO_CONFIG)
            continue;
        if (!numbers[config]) {
            cJSON *winner = cJSON_CreateObject();
            numbers[config] = ++count;
            json_set(winner, "config", json_copy(grid->configs[config]));
            cJSON *results = json_set(winner, "results", cJSON_CreateArray());
            for (size_t j = 0; j < grid->column_count; j++)
                cJSON_AddItemToArray(results, describe_result(&grid->columns[j], config));
            cJSON_AddItemToArray(winners, winner);
        }
        json_set_integer(column, "winner", numbers[config] - 1);
    }
    free(numbers);
}

static void add_warnings(cJSON *comparison, const struct stored *stored, const struct grid *grid)
{
    cJSON *warnings = json_set(comparison, "warnings", cJSON_CreateArray());
    const char *current = stored->focus.job_hash;
    bool has_current = !current, is_suspect = false;
    for (size_t i = 0; i < grid->column_count; i++) {
        const cJSON *about = grid->columns[i].about;
        has_current = has_current || strcmp(json_string(about, "job_hash", ""), current) == 0;
        is_suspect |= json_flag(about, "suspect");
    }
    if (!has_current)
        cJSON_AddItemToArray(
            warnings, cJSON_CreateString("none of these results is of the job as it is now"));
    if (is_suspect)
        cJSON_AddItemToArray(warnings, cJSON_CreateString("some of these timings are suspect"));
}

static cJSON *describe(const struct stored *stored, enum axis by, const struct lineup *lineups,
                       const struct grid *grid)
{
    static const char *const members[AXIS_COUNT] = {"problem", "device", "job_hash"};
    cJSON *comparison = cJSON_CreateObject(), *others = cJSON_CreateObject();
    json_set_string(comparison, "name", stored->name);
    json_set_string(comparison, "by", axis_name(by));
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (axis == by)
            continue;
        json_set(comparison, members[axis],
                 json_copy(json_get(lineups[by].items[0], members[axis])));
        if (lineups[axis].count > 1)
            json_set_integer(others, axis_name(axis), (int64_t)lineups[axis].count);
    }
    json_set(comparison, "others", others);
    add_warnings(comparison, stored, grid);
    add_columns(comparison, grid);
    return comparison;
}

cJSON *comparison_new(const struct stored *stored, enum axis by, struct session *session,
                      struct grid *grid, struct err *err)
{
    struct lineup lineups[AXIS_COUNT];
    enum axis likeliest = AXIS_PROBLEM;
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++) {
        lineups[axis] = lineup_make(stored->items, axis, &stored->focus);
        if (lineup_is_better(&lineups[axis], &lineups[likeliest]))
            likeliest = axis;
    }
    by = by == AXIS_COUNT ? likeliest : by;
    bool ok = true;
    for (size_t i = 0; ok && i < lineups[by].count; i++)
        ok = grid_add_column(grid, session, json_copy(lineups[by].items[i]), true, err);
    label_columns(grid, by, &stored->focus);
    cJSON *comparison = ok ? describe(stored, by, lineups, grid) : NULL;
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++)
        free(lineups[axis].items);
    return comparison;
}
