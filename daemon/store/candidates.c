#include "daemon/store/candidates.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A page of long compiler logs must not fill the daemon's memory. */
enum {
    PAGE_BYTES = 2 << 20
};

struct fingerprint {
    char text[41]; /* empty where a record has no binary */
};

static struct fingerprint fingerprint_of(const cJSON *record)
{
    struct fingerprint print = {""};
    const char *binary = json_string(record, "binary", NULL);
    if (binary)
        snprintf(print.text, sizeof print.text, "%.20s%.20s", binary,
                 json_string(record, "launch", ""));
    return print;
}

static cJSON *first_record(struct db *db, sqlite3_stmt *query)
{
    cJSON *record = db_row(db, query) ? db_json(db, query, 0) : NULL;
    sqlite3_reset(query);
    return record;
}

void candidates_put(struct db *db, int64_t job, const cJSON *record)
{
    struct fingerprint print = fingerprint_of(record);
    /* SQLite stores a NaN as NULL. */
    db_run(db,
           "INSERT INTO candidates (job, config, outcome, time_ms, limit_s, fingerprint, twin,"
           " record) VALUES (?1, ?2, ?3, ?4, ?5, nullif(?6, ''), ?7, ?8) ON CONFLICT (job, config)"
           " DO UPDATE SET outcome = ?3, time_ms = ?4, limit_s = ?5, fingerprint = nullif(?6, ''),"
           " twin = ?7, record = ?8",
           "ijtddtnJ", job, json_get(record, "config"), json_string(record, "outcome", ""),
           json_number(record, "time_ms", NAN), json_number(record, "limit_s", NAN), print.text,
           json_get(record, "same_as") != NULL, record);
}

cJSON *candidates_get(struct db *db, int64_t job, const cJSON *config)
{
    return first_record(db,
                        db_query(db, "SELECT record FROM candidates WHERE job = ? AND config = ?",
                                 "ij", job, config));
}

bool candidates_has(struct db *db, int64_t job, const cJSON *config)
{
    return db_integer(db, "SELECT 1 FROM candidates WHERE job = ? AND config = ?", "ij", job,
                      config);
}

bool candidates_has_failed(struct db *db, int64_t job, const cJSON *config)
{
    return db_integer(db,
                      "SELECT outcome != 'ok' OR EXISTS (SELECT 1 FROM candidates WHERE job = ?1"
                      " AND fingerprint = own.fingerprint AND twin = 0 AND outcome != 'ok'"
                      " AND limit_s IS NULL) FROM candidates AS own WHERE job = ?1 AND config = ?2",
                      "ij", job, config);
}

bool candidates_are_twins(const cJSON *a, const cJSON *b)
{
    struct fingerprint first = fingerprint_of(a), second = fingerprint_of(b);
    return *first.text && !strcmp(first.text, second.text);
}

cJSON *candidates_original(struct db *db, int64_t job, const cJSON *record)
{
    struct fingerprint print = fingerprint_of(record);
    return first_record(
        db,
        db_query(db, "SELECT record FROM candidates WHERE job = ? AND fingerprint = ? AND twin = 0",
                 "it", job, print.text));
}

cJSON *candidates_family(struct db *db, int64_t job, const cJSON *record)
{
    struct fingerprint print = fingerprint_of(record);
    return db_json_rows(db,
                        "SELECT record FROM candidates WHERE job = ?1 AND fingerprint = ?2"
                        " UNION SELECT record FROM candidates WHERE job = ?1 AND config = ?3",
                        "itj", job, print.text, json_get(record, "config"));
}

cJSON *candidates_contradicted(struct db *db, int64_t job)
{
    /* The + keeps SQLite from going through all working records for each failure. */
    return db_json_rows(db,
                        "SELECT record FROM candidates AS failed WHERE job = ?1 AND twin = 0"
                        " AND outcome != 'ok' AND limit_s IS NULL AND EXISTS (SELECT 1"
                        " FROM candidates WHERE job = ?1 AND fingerprint = failed.fingerprint"
                        " AND +outcome = 'ok')",
                        "i", job);
}

void candidates_remove(struct db *db, int64_t job, const cJSON *config)
{
    db_run(db, "DELETE FROM candidates WHERE job = ? AND config = ?", "ij", job, config);
}

void candidates_remove_outcome(struct db *db, int64_t job, enum outcome outcome)
{
    db_run(db, "DELETE FROM candidates WHERE job = ? AND outcome = ?", "it", job,
           outcome_name(outcome));
}

void candidates_remove_all(struct db *db, int64_t job)
{
    db_run(db, "DELETE FROM candidates WHERE job = ?", "i", job);
}

cJSON *candidates_to_retry(struct db *db, int64_t job, const struct job *limits)
{
    return db_json_rows(
        db,
        "SELECT config FROM candidates WHERE job = ?1 AND outcome = 'timeout' AND limit_s < ?2"
        " UNION ALL"
        " SELECT config FROM candidates WHERE job = ?1 AND outcome = 'compile_timeout'"
        " AND limit_s < ?3"
        " UNION ALL"
        " SELECT config FROM candidates WHERE job = ?1 AND outcome = 'crash'"
        " AND NOT EXISTS (SELECT 1 FROM candidates WHERE job = ?1 AND outcome = 'ok')"
        " AND json_extract(record, '$.general')",
        "idd", job, limits->run_seconds, limits->compile_seconds);
}

cJSON *candidates_fastest(struct db *db, int64_t job, int count)
{
    return db_json_rows(db,
                        "SELECT record FROM candidates WHERE job = ? AND outcome = 'ok'"
                        " AND NOT twin AND json_type(record, '$.excluded') IS NULL"
                        " ORDER BY time_ms LIMIT ?",
                        "in", job, count);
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

void candidates_each(struct db *db, int64_t job,
                     void (*visit)(void *context, const cJSON *config, double time_ms,
                                   bool is_twin),
                     void *context)
{
    sqlite3_stmt *query = db_query(
        db,
        "SELECT config, outcome = 'ok', time_ms, twin FROM candidates WHERE job = ? ORDER BY id",
        "i", job);
    while (db_row(db, query)) {
        cJSON *config = db_json(db, query, 0);
        visit(context, config,
              sqlite3_column_int(query, 1) ? sqlite3_column_double(query, 2) : INFINITY,
              sqlite3_column_int(query, 3));
        cJSON_Delete(config);
    }
}

bool candidates_failures_match(struct db *db, int64_t job, const cJSON *counts)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (outcome != OUTCOME_OK &&
            db_integer(db, "SELECT count(*) FROM candidates WHERE job = ? AND outcome = ?", "it",
                       job,
                       outcome_name(outcome)) != json_integer(counts, outcome_name(outcome), 0))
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
                 " json_extract(record, '$.detail'), '') ORDER BY size DESC, outcome LIMIT 32",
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
