#include "daemon/store/schema.h"

#include <string.h>

enum {
    APPLICATION_ID = 0x69736f74, /* "isot" */
    /* A check reads every page. In a larger store, damage is reported when it is met. */
    CHECKED_BYTES = 256 << 20,
};

/* Entry N takes a store from version N to N + 1. A released entry never changes. */
static const char *const MIGRATIONS[STORE_VERSION] = {
    "CREATE TABLE jobs ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL, key TEXT NOT NULL,"
    "  name TEXT NOT NULL, job_hash TEXT NOT NULL, problem TEXT NOT NULL, device TEXT NOT NULL,"
    "  tried INTEGER NOT NULL DEFAULT 0, seconds REAL NOT NULL DEFAULT 0,"
    "  exhausted INTEGER NOT NULL DEFAULT 0, updated REAL NOT NULL, used REAL NOT NULL,"
    "  about TEXT NOT NULL, verdict TEXT NOT NULL DEFAULT '{}',"
    "  parts TEXT NOT NULL, spec TEXT NOT NULL, UNIQUE (owner, key)) STRICT;"
    "CREATE INDEX jobs_by_name ON jobs (owner, name, updated);"
    "CREATE INDEX jobs_by_time ON jobs (owner, updated);"
    "CREATE INDEX jobs_by_problem ON jobs (owner, name, problem, updated);"
    "CREATE INDEX jobs_by_hash ON jobs (owner, job_hash, updated);"
    "CREATE TABLE candidates ("
    "  id INTEGER PRIMARY KEY, job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "  config TEXT NOT NULL, outcome TEXT NOT NULL, time_ms REAL, limit_s REAL,"
    "  fingerprint TEXT, twin INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (job, config)) STRICT;"
    "CREATE INDEX candidates_in_order ON candidates (job);"
    "CREATE INDEX candidates_by_time ON candidates (job, outcome, time_ms);"
    "CREATE INDEX candidates_by_code ON candidates (job, fingerprint, twin);"
    "CREATE TRIGGER count_in AFTER INSERT ON candidates"
    "  BEGIN UPDATE jobs SET tried = tried + 1 WHERE id = new.job; END;"
    "CREATE TRIGGER count_out AFTER DELETE ON candidates"
    "  BEGIN UPDATE jobs SET tried = tried - 1, exhausted = 0 WHERE id = old.job; END;"
    "CREATE TABLE detached ("
    "  id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, request TEXT NOT NULL) STRICT;"
    "PRAGMA application_id = 0x69736f74; PRAGMA user_version = 1;",

    "ALTER TABLE jobs ADD COLUMN base_key TEXT NOT NULL DEFAULT '';"
    "UPDATE jobs SET base_key = key;"
    "CREATE INDEX jobs_by_base_key ON jobs (owner, base_key);"
    "CREATE INDEX winners_by_name ON jobs (owner, name, updated) WHERE instr(verdict, '\"best\"');"
    "CREATE TABLE dependencies ("
    "  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, name TEXT NOT NULL,"
    "  digest TEXT NOT NULL, imported INTEGER NOT NULL, PRIMARY KEY (job, name, digest))"
    "  STRICT, WITHOUT ROWID;"
    "PRAGMA user_version = 2;",
};

static bool check_pages(struct db *db, struct err *err)
{
    if (db_bytes(db) > CHECKED_BYTES)
        return db_check(db, err);
    sqlite3_stmt *query = db_query(db, "PRAGMA quick_check(1)", "");
    bool sound = db_row(db, query) && !strcmp(db_text(query, 0), "ok");
    return db_check(db, err) &&
           (sound || err_set(err, ERR_MACHINE,
                             "%s is corrupt; it was left as it is: restore it, or move it away to "
                             "start an empty one",
                             db_path(db)));
}

static bool read_version(struct db *db, int64_t *version, struct err *err)
{
    *version = db_integer(db, "PRAGMA user_version", "");
    int64_t application = db_integer(db, "PRAGMA application_id", "");
    bool empty = !*version && !db_integer(db, "SELECT count(*) FROM sqlite_master", "");
    if (!db_check(db, err))
        return false;
    if (application == APPLICATION_ID && *version > STORE_VERSION)
        return err_set(err, ERR_MACHINE,
                       "%s has format version %lld, from a newer isotune (this one reads up to "
                       "%d); it was left as it is: upgrade isotune",
                       db_path(db), (long long)*version, STORE_VERSION);
    if (!empty && (application != APPLICATION_ID || *version < 1))
        return err_set(err, ERR_MACHINE, "%s is not an isotune store; it was left as it is",
                       db_path(db));
    return true;
}

static bool migrate(struct db *db, int64_t version, struct err *err)
{
    db_adopt(db);
    if (version == 0)
        db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    /* NORMAL survives any death of the process; a power cut may lose the last few commits. */
    db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                  "PRAGMA journal_size_limit = 8388608; PRAGMA foreign_keys = ON;"
                  "PRAGMA temp_store = MEMORY");
    if (version < STORE_VERSION)
        db_begin(db);
    for (; version < STORE_VERSION; version++)
        db_script(db, MIGRATIONS[version]);
    return db_check(db, err);
}

struct db *schema_open(const char *path, struct err *err)
{
    struct db *db = db_open(path, err);
    int64_t version = 0;
    if (db && read_version(db, &version, err) && check_pages(db, err) && migrate(db, version, err))
        return db;
    db_free(db);
    return NULL;
}
