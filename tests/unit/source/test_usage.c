#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/source/overrides.h"
#include "common/source/usage.h"
#include "tests/unit/job/sample.h"

/* Changes to a job whose one parameter, BLOCK, shapes the launch. */
#define NVRTC ""
#define NVCC "`compiler`: `nvcc`,"
#define PLAIN_C "`source`: `scale.c`, `grid`: null, `block`: null,"

/* The texts of an example. It need not have a header. */
enum {
    CHANGES,
    SOURCE,
    HEADER,
    TEXTS
};

static struct job *job_with(const char *changes)
{
    char *text =
        xasprintf("{%s %s %s `name`: `scale`}", changes,
                  strstr(changes, "`parameters`") ? "" : "`parameters`: {`BLOCK`: [64, 128]},",
                  strstr(changes, "`grid`") ? "" : "`grid`: [1],");
    struct job *job = sample_job(text);
    free(text);
    return job;
}

static enum usage *usages_of(const struct job *job, const char *const *example)
{
    struct err err;
    char *folder = file_make_temporary_folder(&err);
    sample_file(folder, job->source, example[SOURCE]);
    sample_file(folder, "sub/header.h", example[HEADER] ? example[HEADER] : "");
    enum usage *usages = usage_of_parameters(job, job->uses_nvcc, folder);
    file_remove_tree(folder);
    free(folder);
    return usages;
}

static char *macros_of(const char *const *example, enum usage wanted)
{
    static const uint32_t FIRST[JOB_MAX_PARAMETERS];
    struct err err;
    struct job *job = job_with(example[CHANGES]);
    struct plan *plan = plan_new(job, FIRST, &err);
    cr_assert_not_null(plan, "%s", err.msg);
    enum usage *usages = usages_of(job, example);
    char *macros = usage_macros(plan, usages, wanted);
    free(usages);
    plan_free(plan);
    job_free(job);
    return macros;
}

static void expect_all(enum usage usage, const char *const (*examples)[TEXTS], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *macros = macros_of(examples[i], usage);
        cr_expect(strstr(macros, "#define BLOCK"), "%s %s", examples[i][CHANGES],
                  examples[i][SOURCE]);
        free(macros);
    }
}

Test(usage, nvrtc_shares_binaries_whatever_is_included)
{
    static const char *const EXAMPLES[][TEXTS] = {
        {NVRTC, "#include <cub/cub.cuh>\n# include \"sub/header.h\"\n", "#include \"../scale.cu\""},
        {NVRTC, "// include what you use\n#define JOIN(a, b) \\\n a##b\nint JOIN(x, y), BLOCKS;"},
        {NVRTC, "int BLO, CK;"},
        {NVRTC "`arguments`: [{`name`: `x`, `type`: `u8`, `count`: 5, `role`: `inout`,"
               " `fill`: {`file`: `sub/header.h`}}],",
         "", "BLOCK"},
        {PLAIN_C, "void scale(void) {}", "BLOCK"},
    };
    expect_all(USAGE_RUN_TIME, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(usage, what_cc_or_nvrtc_might_read_stays_in_the_key)
{
    static const char *const EXAMPLES[][TEXTS] = {
        {NVRTC, "", "int a[BLOCK];"},
        {NVRTC, "int a[BL\\ \r\nOCK];"},
        {NVRTC, "int a[BL?\?/\nOCK];"},
        {NVRTC, "_Pragma(\"unroll BLOCK\")"},
        {NVRTC, "int a[JOIN(BLO, CK)];", "#define JOIN(a, b) a %:%: b"},
        {NVRTC "`defines`: {`HALF`: `'BLO'`},", "int a[THRUST_PP_CAT2(HALF, CK)];"},
        {NVRTC "`defines`: {`SIZE`: `'BLOCK'`},", ""},
        {NVRTC "`options`: [`-DSIZE=BLOCK`],", ""},
        {NVRTC "`kernel`: `scale<BLOCK>`,", ""},
        {NVRTC, "#include \"/opt/cuda/include/mma.h\""},
        {NVRTC, "#include <../include/mma.h>"},
        {NVRTC, "#include \"../include/mma.h\""},
        {NVRTC, "#include HEADER"},
        {NVRTC, "#include /* for wmma */ <mma.h>"},
        {NVRTC, "#include \\\n<mma.h>"},
        {NVRTC, "#include_next <mma.h>"},
        {PLAIN_C, "#include <math.h>"},
        {PLAIN_C "`options`: [`@flags`],", ""},
    };
    expect_all(USAGE_SOURCE, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(usage, nvcc_gets_the_macros_that_the_source_needs)
{
    static const char *const EXAMPLES[][TEXTS] = {
        {NVCC, "int a[BLOCK];"},
        {NVCC, "int f(int a) { return a * BLOCK; } int g() { return BLOCK; }"},
        {NVCC, "void f(const BLOCK x, vector<const BLOCK> y);"},
        {NVCC, "#ifndef BLOCK\nconstexpr int BLOCK = 1;\n#endif"},
        {NVCC, "#ifndef ISOTUNE_TUNING\nconst int BLOCK = 1;\n#endif\nint a[BLOCK];"},
        {NVCC, "#ifndef kernel_tuner\nconst int BLOCK = 1;\n#endif\nint a[BLOCK];"},
        {NVCC, "#if 0\nvoid f(int BLOCK);\n#endif\nint a[BLOCK];"},
        {NVCC, "#define SIZE(x) (x * BLOCK)"},
        {NVCC, "#pragma unroll BLOCK\n;"},
        {NVCC, "int a[BLOCK];", "template <int BLOCK> void f();"},
        {NVCC, "int a[LATE(BLO, CK)];", "#define LATE(a, b) NOW(a, b)\n#define NOW(a, b) a##b"},
        {NVCC, "#define SIZE(x) BLO ## x\n#if SIZE(CK) > 1\n#endif"},
        {NVCC, "#define HALF BLO\nint a[THRUST_PP_CAT2(HALF, CK)];"},
        {NVCC "`options`: [`-DSIZE=BLOCK`],", ""},
        {NVCC "`parameters`: {`BLOCK`: [1, 2], `SIZE`: [`BLOCK`]},", "int a[SIZE];"},
        {NVCC "`block`: [32],", "#include <outside.h>"},
    };
    expect_all(USAGE_SOURCE, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(usage, nvcc_gets_no_macro_that_could_only_do_harm)
{
    static const char *const EXAMPLES[][TEXTS] = {
        {NVCC, "// BLOCK\nconst char *s = \"BLOCK\";\n#include <BLOCK/x.h>\n#include HEADER"},
        {NVCC, "void f(int BLOCK) { k<<<1, BLOCK>>>(); }", "int const BLOCK = 3;"},
        {NVCC, "#ifndef GUARD\n#define GUARD\nint BLOCK; int a = BLOCK;\n#endif"},
        {NVCC, "#ifdef SM90\ntemplate <int BLOCK = 1> int a[BLOCK];\n#endif"},
        {NVCC, "void f(const int &BLOCK) { g(BLOCK); }"},
        {NVCC, "#define LOG(...) f(0, ##__VA_ARGS__)\nint a = LOG(BLO, CK) + ALLOCATE(BLO, CK);"},
        {NVCC, "#define CHECK(x) int CAT(a, __LINE__)[x]\nCHECK(BLO < CK);"},
        {NVCC, "#define CEIL(N, BLOCK) ((N + BLOCK - 1) / BLOCK)"},
        {NVCC, "#define JOIN(BLO, CK) BLO##CK\nint JOIN(x, y) = f(BLO, CK);"},
        {NVCC "`options`: [`--maxrregcount={BLOCK}`], `block`: [32],", ""},
        {NVCC "`defines`: {`SIZE`: `2 * BLOCK`}, `block`: [32],", ""},
    };
    expect_all(USAGE_RUN_TIME, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(usage, nvcc_gets_the_macros_of_names_after_the_source)
{
    static const char *const EXAMPLES[][TEXTS] = {
        {NVCC "`kernel`: `scale<BLOCK>`,", "template <class T, int BLOCK>\nint scale[BLOCK];"},
        {NVCC "`kernel`: `scale<SHAPE>`, `block`: [32],"
              " `parameters`: {`BLOCK`: [1, 2], `SHAPE`: [`Int<BLOCK>`]},",
         ""},
    };
    expect_all(USAGE_NAMES, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(usage, the_constant_of_an_unroll_factor_goes_with_its_macro)
{
    const char *const example[TEXTS] = {
        NVRTC "`parameters`: {`BLOCK`: [1], `loop_unroll_factor`: [2]},", "BLOCK"};
    char *kept = macros_of(example, USAGE_SOURCE), *left = macros_of(example, USAGE_RUN_TIME);
    cr_expect_str_eq(kept, "#define ISOTUNE_TUNING 1\n#define BLOCK 1\n");
    cr_expect_str_eq(left, "#undef loop_unroll_factor\n"
                           "[[maybe_unused]] constexpr int loop_unroll_factor = 2;\n"
                           "#define loop_unroll_factor 2\n");
    free(kept);
    free(left);
}

static size_t count_override_warnings(const char *changes)
{
    struct err err;
    struct job *job = job_with(changes);
    struct string_list warnings = {0};
    char *folder = file_make_temporary_folder(&err);
    sample_file(folder, job->source, "#define BLOCK 32\nint a[BLOCK];");
    source_warn_of_overrides(job, folder, &warnings);
    size_t count = warnings.count;
    string_list_clear(&warnings);
    file_remove_tree(folder);
    free(folder);
    job_free(job);
    return count;
}

Test(usage, a_parameter_that_the_source_overrides_may_still_change_an_option)
{
    cr_expect_eq(count_override_warnings(NVCC), 1);
    cr_expect_eq(count_override_warnings(NVCC "`options`: [`--maxrregcount={BLOCK}`],"), 0);
}
