/* Whether a config is quick only because it remembers its last inputs and their answer. */
#ifndef ISOTUNE_MEMOISING_H
#define ISOTUNE_MEMOISING_H

#include "worker/run/state.h"

/*
 * Times a bound config, whose inputs are writable copies, twice on each of a few new random fills.
 * Fails with OUTCOME_WRONG_RESULT if the first launch is far slower every time.
 */
bool memoising_test(struct run_state *run);

#endif
