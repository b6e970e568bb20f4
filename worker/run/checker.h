/* The job's own checker: a C function that is shown the arguments in host memory. */
#ifndef ISOTUNE_CHECKER_H
#define ISOTUNE_CHECKER_H

#include "worker/run/state.h"

bool checker_load(struct run_state *run, const struct binary *binary);
/* Fails with OUTCOME_WRONG_RESULT if it objects. Leaves the written buffers reset. */
bool checker_judge(struct run_state *run);

#endif
