/* The two requests that a run worker answers. */
#ifndef ISOTUNE_TRIAL_H
#define ISOTUNE_TRIAL_H

#include "worker/run/state.h"

struct request {
    const cJSON *json;
    const struct fd_list *fds;
    const struct plan *plan; /* NULL when `prepare` has nothing to launch */
    struct binary binary;
};

/* Loads the code unless it is there, and binds it to buffers that are already reset. */
bool trial_bind(struct run_state *run, const struct request *request);
/* The same for code that is loaded, after its buffers have moved. */
bool trial_rebind(struct run_state *run, const struct request *request);
/* Unloads the code. */
void trial_unload(struct run_state *run);
/* Also gives up the buffers and the expected outputs. */
void trial_forget_problem(struct run_state *run);

/* These add members to `result`. */
bool trial_run(struct run_state *run, const struct request *request, cJSON *result);
bool trial_prepare(struct run_state *run, const struct request *request, cJSON *result,
                   struct fd_list *result_fds);

#endif
