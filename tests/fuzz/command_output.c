/* The reader of a candidate program's output. */
#include <stdint.h>
#include <stdlib.h>

#include "worker/command/verdict.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct child child = {0};
    buf_add(&child.out, data, size);
    buf_add(&child.log, data, size);
    for (child.status = 0; child.status < 2; child.status++) {
        struct verdict verdict = command_verdict("bench", &child, "/scratch");
        if (verdict.outcome == OUTCOME_OK ? child.status || verdict.time_ms <= 0 : !verdict.detail)
            abort();
        free(verdict.detail);
    }
    child_clear(&child);
    return 0;
}
