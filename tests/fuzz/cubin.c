/* The reader of kernel resources, on any bytes. */
#include <stdint.h>

#include "worker/compile/cubin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cJSON_Delete(cubin_describe_kernel(data, size, "k"));
    return 0;
}
