#include "daemon/store/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/store/db.h"

enum {
    CACHE_VERSION = 1,
    MAX_CODE_BYTES = 16 << 20,
    MAX_DIGESTS = 100000
};

struct cache {
    struct db *db; /* NULL if there can be none */
    int64_t bytes, max_bytes;
    bool is_in_batch;
};

static bool check(struct cache *cache)
{
    struct err err;
    if (db_check(cache->db, &err))
        return true;
    log_warning("binary cache: %s", err.msg);
    return false;
}

static bool open_file(struct cache *cache, const char *path)
{
    struct err err;
    cache->db = db_open(path, &err);
    if (!cache->db)
        return false;
    db_adopt(cache->db);
    int64_t version = db_integer(cache->db, "PRAGMA user_version", "");
    db_script(cache->db,
              "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
              "PRAGMA journal_size_limit = 8388608;"
              "CREATE TABLE IF NOT EXISTS binaries (owner INTEGER, key TEXT, used REAL,"
              " bytes INTEGER, sha256 TEXT, result TEXT, code BLOB, UNIQUE (owner, key));"
              "CREATE INDEX IF NOT EXISTS by_use ON binaries (used, bytes);"
              "CREATE TABLE IF NOT EXISTS digests (owner INTEGER, path TEXT, stamp BLOB,"
              " sha256 TEXT, UNIQUE (owner, path));"
              "PRAGMA user_version = 1");
    cache->bytes = db_integer(cache->db, "SELECT sum(bytes) FROM binaries", "");
    if (db_check(cache->db, &err) && (version == 0 || version == CACHE_VERSION))
        return true;
    db_free(cache->db);
    cache->db = NULL;
    cache->bytes = 0;
    return false;
}

struct cache *cache_new(const char *path, int64_t max_bytes)
{
    struct cache *cache = xcalloc(1, sizeof *cache);
    cache->max_bytes = max_bytes;
    if (!open_file(cache, path) && (unlink(path) != 0 || !open_file(cache, path)))
        log_warning("cannot use %s; every config will be compiled afresh", path);
    cache_trim(cache, max_bytes);
    return cache;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    db_free(cache->db);
    free(cache);
}

static void forget(struct cache *cache, int64_t row)
{
    cache->bytes -=
        db_integer(cache->db, "DELETE FROM binaries WHERE rowid = ? RETURNING bytes", "i", row);
}

cJSON *cache_get(struct cache *cache, uid_t owner, const struct digest *key, int *fd)
{
    if (!cache->db)
        return NULL;
    sqlite3_stmt *query = db_query(
        cache->db, "SELECT rowid, sha256, result, code FROM binaries WHERE owner = ? AND key = ?",
        "ut", owner, key->hex);
    cJSON *result = NULL;
    if (db_row(cache->db, query)) {
        int64_t row = sqlite3_column_int64(query, 0);
        const void *code = sqlite3_column_blob(query, 3);
        size_t size = (size_t)sqlite3_column_bytes(query, 3);
        struct err err;
        /* The driver takes no length with a cubin, so a damaged one must never reach it. */
        bool intact = code && !strcmp(digest_of(code, size).hex, db_text(query, 1));
        if (intact && (*fd = file_in_memory("binary", code, size, &err)) >= 0)
            result = db_json(cache->db, query, 2);
        sqlite3_reset(query);
        if (intact)
            db_run(cache->db, "UPDATE binaries SET used = ? WHERE rowid = ?", "di", clock_unix_s(),
                   row);
        else
            forget(cache, row);
    }
    if (check(cache) || !result)
        return result;
    close(*fd);
    *fd = -1;
    cJSON_Delete(result);
    return NULL;
}

void cache_put(struct cache *cache, uid_t owner, const struct digest *key, const cJSON *result,
               int fd)
{
    struct buf code = {0};
    struct err err;
    char *text = json_print(result, JSON_COMPACT);
    bool is_read = cache->db && file_read_fd(fd, MAX_CODE_BYTES, &code, &err);
    /* With its dependencies, the result may be larger than the code. */
    int64_t bytes = (int64_t)(code.len + strlen(text));
    if (is_read && bytes <= cache->max_bytes) {
        forget(cache,
               db_integer(cache->db, "SELECT rowid FROM binaries WHERE owner = ? AND key = ?", "ut",
                          owner, key->hex));
        cache_trim(cache, cache->max_bytes - bytes);
        int64_t added =
            db_run(cache->db, "INSERT OR IGNORE INTO binaries VALUES (?, ?, ?, ?, ?, ?, ?)",
                   "utdittb", owner, key->hex, clock_unix_s(), bytes,
                   digest_of(code.data, code.len).hex, text, code.data, code.len);
        if (check(cache) && added)
            cache->bytes += bytes;
    }
    free(text);
    buf_clear(&code);
}

int64_t cache_trim(struct cache *cache, int64_t max_bytes)
{
    int64_t removed = 0, row = 0;
    if (!cache->db || cache->bytes <= max_bytes)
        return 0;
    int64_t before = cache->bytes;
    db_begin(cache->db);
    while (cache->bytes > max_bytes &&
           (row = db_integer(cache->db, "SELECT rowid FROM binaries ORDER BY used LIMIT 1", ""))) {
        forget(cache, row);
        removed++;
    }
    if (check(cache))
        return removed;
    cache->bytes = before;
    return 0;
}

void cache_resize(struct cache *cache, int64_t max_bytes)
{
    cache->max_bytes = max_bytes;
    cache_trim(cache, max_bytes);
}

int64_t cache_bytes(const struct cache *cache)
{
    return cache->bytes;
}

struct stamp {
    int64_t facts[7];
};

/* The time of the last change is among them, because no program can set that back. */
static struct stamp stamp_of(const struct stat *about)
{
    return (struct stamp){{(int64_t)about->st_dev, (int64_t)about->st_ino, about->st_size,
                           about->st_mtim.tv_sec, about->st_mtim.tv_nsec, about->st_ctim.tv_sec,
                           about->st_ctim.tv_nsec}};
}

bool cache_get_digest(struct cache *cache, uid_t owner, const char *path, const struct stat *about,
                      struct digest *digest)
{
    if (!cache->db)
        return false;
    struct stamp stamp = stamp_of(about);
    sqlite3_stmt *query =
        db_query(cache->db, "SELECT sha256 FROM digests WHERE owner = ? AND path = ? AND stamp = ?",
                 "utb", owner, path, &stamp, sizeof stamp);
    bool found = db_row(cache->db, query);
    if (found)
        snprintf(digest->hex, sizeof digest->hex, "%s", db_text(query, 0));
    return (cache->is_in_batch || check(cache)) && found;
}

void cache_put_digest(struct cache *cache, uid_t owner, const char *path, const struct stat *about,
                      const struct digest *digest)
{
    if (!cache->db)
        return;
    struct stamp stamp = stamp_of(about);
    int64_t row =
        db_integer(cache->db, "INSERT OR REPLACE INTO digests VALUES (?, ?, ?, ?) RETURNING rowid",
                   "utbt", owner, path, &stamp, sizeof stamp, digest->hex);
    db_run(cache->db, "DELETE FROM digests WHERE rowid <= ?", "i", row - MAX_DIGESTS);
    if (!cache->is_in_batch)
        check(cache);
}

void cache_begin(struct cache *cache)
{
    cache->is_in_batch = true;
    if (cache->db)
        db_run(cache->db, "BEGIN", "");
}

void cache_end(struct cache *cache)
{
    cache->is_in_batch = false;
    if (cache->db)
        check(cache);
}
