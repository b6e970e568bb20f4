#include "client/report/workload_results.h"

#include <stdlib.h>
#include <string.h>

#include "client/output/csv.h"
#include "client/report/formats.h"
#include "client/report/picks.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"

cJSON *workload_results_ask(void *context, const struct options *options,
                            const struct loaded_job *loaded, struct err *err)
{
    struct session *session = context;
    cJSON *answer = request_ask_best(session, options, loaded, err);
    if (answer && !json_get(answer, "workload")) {
        cJSON_Delete(answer);
        err_set(err, ERR_MACHINE, "the daemon is of a release without workloads; isotune stop it");
        return NULL;
    }
    if (answer || (err->code != ERR_MISS && err->code != ERR_NO_CONFIG))
        return answer;
    const cJSON *known = session->connection.error_data, *entry;
    cJSON_ArrayForEach (entry, json_get(known, "workload")) {
        if (json_get(entry, "job")) {
            answer = json_copy(known);
            json_set_string(answer, "unanswered", err->msg);
            break;
        }
    }
    return answer;
}

static cJSON *pick_problems(const cJSON *answer, const cJSON *picks)
{
    const cJSON *entries = json_get(answer, "workload"), *entry;
    cJSON *problems = cJSON_CreateArray();
    cJSON **picked = xcalloc((size_t)cJSON_GetArraySize(entries), sizeof(cJSON *));
    struct numbering seen = {0};
    cJSON_ArrayForEach (entry, entries) {
        size_t i;
        if (!picks_allow(picks, json_get(entry, "problem")))
            continue;
        if (numbering_add_json(&seen, json_get(entry, "problem"), &i))
            cJSON_AddItemToArray(problems, picked[i] = json_copy(entry));
        else
            json_set_number(picked[i], "weight",
                            json_number(picked[i], "weight", 1) + json_number(entry, "weight", 1));
    }
    numbering_clear(&seen);
    free(picked);
    return problems;
}

bool workload_results_fetch(const struct options *options, struct workload_results *results,
                            struct err *err)
{
    *results = (struct workload_results){0};
    session_init(&results->session, options);
    return (results->picks = picks_read(options, err)) &&
           (results->loaded = picks_load(options, results->picks, err)) &&
           workload_results_refresh(options, results, err);
}

bool workload_results_refresh(const struct options *options, struct workload_results *results,
                              struct err *err)
{
    cJSON *answer =
        request_find(options, workload_results_ask, &results->session, &results->loaded, err);
    if (!answer)
        return false;
    cJSON_Delete(results->answer);
    cJSON_Delete(results->problems);
    results->answer = answer;
    results->problems = pick_problems(answer, results->picks);
    return results->problems->child ||
           err_set(err, ERR_INPUT, "--set: no problem of the workload has those values");
}

bool workload_results_of(struct workload_results *results, const cJSON *entry, struct results *one,
                         struct err *err)
{
    const char *id = json_string(entry, "job", NULL);
    *one = (struct results){0};
    if (!id)
        return err_set(err, ERR_MISS, "nothing is stored for that problem of the workload");
    if ((one->json = grid_fetch_job(&results->session, id, err)))
        one->job = request_job_for(json_get(one->json, "spec"), one->json, err);
    return one->job != NULL;
}

void workload_results_clear(struct workload_results *results)
{
    session_clear(&results->session);
    loaded_job_free(results->loaded);
    cJSON_Delete(results->picks);
    cJSON_Delete(results->answer);
    cJSON_Delete(results->problems);
}

/* A problem at a time, since all of them as one tree could take gigabytes. */
bool workload_results_write_json(struct buf *out, struct workload_results *results, struct err *err)
{
    const char *separator = "";
    bool ok = true;
    json_write(out, results->answer, JSON_COMPACT);
    out->data[out->len - 1] = ',';
    buf_puts(out, "\"candidates\":[");
    for (const cJSON *entry = results->problems->child; ok && entry; entry = entry->next) {
        struct results one = {0};
        cJSON *candidate;
        ok = !json_get(entry, "job") || workload_results_of(results, entry, &one, err);
        cJSON_ArrayForEach (candidate, json_get(one.json, "candidates")) {
            json_set(candidate, "problem", json_copy(json_get(entry, "problem")));
            buf_puts(out, separator);
            json_write(out, candidate, JSON_COMPACT);
            separator = ",";
        }
        results_clear(&one);
    }
    buf_puts(out, "]}\n");
    return ok;
}

/* With its line end. A quoted cell may hold others. */
static size_t row_length(const char *row)
{
    size_t len = 0;
    for (bool is_quoted = false; is_quoted || row[len] != '\n'; len++)
        is_quoted ^= row[len] == '"';
    return len + 1;
}

/* Puts the problem before each row of `table`. Only the first table keeps its heading. */
static void add_table(struct buf *out, const char *table, const cJSON *names, const cJSON *problem)
{
    struct buf cells = {0};
    const cJSON *name;
    size_t heading = row_length(table);
    if (out->len == 0) {
        cJSON_ArrayForEach (name, names)
            buf_printf(out, "%s,", name->string);
        buf_add(out, table, heading);
    }
    cJSON_ArrayForEach (name, names) {
        csv_write_value(&cells, json_get(problem, name->string));
        buf_puts(&cells, ",");
    }
    for (const char *row = table + heading; *row; row += row_length(row)) {
        buf_puts(out, buf_text(&cells));
        buf_add(out, row, row_length(row));
    }
    buf_clear(&cells);
}

bool workload_results_write_csv(struct buf *out, struct workload_results *results, struct err *err)
{
    const cJSON *names = json_get(results->problems->child, "problem");
    bool ok = true;
    for (const cJSON *entry = results->problems->child; ok && entry; entry = entry->next) {
        struct results one;
        struct buf table = {0};
        if (!json_get(entry, "job"))
            continue;
        ok = workload_results_of(results, entry, &one, err) && csv_write_results(&table, &one, err);
        if (ok)
            add_table(out, buf_text(&table), names, json_get(entry, "problem"));
        buf_clear(&table);
        results_clear(&one);
    }
    return ok;
}

bool workload_results_write_html(struct buf *out, struct workload_results *results, struct err *err)
{
    struct grid grid = {0};
    const cJSON *config;
    bool ok = true;
    cJSON_ArrayForEach (config, json_get(results->answer, "configs"))
        grid_place(&grid, config);
    for (const cJSON *entry = results->problems->child; ok && entry; entry = entry->next)
        ok = grid_add_column(&grid, &results->session, json_copy(entry), false, err);
    if (ok) {
        grid_label_problems(&grid);
        report_write_grid_html(out, results->answer, &grid);
    }
    grid_clear(&grid);
    return ok;
}
