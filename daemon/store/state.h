/* The state folder: the results store, the binary cache, uploaded files and work folders. */
#ifndef ISOTUNE_DAEMON_STORE_STATE_H
#define ISOTUNE_DAEMON_STORE_STATE_H

#include "daemon/store/blobs.h"
#include "daemon/store/cache.h"
#include "daemon/store/db.h"

enum {
    STORE_FILE_COUNT = 3 /* the database, its log and the log's index */
};

struct file_id {
    dev_t device;
    ino_t inode;
};

struct state {
    char *folder; /* absolute */
    struct blobs *blobs;
    struct db *db;
    struct cache *cache;
    int lock_fd;
    unsigned long work_count;
    int64_t cache_limit;
    struct file_id lock, store[STORE_FILE_COUNT]; /* the files that it has open */
    struct err trouble; /* why they are not in place and cannot be put back, if so */
    bool must_stop;     /* another daemon has the folder, or the store has been saved elsewhere */
    char *notice;       /* of the last time that they were put back, or NULL */
};

/* Refuses a folder that another daemon holds. Clear the state whether or not this succeeds. */
bool state_init(struct state *state, const char *folder, int64_t cache_bytes, struct err *err);
void state_clear(struct state *state);
/*
 * If the folder or the store has been deleted or replaced, writes the store back from the files
 * that are still open. Every write to the store ends with this; call it now and then too.
 */
bool state_keep(struct state *state, struct err *err);

/*
 * A new folder with a snapshot in `files` and an empty `scratch`, or NULL. With a `parent` work
 * folder, it is made inside that one's snapshot, where the parent's confined workers can read it.
 */
char *state_new_work_folder(struct state *state, const char *parent, uid_t owner,
                            const cJSON *files, struct err *err);
/* Removes the folder, a large one later, on the default loop's threads, and frees its name. */
void state_free_work_folder(char *folder);

#endif
