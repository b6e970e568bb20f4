#include "daemon/api/workload_answer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/workload.h"
#include "daemon/api/answer.h"
#include "daemon/tune/selection.h"

enum {
    MAX_WARNINGS = 32,
    MAX_NAMED_BYTES = 400
};

/* NULL unless the config that is to serve it has passed its final. */
static const struct cell *serving_cell(const struct matrix *matrix,
                                       const struct selection *selection, size_t column)
{
    size_t line = selection->serving[column];
    const struct cell *cell = line == NO_PLACE ? NULL : &matrix->lines[line]->cells[column];
    return cell && cell->final_ms && matrix->columns[column].winner != NO_PLACE ? cell : NULL;
}

/* A previous winner may have stayed, though another that tied with it was a little faster. */
static double best_time_ms(const struct matrix *matrix, const struct cell *serving, size_t column)
{
    double winner_ms = matrix->lines[matrix->columns[column].winner]->cells[column].final_ms;
    return serving ? fmin(serving->final_ms, winner_ms) : winner_ms;
}

static cJSON *describe_entry(const struct matrix *matrix, const struct selection *selection,
                             const struct workload_entry *entry)
{
    const struct column *column = &matrix->columns[entry->problem];
    const struct cell *cell = serving_cell(matrix, selection, entry->problem);
    cJSON *json = cJSON_CreateObject();
    json_set(json, "problem", json_copy(column->order->job->problem));
    json_set_number(json, "weight", entry->weight);
    json_set_string(json, "job", column->row.id ? job_row_id(&column->row).text : NULL);
    if (cell) {
        json_set(json, "config",
                 json_copy(matrix->lines[selection->serving[entry->problem]]->config));
        json_set_number(json, "time_ms", cell->final_ms);
        json_set_number(json, "spread_ms", cell->spread_ms);
    }
    if (column->winner != NO_PLACE) {
        json_set_number(json, "best_time_ms", best_time_ms(matrix, cell, entry->problem));
        json_set(json, "best_config", json_copy(matrix->lines[column->winner]->config));
    }
    json_set_integer(json, "tried", column->row.tried);
    return json;
}

/* Returns the loss, which is infinite if a problem is not served. */
static double add_configs(const struct matrix *matrix, const struct selection *selection,
                          cJSON *answer)
{
    cJSON *configs = json_set(answer, "configs", cJSON_CreateArray());
    bool *is_listed = xcalloc(matrix->line_count + 1, sizeof *is_listed);
    double mean = 0;
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct cell *cell = serving_cell(matrix, selection, i);
        mean +=
            cell ? matrix->columns[i].weight * log(cell->final_ms / best_time_ms(matrix, cell, i))
                 : INFINITY;
        if (cell && !is_listed[selection->serving[i]])
            cJSON_AddItemToArray(configs, json_copy(matrix->lines[selection->serving[i]]->config));
        is_listed[cell ? selection->serving[i] : matrix->line_count] = true;
    }
    free(is_listed);
    return expm1(mean);
}

/* It ends at the first size that loses nothing, but not before the chosen one. */
static void add_losses(const struct matrix *matrix, size_t chosen, double chosen_loss,
                       cJSON *answer)
{
    cJSON *losses = json_set(answer, "losses", cJSON_CreateArray());
    bool has_answer = isfinite(chosen_loss);
    double loss = INFINITY;
    for (size_t size = 1; size <= matrix->column_count && (loss > 0 || size <= chosen); size++) {
        bool is_chosen = has_answer && size == chosen;
        if (size > SELECTION_CURVE && !is_chosen)
            continue;
        loss = is_chosen ? chosen_loss : fmin(loss, selection_loss_of_size(matrix, size));
        cJSON *point = cJSON_CreateObject();
        json_set_integer(point, "configs", (int64_t)size);
        if (isfinite(loss))
            json_set_number(point, "loss", loss);
        cJSON_AddItemToArray(losses, point);
    }
}

static bool has_text(const cJSON *list, const cJSON *text)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (json_equal(item, text))
            return true;
    return false;
}

/* One that only a single problem gave says which. */
static void add_warning(const struct matrix *matrix, size_t column, const cJSON *warning,
                        cJSON *warnings)
{
    size_t givers = 0;
    for (size_t i = 0; i < matrix->column_count; i++)
        givers += has_text(json_get(matrix->columns[i].row.summary, "warnings"), warning);
    char *problem = config_describe(matrix->columns[column].order->job->problem);
    char *text = givers > 1 ? xstrdup(warning->valuestring)
                            : xasprintf("%s (at %.150s)", warning->valuestring, problem);
    cJSON_AddItemToArray(warnings, cJSON_CreateString(text));
    free(text);
    free(problem);
}

static void add_totals(const struct matrix *matrix, cJSON *answer)
{
    cJSON *warnings = json_set(answer, "warnings", cJSON_CreateArray());
    double seconds = 0;
    int64_t runs = 0;
    bool is_suspect = false, is_complete = true;
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct job_row *row = &matrix->columns[i].row;
        const cJSON *warning;
        cJSON_ArrayForEach (warning, json_get(row->summary, "warnings"))
            if (cJSON_IsString(warning) && cJSON_GetArraySize(warnings) < MAX_WARNINGS &&
                !has_text(warnings, warning))
                add_warning(matrix, i, warning, warnings);
        seconds += row->seconds;
        runs += row->tried;
        is_suspect |= json_flag(row->summary, "suspect");
        is_complete &= matrix->columns[i].order->is_searched;
    }
    json_set_flag(answer, "complete", is_complete);
    json_set_flag(answer, "suspect", is_suspect);
    json_set_number(answer, "seconds", seconds);
    json_set_integer(answer, "tried", (int64_t)matrix->line_count);
    json_set_integer(answer, "runs", runs);
}

/* That of the first problem whose space was not used up, if there is one. */
static void add_stop(const struct matrix *matrix, cJSON *answer)
{
    const cJSON *searched = NULL;
    const char *stopped_by = "space";
    for (size_t i = 0; i < matrix->column_count && strcmp(stopped_by, "space") == 0; i++) {
        searched = json_get(matrix->columns[i].row.summary, "searched");
        stopped_by = json_string(searched, "stopped_by", "");
    }
    json_set_string(answer, "stopped_by", *stopped_by ? stopped_by : NULL);
    if (strcmp(stopped_by, "patience") == 0)
        json_set(answer, "patience", json_copy(json_get(searched, "patience")));
    if (strcmp(stopped_by, "candidates") == 0 &&
        json_number(searched, "candidates", 0) == (double)matrix->job->budget_candidates)
        answer_warn_of_default_limit(answer, matrix->job, matrix->line_count);
}

static void name_problem(const struct job *job, struct buf *names)
{
    char *problem = config_describe(job->problem);
    if (names->len < MAX_NAMED_BYTES)
        buf_printf(names, "%s%.150s", names->len ? "; " : "", problem);
    free(problem);
}

/* False if no problem's reference was outvoted. */
static bool report_outvoted(const struct matrix *matrix, struct err *err)
{
    for (const struct column *column = matrix->columns;
         column < matrix->columns + matrix->column_count; column++) {
        if (!json_get(column->row.summary, "outvoted"))
            continue;
        char *problem = config_describe(column->order->job->problem);
        summary_no_config(err, column->row.summary, column->row.tried);
        err_prefix(err, "at %.150s", problem);
        free(problem);
        return true;
    }
    return false;
}

static void report_uncovered(const struct matrix *matrix, const struct selection *selection,
                             cJSON *answer, struct err *err)
{
    cJSON *uncovered = json_set(answer, "uncovered", cJSON_CreateArray());
    struct buf hopeless = {0}, left_out = {0};
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct job *job = matrix->columns[i].order->job;
        if (serving_cell(matrix, selection, i))
            continue;
        cJSON_AddItemToArray(uncovered, json_copy(job->problem));
        name_problem(job, matrix->columns[i].winner == NO_PLACE ? &hopeless : &left_out);
    }
    int count = cJSON_GetArraySize(uncovered);
    if (!hopeless.len)
        err_set(err, ERR_NO_CONFIG,
                "of the %zu configs tried, no set within max_configs (%llu) %s to serve every "
                "problem; the best leaves %d uncovered: %s",
                matrix->line_count, (unsigned long long)matrix->job->workload->max_configs,
                selection->is_proven ? "is able" : "was found", count, buf_text(&left_out));
    else if (!report_outvoted(matrix, err))
        err_set(err, ERR_NO_CONFIG,
                "%d of %zu problems are uncovered: of %zu tried, no config works at %s", count,
                matrix->column_count, matrix->line_count, hopeless.data);
    buf_clear(&hopeless);
    buf_clear(&left_out);
}

static bool check_stored(struct matrix *matrix, const struct selection *selection, struct err *err)
{
    struct buf missing = {0};
    bool is_checked = true;
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct column *column = &matrix->columns[i];
        if (!column->row.id || !job_row_is_settled(&column->row))
            name_problem(column->order->job, &missing);
        is_checked &= selection_is_checked(matrix, selection, i);
    }
    if (missing.len)
        err_set(err, ERR_MISS, "%s has no answer stored at %s", matrix->job->name, missing.data);
    else if (!is_checked || selection_want_cells(matrix, false))
        err_set(err, ERR_MISS,
                "%s needs more tuning, to measure and check the configs that would serve it",
                matrix->job->name);
    buf_clear(&missing);
    return !err->code;
}

static cJSON *describe_search(const struct matrix *matrix, const struct order *order,
                              bool has_just_run)
{
    const struct job_row *first = &matrix->columns->row;
    cJSON *answer = json_copy(order->about);
    cJSON_DeleteItemFromObjectCaseSensitive(answer, "problem");
    json_set(answer, "job_hash", json_copy(json_get(order->members->about, "job_hash")));
    json_set_string(answer, "job", first->id ? job_row_id(first).text : NULL);
    json_set_flag(answer, "cached", !has_just_run);
    json_set_string(answer, "match", order->device_count ? "exact" : "device");
    if (!order->device_count && first->id) {
        json_set(answer, "device", json_copy(json_get(first->about, "device")));
        json_set(answer, "toolchain", json_copy(json_get(first->about, "toolchain")));
    }
    add_totals(matrix, answer);
    add_stop(matrix, answer);
    if (has_just_run)
        json_set_flag(answer, "complete", !order->shard_count);
    json_set_string(answer, "state", "stopped");
    return answer;
}

static void add_choice(struct matrix *matrix, bool has_just_run, cJSON *answer, struct err *err)
{
    const struct workload *workload = matrix->job->workload;
    struct selection selection = selection_make(matrix);
    if (workload->max_configs != UINT64_MAX)
        json_set_integer(answer, "max_configs", (int64_t)workload->max_configs);
    double loss = add_configs(matrix, &selection, answer);
    add_losses(matrix, selection.count, loss, answer);
    json_set_flag(answer, "proven", selection.is_proven);
    cJSON *entries = json_set(answer, "workload", cJSON_CreateArray());
    for (size_t i = 0; i < workload->entry_count; i++)
        cJSON_AddItemToArray(entries, describe_entry(matrix, &selection, &workload->entries[i]));
    bool is_done = has_just_run || check_stored(matrix, &selection, err);
    if (is_done)
        json_set_string(answer, "state", "done");
    if (isfinite(loss))
        json_set_number(answer, "loss", loss);
    else if (is_done)
        report_uncovered(matrix, &selection, answer, err);
    selection_clear(&selection);
}

cJSON *workload_answer(struct db *db, const struct order *order, bool has_just_run, struct err *err)
{
    struct matrix matrix;
    matrix_init(&matrix, db, order);
    cJSON *answer = describe_search(&matrix, order, has_just_run);
    *err = (struct err){0};
    if (!order->shard_count)
        add_choice(&matrix, has_just_run, answer, err);
    matrix_clear(&matrix);
    return answer;
}
