/* The state folder: the results store, the binary cache, uploaded files and work folders. */
#ifndef ISOTUNE_DAEMON_STORE_STATE_H
#define ISOTUNE_DAEMON_STORE_STATE_H

#include "daemon/store/blobs.h"
#include "daemon/store/cache.h"
#include "daemon/store/db.h"

struct state {
    char *folder; /* absolute */
    struct blobs *blobs;
    struct db *db;
    struct cache *cache;
    int lock_fd;
    unsigned long work_count;
};

/* Refuses a folder that another daemon holds. Clear the state whether or not this succeeds. */
bool state_init(struct state *state, const char *folder, int64_t cache_bytes, struct err *err);
void state_clear(struct state *state);

/*
 * A new folder with a snapshot in `files` and an empty `scratch`, or NULL. With a `parent` work
 * folder, it is made inside that one's snapshot, where the parent's confined workers can read it.
 */
char *state_new_work_folder(struct state *state, const char *parent, uid_t owner,
                            const cJSON *files, struct err *err);
/* Removes the folder and frees its name. */
void state_free_work_folder(char *folder);

#endif
