/* One output against the reference's. `index` is that of an argument with expected values. */
#ifndef ISOTUNE_COMPARE_H
#define ISOTUNE_COMPARE_H

#include "worker/run/state.h"

/* Submits the comparison for that finding, if one task on the device can do it. */
bool compare_begin(struct run_state *run, size_t index, int finding);
/* Takes the collected finding, and does the comparison if compare_begin did not. */
bool compare_finish(struct run_state *run, size_t index, struct finding *found);
bool compare_passes(const struct run_state *run, size_t index, const struct finding *found);
/* Unless it passes, fails with OUTCOME_WRONG_RESULT, the place, and what would have passed. */
bool compare_judge(struct run_state *run, size_t index, const struct finding *found);

#endif
