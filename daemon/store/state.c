#include "daemon/store/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "daemon/store/schema.h"

static bool take_lock(struct state *state, struct err *err)
{
    char *path = xasprintf("%s/lock", state->folder);
    state->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool taken = state->lock_fd >= 0 && flock(state->lock_fd, LOCK_EX | LOCK_NB) == 0;
    if (!taken && errno == EWOULDBLOCK)
        err_set(err, ERR_MACHINE, "another isotuned is already using the state folder %s",
                state->folder);
    else if (!taken)
        err_errno(err, ERR_MACHINE, "cannot lock %s", path);
    free(path);
    return taken;
}

bool state_init(struct state *state, const char *folder, int64_t cache_bytes, struct err *err)
{
    *state = (struct state){.lock_fd = -1};
    if (!file_make_folders(folder, 0700, err))
        return false;
    state->folder = realpath(folder, NULL);
    if (!state->folder)
        return err_errno(err, ERR_MACHINE, "%s", folder);
    if (!take_lock(state, err))
        return false;

    char *store = xasprintf("%s/results.db", state->folder);
    char *cache = xasprintf("%s/cache.db", state->folder);
    char *files = xasprintf("%s/files", state->folder);
    state->db = schema_open(store, err);
    if (state->db) {
        state->cache = cache_new(cache, cache_bytes);
        state_free_work_folder(xasprintf("%s/work", state->folder));
        state->blobs = blobs_new(files);
    }
    free(store);
    free(cache);
    free(files);
    return state->db != NULL;
}

void state_clear(struct state *state)
{
    cache_free(state->cache);
    db_free(state->db);
    if (state->lock_fd >= 0)
        close(state->lock_fd);
    blobs_free(state->blobs);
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

void state_free_work_folder(char *folder)
{
    if (folder)
        file_remove_tree(folder);
    free(folder);
}
