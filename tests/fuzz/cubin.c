/* The reader of kernel resources, on any bytes. */
#include <stdint.h>
#include <stdlib.h>

#include "worker/compile/cubin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cJSON_Delete(cubin_describe_kernel(data, size, "k"));
    free(cubin_find_target(data, size, "isotune_kernel_0_0"));
    struct err err;
    cJSON *kernel = cJSON_CreateObject();
    cubin_add_shared_bytes(&(struct buf){.data = (char *)data, .len = size},
                           &(struct launch){.shared_source = "S"}, 0, 0, kernel, &err);
    cJSON_Delete(kernel);
    return 0;
}
