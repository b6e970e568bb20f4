#include "daemon/store/db.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "common/base/mem.h"

enum {
    OLDEST_SQLITE = 3037000 /* for STRICT tables */
};

struct statement {
    const char *sql;
    sqlite3_stmt *prepared;
};

struct db {
    sqlite3 *handle;
    char *path;
    struct statement *statements;
    size_t statement_count;
    struct err failure;
    bool (*keep)(void *context, struct err *err);
    void *keeper;
    int kept_changes;
};

static bool failed(const struct db *db)
{
    return db->failure.code != ERR_NONE;
}

static void note_damage(struct db *db, const char *what)
{
    if (!failed(db))
        err_set(&db->failure, ERR_MACHINE,
                "%s is corrupt (%s); it was left as it is: restore it, or move it away to start "
                "an empty one",
                db->path, what);
}

static bool succeeded(struct db *db, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        note_damage(db, sqlite3_errmsg(db->handle));
    if (failed(db))
        return false;
    int cause =
        status == SQLITE_IOERR || status == SQLITE_CANTOPEN ? sqlite3_system_errno(db->handle) : 0;
    return err_set(&db->failure, ERR_MACHINE, "%s: %s%s%s", db->path, sqlite3_errmsg(db->handle),
                   cause ? ": " : "", cause ? strerror(cause) : "");
}

struct db *db_open(const char *path, struct err *err)
{
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        err_set(err, ERR_MACHINE, "SQLite %s is too old: the store needs 3.37 or later",
                sqlite3_libversion());
        return NULL;
    }
    struct db *db = xcalloc(1, sizeof *db);
    db->path = xstrdup(path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (succeeded(db, sqlite3_open_v2(path, &db->handle, flags, NULL))) {
        sqlite3_busy_timeout(db->handle, 2000);
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        return db;
    }
    *err = db->failure;
    db_free(db);
    return NULL;
}

void db_free(struct db *db)
{
    if (!db)
        return;
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].prepared);
    sqlite3_close(db->handle);
    free(db->statements);
    free(db->path);
    free(db);
}

void db_adopt(struct db *db)
{
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

const char *db_path(const struct db *db)
{
    return db->path;
}

void db_set_keeper(struct db *db, bool (*keep)(void *context, struct err *err), void *context)
{
    db->keep = keep;
    db->keeper = context;
}

bool db_save(struct db *db, const char *path, struct err *err)
{
    struct db *copy = db_open(path, err);
    if (!copy)
        return false;
    db_adopt(copy);
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", db->handle, "main");
    int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    db_free(copy);
    if (status == SQLITE_DONE)
        return true;
    unlink(path);
    return err_set(err, ERR_MACHINE, "cannot write %s: %s", path, sqlite3_errstr(status));
}

void db_take_over(struct db *db, struct db *other)
{
    struct db old = *db;
    *db = *other;
    *other = old;
    db_set_keeper(db, old.keep, old.keeper);
    /* Closing would remove the log by its name, which is now the other's. */
    sqlite3_db_config(old.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    db_free(other);
}

static sqlite3_stmt *prepare(struct db *db, const char *sql)
{
    for (size_t i = 0; i < db->statement_count; i++)
        if (db->statements[i].sql == sql) {
            sqlite3_reset(db->statements[i].prepared);
            return db->statements[i].prepared;
        }
    sqlite3_stmt *prepared = NULL;
    if (!succeeded(db, sqlite3_prepare_v2(db->handle, sql, -1, &prepared, NULL)))
        return NULL;
    db->statements = xreallocarray(db->statements, db->statement_count + 1, sizeof *db->statements);
    db->statements[db->statement_count++] = (struct statement){sql, prepared};
    return prepared;
}

static int bind_json(sqlite3_stmt *query, int index, const cJSON *json, enum json_style style)
{
    if (!json)
        return sqlite3_bind_null(query, index);
    return sqlite3_bind_text(query, index, json_print(json, style), -1, free);
}

static int bind_one(sqlite3_stmt *query, int index, char type, va_list *args)
{
    if (type == 'i')
        return sqlite3_bind_int64(query, index, va_arg(*args, int64_t));
    if (type == 'n')
        return sqlite3_bind_int(query, index, va_arg(*args, int));
    if (type == 'u')
        return sqlite3_bind_int64(query, index, va_arg(*args, uid_t));
    if (type == 'd')
        return sqlite3_bind_double(query, index, va_arg(*args, double));
    if (type == 't')
        return sqlite3_bind_text(query, index, va_arg(*args, const char *), -1, SQLITE_TRANSIENT);
    if (type == 'b') {
        const void *data = va_arg(*args, const void *);
        return sqlite3_bind_blob64(query, index, data, va_arg(*args, size_t), SQLITE_STATIC);
    }
    return bind_json(query, index, va_arg(*args, const cJSON *),
                     type == 'j' ? JSON_CANONICAL : JSON_COMPACT);
}

static sqlite3_stmt *start(struct db *db, const char *sql, const char *types, va_list *args)
{
    sqlite3_stmt *query = failed(db) ? NULL : prepare(db, sql);
    for (int i = 0; query && types[i]; i++)
        if (!succeeded(db, bind_one(query, i + 1, types[i], args)))
            return NULL;
    return query;
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    sqlite3_stmt *query = start(db, sql, types, &args);
    va_end(args);
    return query;
}

bool db_row(struct db *db, sqlite3_stmt *query)
{
    if (!query || failed(db))
        return false;
    int status = sqlite3_step(query);
    return succeeded(db, status) && status == SQLITE_ROW;
}

int64_t db_run(struct db *db, const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    sqlite3_stmt *query = start(db, sql, types, &args);
    va_end(args);
    db_row(db, query);
    return failed(db) ? 0 : sqlite3_changes(db->handle);
}

int64_t db_integer(struct db *db, const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    sqlite3_stmt *query = start(db, sql, types, &args);
    va_end(args);
    int64_t value = db_row(db, query) ? sqlite3_column_int64(query, 0) : 0;
    /* A write that returns a row commits only here. */
    if (query)
        succeeded(db, sqlite3_reset(query));
    return value;
}

cJSON *db_json_rows(struct db *db, const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    sqlite3_stmt *query = start(db, sql, types, &args);
    va_end(args);
    cJSON *rows = cJSON_CreateArray();
    while (db_row(db, query))
        cJSON_AddItemToArray(rows, db_json(db, query, 0));
    return rows;
}

void db_script(struct db *db, const char *sql)
{
    if (!failed(db))
        succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

const char *db_text(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}

cJSON *db_json(struct db *db, sqlite3_stmt *query, int column)
{
    struct err err;
    const char *text = db_text(query, column);
    cJSON *json = json_parse(text, strlen(text), &err);
    if (cJSON_IsObject(json))
        return json;
    cJSON_Delete(json);
    note_damage(db, "a row is not a JSON object");
    return cJSON_CreateObject();
}

int64_t db_bytes(struct db *db)
{
    int64_t pages = db_integer(db, "PRAGMA page_count", "");
    pages -= db_integer(db, "PRAGMA freelist_count", "");
    return pages * db_integer(db, "PRAGMA page_size", "");
}

void db_begin(struct db *db)
{
    db_run(db, "BEGIN IMMEDIATE", "");
}

void db_fail(struct db *db, enum err_code code, const char *message)
{
    if (!failed(db))
        err_set(&db->failure, code, "%s", message);
}

bool db_check(struct db *db, struct err *err)
{
    for (size_t i = 0; i < db->statement_count; i++)
        if (sqlite3_stmt_busy(db->statements[i].prepared))
            sqlite3_reset(db->statements[i].prepared);
    if (!sqlite3_get_autocommit(db->handle))
        db_run(db, "COMMIT", "");
    bool has_changed = sqlite3_total_changes(db->handle) != db->kept_changes;
    db->kept_changes = sqlite3_total_changes(db->handle);
    if (!failed(db))
        return !has_changed || !db->keep || db->keep(db->keeper, err);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    *err = db->failure;
    db->failure.code = ERR_NONE;
    return false;
}
