/* The files that clients sent, kept as FOLDER/UID/SHA256. */
#ifndef ISOTUNE_DAEMON_STORE_BLOBS_H
#define ISOTUNE_DAEMON_STORE_BLOBS_H

#include <sys/types.h>

#include "common/base/hash.h"
#include "common/base/json.h"

/* One file on its way in. Zero it to begin with. */
struct upload {
    char *path; /* NULL when none is under way */
    int fd;
    struct hasher hasher;
    int64_t bytes;
};

bool upload_append(struct upload *upload, const char *folder, uid_t owner, const void *data,
                   size_t len, struct err *err);
/* Keeps the file if it has that digest. */
bool upload_finish(struct upload *upload, const char *folder, uid_t owner, const char *sha256,
                   struct err *err);
void upload_clear(struct upload *upload);

bool blobs_has(const char *folder, uid_t owner, const char *sha256);
bool blobs_put(const char *folder, uid_t owner, const void *data, size_t len, struct err *err);
/* Lays out `files` (snapshot name to digest) under `target`, as hard links. */
bool blobs_lay_out(const char *folder, uid_t owner, const cJSON *files, const char *target,
                   struct err *err);

struct blob {
    char *path;
    int64_t bytes;
    double used; /* Unix time */
    bool in_use;
};

/* Every user's, the least recently used first. */
struct blob *blobs_list(const char *folder, size_t *count);
void blobs_free_list(struct blob *blobs, size_t count);

#endif
