#include "daemon/store/state.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/store/schema.h"

static const char STORE[] = "results.db";
static const char *const SUFFIXES[STORE_FILE_COUNT] = {"", "-wal", "-shm"};

static char *path_of(const struct state *state, const char *name, const char *suffix)
{
    return xasprintf("%s/%s%s", state->folder, name, suffix);
}

static struct file_id id_of(const struct state *state, const char *name, const char *suffix)
{
    char *path = path_of(state, name, suffix);
    struct stat about;
    bool is_there = stat(path, &about) == 0;
    free(path);
    return is_there ? (struct file_id){about.st_dev, about.st_ino} : (struct file_id){0};
}

static bool is_in_place(const struct state *state, const char *name, const char *suffix,
                        struct file_id own)
{
    struct file_id found = id_of(state, name, suffix);
    return found.device == own.device && found.inode == own.inode;
}

static bool take_lock(struct state *state, struct err *err)
{
    char *path = path_of(state, "lock", "");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool taken = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    state->must_stop = !taken && errno == EWOULDBLOCK;
    if (state->must_stop)
        err_set(err, ERR_MACHINE, "another isotuned is already using the state folder %s",
                state->folder);
    else if (!taken)
        err_errno(err, ERR_MACHINE, "cannot lock %s", path);
    int unused = taken ? state->lock_fd : fd;
    if (unused >= 0)
        close(unused);
    if (taken) {
        state->lock_fd = fd;
        state->lock = id_of(state, "lock", "");
    }
    free(path);
    return taken;
}

static struct db *open_store(struct state *state, struct err *err)
{
    char *path = path_of(state, STORE, "");
    struct db *db = schema_open(path, err);
    for (size_t i = 0; db && i < COUNT_OF(SUFFIXES); i++)
        state->store[i] = id_of(state, STORE, SUFFIXES[i]);
    free(path);
    return db;
}

static void open_cache(struct state *state)
{
    char *path = path_of(state, "cache.db", "");
    cache_free(state->cache);
    state->cache = cache_new(path, state->cache_limit);
    free(path);
}

static bool store_is_in_place(const struct state *state)
{
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        if (!is_in_place(state, STORE, SUFFIXES[i], state->store[i]))
            return false;
    return true;
}

/* Clears the store's names: what is ours goes, and what is not gets the name `aside`. */
static bool make_way(const struct state *state, const char *aside, struct err *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(SUFFIXES); i++) {
        char *from = path_of(state, STORE, SUFFIXES[i]), *to = path_of(state, aside, SUFFIXES[i]);
        int status = is_in_place(state, STORE, SUFFIXES[i], state->store[i]) ? unlink(from)
                                                                             : rename(from, to);
        ok = status == 0 || errno == ENOENT || err_errno(err, ERR_MACHINE, "cannot move %s", from);
        free(from);
        free(to);
    }
    return ok;
}

static bool put_store_back(struct state *state, const char *saved, const char *aside,
                           struct err *err)
{
    char *path = path_of(state, STORE, "");
    bool is_back =
        db_save(state->db, saved, err) && make_way(state, aside, err) &&
        (rename(saved, path) == 0 || err_errno(err, ERR_MACHINE, "cannot make %s", path));
    struct db *db = is_back ? open_store(state, err) : NULL;
    free(path);
    if (!db)
        return false;
    db_take_over(state->db, db);
    bool has_found = id_of(state, aside, "").inode;
    free(state->notice);
    state->notice =
        xasprintf("the store in %s was %s under the daemon, which wrote its own back%s%s",
                  state->folder, has_found ? "replaced" : "deleted",
                  has_found ? " and kept the other as " : "", has_found ? aside : "");
    log_warning("%s", state->notice);
    open_cache(state);
    blobs_recount(state->blobs);
    return true;
}

/* A place outside the state folder, for a daemon that may not make that again. NULL if none. */
static char *rescue_path(void)
{
    const char *folder = getenv("ISOTUNE_RESCUE_DIR");
    return folder && *folder ? xasprintf("%s/%s", folder, STORE) : NULL;
}

static char *dated_name(const char *word)
{
    return xasprintf("%s.%s-%.3f", STORE, word, clock_unix_s());
}

static bool take_rescued_store(const struct state *state, struct err *err)
{
    char *from = rescue_path();
    bool ok = true;
    if (from && access(from, F_OK) == 0) {
        char *name = id_of(state, STORE, "").inode ? dated_name("saved") : xstrdup(STORE);
        char *to = path_of(state, name, "");
        struct db *rescued = schema_open(from, err);
        ok = rescued && db_save(rescued, to, err);
        db_free(rescued);
        if (ok && unlink(from) == 0)
            log_warning("the results that were rescued to %s are now in %s", from, to);
        free(to);
        free(name);
    }
    free(from);
    return ok;
}

static bool restore(struct state *state, struct err *err)
{
    char *name = dated_name("saved"), *saved = path_of(state, name, "");
    char *aside = dated_name("found"), *rescue = rescue_path();
    bool ok = file_make_folders(state->folder, 0700, err) &&
              (is_in_place(state, "lock", "", state->lock) || take_lock(state, err)) &&
              (store_is_in_place(state) || put_store_back(state, saved, aside, err));
    const char *refuge = state->must_stop ? saved : rescue;
    struct err cause = ok ? (struct err){0} : *err;
    if (!ok && refuge && db_save(state->db, refuge, err)) {
        err_set(err, ERR_MACHINE, "%s; this daemon's results are in %s", cause.msg, refuge);
        state->must_stop = true;
    }
    free(name);
    free(saved);
    free(aside);
    free(rescue);
    return ok || err_prefix(err, "the state folder %s was deleted or replaced", state->folder);
}

bool state_keep(struct state *state, struct err *err)
{
    if (state->must_stop) {
        *err = state->trouble;
        return false;
    }
    if ((is_in_place(state, "lock", "", state->lock) && store_is_in_place(state)) ||
        restore(state, err)) {
        state->trouble.code = ERR_NONE;
        return true;
    }
    err->code = ERR_MACHINE;
    if (!state->trouble.code || state->must_stop)
        log_error("%s", err->msg);
    state->trouble = *err;
    return false;
}

static bool on_change(void *state, struct err *err)
{
    return state_keep(state, err);
}

bool state_init(struct state *state, const char *folder, int64_t cache_bytes, struct err *err)
{
    *state = (struct state){.lock_fd = -1, .cache_limit = cache_bytes};
    if (!file_make_folders(folder, 0700, err))
        return false;
    state->folder = realpath(folder, NULL);
    if (!state->folder)
        return err_errno(err, ERR_MACHINE, "%s", folder);
    if (!take_lock(state, err) || !take_rescued_store(state, err) ||
        !(state->db = open_store(state, err)))
        return false;
    db_set_keeper(state->db, on_change, state);
    open_cache(state);
    char *work = path_of(state, "work", ""), *files = path_of(state, "files", "");
    file_remove_tree(work);
    free(work);
    state->blobs = blobs_new(files);
    free(files);
    return true;
}

void state_clear(struct state *state)
{
    struct err err;
    if (state->db)
        state_keep(state, &err);
    cache_free(state->cache);
    db_free(state->db);
    if (state->lock_fd >= 0)
        close(state->lock_fd);
    blobs_free(state->blobs);
    free(state->notice);
    free(state->folder);
}

char *state_new_work_folder(struct state *state, const char *parent, uid_t owner,
                            const cJSON *files, struct err *err)
{
    /* With the pid, a worker of a daemon that was killed a moment ago cannot write here. */
    char *folder = xasprintf("%s/%s/%d-%lu", parent ? parent : state->folder,
                             parent ? "files" : "work", getpid(), ++state->work_count);
    char *snapshot = xasprintf("%s/files", folder), *scratch = xasprintf("%s/scratch", folder);
    if (!file_make_folders(scratch, 0700, err) ||
        !blobs_lay_out(state->blobs, owner, files, snapshot, err)) {
        state_free_work_folder(folder);
        folder = NULL;
    }
    free(snapshot);
    free(scratch);
    return folder;
}

/* What may be removed on the loop: some 500 small files, or 128 MiB. */
enum {
    QUICK_BLOCKS = 1 << 18,
    BLOCKS_PER_ENTRY = 1 << 9
};
static int64_t blocks_seen; /* nftw passes no context */

static int is_too_much(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)path, (void)place;
    blocks_seen += BLOCKS_PER_ENTRY + (kind == FTW_F ? about->st_blocks : 0);
    return kind == FTW_DNR || blocks_seen > QUICK_BLOCKS;
}

static void remove_on_thread(uv_work_t *request)
{
    file_remove_tree(request->data);
}

static void on_removed(uv_work_t *request, int status)
{
    (void)status;
    free(request->data);
    free(request);
}

void state_free_work_folder(char *folder)
{
    blocks_seen = 0;
    if (folder && nftw(folder, is_too_much, 8, FTW_PHYS | FTW_MOUNT) > 0) {
        uv_work_t request = {.data = folder};
        uv_queue_work(uv_default_loop(), xmemdup(&request, sizeof request), remove_on_thread,
                      on_removed);
        return;
    }
    if (folder)
        file_remove_tree(folder);
    free(folder);
}
