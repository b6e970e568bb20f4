/* What a trial needs of a device. worker/cuda and worker/host provide it. */
#ifndef ISOTUNE_BACKEND_H
#define ISOTUNE_BACKEND_H

#include "common/job/plan.h"
#include "common/policy/guards.h"
#include "worker/run/failure.h"
#include "worker/run/task.h"

/* Mapped memory with at least GUARD_BYTES unmapped on each side. All zero when absent. */
struct region {
    word address;
    size_t bytes; /* a multiple of the back end's granule */
    word handle;
};

/* A buffer argument in its place. The rest of the region is slack. */
struct buffer {
    const struct argument *argument;
    struct region region;
    word address;
    size_t bytes;
};

static inline struct overrun buffer_overrun(const struct buffer *buffer, word address,
                                            bool surely_write)
{
    return (struct overrun){buffer->argument->name, buffer->bytes,
                            (long long)dtype_size(buffer->argument->type),
                            (long long)(address - buffer->address), surely_write};
}

/* A compile's result (docs/workers.md), and its descriptor. Both are borrowed. */
struct binary {
    const cJSON *json;
    int fd;
};

struct sample {
    double ms;
    bool late;      /* the launches were not all queued in time, so `ms` includes the host's work */
    bool preempted; /* another program had the processor for a good part of it */
    bool
        is_launcher; /* the host's work may take any time, so only a sample in time says anything */
    const char *host_is_timed; /* why no sample of this launcher can leave that work out, or NULL */
};

struct backend;

/* Tasks, copies and launches take effect in the order of the calls. */
struct backend_calls {
    /* Comes first in every request, with the `support` unit if there is one. */
    bool (*start)(struct backend *backend, const struct binary *support, struct failure *failure);
    /* Frees the process's own memory. The device's is left to the exit, which is quicker. */
    void (*close)(struct backend *backend);

    bool (*free_bytes)(struct backend *backend, size_t *out, struct failure *failure);
    /* Lack of room is OUTCOME_OUT_OF_MEMORY, whoever is to blame. */
    bool (*allocate)(struct backend *backend, size_t bytes, bool shareable, struct region *out,
                     struct failure *failure);
    /* Makes a shareable region read-only, and gives a descriptor that outlives this process. */
    bool (*share)(struct backend *backend, struct region *region, int *fd, struct failure *failure);
    /* Maps a shared region read-only, in the place of `out` if that is present. Borrows `fd`. */
    bool (*import)(struct backend *backend, int fd, size_t bytes, struct region *out,
                   struct failure *failure);
    /* Does nothing for an absent region. */
    void (*release)(struct backend *backend, struct region *region);
    bool (*upload)(struct backend *backend, word target, const void *data, size_t bytes,
                   struct failure *failure);
    bool (*download)(struct backend *backend, void *out, word source, size_t bytes,
                     struct failure *failure);

    bool (*submit)(struct backend *backend, const struct task *task, struct failure *failure);
    /* Waits for the tasks, and moves the first `count` findings to `out`, leaving zeros. */
    bool (*collect)(struct backend *backend, struct finding *out, size_t count,
                    struct failure *failure);

    bool (*load)(struct backend *backend, const struct plan *plan, const struct binary *binary,
                 struct failure *failure);
    /* Does nothing if nothing is loaded. */
    void (*unload)(struct backend *backend);
    /* Readies the plan's launches and symbols. `buffers` has an entry for each job argument. */
    bool (*bind)(struct backend *backend, const struct plan *plan, const struct binary *binary,
                 const struct buffer *buffers, struct failure *failure);
    /* Runs the layout step to its end, for a plan that has one. */
    bool (*lay_out)(struct backend *backend, struct failure *failure);
    /* Runs the others to their end. With `gated`, the time leaves out the cost of queueing them. */
    bool (*launch)(struct backend *backend, bool gated, struct sample *out,
                   struct failure *failure);
    /* The same untimed, and they may still run when it returns. */
    bool (*queue)(struct backend *backend, struct failure *failure);
    /* Only for kernels. Runs them to their end on about so many SMs, if that can be done. */
    bool (*launch_narrow)(struct backend *backend, int sms, struct failure *failure);
};

struct backend {
    const struct backend_calls *calls;
    size_t granule;     /* known after `start` */
    word shared_poison; /* what a GPU's shared memory holds when a launch begins */
    /* The host tells the address of a fault, and runs a binary's constructors as it loads it. */
    bool is_host;
};

#endif
