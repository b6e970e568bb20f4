/*
 * An executor without processes, whose clock moves from one event to the next. A script says how
 * long each compile, context and run takes and how it ends. The executor asserts what a real
 * machine relies on, such as one run at a time on a device.
 */
#ifndef ISOTUNE_TEST_SCRIPTED_H
#define ISOTUNE_TEST_SCRIPTED_H

#include <sys/queue.h>

#include "common/base/rng.h"
#include "daemon/exec/executor.h"

enum {
    MAX_GPUS = 4
};

/* One thing that the machine is asked to do. The script gets it filled in as a quick success. */
struct action {
    enum action_kind {
        IMPORT,
        COMPILE,
        PRECOMPILE,
        CONTEXT,
        PREPARE,
        QUICK_RUN,
        FINAL_ROUND,
        READING,       /* a quick run of a sentinel */
        OTHER_PREPARE, /* these two are on other inputs than the search's */
        CHECK
    } kind;
    char job[16];
    int id;                                   /* the config's first parameter, or -1 */
    int more[MAX_BATCH_SIZE - 1], more_count; /* the other IDs of a batch */
    int gpu;                                  /* or -1 */
    int worker;                               /* a number for each process */
    int runs;                                 /* of that worker, with this one */
    int size;                                 /* the problem's N */
    int data_seed;
    int reference; /* the ID of the config that made the expected outputs, or -1 */
    bool is_diagnosis;
    int narrow_sms;
    double at_s;

    /* What the script may change. */
    double seconds;
    enum blame blame;
    enum outcome outcome;
    double time_ms; /* 1 + id */
    int code;       /* configs with the same are duplicates; `id` */
    int more_codes[MAX_BATCH_SIZE - 1];
    double peak_bytes; /* that a compiler reports */
    double spread_ms;  /* its samples lie this far to each side too */
    double narrow_s;
    bool ended_narrow;
    bool needs_diagnosis, is_general, is_suspect, has_gaps, fills_gaps;
    bool dies;        /* after its attempt, without being told to */
    bool is_immortal; /* it cannot be killed */
};

struct executor {
    void (*script)(struct action *action); /* may be NULL */
    void (*on_pass)(double now_s);
    double now_s, alarm_s;
    bool is_woken;
    struct rng *shuffle; /* if set, several events may come between two passes */

    /* Which IDs share a binary, and which a compiler. With NULL, none do. */
    int (*key_of)(int id), (*frame_of)(int id);
    bool wants_header;   /* until a job has started on one */
    double memory_bytes; /* of which a compiler takes its `peak_bytes`, after a second */
    int most_compilers;
    bool is_locked_by_stranger;
    /* A GPU's utilisation is this, or 100 within a second of a run. Below 0 there is no figure. */
    double strangers_percent[MAX_GPUS];
    double meter_start_s[MAX_GPUS]; /* before which a meter reads nothing */
    struct gpu *gpus[MAX_GPUS];

    TAILQ_HEAD(, child) children;
    TAILQ_HEAD(, offload) offloads;
    int started;     /* children so far */
    int allocations; /* workspaces, binaries and inputs that have not been freed */
    struct action *log;
    size_t log_count;
};

void scripted_init(struct executor *executor, void (*on_pass)(double now_s));
/* Asserts that nothing is left. */
void scripted_clear(struct executor *executor);
/* A pass if one is wanted, else the next event. False if nothing will ever happen. */
bool scripted_step(struct executor *executor);
/* How many workers have a context, or are making one, and have not been told to go. */
int scripted_workers(const struct executor *executor);
/* Has the nth worker die if it is idle, as by a stranger's signal. */
void scripted_kill_idle_worker(struct executor *executor, int nth);

#endif
