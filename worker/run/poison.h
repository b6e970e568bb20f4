/* Whether the reference's outputs depend on memory that it never wrote. */
#ifndef ISOTUNE_POISON_H
#define ISOTUNE_POISON_H

#include "worker/run/trial.h"

/*
 * Launches it again with another poison, and fails with OUTCOME_WRONG_RESULT if an output follows
 * that. `surveys` describes the outputs that are stored, by argument. `has_gaps` tells whether any
 * keeps some of its poison. `input_fds` are the stored inputs'.
 */
bool poison_test_reference(struct run_state *run, const struct request *request,
                           const struct fd_list *input_fds, const struct finding *surveys,
                           bool *has_gaps);

#endif
