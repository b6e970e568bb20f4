/* What became of one config: the struct that comes up from a worker and goes into the store. */
#ifndef ISOTUNE_DAEMON_RESULT_H
#define ISOTUNE_DAEMON_RESULT_H

#include <sys/types.h>

#include "common/job/job.h"
#include "common/job/outcome.h"

/* Where and when a config ran. */
struct run_facts {
    pid_t pid;
    char device[64];                 /* its UUID; empty if the config never reached a worker */
    bool is_first_run;               /* of that process */
    double context_s;                /* what making the context took; 0 in a reused process */
    double slot_start_s, slot_end_s; /* Unix times between which it had the device */
};

/* Owns all it points to. Texts are clean, and NULL where there is nothing to say. */
struct result {
    enum outcome outcome;
    char *detail, *log;
    bool is_general;     /* the failure says nothing of the config, as with a missing result line */
    double limit_s;      /* the time limit that it hit, or 0 */
    int64_t limit_bytes; /* the worker_memory or worker_scratch that it passed, or 0 */
    double time_ms;      /* the median of the samples */
    double *samples_ms;
    size_t sample_count;
    char *suspect;   /* why the samples may be off */
    char *varies;    /* an output that differs from launch to launch */
    bool fills_gaps; /* it is wrong only in writing what the reference leaves unwritten */
    /* Of a run that makes inputs and expected outputs. */
    bool has_gaps;    /* it leaves part of an output unwritten */
    bool is_poisoned; /* its failure is that an output depends on unwritten memory */
    char *unvaried;   /* why it has no other inputs for this data seed */
    struct string_list warnings;
    struct run_facts run;
};

/* Configs with equal fingerprints are duplicates: the same code, launch and arguments. */
struct fingerprint {
    char binary[21], launch[21]; /* the starts of two digests; empty if unknown */
};

/* A result that the daemon itself finds. `detail` may be NULL. */
struct result result_of(enum outcome outcome, const char *detail);
/* Without its samples and warnings. */
struct result result_copy(const struct result *result);
/* Returns the result and leaves an empty one in its place. */
struct result result_take(struct result *result);
void result_clear(struct result *result);
/* For a message: never NULL. */
const char *result_detail(const struct result *result);

/* Unknown fingerprints match nothing. */
bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b);

#endif
