#include "daemon/store/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/candidates.h"

/* Of the table `candidates`, with the job as ?1 and a config as ?2. */
#define FAMILY                                                                                     \
    "id IN (SELECT id FROM candidates WHERE job = ?1 AND config = ?2 UNION"                        \
    " SELECT id FROM candidates WHERE job = ?1 AND fingerprint ="                                  \
    " (SELECT fingerprint FROM candidates WHERE job = ?1 AND config = ?2))"

void record_clear(struct record *record)
{
    free(record->config);
    result_clear(&record->result);
    *record = (struct record){0};
}

void record_list_clear(struct record_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        record_clear(&list->items[i]);
    free(list->items);
    *list = (struct record_list){0};
}

static void write_outcome(cJSON *json, const struct result *result)
{
    json_set_string(json, "outcome", outcome_name(result->outcome));
    json_set_string(json, "detail", result->detail);
    json_set_string(json, "log", result->log);
    if (result->limit_s)
        json_set_number(json, "limit_s", result->limit_s);
    if (result->limit_bytes)
        json_set_integer(json, "limit_bytes", result->limit_bytes);
}

static void write_numbers(cJSON *json, const char *key, const double *numbers, size_t count)
{
    cJSON *array = json_set(json, key, cJSON_CreateArray());
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, json_new_number(numbers[i]));
}

static void write_run(cJSON *json, const struct run_facts *run)
{
    json_set_integer(json, "pid", run->pid);
    json_set_string(json, "device", run->device);
    json_set_number(json, "context_ms", round(run->context_s * 1e4) / 10);
    json_set_number(json, "run_ms", round((run->slot_end_s - run->slot_start_s) * 1e5) / 100);
    write_numbers(json, "slot", (double[]){run->slot_start_s, run->slot_end_s}, 2);
}

void results_put(const struct results *results, const struct record *record)
{
    const struct result *result = &record->result;
    cJSON *json = cJSON_CreateObject();
    json_set(json, "config", config_to_json(results->job, record->config));
    write_outcome(json, result);
    json_set_string(json, "suspect", result->suspect);
    if (result->is_general)
        json_set_flag(json, "general", true);
    if (result->outcome == OUTCOME_OK)
        json_set_number(json, "time_ms", result->time_ms);
    if (result->sample_count)
        write_numbers(json, "samples_ms", result->samples_ms, result->sample_count);
    if (*result->run.device)
        write_run(json, &result->run);
    if (record->same_as)
        json_set(json, "same_as", config_to_json(results->job, record->same_as));
    if (record->is_excluded)
        json_set_flag(json, "excluded", true);
    if (record->compile_s)
        json_set_number(json, "compile_ms", round(record->compile_s * 1e4) / 10);
    if (*record->fingerprint.binary) {
        json_set_string(json, "binary", record->fingerprint.binary);
        json_set_string(json, "launch", record->fingerprint.launch);
    }
    json_set_number(json, "at_s", floor(record->at_s * 1000) / 1000);
    candidates_put(results->db, results->id, json);
    cJSON_Delete(json);
}

/* Takes `rows`, an array of stored records. */
static struct record_list read_records(const struct results *results, cJSON *rows)
{
    struct record_list list = {
        .items = xcalloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof *list.items)};
    const cJSON *json;
    cJSON_ArrayForEach (json, rows) {
        struct err err;
        uint32_t *config = config_from_json(results->job, json_get(json, "config"), &err);
        enum outcome outcome = OUTCOME_CRASH;
        outcome_from_name(json_string(json, "outcome", NULL), &outcome);
        struct record *record = &list.items[list.count++];
        *record = (struct record){.config = config,
                                  .result = result_of(outcome, json_string(json, "detail", NULL)),
                                  .fingerprint = candidates_fingerprint(json),
                                  .is_excluded = json_get(json, "excluded") != NULL,
                                  .failed_late = json_flag(json, "failed_in_final")};
        record->result.time_ms = json_number(json, "time_ms", 0);
        record->result.limit_s = json_number(json, "limit_s", 0);
    }
    cJSON_Delete(rows);
    return list;
}

/* Takes `rows`, which holds one record at most. */
static bool read_record(const struct results *results, cJSON *rows, struct record *record)
{
    struct record_list list = read_records(results, rows);
    bool found = list.items[0].config != NULL;
    if (found)
        *record = list.items[--list.count];
    record_list_clear(&list);
    return found;
}

/* For a statement with the job as ?1 and a config as ?2. */
static cJSON *query_config(const struct results *results, const char *sql, const uint32_t *config)
{
    cJSON *json = config_to_json(results->job, config);
    cJSON *rows = db_json_rows(results->db, sql, "ij", results->id, json);
    cJSON_Delete(json);
    return rows;
}

bool results_has(const struct results *results, const uint32_t *config)
{
    cJSON *json = config_to_json(results->job, config);
    bool has = db_integer(results->db, "SELECT 1 FROM candidates WHERE job = ? AND config = ?",
                          "ij", results->id, json);
    cJSON_Delete(json);
    return has;
}

bool results_get(const struct results *results, const uint32_t *config, struct record *record)
{
    const char *sql = "SELECT record FROM candidates WHERE job = ?1 AND config = ?2";
    return read_record(results, query_config(results, sql, config), record);
}

bool results_original(const struct results *results, const struct fingerprint *fingerprint,
                      struct record *record)
{
    const char *sql = "SELECT record FROM candidates WHERE job = ?1 AND fingerprint = ?2 || ?3"
                      " AND twin = 0 LIMIT 1";
    cJSON *rows = db_json_rows(results->db, sql, "itt", results->id, fingerprint->binary,
                               fingerprint->launch);
    return read_record(results, rows, record);
}

struct record_list results_fastest(const struct results *results, int count)
{
    const char *sql = "SELECT record FROM candidates WHERE job = ? AND outcome = 'ok' AND NOT twin"
                      " AND json_type(record, '$.excluded') IS NULL ORDER BY time_ms LIMIT ?";
    return read_records(results, db_json_rows(results->db, sql, "in", results->id, count));
}

struct record_list results_with(const struct results *results, enum outcome outcome, int count)
{
    const char *sql = "SELECT record FROM candidates WHERE job = ? AND outcome = ? AND NOT twin"
                      " ORDER BY id LIMIT ?";
    return read_records(
        results, db_json_rows(results->db, sql, "itn", results->id, outcome_name(outcome), count));
}

int64_t results_count(const struct results *results, enum outcome outcome)
{
    return candidates_count(results->db, results->id, outcome);
}

void results_each(const struct results *results,
                  void (*visit)(void *context, const uint32_t *config, double time_ms,
                                bool is_duplicate),
                  void *context)
{
    sqlite3_stmt *query = db_query(
        results->db,
        "SELECT config, outcome = 'ok', time_ms, twin FROM candidates WHERE job = ? ORDER BY id",
        "i", results->id);
    while (db_row(results->db, query)) {
        struct err err;
        cJSON *json = db_json(results->db, query, 0);
        uint32_t *config = config_from_json(results->job, json, &err);
        double time_ms = sqlite3_column_int(query, 1) ? sqlite3_column_double(query, 2) : INFINITY;
        if (config)
            visit(context, config, time_ms, sqlite3_column_int(query, 3));
        free(config);
        cJSON_Delete(json);
    }
}

static const char SELECT_FAMILY[] =
    "SELECT record FROM candidates WHERE " FAMILY " ORDER BY record";

struct record_list results_family(const struct results *results, const uint32_t *config)
{
    return read_records(results, query_config(results, SELECT_FAMILY, config));
}

void results_time_family(const struct results *results, const uint32_t *config, double final_ms)
{
    cJSON *family = query_config(results, SELECT_FAMILY, config), *member;
    cJSON_ArrayForEach (member, family) {
        json_set_number(member, "final_ms", final_ms);
        candidates_put(results->db, results->id, member);
    }
    cJSON_Delete(family);
}

void results_retime_family(const struct results *results, const uint32_t *config,
                           const struct result *result)
{
    cJSON *family = query_config(results, SELECT_FAMILY, config), *member;
    cJSON_ArrayForEach (member, family) {
        json_set_number(member, "time_ms", result->time_ms);
        write_numbers(member, "samples_ms", result->samples_ms, result->sample_count);
        json_set_flag(member, "retaken", true);
        candidates_put(results->db, results->id, member);
    }
    cJSON_Delete(family);
}

/* Stores `member` again, with the members of `failure` in place of its times. */
static void put_as_failed(const struct results *results, cJSON *member, const cJSON *failure)
{
    static const char *const TIMES[] = {"time_ms", "samples_ms", "final_ms"};
    for (size_t i = 0; i < COUNT_OF(TIMES); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(member, TIMES[i]);
    json_set_all(member, failure);
    candidates_put(results->db, results->id, member);
}

void results_fail_family(const struct results *results, const uint32_t *config,
                         const struct result *failure, const char *place)
{
    cJSON *family = query_config(results, SELECT_FAMILY, config), *member;
    cJSON *changes = cJSON_CreateObject();
    write_outcome(changes, failure);
    json_set_flag(changes, "failed_in_final", true);
    json_set_string(changes, "failed_at", place);
    cJSON_ArrayForEach (member, family)
        put_as_failed(results, member, changes);
    cJSON_Delete(changes);
    cJSON_Delete(family);
}

void results_fail_alone(const struct results *results, const uint32_t *config,
                        const struct result *failure, const char *place)
{
    cJSON *family = query_config(results, SELECT_FAMILY, config), *member;
    cJSON *json = config_to_json(results->job, config);
    const cJSON *original = NULL;
    cJSON_ArrayForEach (member, family) {
        cJSON_DeleteItemFromObjectCaseSensitive(member, "same_as");
        if (json_equal(json_get(member, "config"), json)) {
            cJSON_DeleteItemFromObjectCaseSensitive(member, "binary");
        } else {
            json_set(member, "same_as", json_copy(original));
            original = original ? original : json_get(member, "config");
        }
        candidates_put(results->db, results->id, member);
    }
    cJSON_Delete(json);
    cJSON_Delete(family);
    results_fail_family(results, config, failure, place);
}

void results_remove_family(const struct results *results, const uint32_t *config)
{
    cJSON_Delete(query_config(results, "DELETE FROM candidates WHERE " FAMILY, config));
}

static void fail_working_duplicates(const struct results *results, const cJSON *failed)
{
    static const char *const SHARED[] = {"outcome", "detail", "log", "limit_bytes"};
    const cJSON *config = json_get(failed, "config");
    cJSON *family = db_json_rows(results->db, SELECT_FAMILY, "ij", results->id, config), *member;
    cJSON *changes = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        json_set(changes, SHARED[i], json_copy(json_get(failed, SHARED[i])));
    json_set(changes, "same_as", json_copy(config));
    cJSON_ArrayForEach (member, family)
        if (!strcmp(json_string(member, "outcome", ""), outcome_name(OUTCOME_OK)))
            put_as_failed(results, member, changes);
    cJSON_Delete(changes);
    cJSON_Delete(family);
}

void results_settle_contradictions(const struct results *results)
{
    /* A time limit says too little to overrule a finished run. The + keeps SQLite from going
     * through all working records for each failure. */
    const char *sql = "SELECT record FROM candidates AS failed WHERE job = ?1 AND twin = 0"
                      " AND outcome != 'ok' AND limit_s IS NULL AND EXISTS (SELECT 1"
                      " FROM candidates WHERE job = ?1 AND fingerprint = failed.fingerprint"
                      " AND +outcome = 'ok')";
    cJSON *contradicted = db_json_rows(results->db, sql, "i", results->id), *failed;
    if (contradicted->child)
        db_begin(results->db);
    cJSON_ArrayForEach (failed, contradicted)
        fail_working_duplicates(results, failed);
    cJSON_Delete(contradicted);
}

void results_take_retries(const struct results *results, const struct settings *settings,
                          struct config_list *configs)
{
    cJSON *retries = candidates_to_retry(results->db, results->id, results->job, settings), *json;
    cJSON_ArrayForEach (json, retries) {
        struct err err;
        uint32_t *config = config_from_json(results->job, json, &err);
        db_run(results->db, "DELETE FROM candidates WHERE job = ? AND config = ?", "ij",
               results->id, json);
        if (config)
            config_list_add(configs, results->job, config);
        free(config);
    }
    cJSON_Delete(retries);
}

void results_remove_outcome(const struct results *results, enum outcome outcome)
{
    db_run(results->db, "DELETE FROM candidates WHERE job = ? AND outcome = ?", "it", results->id,
           outcome_name(outcome));
}

void results_remove_all(const struct results *results)
{
    db_run(results->db, "DELETE FROM candidates WHERE job = ?", "i", results->id);
}
