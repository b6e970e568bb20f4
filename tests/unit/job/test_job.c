#include <criterion/criterion.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "tests/unit/job/sample.h"

static void expect_json(const cJSON *json, const char *text)
{
    cJSON *expected = sample_json(text);
    char *shown = json_print(json, JSON_COMPACT);
    cr_expect(json_equal(json, expected), "%s is not %s", shown, text);
    free(shown);
    cJSON_Delete(expected);
}

static void expect_config(const struct job *job, const uint32_t *config, const char *text)
{
    cr_assert_not_null(config, "%s", text);
    cJSON *json = config_to_json(job, config);
    expect_json(json, text);
    cJSON_Delete(json);
}

Test(job, fills_in_the_defaults)
{
    struct job *job = sample_job("{`name`: null, `source`: `./src/scale.cu`}");
    cr_expect_str_eq(job->name, "scale");
    cr_expect_str_eq(job->source, "src/scale.cu");
    cr_expect_str_eq(job->parameters[0].name, "BLOCK");
    cr_expect(job->language == LANGUAGE_CUDA && job->gpu == GPU_NEEDED);
    cr_expect(job->reference.kind == REFERENCE_FIRST && job->rules.rtol < 0 && !job->warm_cache);
    cr_expect(job->budget_candidates == 200 && job->run_seconds == 10 &&
              job->compile_seconds == 120);
    cr_expect(job->arguments[0].fill.kind == FILL_NONE &&
              job->arguments[1].fill.kind == FILL_NORMAL);
    job_free(job);
}

Test(job, the_budget_follows_the_strategy)
{
    static const struct {
        const char *changes;
        uint64_t candidates;
    } CASES[] = {
        {"{`search`: {`strategy`: `exhaustive`}}", UINT64_MAX},
        {"{`search`: {`strategy`: `evolution`}}", 800},
        {"{`search`: {`strategy`: `exhaustive`}, `budget`: {`candidates`: `7`}}", 7},
        {"{`budget`: {`candidates`: `all`}}", UINT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct job *job = sample_job(CASES[i].changes);
        cr_expect_eq(job->budget_candidates, CASES[i].candidates, "%s", CASES[i].changes);
        job_free(job);
    }
}

Test(job, constants_use_each_other_in_any_order)
{
    struct job *job =
        sample_job("{`problem`: {`N`: `Z[1] * device.warp_size`, `Z`: [1, 3], `Q`: `5`,"
                   " `T`: `half`, `L`: `row-major`, `U`: `T`, `V`: `'N'`}}");
    expect_json(job->problem, "{`N`: 96, `Z`: [1, 3], `Q`: 5, `T`: `half`, `L`: `row-major`,"
                              " `U`: `half`, `V`: `N`}");
    job_free(job);
}

Test(job, values_lose_their_repeats_and_numbers_their_quotes)
{
    struct job *job =
        sample_job("{`parameters`: {`BLOCK`: [`64`, 32], `VEC`: `[4] + list(range(1, 6))`},"
                   " `default`: {`BLOCK`: `32`, `VEC`: 8}}");
    cr_expect(job->parameters[1].count == 5 && job->parameters[1].total == 6);
    expect_config(job, (uint32_t[]){0, 4}, "{`BLOCK`: 64, `VEC`: 5}");
    expect_config(job, job->default_config, "{`BLOCK`: 32, `VEC`: 8}");
    cr_expect(job->reference.kind == REFERENCE_CONFIG);
    expect_config(job, job->reference.config, "{`BLOCK`: 32, `VEC`: 8}");
    job_free(job);
}

Test(job, a_python_job_has_its_own_defaults)
{
    struct job *job =
        sample_job("{`source`: `k.py`, `grid`: null, `block`: null, `arguments`: null,"
                   " `reference`: {`kernel`: `plain`}}");
    cr_expect_str_eq(job->interpreter, "python3");
    cr_expect_str_eq(job->reference.launch.kernel, "plain");
    cr_expect_str_eq(job->reference.source, "k.py");
    cr_expect_eq(job->gpu, GPU_IF_PRESENT);
    job_free(job);
}

Test(config, values_of_every_kind_read_back_from_text)
{
    struct job *job =
        sample_job("{" NO_KERNEL
                   ", `command`: [`run`], `parameters`: {`B`: [7], `A`: [1, 1.0, true, `1`, `true`,"
                   " null, `a,b`, ` x`, ``, `half`, [8, [null, `]`]], 18446744073709551615]}}");
    struct err err;
    cr_assert_eq(job->parameters[0].count, 12);
    cr_expect(job->run_seconds == 60 && job->reference.kind == REFERENCE_NONE);
    for (uint32_t config[2] = {0}; config[0] < 12; config[0]++) {
        cJSON *json = config_to_json(job, config);
        char *text = config_describe(json);
        uint32_t *typed = config_from_text(job, text, &err),
                 *sent = config_from_json(job, json, &err);
        cr_expect(typed && sent && config_same(job, config, typed) &&
                      config_same(job, config, sent),
                  "%s", text);
        free(sent);
        free(typed);
        free(text);
        cJSON_Delete(json);
    }
    cr_expect_null(config_from_text(job, "A=9", &err));
    cr_expect_str_eq(err.msg, "9 is not a value of A");
    cr_expect_null(config_from_text(job, "B=7", &err));
    cr_expect_str_eq(err.msg, "the config has no value for A");
    job_free(job);
}

#define ARGUMENT(members) "{`arguments`: [{`name`: `a`, " members "}]}"

static const char *const REFUSALS[][2] = {
    {"{`paramters`: {}}", "paramters: unknown key \"paramters\"; did you mean \"parameters\"?"},
    {"{`version`: 2}", "version: this isotune reads"},
    {"{`kernel`: null}", "kernel: this key is missing"},
    {"{`source`: `k.txt`}", "source: does not end in"},
    {"{`source`: `k.c`}", "grid: a c job does not have this key"},
    {"{`name`: `a\\nb`}", "name: holds a line break"},
    {"{`name`: `../a`}", "name: must not hold a slash"},
    {"{`name`: `a\\u202eb`}", "name: holds a control character"},
    {"{`problem`: {`N`: `M`, `M`: `N + 1`}}", "problem.N: depends on itself, through M"},
    {"{`problem`: {`N`: `MM * 2`}}", "problem.N: "},
    {"{`problem`: {`VEC`: 1}}", "parameters.VEC: a problem constant has this name"},
    {"{`parameters`: {`A B`: [1]}}", "parameters.A B: a name must be"},
    {"{`parameters`: {`A`: []}}", "parameters.A: has no values"},
    {"{`parameters`: {`A`: [1], `B`: `[A]`}}", "parameters.B: cannot depend on a parameter"},
    {"{`parameters`: {`A`: [1, null]}}", "parameters.A[1]: null cannot be a macro"},
    {"{`parameters`: {`A`: [`1\\n#include <x>`]}}", "parameters.A[0]: a string with a line break"},
    {"{`parameters`: {`A`: [`x\\\\ `]}}", "parameters.A[0]: a string with a backslash"},
    {"{`parameters`: {`A`: [`x /*`]}}", "parameters.A[0]: a string with the start of a comment"},
    {"{`parameters`: {`A`: [`%:%: a`]}}", "parameters.A[0]: a string with a #"},
    {"{`defines`: {`VEC`: 1}}", "defines.VEC: a parameter has this name"},
    {"{`constraints`: [`VEC > 0`, `VEK > 0`]}", "constraints[1]: "},
    {"{`default`: {`VEC`: 1}}", "default: has no value for BLOCK"},
    {"{`default`: {`VEC`: 1, `BLOK`: 64}}", "default.BLOK: unknown key \"BLOK\"; did you mean"},
    {"{`grid`: [1, 1, 1, 1]}", "grid: has 4 entries, and the limit is 3"},
    {"{`block`: 0}", "block: is 0, but must be at least 1"},
    {"{`launches`: []}", "kernel: belongs inside"},
    {"{`args`: [`oot`]}", "args[0]: unknown argument \"oot\""},
    {"{`options`: [`--use_fast_math`, `-Iinc`]}",
     "options[1]: the option \"-Iinc\" is not allowed; name"},
    {"{`options`: [`-arch=sm_80`]}", "options[0]: the option"},
    {"{`options`: [`--pre-include=x.h`]}", "options[0]: the option"},
    {"{`options`: [`-Xptxas=-v,--options-file=x`]}", "options[0]: the option"},
    {"{`options`: [`-DX=1 --time=x`]}", "options[0]: the option"},
    {"{`arch`: `compute_90`}", "arch: must look like"},
    {"{`reference`: {`files`: {`x`: `x.npy`}}}", "reference.files.x: x is not an out"},
    {"{`reference`: `nothing`}", "reference: must be \"none\""},
    {"{`search`: {`strategy`: `randm`}}", "search.strategy: unknown strategy \"randm\"; did you"},
    {"{`configs`: [{`BLOCK`: 64, `VEC`: 1}, {`BLOCK`: 64, `VEC`: 3}]}",
     "configs[1].VEC: 3 is not among the values of parameters.VEC"},
    {"{`configs`: [{`BLOCK`: `2 * 32`, `VEC`: 1}]}", "configs[0].BLOCK: \"2 * 32\" is not among"},
    {"{`configs`: [{`BLOCK`: 64, `VEC`: 4}], `constraints`: `VEC < 4`}",
     "configs[0]: breaks the constraint \"VEC < 4\""},
    {"{`configs`: [{`BLOCK`: 64}]}", "configs[0]: has no value for VEC"},
    {"{`environment`: {}}", "environment: a cuda job does not have this key"},
    {SETTING("[`A=1`]"), "environment: must be an object"},
    {SETTING("{`A`: 1}"), "environment.A: must be a string"},
    {SETTING("{`A=B`: `1`}"), "environment.A=B: a name must be letters"},
    {SETTING("{`LD_PRELOAD`: ``}"), "environment.LD_PRELOAD: a job cannot set this variable: it"},
    {SETTING("{`CUDA_VISIBLE_DEVICES`: `0`}"), "environment.CUDA_VISIBLE_DEVICES: a job cannot"},
    {SETTING("{`ISOTUNE_LANDLOCK`: `0`}"), "environment.ISOTUNE_LANDLOCK: a job cannot set"},
    {SETTING("{`TMPDIR`: `/`}"), "environment.TMPDIR: a job cannot set"},
    {"{`configs`: [7]}", "configs[0]: must be an object"},
    {"{`parameters`: null, `configs`: []}", "configs: is empty"},
    {"{`parameters`: null, `configs`: [{`A`: 1}, {}]}", "configs[1]: has no value for A"},
    {"{`parameters`: null, `configs`: [{`A`: 1}, {`A`: 1, `B`: 1}]}", "configs[1].B: unknown key"},
    {"{`parameters`: null, `configs`: [{`A`: {}}]}", "configs[0].A: "},
    {"{`parameters`: null, `configs`: [{`N`: 1}]}", "configs[0].N: a problem constant has this"},
    {"{`budget`: {`patience`: 0}}", "budget.patience: must be a whole number from 1"},
    {"{`budget`: {`candidates`: 0}}", "budget.candidates: must be a whole number from 1"},
    {"{`tolerance`: {`rtol`: -1}}", "tolerance.rtol: must be at least 0"},
    {"{" NO_KERNEL ", `command`: `./run now`}", "command: must be a list"},
    {"{" NO_KERNEL ", `command`: [`run`, `{VECC}`]}", "command[1]: {VECC} names no parameter"},
    {ARGUMENT("`type`: `f32`"), "arguments[0]: needs either"},
    {ARGUMENT("`type`: `f33`, `value`: 1"), "arguments[0].type: unknown type"},
    {ARGUMENT("`type`: `i8`, `value`: `N`"), "arguments[0].value: the type i8 cannot hold 1000"},
    {ARGUMENT("`type`: `i8`, `value`: 1, `role`: `out`"), "arguments[0].role: unknown key"},
    {ARGUMENT("`type`: `i8`, `count`: `VEC`"),
     "arguments[0].count: can depend on a parameter only"},
    {ARGUMENT("`type`: `f64`, `count`: `2**62`"),
     "arguments[0].count: the buffer passes the limit"},
    {ARGUMENT("`type`: `i8`, `count`: 1, `fill`: {`expr`: `i * VEC`}"),
     "arguments[0].fill.expr: cannot depend"},
    {ARGUMENT("`type`: `u8`, `count`: 1, `fill`: {`uniform`: [-1, 1]}"),
     "arguments[0].fill.uniform[0]: the type u8"},
    {ARGUMENT("`type`: `u8`, `count`: 1, `fill`: `normel`"), "arguments[0].fill: unknown fill"},
    {ARGUMENT("`type`: `tensor_map`, `of`: `a`"), "arguments[0].of: a is not a buffer"},
};

Test(job, a_refusal_names_the_place_and_the_cause)
{
    for (size_t i = 0; i < COUNT_OF(REFUSALS); i++) {
        struct err err = {0};
        struct job *job = sample_try(REFUSALS[i][0], &err);
        cr_expect(!job && err.code == ERR_INPUT && strstr(err.msg, REFUSALS[i][1]) == err.msg,
                  "%s gave \"%s\"", REFUSALS[i][0], err.msg);
        job_free(job);
    }
}

Test(job, the_work_of_all_expressions_together_is_limited)
{
    struct buf changes = {0};
    struct err err;
    buf_puts(&changes, "{`problem`: {`N`: 1, `L`: `list(range(100000))`}, `constraints`: [`1`");
    for (int i = 0; i < 4000; i++)
        buf_puts(&changes, ", `VEC in L`");
    buf_puts(&changes, "]}");
    cr_expect_null(sample_try(changes.data, &err));
    cr_expect(strstr(err.msg, "together pass the limit"), "%s", err.msg);
    buf_clear(&changes);
}

Test(job, harmless_compiler_options_pass)
{
    struct job *job =
        sample_job("{`options`: [`-std=c++20`, `--fmad=false`, `-DA=1`, `-Xptxas=-v,-dlcm=cg`]}");
    cr_expect_eq(job->options.count, 4);
    job_free(job);
}

Test(job, options_may_be_spelt_as_for_nvcc)
{
    struct job *job = sample_job(
        "{`options`: [`-O3`, `-Xptxas`, `-v`, `--expt-relaxed-constexpr`, `-Xptxas -dlcm=cg`]}");
    struct err err;
    cr_assert_eq(job->options.count, 2);
    cr_expect_str_eq(job->options.items[0], "-Xptxas=-v");
    cr_expect_str_eq(job->options.items[1], "-Xptxas=-dlcm=cg");
    cr_expect_null(sample_try("{`options`: [`-Xptxas`, `--options-file=x`]}", &err));
    cr_expect_null(sample_try("{`options`: `-Xptxas`}", &err));
    job_free(job);
}

Test(job, listed_values_that_use_constants_are_numbers)
{
    struct job *job = sample_job("{`parameters`: {`BLOCK`: [64, `N // 2`, `device.sm_count`],"
                                 " `VEC`: [1], `X`: [`N`], `Y`: [`1+1`], `Z`: [`N*2`, `half`]}}");
    const struct value *blocks = job->parameters[0].values;
    cr_expect(blocks[1].integer == 500 && blocks[2].integer == job->device.sm_count);
    for (size_t i = 2; i < 5; i++)
        cr_expect_eq(job->parameters[i].values[0].kind, VALUE_STRING);
    job_free(job);
}

Test(job, uniform_bounds_that_no_double_holds_move_inwards)
{
    struct job *job = sample_job("{`arguments`: [{`name`: `x`, `type`: `u64`, `count`: 1,"
                                 " `fill`: {`uniform`: [`2**53 + 1`, `2**60 - 1`]}}]}");
    cr_expect(job->arguments[0].fill.low > 0x1p53 && job->arguments[0].fill.high < 0x1p60);
    job_free(job);
}

Test(job, a_default_that_breaks_a_constraint_is_not_the_reference)
{
    struct job *job = sample_job("{`constraints`: `VEC < 4`, `default`: {`BLOCK`: 64, `VEC`: 4}}");
    cr_expect(job->default_config && job->reference.kind == REFERENCE_FIRST);
    job_free(job);
}

Test(job, configs_alone_are_the_space_and_their_values_are_literal)
{
    struct job *job =
        sample_job("{" NO_KERNEL ", `command`: [`run`], `parameters`: null, `configs`: ["
                   "{`B`: `N // 2`, `A`: 2}, {`A`: true, `B`: [1, 2]},"
                   "{`A`: 2, `B`: `N // 2`}, {`A`: 1, `B`: `N // 2`}]}");
    cr_assert(job->configs_are_space && job->config_count == 3 && job->parameter_count == 2);
    expect_config(job, config_listed(job, 0), "{`A`: 2, `B`: `N // 2`}");
    expect_config(job, config_listed(job, 1), "{`A`: true, `B`: [1, 2]}");
    expect_config(job, config_listed(job, 2), "{`A`: 1, `B`: `N // 2`}");
    cr_expect(job->parameters[0].count == 3 && job->parameters[1].count == 2);
    cr_expect_eq(job->budget_candidates, UINT64_MAX);
    job_free(job);
}

Test(job, configs_beside_parameters_are_found_in_their_lists)
{
    struct job *job = sample_job("{`configs`: [{`BLOCK`: 128, `VEC`: 4}, {`BLOCK`: `64`, `VEC`: 2},"
                                 " {`VEC`: 4, `BLOCK`: 128}]}");
    cr_assert(!job->configs_are_space && job->config_count == 2);
    expect_config(job, config_listed(job, 0), "{`BLOCK`: 128, `VEC`: 4}");
    expect_config(job, config_listed(job, 1), "{`BLOCK`: 64, `VEC`: 2}");
    cr_expect_eq(job->budget_candidates, 202);
    job_free(job);
}
