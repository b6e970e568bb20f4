/* The link to a worker: one JSON object a line on a Unix stream, with descriptors. */
#ifndef ISOTUNE_CHANNEL_H
#define ISOTUNE_CHANNEL_H

#include "common/base/buf.h"
#include "common/base/json.h"

enum {
    CHANNEL_FD = 3,
    CHANNEL_MAX_FDS = 250
};

struct fd_list {
    int fds[CHANNEL_MAX_FDS];
    size_t count;
};

/* Closes them all and empties the list. */
void fd_list_clear(struct fd_list *list);

/* Set `fd` and `max_bytes` (of one line) and zero the rest. Works blocking or not, as `fd` does. */
struct channel {
    int fd;
    size_t max_bytes;
    bool takes_large; /* may be set: see json_parse_large */
    struct buf in, out;
    size_t taken, searched;           /* how much of `in` was handed out, and holds no new line */
    struct fd_list in_fds, later_fds; /* those of the next line, and of the one at later_start */
    size_t later_start;
    size_t sent; /* of `out`, which is empty once all is sent */
    struct channel_parcel *parcels;
};

enum channel_status {
    CHANNEL_MESSAGE,
    CHANNEL_AGAIN,
    CHANNEL_CLOSED,
    CHANNEL_BROKEN
};

/*
 * Sends `message` with copies of `count` descriptors, whose number it states in the member "fds".
 * What a non-blocking socket does not take waits in `out` for channel_flush. Raises no SIGPIPE.
 */
bool channel_send(struct channel *channel, const cJSON *message, const int *fds, size_t count,
                  struct err *err);
bool channel_flush(struct channel *channel, struct err *err);
/*
 * The next message; the caller owns it and its descriptors (close-on-exec). With `fds` NULL they
 * are closed. BROKEN fills `err`: ERR_INPUT for bad bytes, ERR_MACHINE for lost descriptors.
 */
enum channel_status channel_receive(struct channel *channel, cJSON **message, struct fd_list *fds,
                                    struct err *err);
/* Also closes `fd`. */
void channel_clear(struct channel *channel);

#endif
