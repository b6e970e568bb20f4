/* What probe workers found, kept until a file that they named changes. */
#ifndef ISOTUNE_DAEMON_API_PROBES_H
#define ISOTUNE_DAEMON_API_PROBES_H

#include "daemon/exec/setup.h"
#include "daemon/tune/tuner.h"

struct probe_wait {
    TAILQ_ENTRY(probe_wait) link;
    struct probe *probe; /* NULL when not waiting */
    /* Both are borrowed; `answer` is NULL if the probe failed. */
    void (*on_done)(void *context, const cJSON *answer, const struct err *error);
    void *context;
    const char *visible; /* the client's CUDA_VISIBLE_DEVICES, or NULL; read only while asking */
};

struct probes {
    struct tuner *tuner;
    TAILQ_HEAD(probe_list, probe) list; /* the most recently used first */
    size_t count;
};

void probes_init(struct probes *probes, struct tuner *tuner);
/* Kills those that are running. */
void probes_stop(struct probes *probes);
/* For when none is running. */
void probes_clear(struct probes *probes);

/*
 * These call `wait->on_done` once, at once if the answer is known. For a language with a server,
 * the probe is about one order, whose files must all be here; the others are about the machine.
 */
void probes_ask(struct probes *probes, const struct language *language, const struct order *order,
                struct probe_wait *wait);
/* Calls `wait->on_done` after that of `ahead`, which must be waiting. */
void probes_follow(const struct probe_wait *ahead, struct probe_wait *wait);
void probes_forget(struct probe_wait *wait);

#endif
