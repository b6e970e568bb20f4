/* The include and import scans must end on any bytes, and find only names of one line. */
#include <stdlib.h>
#include <string.h>

#include "client/load/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct string_list names = {0};
    scan_includes((const char *)data, size, true, &names);
    scan_imports((const char *)data, size, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.items[i][0] || strchr(names.items[i], '\n'))
            abort();
    }
    string_list_clear(&names);
    return 0;
}
