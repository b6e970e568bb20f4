/* Looking at what a launch left behind. */
#ifndef ISOTUNE_CHECK_H
#define ISOTUNE_CHECK_H

#include "worker/run/state.h"

/* Fails with OUTCOME_OUT_OF_BOUNDS if a canary or a copy of an input has changed. */
bool check_guards(struct run_state *run);
/* The same, and then with OUTCOME_WRONG_RESULT if the outputs are not right. */
bool check_all(struct run_state *run);

#endif
