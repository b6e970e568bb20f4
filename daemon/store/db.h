/* SQLite with cached statements and one error check for a whole sequence of calls. */
#ifndef ISOTUNE_DAEMON_STORE_DB_H
#define ISOTUNE_DAEMON_STORE_DB_H

#include <sqlite3.h>
#include <stdint.h>

#include "common/base/json.h"

/*
 * After a failure every call does nothing and finds no rows, until db_check reports it.
 *
 * `sql` must be a literal. `types` has one letter for each argument: i int64_t, n int, u uid_t,
 * d double, t text, j a cJSON in canonical form, J a cJSON as it is, b a pointer and a size_t.
 */
struct db;

struct db *db_open(const char *path, struct err *err);
void db_free(struct db *db);
/* Says that the file is ours and sound. Until then, closing does not fold its log into it. */
void db_adopt(struct db *db);
const char *db_path(const struct db *db);
/* `keep` follows each sequence that changed rows, and fails it if they would not last. */
void db_set_keeper(struct db *db, bool (*keep)(void *context, struct err *err), void *context);
/* Writes all that is committed to a new file, also if its own files have been deleted. */
bool db_save(struct db *db, const char *path, struct err *err);
/* Between sequences: goes on with the file of `other`, which it frees, and leaves its own alone. */
void db_take_over(struct db *db, struct db *other);

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);
bool db_row(struct db *db, sqlite3_stmt *query);
/* Returns how many rows changed. */
int64_t db_run(struct db *db, const char *sql, const char *types, ...);
/* The first column of the first row, or 0. */
int64_t db_integer(struct db *db, const char *sql, const char *types, ...);
/* An array of the JSON in the first column of every row. */
cJSON *db_json_rows(struct db *db, const char *sql, const char *types, ...);
void db_script(struct db *db, const char *sql);

/* Never NULL. */
const char *db_text(sqlite3_stmt *query, int column);
/* Never NULL: text that is not a JSON object is a failure, and gives an empty object. */
cJSON *db_json(struct db *db, sqlite3_stmt *query, int column);
/* The bytes in use, without free pages. */
int64_t db_bytes(struct db *db);

void db_begin(struct db *db);
/* Makes the next db_check roll back and report `message`. */
void db_fail(struct db *db, enum err_code code, const char *message);
/* Ends the sequence: commits or rolls back an open transaction, and reports the first failure. */
bool db_check(struct db *db, struct err *err);

#endif
