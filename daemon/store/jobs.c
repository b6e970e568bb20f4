#include "daemon/store/jobs.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/key.h"
#include "daemon/store/candidates.h"

static const double USE_RESOLUTION_S = 3600;
static const char REVISION[] = "revision";

void job_row_init_unstored(struct job_row *row)
{
    *row = (struct job_row){.summary = cJSON_CreateObject()};
}

void job_row_clear(struct job_row *row)
{
    cJSON_Delete(row->about);
    cJSON_Delete(row->summary);
    *row = (struct job_row){0};
}

struct job_id job_row_id(const struct job_row *row)
{
    struct job_id id = {""};
    memcpy(id.text, row->key.hex, sizeof id.text - 1);
    return id;
}

void job_row_drop_winner(struct job_row *row)
{
    static const char *const FOUND[] = {"best",   "ties",     "default",          "speedup",
                                        "varies", "outvoted", "reference_timing", "finalists"};
    for (size_t i = 0; i < COUNT_OF(FOUND); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(row->summary, FOUND[i]);
    json_set_flag(row->summary, "final", false);
}

bool job_row_is_settled(const struct job_row *row)
{
    return json_flag(row->summary, "final") &&
           json_integer(row->summary, "tried", -1) == row->tried;
}

int64_t jobs_by_key(struct db *db, uid_t owner, const char *key)
{
    return db_integer(db, "SELECT id FROM jobs WHERE owner = ? AND key = ?", "ut", owner, key);
}

int64_t jobs_by_prefix(struct db *db, uid_t owner, const char *prefix)
{
    if (!*prefix)
        return 0;
    sqlite3_stmt *query =
        db_query(db, "SELECT id FROM jobs WHERE owner = ?1 AND key >= ?2 AND key < ?2 || 'g'", "ut",
                 owner, prefix);
    if (!db_row(db, query))
        return 0;
    int64_t id = sqlite3_column_int64(query, 0);
    if (!db_row(db, query))
        return id;
    db_fail(db, ERR_INPUT, "more than one job's id starts with that; give more of it");
    return 0;
}

static bool has_constants(struct db *db, sqlite3_stmt *query, int column, const cJSON *wanted)
{
    if (!wanted)
        return true;
    cJSON *problem = db_json(db, query, column);
    const cJSON *constant = wanted->child, *stored;
    while (constant && (stored = json_get(problem, constant->string)) &&
           json_equal(stored, constant))
        constant = constant->next;
    cJSON_Delete(problem);
    return !constant;
}

static size_t collect(struct db *db, sqlite3_stmt *query, const cJSON *constants, int64_t *ids,
                      size_t max)
{
    size_t count = 0;
    while (count < max && db_row(db, query))
        if (has_constants(db, query, 1, constants))
            ids[count++] = sqlite3_column_int64(query, 0);
    sqlite3_reset(query);
    return count;
}

static struct digest base_key_of(const cJSON *parts)
{
    if (!json_get(parts, REVISION))
        return key_of(parts);
    cJSON *base = json_copy(parts);
    cJSON_DeleteItemFromObjectCaseSensitive(base, REVISION);
    struct digest key = key_of(base);
    cJSON_Delete(base);
    return key;
}

size_t jobs_revisions(struct db *db, uid_t owner, const cJSON *parts, int64_t *ids, size_t max)
{
    sqlite3_stmt *query =
        db_query(db, "SELECT id FROM jobs WHERE owner = ? AND base_key = ? ORDER BY id DESC", "ut",
                 owner, base_key_of(parts).hex);
    return collect(db, query, NULL, ids, max);
}

void jobs_set_revision(struct db *db, uid_t owner, cJSON *parts, int64_t id)
{
    int64_t last = id;
    if (!id && !jobs_revisions(db, owner, parts, &last, 1))
        return;
    cJSON *stored = jobs_parts(db, last);
    json_set(parts, REVISION, json_copy(json_get(stored, REVISION)));
    cJSON_Delete(stored);
    /* Each is named after the key of the one before. */
    while (!id && jobs_by_key(db, owner, key_of(parts).hex))
        json_set_string(parts, REVISION, key_of(parts).hex);
}

#define NEWEST_WHERE(test)                                                                         \
    "SELECT id, problem FROM jobs WHERE owner = ?1 AND " test " AND id != ?3"                      \
    " AND (?4 IS NULL OR instr(lower(device), lower(?4))) AND (?6 IS NULL OR problem = ?6)"        \
    " AND (NOT ?5 OR json_type(verdict, '$.best') IS NOT NULL) ORDER BY updated DESC"

/* Each has an index of its own, so that a long sweep or workload does not get slower as it goes. */
static const char *newest_sql(const struct job_filter *filter)
{
    /* All jobs of one hash have one name. */
    if (filter->job_hash && filter->problem)
        return NEWEST_WHERE("name = (SELECT name FROM jobs WHERE owner = ?1 AND job_hash = ?2)"
                            " AND problem = ?6 AND +job_hash = ?2");
    if (filter->job_hash)
        return NEWEST_WHERE("job_hash = ?2");
    if (filter->problem)
        return NEWEST_WHERE("name = ?2 AND problem = ?6");
    return filter->with_winner ? NEWEST_WHERE("name = ?2 AND instr(verdict, '\"best\"')")
                               : NEWEST_WHERE("name = ?2");
}

size_t jobs_newest(struct db *db, const struct job_filter *filter, int64_t *ids, size_t max)
{
    const char *sql = newest_sql(filter);
    sqlite3_stmt *query = db_query(
        db, sql, "utitnj", filter->owner, filter->job_hash ? filter->job_hash : filter->name,
        filter->except, filter->device, filter->with_winner, filter->problem);
    return collect(db, query, filter->constants, ids, max);
}

size_t jobs_page(struct db *db, const struct job_filter *filter, int64_t skip, int64_t *ids,
                 size_t max)
{
    sqlite3_stmt *query =
        db_query(db,
                 "SELECT id FROM jobs WHERE owner = ?1 AND (?2 IS NULL OR name = ?2)"
                 " AND (?3 IS NULL OR job_hash = ?3) ORDER BY updated DESC, id DESC"
                 " LIMIT ?4 OFFSET ?5",
                 "uttii", filter->owner, filter->name, filter->job_hash, (int64_t)max, skip);
    return collect(db, query, NULL, ids, max);
}

static void drop_failed_winner(struct db *db, struct job_row *row)
{
    const cJSON *winner = json_get(json_get(row->summary, "best"), "config");
    if (winner && candidates_has_failed(db, row->id, winner))
        job_row_drop_winner(row);
}

void jobs_load_as_stored(struct db *db, int64_t id, struct job_row *row)
{
    *row = (struct job_row){0};
    sqlite3_stmt *query = db_query(db,
                                   "SELECT key, about, verdict, tried, seconds, updated,"
                                   " exhausted FROM jobs WHERE id = ?",
                                   "i", id);
    if (!db_row(db, query))
        return;
    row->id = id;
    snprintf(row->key.hex, sizeof row->key.hex, "%s", db_text(query, 0));
    row->about = db_json(db, query, 1);
    row->summary = db_json(db, query, 2);
    row->tried = sqlite3_column_int64(query, 3);
    row->seconds = sqlite3_column_double(query, 4);
    row->updated = sqlite3_column_double(query, 5);
    row->exhausted = sqlite3_column_int(query, 6);
    sqlite3_reset(query);
}

void jobs_load(struct db *db, int64_t id, struct job_row *row)
{
    jobs_load_as_stored(db, id, row);
    drop_failed_winner(db, row);
}

cJSON *jobs_parts(struct db *db, int64_t id)
{
    sqlite3_stmt *query = db_query(db, "SELECT parts FROM jobs WHERE id = ?", "i", id);
    return db_row(db, query) ? db_json(db, query, 0) : NULL;
}

cJSON *jobs_base_parts(struct db *db, int64_t id)
{
    cJSON *parts = jobs_parts(db, id);
    cJSON_DeleteItemFromObjectCaseSensitive(parts, REVISION);
    return parts;
}

cJSON *jobs_spec(struct db *db, int64_t id)
{
    sqlite3_stmt *query = db_query(db, "SELECT spec FROM jobs WHERE id = ?", "i", id);
    return db_row(db, query) ? db_json(db, query, 0) : NULL;
}

int64_t jobs_add(struct db *db, uid_t owner, const cJSON *parts, const cJSON *about,
                 const cJSON *spec)
{
    struct digest key = key_of(parts);
    db_run(db,
           "INSERT INTO jobs (owner, key, base_key, name, job_hash, problem, device, about, parts,"
           " spec, updated, used) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)"
           " ON CONFLICT DO NOTHING",
           "uttttjtJJJd", owner, key.hex, base_key_of(parts).hex, json_string(about, "name", ""),
           json_string(about, "job_hash", ""), json_get(about, "problem"),
           json_string(json_get(about, "device"), "name", ""), about, parts, spec, clock_unix_s());
    return jobs_by_key(db, owner, key.hex);
}

void jobs_save(struct db *db, const struct job_row *row)
{
    db_run(db, "UPDATE jobs SET verdict = ?, seconds = ?, exhausted = ?, updated = ? WHERE id = ?",
           "Jdndi", row->summary, row->seconds, row->exhausted, row->updated, row->id);
}

void jobs_save_description(struct db *db, int64_t id, const cJSON *about, const cJSON *spec)
{
    db_run(db, "UPDATE jobs SET about = ?, spec = ? WHERE id = ?", "JJi", about, spec, id);
}

void jobs_save_seconds(struct db *db, int64_t id, double seconds)
{
    db_run(db, "UPDATE jobs SET seconds = ? WHERE id = ?", "di", seconds, id);
}

bool jobs_mark_used(struct db *db, int64_t id, struct err *err)
{
    struct err ignored;
    double now = clock_unix_s();
    double used = (double)db_integer(db, "SELECT used FROM jobs WHERE id = ?", "i", id);
    if (!db_check(db, err))
        return false;
    if (now - used > USE_RESOLUTION_S)
        db_run(db, "UPDATE jobs SET used = ? WHERE id = ?", "di", now, id);
    db_check(db, &ignored);
    return true;
}

int64_t jobs_count(struct db *db)
{
    return db_integer(db, "SELECT count(*) FROM jobs", "");
}

int64_t detached_add(struct db *db, uid_t owner, const cJSON *request)
{
    return db_integer(db, "INSERT INTO detached (owner, request) VALUES (?, ?) RETURNING id", "uJ",
                      owner, request);
}

void detached_remove(struct db *db, int64_t id)
{
    db_run(db, "DELETE FROM detached WHERE id = ?", "i", id);
}

void detached_drop_force(struct db *db, int64_t id)
{
    db_run(db, "UPDATE detached SET request = json_remove(request, '$.force') WHERE id = ?", "i",
           id);
}

cJSON *detached_list(struct db *db)
{
    return db_json_rows(db,
                        "SELECT '{\"id\":' || id || ',\"owner\":' || owner || ',\"request\":'"
                        " || request || '}' FROM detached ORDER BY id",
                        "");
}

bool detached_needs_file(struct db *db, uid_t owner, const char *sha256)
{
    return db_integer(db, "SELECT 1 FROM detached WHERE owner = ? AND instr(request, ?)", "ut",
                      owner, sha256);
}
