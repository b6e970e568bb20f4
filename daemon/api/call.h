/* One JSON-RPC request, from its arrival to its answer. */
#ifndef ISOTUNE_DAEMON_API_CALL_H
#define ISOTUNE_DAEMON_API_CALL_H

#include "daemon/api/connection.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
};

struct call {
    TAILQ_ENTRY(call) link;
    struct server *server;
    struct connection *connection; /* NULL once detached */
    uid_t uid;
    cJSON *id; /* NULL for a notification, which gets no answer */
    cJSON *params;
    size_t weight; /* of the request */

    /* For methods that name a job. */
    struct order order;
    bool will_run;
    void (*on_resolved)(struct call *call);
    struct probe_wait probe_wait;
    cJSON *toolchain;
    struct err no_device; /* why `order` has none that it can run on */
    struct err
        why_on_cpu; /* set if the job would have taken a GPU, and the client may expect one */
    struct waiter waiter;
    int64_t detached_id;
};

/* Takes `id` and `params`, which may both be NULL. */
struct call *call_new(struct connection *connection, cJSON *id, cJSON *params);
/* A call that no client waits for. Takes `params`. */
struct call *call_new_detached(struct server *server, uid_t uid, cJSON *params);
/* Answers the client with `result`, which it takes, and goes on without it. */
void call_detach(struct call *call, cJSON *result);
void call_free(struct call *call);

/* These answer, take the JSON, and free the call. A store failure replaces a result or a miss. */
void call_reply(struct call *call, cJSON *result);
void call_fail(struct call *call, const struct err *err, cJSON *data);
void call_refuse(struct call *call, enum err_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* With a workload's answer and its error, if any. Keeps gc away from what the answer rests on. */
void call_end_workload(struct call *call, const struct order *order, cJSON *answer,
                       const struct err *err);

/* Dropped if the client has fallen behind. */
void call_notify(const struct call *call, const char *method, const cJSON *params);
/* Takes `data`. A NULL `id` is sent as null. */
void call_send_error(struct connection *connection, const cJSON *id, int code, const char *message,
                     cJSON *data);
/* About how many bytes of memory a tree takes. */
size_t call_weigh(const cJSON *json);
/* True for the daemon's own user and for root. */
bool call_is_from_admin(const struct call *call);

#endif
