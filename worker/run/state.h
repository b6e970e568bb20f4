/* A run worker's state, and the calls on it that all of this folder makes. */
#ifndef ISOTUNE_RUN_STATE_H
#define ISOTUNE_RUN_STATE_H

#include "common/base/mem.h"
#include "worker/run/backend.h"
#include "worker/run/store.h"
#include "worker/session.h"

struct run_state {
    struct session *session;
    const struct job *job;
    struct backend *backend;
    struct store store;
    /* These are indexed like the job's arguments. */
    struct buffer buffers[JOB_MAX_ARGUMENTS];
    struct buffer originals[JOB_MAX_ARGUMENTS]; /* the shared inputs, where `buffers` has copies */
    struct region staging;                      /* where spilled outputs pass through */
    struct digest loaded;                       /* of code kept loaded between careful rounds */
    /* The job's, once it is loaded. */
    const char *(*checker)(void **got, void **expected, void **initial, size_t *counts);
    /* Of the current request. */
    const struct plan *plan;
    uint64_t data_seed;
    bool diagnose, launched;
    bool copies_inputs; /* the launch gets writable copies, whose slack is no poison */
    enum poison poison; /* what unfilled buffers and shared memory hold before a launch */
    bool watches_variation;
    word checksums[JOB_MAX_ARGUMENTS]; /* of the outputs of the first launch, if it does; or 0 */
    const char *varying;               /* an output that has had another since, or NULL */
    size_t wanted_bytes;               /* the allocation that found no room */
    struct failure failure;
};

/* Every function that takes a run_state fills its `failure` when it returns false. */

static inline bool run_submit(struct run_state *run, const struct task *task)
{
    return task->bytes == 0 || run->backend->calls->submit(run->backend, task, &run->failure);
}

static inline bool run_collect(struct run_state *run, struct finding *out, size_t count)
{
    return run->backend->calls->collect(run->backend, out, count, &run->failure);
}

static inline bool run_phase(struct run_state *run, enum phase phase)
{
    return session_send_phase(run->session, phase) ||
           err_set(&run->failure.err, ERR_MACHINE, "the daemon has gone");
}

/* The descriptor at `place` among those that came with the request. */
static inline bool run_descriptor(struct run_state *run, const struct fd_list *fds, int64_t place,
                                  int *fd)
{
    *fd = place >= 0 && (size_t)place < fds->count ? fds->fds[place] : -1;
    return *fd >= 0 || err_set(&run->failure.err, ERR_MACHINE, "the request lacks a descriptor");
}

static inline size_t piece_bytes(size_t left, size_t most)
{
    return left < most ? left : most;
}

#endif
