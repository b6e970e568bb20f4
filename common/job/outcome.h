/* How a candidate ended. Trouble with the machine is never an outcome. */
#ifndef ISOTUNE_OUTCOME_H
#define ISOTUNE_OUTCOME_H

#include <stdbool.h>

enum outcome {
    OUTCOME_OK,
    OUTCOME_COMPILE_ERROR,
    OUTCOME_COMPILE_TIMEOUT,
    OUTCOME_OVER_LIMIT,
    OUTCOME_MISALIGNED_ADDRESS,
    OUTCOME_ILLEGAL_ADDRESS,
    OUTCOME_ILLEGAL_INSTRUCTION,
    OUTCOME_LAUNCH_FAILURE,
    OUTCOME_DEVICE_ASSERT,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_TIMEOUT,
    OUTCOME_CRASH,
    OUTCOME_OUT_OF_BOUNDS,
    OUTCOME_WRONG_RESULT,
    OUTCOME_COUNT
};

const char *outcome_name(enum outcome outcome);
/* `name` may be NULL. */
bool outcome_from_name(const char *name, enum outcome *out);

#endif
