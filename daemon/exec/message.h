/* Between structs and the messages of docs/workers.md. Nothing that a worker sends is trusted. */
#ifndef ISOTUNE_DAEMON_EXEC_MESSAGE_H
#define ISOTUNE_DAEMON_EXEC_MESSAGE_H

#include "daemon/exec/executor.h"

struct binary {
    cJSON *description; /* the compile's result, which goes to workers as it came */
    int fd;             /* the code, or -1 */
    char *folder;       /* where it was built, or NULL */
    int other_holders;
};

struct inputs {
    cJSON *description; /* the `shared` of a `prepare` result, likewise */
    struct fd_list fds;
};

bool message_is(const cJSON *message, const char *type);

/* `folder` may be NULL. */
cJSON *message_for_compile(const struct unit *const *units, size_t count, const char *folder);
/* Lists the descriptors that go with it in `fds`, which has room for CHANNEL_MAX_FDS + 3. */
cJSON *message_for_run(const struct run_request *request, int *fds, size_t *count);

/* False, with nothing to clear, unless it is a result with an outcome and any samples it needs. */
bool message_read_result(const cJSON *message, bool is_timed, struct result *result);
/* Whether a good compile result is one for that many units. */
bool message_has_units(const cJSON *message, size_t count);
/* The result that a compile of only the unit at `place` would have given. */
cJSON *message_for_unit(const cJSON *message, size_t place);
struct attempt message_read_error(const cJSON *message);
/* Takes the descriptors. */
struct inputs *message_read_inputs(const cJSON *message, struct fd_list *fds);

#endif
