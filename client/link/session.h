/* Requests that outlast the daemon's restarts, with the files that it lacks uploaded on demand. */
#ifndef ISOTUNE_SESSION_H
#define ISOTUNE_SESSION_H

#include "client/link/connection.h"
#include "client/load/load.h"
#include "client/progress.h"

struct session {
    struct connection connection;
    struct progress progress;
    bool was_connected;
    bool has_earlier_daemon; /* one that ignores parameters which it does not know */
};

/* Borrows `options`. The first call connects. It must not be moved afterwards. */
void session_init(struct session *session, const struct options *options);
void session_clear(struct session *session);

/*
 * The result, which the caller owns, or NULL; an error's data is then in connection.error_data.
 * `loaded` is the job that `params` names, or NULL. `params` may be NULL, and loses its `force`
 * once the daemon has acted on it.
 */
cJSON *session_call(struct session *session, const char *method, cJSON *params,
                    const struct loaded_job *loaded, struct err *err);
/* The same for a paged method: the first page, with the array `member` of all pages joined. */
cJSON *session_call_all(struct session *session, const char *method, cJSON *params,
                        const struct loaded_job *loaded, const char *member, struct err *err);
/* A session for one call. Takes `params`. */
cJSON *session_call_once(const struct options *options, const char *method, cJSON *params,
                         struct err *err);

#endif
