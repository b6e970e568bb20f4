/* A run worker: one process with one context on one device. */
#ifndef ISOTUNE_DAEMON_TUNE_RUNNER_H
#define ISOTUNE_DAEMON_TUNE_RUNNER_H

#include "daemon/tune/tuning.h"
#include "daemon/tune/verdict.h"

/*
 *   STARTING --ready--> READY --slot--> BUSY --result--> LEAVING --reaped--> gone
 *                         ^---------------+ (a finalist, or under reuse, if the result is ok)
 */
enum runner_state {
    RUNNER_STARTING,
    RUNNER_READY,
    RUNNER_BUSY,
    RUNNER_LEAVING
};

struct runner {
    TAILQ_ENTRY(runner) link;
    struct site *site;
    struct process *process;
    enum runner_state state;
    struct candidate *candidate; /* the one that it runs, or the finalist that it is kept for */
    int runs;
    double context_s;
    /* Of the request in hand. */
    enum run_phase phase;
    bool reached;
    int phase_messages;
    double slot_taken_s;
};

void runner_start(struct site *site);
/* The runner must hold the slot. */
void runner_run(struct runner *runner, struct candidate *candidate);
/* Parts it from its candidate and sends it away, killing it if it is at work. */
void runner_let_go(struct runner *runner);
void runner_end_all(struct tuning *tuning);
/* Fresh, and promised to nobody. */
bool runner_is_spare(const struct runner *runner);

#endif
