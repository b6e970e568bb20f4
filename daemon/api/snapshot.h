/* The files of a request. */
#ifndef ISOTUNE_DAEMON_API_SNAPSHOT_H
#define ISOTUNE_DAEMON_API_SNAPSHOT_H

#include "daemon/api/call.h"

/*
 * Checks the `files` parameter and returns snapshot name to digest, or NULL. With `keep`, it stores
 * the files that came with their bytes.
 */
cJSON *snapshot_read(const struct call *call, bool keep, struct err *err);
/* True if all the order's files are here. If not, it answers the call with what is missing. */
bool snapshot_require(struct call *call);

/* Adds to one of the caller's files, within upload_size. Older ones of theirs make way. */
bool snapshot_append(const struct call *call, struct upload *upload, const struct buf *bytes,
                     struct err *err);

#endif
