/* The files that clients sent, kept as FOLDER/UID/SHA256, and how much disk each user's take. */
#ifndef ISOTUNE_DAEMON_STORE_BLOBS_H
#define ISOTUNE_DAEMON_STORE_BLOBS_H

#include <sys/types.h>

#include "common/base/hash.h"
#include "common/base/json.h"

struct blobs;

/* Removes what an earlier daemon's unfinished uploads left. */
struct blobs *blobs_new(const char *folder);
void blobs_free(struct blobs *blobs);
/* For when someone else has removed or added files. */
void blobs_recount(struct blobs *blobs);

/* Both count uploads that are under way. */
int64_t blobs_bytes(const struct blobs *blobs);
int64_t blobs_bytes_of(struct blobs *blobs, uid_t owner);

/* A file that turns out to be damaged is removed, and so is missing. */
bool blobs_has(struct blobs *blobs, uid_t owner, const char *sha256);
/* Lays out `files` (snapshot name to digest) under `target`, as hard links. */
bool blobs_lay_out(const struct blobs *blobs, uid_t owner, const cJSON *files, const char *target,
                   struct err *err);

struct blob {
    uid_t owner;
    struct digest sha256;
    int64_t bytes; /* its cost */
    double used;   /* Unix time */
    bool in_use;
};

/* One user's or, with NULL, everyone's, the least recently used first. The caller frees it. */
struct blob *blobs_list(const struct blobs *blobs, const uid_t *owner, size_t *count);
bool blobs_remove(struct blobs *blobs, const struct blob *blob);

/* One file on its way in. Set the first two members and zero the rest. */
struct upload {
    struct blobs *blobs;
    uid_t owner;
    char *path; /* NULL when none is under way */
    int fd;
    struct hasher hasher;
    int64_t bytes;
};

/* By how much `len` more bytes would raise what the owner's files take. */
int64_t upload_cost(const struct upload *upload, size_t len);
bool upload_append(struct upload *upload, const void *data, size_t len, struct err *err);
/* Keeps the file if it has that digest. */
bool upload_finish(struct upload *upload, const char *sha256, struct err *err);
/* Makes it ready for another file. */
void upload_clear(struct upload *upload);

#endif
