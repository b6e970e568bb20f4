#include "daemon/store/concurrent.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/paths.h"
#include "daemon/store/schema.h"
#include "daemon/store/transfer.h"

/* What cannot be moved stays, for the next try. */
static void merge_store(struct db *db, const char *path)
{
    struct err err;
    struct db *other = schema_open(path, &err);
    bool is_moved = other && transfer_move(db, other, &err);
    db_free(other);
    if (is_moved && unlink(path) == 0)
        log_info("merged the results of %s", path);
    else if (!is_moved)
        log_warning("cannot merge the results of %s: %s", path, err.msg);
}

void concurrent_merge(struct state *state)
{
    bool exists = true;
    for (int number = 2; exists; number++) {
        char *folder = xasprintf(PATHS_CONCURRENT_STATE, state->folder, number);
        char *store = xasprintf("%s/results.db", folder), *lock = xasprintf("%s/lock", folder);
        exists = access(folder, F_OK) == 0;
        int fd = access(store, F_OK) == 0 ? open(lock, O_RDWR | O_CLOEXEC) : -1;
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            merge_store(state->db, store);
        if (fd >= 0)
            close(fd);
        free(lock);
        free(store);
        free(folder);
    }
}
