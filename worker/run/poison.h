/* Whether outputs depend on memory that was never written, found by changing the poison. */
#ifndef ISOTUNE_POISON_H
#define ISOTUNE_POISON_H

#include "worker/run/state.h"
#include "worker/run/trial.h"

/*
 * Launches the reference under each other poison, and fails with OUTCOME_WRONG_RESULT if an output
 * follows that. `has_gaps` tells whether any keeps some of its poison. `input_fds` are the stored
 * inputs'.
 */
bool poison_test_reference(struct run_state *run, const struct request *request,
                           const struct fd_list *input_fds, bool *has_gaps);
/* Launches and checks a bound config under each other poison. */
bool poison_test_config(struct run_state *run);

#endif
