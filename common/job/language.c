#include "common/job/language.h"

#include <string.h>

#define CHECKING_KEYS "tolerance", "deterministic", "checker", "validate"
#define BINARY_KEYS                                                                                \
    "include_dirs", "options", "kernel", "defines", "args", "launches", "arguments", CHECKING_KEYS

const struct language LANGUAGES[] = {
    {
        .name = "cuda",
        .suffixes = {".cu", ".cuh"},
        .keys = {BINARY_KEYS, "grid", "block", "cluster", "shared_bytes"},
        .syntax = SYNTAX_C,
        .gpu = GPU_NEEDED,
        .run_seconds = 10,
        .has_binary = true,
        .has_device_code = true,
        .has_grid = true,
        .compiler_missing = "NVRTC: install the CUDA toolkit or pip's isotune[nvrtc], or set "
                            "CUDA_HOME (isotune doctor says more)",
    },
    {
        .name = "c",
        .suffixes = {".c"},
        .keys = {BINARY_KEYS},
        .syntax = SYNTAX_C,
        .gpu = GPU_UNUSED,
        .run_seconds = 10,
        .has_binary = true,
        .has_host_code = true,
        .builds_in_folder = true,
        .compiler_missing = "a C compiler: install cc, or set CC",
    },
    {
        .name = "command",
        .keys = {"include_dirs", "command", "build", "gpu", "environment"},
        .gpu = GPU_IF_PRESENT,
        .run_seconds = 60,
        .has_command = true,
        .has_host_code = true,
        .builds_in_folder = true,
        .takes_environment = true,
    },
    {
        .name = "python",
        .suffixes = {".py"},
        .keys = {CHECKING_KEYS, "outputs", "kernel", "gpu", "environment", "interpreter"},
        .syntax = SYNTAX_PYTHON,
        .gpu = GPU_IF_PRESENT,
        .run_seconds = 10,
        .has_server = true,
        .has_host_code = true,
        .takes_environment = true,
        .variable_prefixes = {"TRITON_", "HELION_"},
        .interpreter = "python3",
    },
};

const struct language *language_find(const char *name)
{
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (strcmp(name, LANGUAGES[i].name) == 0)
            return &LANGUAGES[i];
    return NULL;
}

const struct language *language_of_job(const cJSON *job, const char *source)
{
    if (json_get(job, "language"))
        return language_find(json_string(job, "language", ""));
    if (json_get(job, "command"))
        return LANGUAGE_COMMAND;
    const char *suffix = source ? strrchr(source, '.') : NULL;
    for (size_t i = 0; suffix && i < LANGUAGE_COUNT; i++)
        for (const char *const *known = LANGUAGES[i].suffixes; *known; known++)
            if (strcmp(suffix, *known) == 0)
                return &LANGUAGES[i];
    return NULL;
}
