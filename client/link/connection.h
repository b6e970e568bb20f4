/* One connection to a daemon: which one, and a request at a time on it. */
#ifndef ISOTUNE_CONNECTION_H
#define ISOTUNE_CONNECTION_H

#include <sys/types.h>

#include "client/options.h"
#include "common/base/channel.h"

enum route {
    ROUTE_ANY, /* the system service if it listens, else the user's own */
    ROUTE_NAMED,
    ROUTE_SYSTEM,
    ROUTE_OWN,
    ROUTE_VIA
};

enum reply {
    REPLY_RESULT,
    REPLY_ERROR, /* the daemon refused, or is of no use */
    REPLY_LOST,  /* it went away, or is about to */
    REPLY_ABSENT /* nothing listens */
};

struct connection {
    const struct options *options;
    enum route route;
    bool may_start;    /* the user's own daemon; true at first */
    bool own_only;     /* --user, or the system service has refused us */
    double patience_s; /* for a daemon that is silent or away */
    char *path;        /* the socket or the --via command, once connected */
    struct channel channel;
    bool cannot_write;
    pid_t via_pid;
    int64_t last_id;
    cJSON *error_data; /* of the last error, or NULL */
    void (*on_progress)(void *context, const cJSON *progress);
    void *context;
};

/* Borrows `options`, and does not connect yet. */
void connection_init(struct connection *connection, const struct options *options);
/* Connects unless it is connected, and checks that a daemon of our protocol answers. */
enum reply connection_open(struct connection *connection, struct err *err);
/* The caller owns the result. `params` may be NULL. After REPLY_LOST the connection is closed. */
enum reply connection_ask(struct connection *connection, const char *method, const cJSON *params,
                          cJSON **result, struct err *err);
/* False if the daemon has not closed its end within the patience. */
bool connection_await_end(struct connection *connection);
/* It may be opened again. */
void connection_close(struct connection *connection);
void connection_clear(struct connection *connection);

#endif
