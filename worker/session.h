/* A worker's side of its link to the daemon (docs/workers.md), after the `setup` message. */
#ifndef ISOTUNE_SESSION_H
#define ISOTUNE_SESSION_H

#include "common/base/channel.h"
#include "common/job/outcome.h"
#include "common/job/plan.h"

/* How much of the start of a `log` is sent. */
enum {
    SESSION_LOG_BYTES = 8192
};

enum phase {
    PHASE_WORK,
    PHASE_LAUNCH,
    PHASE_COMPILE,
    PHASE_NARROW
};

struct session {
    struct channel channel;
    cJSON *setup;
    const struct language *language;
    const char *role; /* main sets this and the toolchain */
    const struct toolchain *toolchain;
    struct job *own_job;   /* NULL when the setup has none */
    struct job **members;  /* at the problems of its workload, as far as requests have named them */
    const struct job *job; /* that one, at the problem of the last request */
    struct device device;  /* nominal when the setup has none */
    /* Borrowed from `setup`; NULL where absent. */
    const char *files, *scratch, *state;
    enum phase phase;
    double phase_sent_s;
};

/* Reads `setup` from `fd`. Even after a failure it can send an error. It lasts until exit. */
bool session_open(struct session *session, int fd, struct err *err);

/* The next request, which the caller owns, or NULL once the stream has ended. `fds` may be NULL. */
cJSON *session_receive(struct session *session, struct fd_list *fds);
/* The plan for a request's `unit` and `config`, or NULL. */
struct plan *session_plan(const struct session *session, const cJSON *request, struct err *err);

/* Each send returns false if the daemon has gone. */

/* Sets the `type` of `message`, sends it with copies of the descriptors, and deletes it. */
bool session_send(struct session *session, const char *type, cJSON *message, const int *fds,
                  size_t count);
bool session_send_ready(struct session *session);
/* Sends only on a change or after 100 ms. A result puts the phase back to PHASE_WORK. */
bool session_send_phase(struct session *session, enum phase phase);
/* An `ok` result with these further members. Deletes `members`, which may be NULL. */
bool session_send_result(struct session *session, cJSON *members, const int *fds, size_t count);
/* Any other outcome. `detail` and `log` (or NULL) are cleaned and cut to fit a line. */
bool session_send_failure(struct session *session, enum outcome outcome, const char *detail,
                          const char *log);
/* The same, with a flag of that name set unless it is NULL. */
bool session_send_marked_failure(struct session *session, enum outcome outcome, const char *detail,
                                 const char *log, const char *mark);
/* Says what the death that is about to follow will mean. */
bool session_send_cause(struct session *session, enum outcome outcome, const char *detail);
/* ERR_INPUT is of kind `job`, all else of kind `machine`. Returns the exit status to use, 1. */
int session_send_error(struct session *session, const struct err *err);

#endif
