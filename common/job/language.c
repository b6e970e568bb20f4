#include "common/job/language.h"

#include <string.h>

#define CHECKING_KEYS "tolerance", "deterministic", "checker", "validate"
#define BINARY_KEYS                                                                                \
    "include_dirs", "options", "kernel", "defines", "args", "launches", "layout", "arguments",     \
        CHECKING_KEYS
#define CUDA_KEYS                                                                                  \
    BINARY_KEYS, "compiler", "launcher", "setup", "grid", "block", "cluster", "shared_bytes",      \
        "cooperative", "programmatic"

const struct language LANGUAGES[] = {
    {
        .name = "cuda",
        .suffixes = {".cu", ".cuh"},
        .keys = {CUDA_KEYS},
        .syntax = SYNTAX_C,
        .gpu = GPU_NEEDED,
        .compile_seconds = 120,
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
        .compile_seconds = 120,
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
        .compile_seconds = 120,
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
        .compile_seconds = 120,
        .run_seconds = 10,
        .has_server = true,
        .has_host_code = true,
        .takes_environment = true,
        .variable_prefixes = {"TRITON_", "HELION_"},
        .interpreter = "python3",
    },
    {
        .name = "nvcc",
        .keys = {CUDA_KEYS, "environment"},
        .syntax = SYNTAX_C,
        .gpu = GPU_NEEDED,
        .compile_seconds = 600,
        .run_seconds = 10,
        .has_binary = true,
        .has_device_code = true,
        .has_grid = true,
        .has_host_code = true,
        .builds_in_folder = true,
        .takes_environment = true,
        .variable_prefixes = {"CUDACXX", "NVCC_CCBIN"},
        .compiler_missing = "all of nvcc, g++ and NVRTC: install the CUDA toolkit and g++, or set "
                            "CUDA_HOME (isotune check says more)",
    },
};

const struct language *language_find(const char *name)
{
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (strcmp(name, LANGUAGES[i].name) == 0)
            return &LANGUAGES[i];
    return NULL;
}

static const struct language *written_language(const cJSON *job, const char *source)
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

const struct language *language_of_job(const cJSON *job, const char *source)
{
    const struct language *language = written_language(job, source);
    bool needs_nvcc = strcmp(json_string(job, "compiler", ""), "nvcc") == 0 ||
                      json_get(job, "launcher") || json_get(json_get(job, "reference"), "launcher");
    return language == LANGUAGE_CUDA && needs_nvcc ? LANGUAGE_NVCC : language;
}
