/* A header that is accepted lies inside the file, and one that is refused is the input's fault. */
#include <stdint.h>
#include <stdlib.h>

#include "common/job/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct npy_header header;
    struct err err = {0};
    if (!npy_parse((const char *)data, size, &header, &err)) {
        if (err.code != ERR_INPUT)
            abort();
        return 0;
    }
    if (header.data_offset > size)
        abort();
    for (enum dtype type = 0; type < DTYPE_COUNT; type++)
        if (npy_check(&header, type, 6, &err) && header.count != 6)
            abort();
    return 0;
}
