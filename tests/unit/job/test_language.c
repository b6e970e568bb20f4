#include <criterion/criterion.h>
#include <string.h>

#include "common/base/mem.h"
#include "tests/unit/job/sample.h"

static bool has_key(const struct language *language, const char *name)
{
    for (const char *const *key = language->keys; *key; key++)
        if (strcmp(*key, name) == 0)
            return true;
    return false;
}

Test(language, properties_agree_with_each_other_and_with_the_keys)
{
    for (const struct language *row = LANGUAGES; row < LANGUAGES + LANGUAGE_COUNT; row++) {
        cr_assert_not_null(row->name);
        cr_assert(!row->keys[COUNT_OF(row->keys) - 1] &&
                      !row->suffixes[COUNT_OF(row->suffixes) - 1] &&
                      !row->variable_prefixes[COUNT_OF(row->variable_prefixes) - 1],
                  "%s: a list has no end", row->name);
        const bool rules[] = {
            row->has_binary + row->has_server + row->has_command == 1,
            row->has_binary == has_key(row, "arguments"),
            row->has_binary == (row->compiler_missing != NULL),
            row->has_server == has_key(row, "interpreter"),
            row->has_server == (row->interpreter != NULL),
            row->has_command == has_key(row, "command"),
            (row->has_command || row == LANGUAGE_NVCC) == (row->suffixes[0] == NULL),
            row->has_grid == has_key(row, "grid"),
            !row->has_grid || row->has_device_code,
            !row->has_device_code || (row->has_binary && row->gpu == GPU_NEEDED),
            row->has_host_code || row->has_device_code,
            (row->gpu == GPU_IF_PRESENT) == has_key(row, "gpu"),
            row->takes_environment == has_key(row, "environment"),
            row->compile_seconds > 0 && row->run_seconds > 0,
        };
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            cr_expect(rules[i], "%s breaks rule %zu", row->name, i + 1);
    }
}

Test(language, each_name_and_suffix_leads_to_its_own_row)
{
    for (const struct language *row = LANGUAGES; row < LANGUAGES + LANGUAGE_COUNT; row++) {
        cr_expect_eq(language_find(row->name), row, "%s", row->name);
        for (const char *const *suffix = row->suffixes; *suffix; suffix++)
            cr_expect_eq(language_of_job(NULL, *suffix), row, "%s", *suffix);
    }
    cr_expect(LANGUAGE_CUDA == language_find("cuda") && LANGUAGE_C == language_find("c"));
    cr_expect(LANGUAGE_COMMAND == language_find("command"));
    cr_expect(LANGUAGE_PYTHON == language_find("python"));
    cr_expect(!language_find("fortran") && !language_of_job(NULL, "kernel.f90"));
}

Test(language, a_name_outranks_a_command_and_a_command_outranks_a_suffix)
{
    cJSON *job = sample_json("{`command`: `./run`, `language`: `c`}");
    cr_expect_eq(language_of_job(job, "kernel.cu"), LANGUAGE_C);
    cJSON_DeleteItemFromObject(job, "language");
    cr_expect_eq(language_of_job(job, "kernel.cu"), LANGUAGE_COMMAND);
    cJSON_Delete(job);
}
