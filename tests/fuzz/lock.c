/* Whatever reads as a lock file is written as text that reads back to the same text. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "client/lock/lock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    cJSON *entries = lock_parse((const char *)data, size, &err);
    if (!entries)
        return 0;
    struct buf first = {0}, second = {0};
    lock_write(&first, entries);
    cJSON *again = lock_parse(first.data, first.len, &err);
    if (!again)
        abort();
    lock_write(&second, again);
    if (strcmp(first.data, second.data) != 0)
        abort();
    buf_clear(&first);
    buf_clear(&second);
    cJSON_Delete(again);
    cJSON_Delete(entries);
    return 0;
}
