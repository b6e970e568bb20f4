#include <criterion/criterion.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/key.h"
#include "tests/unit/job/sample.h"

#define FILES "{`scale.cu`: `1`}"

struct keys {
    struct digest key, job_hash, binary, first_method_key;
};

static struct keys keys_of(const char *changes, const char *files_text)
{
    struct err err;
    struct job *job = sample_job(changes);
    struct plan *plan = plan_new(job, (uint32_t[]){0, 0}, &err);
    cr_assert_not_null(plan, "%s", err.msg);
    cJSON *files = sample_json(files_text),
          *parts = key_parts(job, files, "process", &job->device, NULL);
    struct keys keys = {.key = key_of(parts),
                        .job_hash = key_job_hash(job, files),
                        .binary = key_of_binary(job, plan, files, NULL)};
    json_set_integer(parts, "method", 1);
    keys.first_method_key = key_of(parts);
    cJSON_Delete(parts);
    cJSON_Delete(files);
    plan_free(plan);
    job_free(job);
    return keys;
}

/* The letters of those that differ: k for the key, j for the job hash, b for the binary's key. */
static void expect_changed(struct keys a, struct keys b, const char *expected, const char *label)
{
    char *changed = xasprintf("%s%s%s", strcmp(a.key.hex, b.key.hex) != 0 ? "k" : "",
                              strcmp(a.job_hash.hex, b.job_hash.hex) != 0 ? "j" : "",
                              strcmp(a.binary.hex, b.binary.hex) != 0 ? "b" : "");
    cr_expect_str_eq(changed, expected, "%s changed \"%s\"", label, changed);
    free(changed);
}

Test(key, each_key_covers_what_it_should)
{
    static const char *const CASES[][2] = {
        {"{`parameters`: {`BLOCK`: [`64`, 128], `VEC`: [1, 2, 4]}}", ""},
        {"{`grid`: ` ceil_div( N,BLOCK*VEC )`, `block`: `BLOCK`, `language`: `cuda`}", ""},
        {"{`search`: {`seed`: 1}, `budget`: {`seconds`: 1}, `timeouts`: {`run_seconds`: 1}}", ""},
        {"{`arch`: `sm_90`, `constraints`: [], `timing`: {`cache`: `cold`}}", ""},
        {"{`budget`: {`patience`: 5}}", ""},
        {"{`problem`: {`N`: 2000}}", "k"},
        {"{`name`: `other`}", "kj"},
        {"{`timing`: {`cache`: `warm`}}", "kj"},
        {"{`timing`: {`load`: `burst`}}", ""},
        {"{`timing`: {`load`: `steady`}}", "kj"},
        {"{`tolerance`: {`rtol`: 0.1}}", "kj"},
        {"{`constraints`: [`VEC < 4`]}", "kj"},
        {"{`reference`: `none`}", "kj"},
        {"{`parameters`: {`BLOCK`: [64], `VEC`: [1, 2, 4]}}", "kj"},
        {"{`arch`: `sm_80`}", "kb"},
        {"{`arch`: `sm_90a`}", "kjb"},
        {"{`options`: [`--fmad=false`]}", "kjb"},
        {"{`kernel`: `other`}", "kjb"},
        {"{`defines`: {`A`: 1}}", "kjb"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_changed(keys_of("{}", FILES), keys_of(CASES[i][0], FILES), CASES[i][1], CASES[i][0]);
}

#define FILLED(fill) "{`arguments`: [{`name`: `x`, `type`: `f32`, `count`: 1, `fill`: " fill "}]}"
#define CHOSEN(block)                                                                              \
    "{`default`: {`BLOCK`: " block ", `VEC`: 1}, `reference`: {`config`: {`BLOCK`: " block "}}}"

Test(key, a_number_in_quotes_is_that_number)
{
    expect_changed(keys_of(FILLED("1.5"), FILES), keys_of(FILLED("`1.5`"), FILES), "", "fill");
    expect_changed(keys_of(CHOSEN("64"), FILES), keys_of(CHOSEN("`64`"), FILES), "", "config");
    expect_changed(keys_of(CHOSEN("64"), FILES), keys_of(CHOSEN("`128`"), FILES), "kj", "other");
}

#define ITEMS "`parameters`: {`BLOCK`: [`N // 10`, 4], `VEC`: [1]}"
#define RANGE "`parameters`: {`BLOCK`: `[N // 10]`, `VEC`: [1]}"
#define EXPECTED "{`reference`: {`files`: {`out`: `out.npy`}}}"

Test(key, the_job_hash_covers_texts_and_the_binary_leaves_out_data)
{
    expect_changed(keys_of("{" RANGE "}", FILES),
                   keys_of("{" RANGE ", `problem`: {`N`: 50}}", FILES), "kb", "problem");
    expect_changed(keys_of("{" ITEMS "}", FILES),
                   keys_of("{" ITEMS ", `problem`: {`N`: 50}}", FILES), "kb", "items");
    expect_changed(keys_of("{}", FILES), keys_of("{}", "{`scale.cu`: `2`}"), "kjb", "source");
    expect_changed(keys_of(EXPECTED, "{`out.npy`: `1`}"), keys_of(EXPECTED, "{`out.npy`: `2`}"),
                   "kj", "data");
    expect_changed(keys_of("{`defines`: {`A`: `'a b'`}}", FILES),
                   keys_of("{`defines`: {`A`: `'a  b'`}}", FILES), "kjb", "text");
    char *with_header = xasprintf("{`scale.cu`: `1`, `scale.h`: `%s`}", digest_of("", 0).hex);
    expect_changed(keys_of("{}", FILES), keys_of("{}", with_header), "kb", "own header");
    free(with_header);
}

#define LISTED(a, b, c, more) "{`configs`: [" a ", " b ", " c "]" more "}"
#define SMALL "{`BLOCK`: 64, `VEC`: 1}"
#define WIDE "{`BLOCK`: 64, `VEC`: 2}"
#define LARGE "{`BLOCK`: 128, `VEC`: 2}"
#define ALONE ", `parameters`: null"

Test(key, configs_count_as_the_space_or_for_the_reference)
{
    static const char *const CASES[][3] = {
        {LISTED(SMALL, LARGE, LARGE, ALONE), LISTED(SMALL, LARGE, WIDE, ALONE), "kj"},
        {LISTED(SMALL, LARGE, LARGE, ALONE), LISTED(SMALL, SMALL, LARGE, ALONE), ""},
        {"{}", LISTED(SMALL, LARGE, WIDE, ""), "kj"},
        {LISTED(SMALL, WIDE, LARGE, ""), LISTED(LARGE, WIDE, SMALL, ""), "kj"},
        {"{`default`: " WIDE "}", LISTED(SMALL, LARGE, WIDE, ", `default`: " WIDE), ""},
        {"{`reference`: `none`}", LISTED(SMALL, LARGE, WIDE, ", `reference`: `none`"), ""},
        {"{}", "{`configs`: []}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_changed(keys_of(CASES[i][0], FILES), keys_of(CASES[i][1], FILES), CASES[i][2],
                       CASES[i][1]);
}

Test(key, an_environment_counts_as_written_unless_it_is_empty)
{
    static const char *const CASES[][3] = {
        {"{" NO_KERNEL ", `command`: [`run`]}", SETTING("{}"), ""},
        {SETTING("{}"), SETTING("{`LD_LIBRARY_PATH`: ``}"), "kjb"},
        {SETTING("{`count`: `a + b`}"), SETTING("{`count`: `a+b`}"), "kjb"},
        {SETTING("{`A`: `1`, `B`: `2`}"), SETTING("{`B`: `2`, `A`: `1`}"), ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_changed(keys_of(CASES[i][0], FILES), keys_of(CASES[i][1], FILES), CASES[i][2],
                       CASES[i][1]);
}

Test(key, a_difference_is_one_line)
{
    cJSON *before = sample_json(
        "{`files`: {`a.h`: `1`, `b.h`: `1`}, `toolchain`: {`driver`: `570.1`}, `device`: `A`}");
    cJSON *after = sample_json(
        "{`files`: {`a.h`: `2`, `c.h`: `1`}, `toolchain`: {`driver`: `580.2`}, `device`: `A`}");
    char *line = key_difference(before, after);
    cr_expect_str_eq(line, "a.h changed; b.h is gone; c.h is new; driver 570.1 is now 580.2");
    free(line);
    cJSON_Delete(after);
    cJSON_Delete(before);
}

Test(key, a_file_name_stays_inside_the_snapshot)
{
    static const char *const BAD[] = {"",     "/a", "../a", "a/../../b", "a/..",
                                      "a//b", "a/", "./a",  "a\nb",      "\xff"};
    struct err err;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        cr_expect_not(key_check_file_name(BAD[i], &err), "%s", BAD[i]);
    cr_expect(key_check_file_name("a b/..c/\xc3\xa9.h", &err));
}

Test(key, the_snapshot_must_hold_what_the_job_names)
{
    static const char *const CASES[][3] = {
        {"{`files`: [`data`], `include_dirs`: [`.`]}", "{`scale.cu`: ``, `data/a`: ``}", NULL},
        {"{}", "{}", "source: "},
        {"{`files`: [`dat`]}", "{`scale.cu`: ``, `data/a`: ``}", "files[0]: "},
        {"{`include_dirs`: [`/usr/include`]}", FILES, "include_dirs[0]: "},
        {EXPECTED, FILES, "reference.files.out: "},
        {"{}", "{`scale.cu`: ``, `scale.cu/a`: ``}", "files: "},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct job *job = sample_job(CASES[i][0]);
        cJSON *files = sample_json(CASES[i][1]);
        struct err err = {0};
        bool ok = key_check_files(job, files, &err);
        cr_expect(CASES[i][2] ? !ok && strstr(err.msg, CASES[i][2]) == err.msg : ok, "%zu: %s", i,
                  err.msg);
        cJSON_Delete(files);
        job_free(job);
    }
}

/* Stores and lock files hold these. If one changes, so that they all miss, that must be meant. */
Test(key, released_keys_never_change)
{
    static const char *const PINNED[][3] = {
        {"{}", "0fd6e1fe908a4679", "71ef0a57d755fa47"},
        {"{`options`: [`-DX=1`], `include_dirs`: [`.`], `arch`: `sm_90a`, `cluster`: [2],"
         " `defines`: {`ROWS`: `N // 2`}, `shared_bytes`: `BLOCK * 4`, `reference`: `none`,"
         " `tolerance`: {`rtol`: 1e-3}, `timing`: {`cache`: `warm`}}",
         "f511871f1fe9a710", "060bfaa2d5881821"},
        {"{`language`: `c`, `grid`: null, `block`: null}", "4a42d698d9438a8b", "e0a2babeb967e8ba"},
        {"{" NO_KERNEL ", `language`: `command`, `command`: [`run`, `{BLOCK}`], `gpu`: false}",
         "64794dc0b607b030", "0dd4d66401e66fda"},
    };
    for (size_t i = 0; i < COUNT_OF(PINNED); i++) {
        struct keys keys = keys_of(PINNED[i][0], FILES);
        cr_expect(strncmp(keys.first_method_key.hex, PINNED[i][1], 16) == 0 &&
                      strncmp(keys.job_hash.hex, PINNED[i][2], 16) == 0,
                  "job %zu now has %.16s %.16s", i, keys.first_method_key.hex, keys.job_hash.hex);
    }
}
