/* A T1 file must become a job or an input error. */
#include <stdlib.h>

#include "client/load/t1.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool convert(struct t1 *t1)
{
    if (!t1_read_space(t1) || !t1_read_kernel(t1))
        return false;
    struct job *job = job_parse(t1->job, NULL, t1->err);
    bool parsed = job != NULL;
    job_free(job);
    return parsed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err = {0};
    struct string_list warnings = {0};
    cJSON *file = json_parse_file_text((const char *)data, size, &err);
    struct t1 t1 = {
        .file = file, .places = cJSON_CreateObject(), .warnings = &warnings, .err = &err};
    if (t1_recognise(file) && !convert(&t1) && err.code != ERR_INPUT)
        abort();
    job_free(t1.space);
    cJSON_Delete(t1.job);
    cJSON_Delete(t1.places);
    cJSON_Delete(file);
    string_list_clear(&warnings);
    return 0;
}
