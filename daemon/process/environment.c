#include "daemon/process/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"

static bool is_passed_on(const char *entry)
{
    static const char *const STARTS[] = {
        "PATH=",    "LD_LIBRARY_PATH=",         "CUDA_HOME=",    "CC=",
        "ISOTUNE_", "CUDA_MPS_PIPE_DIRECTORY=", "ASAN_OPTIONS=", "UBSAN_OPTIONS=",
    };
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (!strncmp(entry, STARTS[i], strlen(STARTS[i])))
            return true;
    return false;
}

char **environment_new(const cJSON *extra, const char *visible_devices)
{
    cJSON *variables = cJSON_CreateObject();
    json_set_string(variables, "PATH", "/usr/local/bin:/usr/bin:/bin");
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || !is_passed_on(*entry))
            continue;
        char *name = xstrndup(*entry, (size_t)(equals - *entry));
        json_set_string(variables, name, equals + 1);
        free(name);
    }
    const cJSON *variable;
    cJSON_ArrayForEach (variable, extra)
        json_set_string(variables, variable->string, cJSON_GetStringValue(variable));
    cJSON_DeleteItemFromObjectCaseSensitive(variables, "CUDA_VISIBLE_DEVICES");
    json_set_string(variables, "CUDA_VISIBLE_DEVICES", visible_devices);

    char **environment = xcalloc((size_t)cJSON_GetArraySize(variables) + 1, sizeof *environment);
    size_t count = 0;
    cJSON_ArrayForEach (variable, variables)
        environment[count++] = xasprintf("%s=%s", variable->string, variable->valuestring);
    cJSON_Delete(variables);
    return environment;
}

void environment_free(char **environment)
{
    for (char **entry = environment; *entry; entry++)
        free(*entry);
    free(environment);
}
