#include "common/job/outcome.h"

#include <string.h>

static const char *const NAMES[OUTCOME_COUNT] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_COMPILE_ERROR] = "compile_error",
    [OUTCOME_COMPILE_TIMEOUT] = "compile_timeout",
    [OUTCOME_OVER_LIMIT] = "over_limit",
    [OUTCOME_MISALIGNED_ADDRESS] = "misaligned_address",
    [OUTCOME_ILLEGAL_ADDRESS] = "illegal_address",
    [OUTCOME_ILLEGAL_INSTRUCTION] = "illegal_instruction",
    [OUTCOME_LAUNCH_FAILURE] = "launch_failure",
    [OUTCOME_DEVICE_ASSERT] = "device_assert",
    [OUTCOME_OUT_OF_MEMORY] = "out_of_memory",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_CRASH] = "crash",
    [OUTCOME_OUT_OF_BOUNDS] = "out_of_bounds",
    [OUTCOME_WRONG_RESULT] = "wrong_result",
};

const char *outcome_name(enum outcome outcome)
{
    return (unsigned)outcome < OUTCOME_COUNT ? NAMES[outcome] : "unknown";
}

bool outcome_from_name(const char *name, enum outcome *out)
{
    for (int i = 0; name && i < OUTCOME_COUNT; i++) {
        if (strcmp(name, NAMES[i]) == 0) {
            *out = (enum outcome)i;
            return true;
        }
    }
    return false;
}
