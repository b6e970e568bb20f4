/* Whatever reads as a workload's file is a list of entries, which a job then takes or refuses. */
#include <stdint.h>
#include <stdlib.h>

#include "client/load/workload_file.h"
#include "common/job/workload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    cJSON *job = cJSON_CreateObject(), *own = json_set(job, "problem", cJSON_CreateObject()),
          *entry;
    json_set_integer(own, "M", 1);
    json_set_number(own, "ALPHA", 0.5);
    cJSON *entries =
        json_set(job, "workload", workload_file_parse((const char *)data, size, own, &err));
    if (entries ? !entries->child : err.code != ERR_INPUT && err.code != ERR_MACHINE)
        abort();
    cJSON_ArrayForEach (entry, entries) {
        if (!cJSON_IsObject(json_get(entry, "problem")) || json_integer(entry, "line", 0) < 1)
            abort();
        cJSON_DeleteItemFromObjectCaseSensitive(entry, "line");
    }
    if (entries)
        workload_free(workload_parse(job, &err));
    cJSON_Delete(job);
    return 0;
}
