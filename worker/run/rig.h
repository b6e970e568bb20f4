/* All that a run worker holds between and during requests. */
#ifndef ISOTUNE_RIG_H
#define ISOTUNE_RIG_H

#include "common/base/mem.h"
#include "worker/run/backend.h"
#include "worker/run/store.h"
#include "worker/session.h"

struct rig {
    struct session *session;
    const struct job *job;
    struct backend *backend;
    struct store store;
    /* These are indexed like the job's arguments. */
    struct buffer buffers[JOB_MAX_ARGUMENTS];
    struct buffer originals[JOB_MAX_ARGUMENTS]; /* the shared inputs, where `buffers` has copies */
    struct region staging;                      /* where spilled outputs pass through */
    struct digest loaded;                       /* code that stays for the next careful round */
    /* Of the current request. */
    bool diagnose, launched;
    size_t wanted_bytes; /* the allocation that found no room */
    struct failure failure;
};

/* These fill `rig->failure` when they fail, as does every function that takes a rig. */

static inline bool rig_submit(struct rig *rig, const struct task *task)
{
    return task->bytes == 0 || rig->backend->calls->submit(rig->backend, task, &rig->failure);
}

static inline bool rig_collect(struct rig *rig, struct finding *out, size_t count)
{
    return rig->backend->calls->collect(rig->backend, out, count, &rig->failure);
}

static inline bool rig_phase(struct rig *rig, enum phase phase)
{
    return session_send_phase(rig->session, phase) ||
           err_set(&rig->failure.err, ERR_MACHINE, "the daemon has gone");
}

/* The descriptor at `place` among those that came with the request. */
static inline bool rig_descriptor(struct rig *rig, const struct fd_list *fds, int64_t place,
                                  int *fd)
{
    *fd = place >= 0 && (size_t)place < fds->count ? fds->fds[place] : -1;
    return *fd >= 0 || err_set(&rig->failure.err, ERR_MACHINE, "the request lacks a descriptor");
}

static inline size_t piece_bytes(size_t left, size_t most)
{
    return left < most ? left : most;
}

#endif
