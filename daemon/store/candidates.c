#include "daemon/store/candidates.h"

#include <math.h>
#include <stdio.h>

/* A page of long compiler logs must not fill the daemon's memory. */
enum {
    PAGE_BYTES = 2 << 20
};

struct fingerprint candidates_fingerprint(const cJSON *record)
{
    struct fingerprint print;
    snprintf(print.binary, sizeof print.binary, "%.20s", json_string(record, "binary", ""));
    snprintf(print.launch, sizeof print.launch, "%.20s", json_string(record, "launch", ""));
    return print;
}

void candidates_put(struct db *db, int64_t job, const cJSON *record)
{
    struct fingerprint print = candidates_fingerprint(record);
    /* SQLite stores a NaN as NULL. The column `twin` marks a duplicate that did not run itself. */
    db_run(db,
           "INSERT INTO candidates (job, config, outcome, time_ms, limit_s, fingerprint, twin,"
           " record) VALUES (?1, ?2, ?3, ?4, ?5, nullif(?6, '') || ?7, ?8, ?9)"
           " ON CONFLICT (job, config) DO UPDATE SET outcome = ?3, time_ms = ?4, limit_s = ?5,"
           " fingerprint = excluded.fingerprint, twin = ?8, record = ?9",
           "ijtddttnJ", job, json_get(record, "config"), json_string(record, "outcome", ""),
           json_number(record, "time_ms", NAN), json_number(record, "limit_s", NAN), print.binary,
           print.launch, json_get(record, "same_as") != NULL, record);
}

cJSON *candidates_get(struct db *db, int64_t job, const cJSON *config)
{
    sqlite3_stmt *query = db_query(db, "SELECT record FROM candidates WHERE job = ? AND config = ?",
                                   "ij", job, config);
    cJSON *record = db_row(db, query) ? db_json(db, query, 0) : NULL;
    sqlite3_reset(query);
    return record;
}

bool candidates_has_failed(struct db *db, int64_t job, const cJSON *config)
{
    return db_integer(db,
                      "SELECT outcome != 'ok' OR EXISTS (SELECT 1 FROM candidates WHERE job = ?1"
                      " AND fingerprint = own.fingerprint AND twin = 0 AND outcome != 'ok'"
                      " AND limit_s IS NULL) FROM candidates AS own WHERE job = ?1 AND config = ?2",
                      "ij", job, config);
}

cJSON *candidates_to_retry(struct db *db, int64_t job, const struct job *limits,
                           const struct settings *settings)
{
    return db_json_rows(
        db,
        "SELECT config FROM candidates WHERE job = ?1 AND outcome = 'timeout' AND limit_s < ?2"
        " UNION ALL"
        " SELECT config FROM candidates WHERE job = ?1 AND outcome = 'compile_timeout'"
        " AND limit_s < ?3"
        " UNION ALL"
        " SELECT config FROM candidates WHERE job = ?1 AND outcome IN ('out_of_memory', "
        "'over_limit')"
        " AND json_extract(record, '$.limit_bytes') < iif(outcome = 'over_limit', ?5, ?4)"
        " UNION ALL"
        " SELECT config FROM candidates WHERE job = ?1 AND outcome = 'crash'"
        " AND NOT EXISTS (SELECT 1 FROM candidates WHERE job = ?1 AND outcome = 'ok')"
        " AND json_extract(record, '$.general')",
        "iddii", job, limits->run_seconds, limits->compile_seconds, settings->worker_memory,
        settings->worker_scratch);
}

cJSON *candidates_page(struct db *db, int64_t job, int64_t *after, int count)
{
    sqlite3_stmt *query =
        db_query(db, "SELECT id, record FROM candidates WHERE job = ? AND id > ? ORDER BY id", "ii",
                 job, *after);
    cJSON *records = cJSON_CreateArray();
    for (int bytes = 0; db_row(db, query); count--) {
        if (count == 0 || bytes > PAGE_BYTES) {
            sqlite3_reset(query);
            return records;
        }
        *after = sqlite3_column_int64(query, 0);
        bytes += sqlite3_column_bytes(query, 1);
        cJSON_AddItemToArray(records, db_json(db, query, 1));
    }
    *after = 0;
    return records;
}

int64_t candidates_count(struct db *db, int64_t job, enum outcome outcome)
{
    return db_integer(db, "SELECT count(*) FROM candidates WHERE job = ? AND outcome = ?", "it",
                      job, outcome_name(outcome));
}

bool candidates_failures_match(struct db *db, int64_t job, const cJSON *counts)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (outcome != OUTCOME_OK &&
            candidates_count(db, job, outcome) != json_integer(counts, outcome_name(outcome), 0))
            return false;
    return true;
}

static cJSON *failure_groups(struct db *db, int64_t job)
{
    /* With min(), SQLite takes the bare columns from the row that has the minimum. */
    sqlite3_stmt *query =
        db_query(db,
                 "SELECT outcome, count(*) AS size, json_extract(record, '$.detail'), config,"
                 " min(id) FROM candidates WHERE job = ? AND outcome != 'ok' GROUP BY outcome,"
                 " iif(outcome = 'compile_error' OR json_extract(record, '$.general'),"
                 " json_extract(record, '$.detail'), json_extract(record, '$.failed_at'))"
                 " ORDER BY size DESC, outcome LIMIT 32",
                 "i", job);
    cJSON *groups = cJSON_CreateArray();
    while (db_row(db, query)) {
        cJSON *group = cJSON_CreateObject();
        json_set_string(group, "outcome", db_text(query, 0));
        json_set_integer(group, "count", sqlite3_column_int64(query, 1));
        json_set_string(group, "detail", db_text(query, 2));
        json_set(group, "config", db_json(db, query, 3));
        cJSON_AddItemToArray(groups, group);
    }
    return groups;
}

void candidates_summarise(struct db *db, int64_t job, cJSON *answer)
{
    sqlite3_stmt *query = db_query(db,
                                   "SELECT outcome, count(*) FROM candidates WHERE job = ?"
                                   " GROUP BY outcome ORDER BY outcome != 'ok', 2 DESC, 1",
                                   "i", job);
    cJSON *counts = json_set(answer, "counts", cJSON_CreateObject());
    int64_t tried = 0;
    while (db_row(db, query)) {
        json_set_integer(counts, db_text(query, 0), sqlite3_column_int64(query, 1));
        tried += sqlite3_column_int64(query, 1);
    }
    json_set_integer(answer, "tried", tried);
    json_set(answer, "failures", failure_groups(db, job));
}
