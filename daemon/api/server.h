/* The socket, its clients, and all that requests can reach. */
#ifndef ISOTUNE_DAEMON_API_SERVER_H
#define ISOTUNE_DAEMON_API_SERVER_H

#include "daemon/api/probes.h"

struct server {
    struct tuner *tuner;
    struct executor *executor;
    const struct settings *settings;
    struct state *state;
    struct db *db;
    struct probes probes;
    char *path;
    uv_pipe_t listener;
    uv_timer_t check_timer;
    TAILQ_HEAD(, connection) connections; /* the longest silent first */
    size_t connection_count;
    TAILQ_HEAD(call_list, call) detached;
    cJSON *gpus; /* as last probed, for `status` */
    bool status_has_probed;
    double started_s, active_s;
    void (*on_line)(struct connection *connection, const char *line, size_t len);
    void (*on_stop)(void *context);                      /* a client has asked for it */
    cJSON *(*on_reload)(void *context, struct err *err); /* the method's result, or NULL */
    void *context;
};

void server_init(struct server *server, struct tuner *tuner);
/* Listens on the socket that systemd passed, or else on `path`, which may be a stale one. */
bool server_listen(struct server *server, const char *path, struct err *err);
/* Keeps the GPUs of a `cuda` probe. */
void server_note_gpus(struct server *server, const cJSON *probed);
void server_stop_listening(struct server *server);
/* Hangs up on every client; the loop finishes the closing. */
void server_close(struct server *server);
void server_clear(struct server *server);

#endif
