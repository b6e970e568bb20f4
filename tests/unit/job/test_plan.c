#include <criterion/criterion.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/plan.h"
#include "tests/unit/job/sample.h"

static struct plan *plan_of(const struct job *job, uint32_t block, uint32_t vec)
{
    struct err err;
    struct plan *plan = plan_new(job, (uint32_t[8]){block, vec}, &err);
    cr_assert_not_null(plan, "%s", err.msg);
    return plan;
}

static void finish(struct plan *plan, struct job *job)
{
    plan_free(plan);
    job_free(job);
}

Test(plan, evaluates_geometry_arguments_and_macros)
{
    struct job *job = sample_job(
        "{`parameters`: {`BLOCK`: [64, 128], `VEC`: [1, 2], `W`: [true], `X`: [`half`], `Y`: [0.1],"
        " `Z`: [[1, 2.0]]}, `defines`: {`ROWS`: `N // VEC`, `HUGE`: `2**63`}}");
    struct plan *plan = plan_of(job, 1, 1);
    cr_expect_str_eq(plan->macros,
                     "#define ISOTUNE_TUNING 1\n#define BLOCK 128\n#define VEC 2\n"
                     "#define W 1\n#define X half\n#define Y 0.1\n#define Z {1, 2.0}\n"
                     "#define HUGE 9223372036854775808ULL\n#define ROWS 500\n");
    cr_expect_arr_eq(plan->launches[0].grid, ((int64_t[]){4, 1, 1}), 3 * sizeof(int64_t));
    cr_expect_eq(plan->arguments[0].bytes, 4000);
    cr_expect_arr_eq(plan->arguments[2].image, &(int32_t){1000}, sizeof(int32_t));
    finish(plan, job);
}

Test(plan, text_that_cannot_stand_bare_becomes_a_literal)
{
    struct buf out = {0};
    plan_write_macro_value(&out, &(struct value){.kind = VALUE_STRING, .string = "a\n\"\\"});
    cr_expect_str_eq(buf_text(&out), "\"a\\012\\042\\134\"");
    buf_clear(&out);
}

Test(plan, a_struct_has_the_layout_of_c)
{
    struct expected {
        int8_t a;
        float *b;
        int16_t c;
        float d;
        float *e, *f;
        bool g;
    };
    struct job *job = sample_job(
        "{`arguments`: [{`name`: `s`, `type`: `struct`, `fields`: [{`type`: `i8`, `value`: `-VEC`},"
        " {`type`: `pointer`, `of`: `x`}, {`type`: `i16`, `value`: 3}, {`type`: `f32`, `value`: "
        "0.5},"
        " {`buffer`: `x`}, {`type`: `f32*`, `value`: `x`}, {`type`: `bool`, `value`: true}]},"
        " {`name`: `x`, `type`: `f32`, `count`: 4, `pass`: false}]}");
    struct plan *plan = plan_of(job, 0, 1);
    const struct expected *image = (const void *)plan->arguments[0].image;
    cr_assert_eq(plan->arguments[0].bytes, sizeof *image);
    cr_expect(image->a == -2 && !image->b && image->c == 3 && image->d == 0.5F && image->g);
    cr_expect_eq(job->arguments[0].fields[5].offset, offsetof(struct expected, f));
    cr_expect(job->arguments[0].fields[5].buffer == 1 && job->launches[0].arg_count == 1);
    finish(plan, job);
}

Test(plan, arrays_and_inner_structs_have_the_layout_of_c)
{
    struct expected {
        int8_t a;
        int16_t shape[3];
        struct {
            int8_t b;
            double c;
            int8_t d;
        } inner;
        int8_t same[2];
        float *both[2];
    };
    struct job *job = sample_job(
        "{`arguments`: [{`name`: `s`, `type`: `struct`, `fields`: [{`type`: `i8`, `value`: 1},"
        " {`type`: `i16`, `value`: [2, `N`, `VEC`]}, {`type`: `struct`, `fields`: ["
        "  {`type`: `i8`, `value`: 3}, {`type`: `f64`, `value`: 4}, {`type`: `i8`, `value`: 5}]},"
        " {`type`: `i8`, `count`: 2, `value`: `VEC * 50`}, {`type`: `pointer`, `of`: [`x`, `x`]}]},"
        " {`name`: `x`, `type`: `f32`, `count`: 4, `pass`: false}]}");
    struct plan *plan = plan_of(job, 0, 1);
    const struct expected *image = (const void *)plan->arguments[0].image;
    struct err err;
    cr_assert_eq(plan->arguments[0].bytes, sizeof *image);
    cr_expect(image->shape[1] == 1000 && image->shape[2] == 2 && image->same[1] == 100);
    cr_expect(image->inner.b == 3 && image->inner.c == 4 && image->inner.d == 5);
    cr_expect_eq(job->arguments[0].fields[10].offset, offsetof(struct expected, both[1]));
    cr_expect_null(plan_new(job, (uint32_t[]){0, 2}, &err));
    cr_expect(strstr(err.msg, "arguments[0].fields[3].value: "), "%s", err.msg);
    finish(plan, job);
}

Test(plan, launches_follow_their_conditions)
{
    struct job *job = sample_job("{`kernel`: null, `grid`: null, `block`: null, `launches`: "
                                 "[{`kernel`: `a`, `grid`: 1, `block`: 1},"
                                 " {`kernel`: `b`, `grid`: `4 // (4 - VEC)`, `block`: 1, `args`: "
                                 "[`n`], `when`: `VEC > 1`}]}");
    struct plan *one = plan_of(job, 0, 0), *two = plan_of(job, 0, 1);
    struct err err;
    cr_expect(one->launch_count == 1 && two->launch_count == 2);
    cr_expect_eq(two->launches[1].launch->args[0], 2);
    cr_expect_null(plan_new(job, (uint32_t[]){0, 2}, &err));
    cr_expect(strstr(err.msg, "launches[1].grid[0]: ") == err.msg, "%s", err.msg);
    cr_expect(strstr(err.msg, "4 // (4 - VEC)") && strstr(err.msg, "BLOCK=64,VEC=4"), "%s",
              err.msg);
    plan_free(one);
    finish(two, job);
}

Test(plan, a_reference_kernel_inherits_what_it_leaves_out)
{
    struct job *job = sample_job(
        "{`shared_bytes`: 8, `reference`: {`kernel`: `plain`, `source`: `r.cu`, `grid`: 7}}");
    struct err err;
    struct plan *plan = plan_new_reference(job, &err);
    cr_assert_not_null(plan);
    const struct plan_launch *launch = plan->launches;
    cr_expect_str_eq(plan->source, "r.cu");
    cr_expect(launch->grid[0] == 7 && launch->block[0] == 64 && launch->shared_bytes == 0);
    cr_expect_eq(launch->launch->arg_count, 3);
    finish(plan, job);
}

Test(plan, the_launch_digest_changes_only_with_the_launch)
{
    struct job *job = sample_job("{`grid`: 1}");
    struct plan *first = plan_of(job, 0, 0), *same = plan_of(job, 0, 1),
                *other = plan_of(job, 1, 0);
    struct digest digests[] = {plan_launch_digest(first), plan_launch_digest(same),
                               plan_launch_digest(other)};
    cr_expect_str_eq(digests[0].hex, digests[1].hex);
    cr_expect_str_neq(digests[0].hex, digests[2].hex);
    plan_free(other);
    plan_free(same);
    finish(first, job);
}

#define TENSOR_MAP(members)                                                                        \
    "{`arguments`: [{`name`: `x`, `type`: `f16`, `count`: 4096},"                                  \
    " {`name`: `m`, `type`: `tensor_map`, `of`: `x`, " members "}]}"

Test(plan, knows_the_limits_of_the_device)
{
    static const struct {
        const char *changes, *kernels, *refusal;
    } CASES[] = {
        {"{`block`: [32, 32], `shared_bytes`: `device.max_shared_bytes`}", "[{`registers`: 64}]",
         NULL},
        {"{`block`: [32, 33]}", "[]", "1056 threads in a block"},
        {"{`block`: 1024}", "[{`registers`: 65}]", "1024 threads of 65 registers"},
        {"{`block`: 512}", "[{`max_threads`: 256}]", "the kernel allows 256"},
        {"{`shared_bytes`: `device.max_shared_bytes`}", "[{`shared_bytes`: 1}]", "1 static bytes"},
        {"{`grid`: `VEC - 1`}", "[]", "grid x is 0"},
        {"{`grid`: [1, 65536]}", "[]", "grid y is 65536"},
        {"{`grid`: 6, `cluster`: 4}", "[]", "does not divide"},
        {TENSOR_MAP("`dims`: [64, 64], `box`: [64, 1], `swizzle`: `128B`"), "[]", NULL},
        {TENSOR_MAP("`dims`: [64, 64], `box`: [64, 1], `swizzle`: 64"), "[]",
         "more than the swizzle"},
        {TENSOR_MAP("`dims`: [63, 64], `box`: [8, 8]"), "[]", "strides[0] is 126 bytes"},
        {TENSOR_MAP("`dims`: [63, 64], `strides`: [128], `box`: [4, 8]"), "[]", "box is 8 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct job *job = sample_job(CASES[i].changes);
        struct plan *plan = plan_of(job, 0, 0);
        cJSON *kernels = sample_json(CASES[i].kernels);
        struct err why = {0};
        bool fits = plan_fits(plan, kernels, &why);
        cr_expect(CASES[i].refusal ? !fits && strstr(why.msg, CASES[i].refusal) : fits, "%s: %s",
                  CASES[i].changes, why.msg);
        cJSON_Delete(kernels);
        finish(plan, job);
    }
}

Test(plan, expands_a_command_line)
{
    struct job *job =
        sample_job("{" NO_KERNEL ", `parameters`: {`S`: [`a b; {N}`], `L`: [[1, null]]},"
                   " `command`: [`run`, `-s={S}`, `{L}{N}`, `{{S}}`, `{{{N}}}`, `{ x }`, 5]}");
    static const char *const EXPECTED[] = {
        "run", "-s=a b; {N}", "[1,null]1000", "{S}", "{1000}", "{ x }", "5"};
    char **argv = plan_expand_argv(job, &job->command, (uint32_t[]){0, 0});
    for (size_t i = 0; i < COUNT_OF(EXPECTED); i++)
        cr_expect_str_eq(argv[i], EXPECTED[i]);
    cr_expect_null(argv[COUNT_OF(EXPECTED)]);
    plan_free_argv(argv);
    job_free(job);
}
