/* The variables that a `command` or `python` job sets for its workers. */
#include "common/job/reader.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/mem.h"

/* Why a job may not set this variable, or NULL. */
static const char *reserved_because(const char *name)
{
    static const char LOADER[] = "it would act on isotune's worker before that is confined";
    static const char DEVICES[] = "the daemon gives each worker its GPU";
    static const char SCRATCH[] = "it is the job's scratch folder";
    static const char *const RULES[][2] = {
        {"LD_LIBRARY_PATH", NULL},
        {"LD_*", LOADER},
        {"GCONV_PATH", LOADER},
        {"GLIBC_TUNABLES", LOADER},
        {"CUDA_VISIBLE_DEVICES", DEVICES},
        {"CUDA_DEVICE_ORDER", DEVICES},
        {"CUDA_MPS_PIPE_DIRECTORY", DEVICES},
        {"HOME", SCRATCH},
        {"TMPDIR", SCRATCH},
        {"ISOTUNE_*", "names that begin with ISOTUNE_ are isotune's own"},
    };
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        if (fnmatch(RULES[i][0], name, 0) == 0)
            return RULES[i][1];
    }
    return NULL;
}

bool read_environment(struct reader *reader)
{
    const cJSON *object = json_get(reader->root, "environment"), *variable;
    if (!reader_check_map(reader, object, JOB_MAX_VARIABLES))
        return false;
    cJSON_ArrayForEach (variable, object) {
        const char *reason = reserved_because(variable->string);
        if (reason)
            return reader_fail(reader, variable, "a job cannot set this variable: %s", reason);
        if (!reader_check_name(reader, variable))
            return false;
        if (!cJSON_IsString(variable) || strlen(variable->valuestring) > JOB_MAX_VARIABLE_BYTES)
            return reader_fail(reader, variable, "must be a string of at most %d bytes",
                               JOB_MAX_VARIABLE_BYTES);
    }
    reader->job->environment = object && object->child ? json_copy(object) : NULL;
    return true;
}
