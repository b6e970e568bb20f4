#include "client/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/base/text.h"

/*
 * The variables that say where programs and libraries are found. Others are not passed on, since
 * they could change a result without changing the job's key.
 */
static const char *const passed_variables[] = {
    "PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "CC",
    "CXX",
    "CUDA_HOME",
    "CUDA_PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYTHONUSERBASE",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "PYTHONNOUSERSITE",
    "TRITON_PTXAS_PATH",
    "TRITON_PTXAS_BLACKWELL_PATH",
    "TRITON_LIBCUDA_PATH",
};

static void set_variable(cJSON *object, const char *key, const char *name)
{
    const char *value = getenv(name);
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    if (value && text_is_utf8(value, strlen(value)))
        json_set_string(object, key, value);
}

/* A worker runs in another folder, where a relative entry such as PYTHONPATH=src leads nowhere. */
static void anchor_folders(cJSON *environment, const char *name, const char *here)
{
    const char *list = json_string(environment, name, NULL);
    if (!list)
        return;
    struct buf anchored = {0};
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ":");
        if (length > 0 && *at != '/')
            buf_printf(&anchored, "%s/", here);
        buf_add(&anchored, at, length);
        at += length;
        if (!*at)
            break;
        buf_puts(&anchored, ":");
    }
    json_set_string(environment, name, buf_text(&anchored));
    buf_clear(&anchored);
}

static void anchor_search_paths(cJSON *environment)
{
    static const char *const lists[] = {"PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH",
                                        "PYTHONPATH"};
    char *here = getcwd(NULL, 0);
    if (here && text_is_utf8(here, strlen(here)) && !strchr(here, ':')) {
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            anchor_folders(environment, lists[i], here);
    }
    free(here);
}

static void set_variables_with_prefix(cJSON *environment, const char *prefix)
{
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (strstr(name, prefix) == name && text_is_identifier(name))
            set_variable(environment, name, name);
        free(name);
    }
}

cJSON *environment_for_programs(const struct language *language)
{
    cJSON *environment = cJSON_CreateObject();
    const char *home = getenv("HOME");
    for (size_t i = 0; i < COUNT_OF(passed_variables); i++)
        set_variable(environment, passed_variables[i], passed_variables[i]);
    /* As in the caller's own process, these steer how a framework generates and compiles code. */
    for (const char *const *prefix = language->variable_prefixes; *prefix; prefix++)
        set_variables_with_prefix(environment, *prefix);
    anchor_search_paths(environment);
    /* A worker has another HOME, and would not find what `pip install --user` put in ours. */
    if (home && text_is_utf8(home, strlen(home)) && !json_get(environment, "PYTHONUSERBASE")) {
        char *base = xasprintf("%s/.local", home);
        json_set_string(environment, "PYTHONUSERBASE", base);
        free(base);
    }
    return environment;
}

void environment_fill_params(cJSON *params)
{
    set_variable(params, "visible_devices", "CUDA_VISIBLE_DEVICES");
    set_variable(params, "device_order", "CUDA_DEVICE_ORDER");
    const cJSON *job = json_get(params, "job");
    const struct language *language = language_of_job(job, json_string(job, "source", NULL));
    if (language && json_get(params, "environment"))
        json_set(params, "environment", environment_for_programs(language));
}
