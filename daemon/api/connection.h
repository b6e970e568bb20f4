/* One client: lines in and out, within limits, so that a bad client costs only itself. */
#ifndef ISOTUNE_DAEMON_API_CONNECTION_H
#define ISOTUNE_DAEMON_API_CONNECTION_H

#include "daemon/api/server.h"
#include "daemon/store/blobs.h"

struct connection {
    TAILQ_ENTRY(connection) link;
    struct server *server;
    uid_t uid;
    struct call_list calls; /* not yet answered */
    size_t call_count, call_bytes;
    double opened; /* Unix time */
    struct upload upload;
    struct fd_list received; /* descriptors that no request has claimed yet */
    struct preload *preload; /* may be NULL */

    /* Private to connection.c. */
    uv_pipe_t pipe;
    struct buf in;
    size_t searched, writes;
    bool reading, yielded, at_end, turned_away, closing;
};

void connection_accept(struct server *server);
/* Gives up its calls. The memory stays until the loop has closed it. */
void connection_close(struct connection *connection);
/* Never closes it there and then, so a caller's calls stay valid. */
void connection_send(struct connection *connection, const cJSON *message);
/* True while the client has not read what it was sent. */
bool connection_is_behind(const struct connection *connection);

#endif
