/* The reader of a candidate program's output. */
#include <stdint.h>
#include <stdlib.h>

#include "worker/command/result.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct child child = {0};
    buf_add(&child.out, data, size);
    buf_add(&child.log, data, size);
    for (child.status = 0; child.status < 2; child.status++) {
        struct command_result result = command_result_of("bench", &child, "/scratch");
        if (result.outcome == OUTCOME_OK ? child.status || result.time_ms <= 0 : !result.detail)
            abort();
        free(result.detail);
    }
    child_clear(&child);
    return 0;
}
