#include <criterion/criterion.h>
#include <string.h>

#include "common/job/plan.h"
#include "tests/unit/client/load_folder.h"

static void enter(void)
{
    load_folder_enter();
    load_folder_put("k.cu", "");
}

TestSuite(load_t1, .init = enter, .fini = load_folder_leave);

#define KERNEL "`Language`: `CUDA`, `KernelName`: `k`, `KernelFile`: `k.cu`"
#define KTT(top, kernel)                                                                           \
    "{`ConfigurationSpace`: {`TuningParameters`: [{`Name`: `B`, `Values`: `[32, 48]`}]}," top      \
    "\n`KernelSpecification`: {" KERNEL ", `GlobalSize`: {`X`: `100`, `Y`: 2},"                    \
    " `LocalSize`: {`X`: `B`},\n" kernel "}}"
#define VECTOR(name, members)                                                                      \
    "{`Name`: `" name "`, `Type`: `float`, `MemoryType`: `Vector`, `Size`: 4, " members "}"

static struct loaded_job *load_text(const char *text)
{
    load_folder_put("t.json", text);
    return load_folder_job("t.json", NULL);
}

static struct plan *first_plan(const struct loaded_job *loaded)
{
    struct err err;
    struct plan *plan = plan_new(loaded->job, (uint32_t[8]){0}, &err);
    cr_assert_not_null(plan, "%s", err.msg);
    return plan;
}

Test(load_t1, kernel_tuner_files_use_the_problem_size)
{
    load_folder_put(
        "specs/t.json",
        "{`ConfigurationSpace`: {`TuningParameters`: ["
        " {`Name`: `block_size_x`, `Values`: `[32, 2048]`, `Default`: [32]},"
        " {`Name`: `loop_unroll_factor_a`, `Values`: [0], `Default`: 5},"
        " {`Name`: `tile`, `Values`: `[2, 7, 3]`, `Default`: 7}]},"
        " `kernelSpecification`: {" KERNEL ", `ProblemSize`: [100, `9`], `GridDivY`: [`tile`],"
        " `GlobalSize`: {`X`: `junk`}, `CompilerOptions`: [`-std=c++11`, ``, `-O3 -D A=1`],"
        " `Arguments`: [{`Name`: `f`, `Type`: `float4`, `MemoryType`: `Vector`, `MemType`: "
        "`Constant`,"
        "  `Size`: `ProblemSize[1] * max( tile ) + min(tile)`, `FillType`: `Random`, `FillValue`: "
        "9}]}}");
    struct load_options options = {
        .snapshot = true, .sets = (const char *[]){"ProblemSize=[200, 9]"}, .set_count = 1};
    struct loaded_job *loaded = load_folder_job("specs/t.json", &options);
    struct plan *plan = first_plan(loaded);
    const struct argument *filter = loaded->job->arguments;
    cr_expect(plan->launches[0].grid[0] == 7 && plan->launches[0].grid[1] == 5);
    cr_expect(plan->launches[0].block[0] == 32 && plan->arguments[0].count == 260);
    cr_expect(strstr(plan->macros, "#define kernel_tuner 1\n") &&
              strstr(plan->macros, "#define grid_size_x 7\n"));
    cr_expect(strstr(plan->macros, "#define block_size_y 1\n") &&
              strstr(plan->macros, "#undef loop_unroll_factor_a\n[[maybe_unused]] constexpr int "
                                   "loop_unroll_factor_a = 0;\n"));
    cr_expect(filter->pass && strcmp(filter->symbol, "f") == 0 && filter->fill.kind == FILL_NORMAL);
    cr_expect_eq(loaded->job->constraint_count, 1);
    load_expect_json(json_get(loaded->json, "options"), "[`-DA=1`]");
    load_expect_json(json_get(loaded->json, "default"),
                     "{`block_size_x`:32,`loop_unroll_factor_a`:0,`tile`:7}");
    load_expect_warning(loaded, "-O3 is left out");
    load_expect_warning(loaded, "TuningParameters[1].Default: is not among the Values");
    plan_free(plan);
    loaded_job_free(loaded);
}

Test(load_t1, ktt_files_use_the_global_size)
{
    struct loaded_job *blocks = load_text(KTT("", "`KernelTypeNames`: [`float`, `int`]"));
    struct loaded_job *threads =
        load_text(KTT("", "`GlobalSizeType`: `OpenCL`, `Arguments`: [" VECTOR(
                              "a", "`FillType`: `Random`, `FillValue`: 9") "]"));
    struct plan *of_blocks = first_plan(blocks), *of_threads = first_plan(threads);
    cr_expect(of_blocks->launches[0].grid[0] == 100 && of_threads->launches[0].grid[0] == 3);
    cr_expect_str_eq(blocks->job->launches[0].kernel, "k<float, int>");
    cr_expect_str_eq(of_blocks->macros, "#define ISOTUNE_TUNING 1\n#define B 32\n");
    cr_expect_eq(threads->job->arguments[0].fill.high, 9);
    plan_free(of_threads);
    plan_free(of_blocks);
    loaded_job_free(threads);
    loaded_job_free(blocks);
}

static void expect_roles(const char *text, enum role first, enum role second)
{
    struct loaded_job *loaded = load_text(text);
    cr_expect(loaded->job->arguments[0].role == first && loaded->job->arguments[1].role == second,
              "%s", text);
    loaded_job_free(loaded);
}

#define PAIR(a, b) KTT("", "`Arguments`: [" VECTOR("a", a) ", " VECTOR("b", b) "]")

Test(load_t1, roles_follow_the_marks)
{
    expect_roles(PAIR("`AccessType`: `ReadWrite`, `Output`: 1", "`AccessType`: `ReadWrite`"),
                 ROLE_INOUT, ROLE_SCRATCH);
    expect_roles(PAIR("`AccessType`: `WriteOnly`", "`AccessType`: `ReadOnly`"), ROLE_OUT, ROLE_IN);
    expect_roles(PAIR("`Output`: 0", "`AccessType`: `ReadOnly`"), ROLE_INOUT, ROLE_IN);
    expect_roles(PAIR("`AccessType`: `ReadOnly`", "`AccessType`: `ReadOnly`"), ROLE_INOUT,
                 ROLE_INOUT);
}

Test(load_t1, a_reference_file_is_used_if_it_is_there)
{
    static const char TEXT[] = KTT(
        "", "`Arguments`: [" VECTOR(
                "a",
                "`AccessType`: `WriteOnly`") "],"
                                             " `ReferenceArguments`: [{`TargetName`: `a`, "
                                             "`FillType`: `BinaryRaw`, `DataSource`: `a.bin`,"
                                             " `ValidationMethod`: `SideBySideRelativeComparison`, "
                                             "`ValidationThreshold`: 0.5}]");
    struct loaded_job *without = load_text(TEXT);
    load_folder_put("a.bin", "0123456789abcdef");
    struct loaded_job *with = load_text(TEXT);
    cr_expect(without->job->reference.kind == REFERENCE_FIRST &&
              with->job->reference.kind == REFERENCE_FILES);
    cr_expect(with->job->rules.rtol == 0.5 && with->job->rules.atol == 0 &&
              snapshot_find(&with->snapshot, "a.bin"));
    load_expect_warning(without, "a.bin is missing");
    loaded_job_free(with);
    loaded_job_free(without);
}

Test(load_t1, reads_search_and_budget)
{
    struct loaded_job *list =
        load_text(KTT("`Search`: {`Name`: `random_sample`}, `Budget`: ["
                      "{`Type`: `ConfigurationCount`, `BudgetValue`: 9}, {`Type`: "
                      "`ConfigurationFraction`, `BudgetValue`: 0.5}],",
                      ""));
    struct loaded_job *single = load_text(KTT(
        "`Search`: {`Name`: `MCMC`}, `Budget`: {`Type`: `TuningDuration`, `BudgetValue`: `30`},",
        ""));
    cr_expect(list->job->search.strategy == STRATEGY_RANDOM && list->job->budget_candidates == 1);
    cr_expect(single->job->budget_seconds == 30 && single->job->budget_candidates == UINT64_MAX);
    load_expect_warning(single, "no strategy \"MCMC\"");
    loaded_job_free(single);
    loaded_job_free(list);
}

Test(load_t1, any_label_gives_a_name)
{
    struct loaded_job *loaded = load_text(KTT("`General`: {`BenchmarkName`: `suite/k\\n`},", ""));
    cr_expect_str_eq(loaded->job->name, "suite_k_");
    loaded_job_free(loaded);
}

Test(load_t1, errors_name_places_in_the_t1_file)
{
    load_folder_put("t.json", KTT("", "`Arguments`: [{`Type`: `custom`, `MemoryType`: `Scalar`}]"));
    load_expect_error("t.json", NULL,
                      "t.json:3:16: KernelSpecification.Arguments[0].Type: isotune cannot");
    load_folder_put(
        "t.json", KTT("", "`Arguments`: [{`Size`: `B`, `Type`: `half`, `MemoryType`: `Vector`}]"));
    load_expect_error("t.json", NULL,
                      "t.json:3:16: KernelSpecification.Arguments[0].Size: can depend");
}

Test(load_t1, an_opencl_file_can_be_counted_but_not_tuned)
{
    load_folder_put("t.json",
                    "{`KernelSpecification`: {`Language`: `OpenCL`}, `ConfigurationSpace`: {"
                    "`TuningParameters`: [{`Name`: `B`, `Values`: `range(3)`, `Default`: 0}],"
                    " `Conditions`: [{`Parameters`: [], `Expression`: `B > 0`}]}}");
    struct loaded_job *loaded = load_folder_job("t.json", &(struct load_options){0});
    cr_expect(loaded->job->parameters[0].count == 3 && !json_get(loaded->json, "default"));
    load_expect_warning(loaded, "the Defaults break \"B > 0\"");
    loaded_job_free(loaded);
    load_expect_error("t.json", NULL,
                      "t.json:1:26: KernelSpecification.Language: isotune runs CUDA");
}

Test(load_t1, formulas_are_references_and_options_keep_their_values)
{
    load_folder_put(
        "t.json",
        "{`ConfigurationSpace`: {`TuningParameters`: []}, `KernelSpecification`: {" KERNEL ","
        " `GlobalSize`: {`X`: `1`, `Y`: ``}, `LocalSize`: {`X`: `1`},"
        " `CompilerOptions`: [`-Xptxas -v -maxrregcount`, `64 -lineinfo -std c++20`], `Arguments`: "
        "["
        "  {`Name`: `a`, `Type`: `float`, `MemoryType`: `Vector`, `Size`: 4},"
        "  {`Name`: `b`, `Type`: `float`, `MemoryType`: `Vector`, `Size`: 4}],"
        " `ReferenceArguments`: [{`TargetName`: `a`, `FillType`: `Constant`, `FillValue`: 3},"
        "  {`TargetName`: `b`, `FillType`: `Generator`, `DataSource`: `2 * i`}]}}");
    struct loaded_job *loaded = load_folder_job("t.json", &(struct load_options){.snapshot = true});
    load_expect_json(json_get(loaded->json, "reference"),
                     "{`files`:{`a`:{`expr`:3},`b`:{`expr`:`2 * i`}}}");
    load_expect_json(json_get(loaded->json, "options"),
                     "[`-Xptxas=-v`,`-maxrregcount=64`,`-lineinfo`,`-std=c++20`]");
    loaded_job_free(loaded);
}
