/* The jobs that init drafts. In the expected JSON a backtick stands for a double quote. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "client/init/choice.h"
#include "client/init/draft.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/job.h"
#include "tests/unit/client/load_folder.h"

static struct buf text;
static cJSON *job, *choices;
static struct err err;

static void forget(void)
{
    buf_clear(&text);
    cJSON_Delete(job);
    cJSON_Delete(choices);
    job = choices = NULL;
}

TestSuite(init, .fini = forget);

/* False if there is no one function to take. The job that it drafts must be valid. */
static bool draft_as(const char *source, const char *wanted, bool is_cuda)
{
    struct unit unit = {0};
    struct outline outline;
    forget();
    cr_assert(unit_init(&unit, NULL, source, is_cuda, &err), "%s", err.msg);
    outline_init(&outline, &unit);
    const struct definition *function =
        choice_make(&outline, wanted, is_cuda, choices = cJSON_CreateArray(), &err);
    if (function) {
        draft_write(&text, &outline, function, is_cuda,
                    &(struct draft_paths){.source = is_cuda ? "k.cu" : "k.c"});
        job = json_parse_file_text(text.data, text.len, &err);
        struct job *parsed = job ? job_parse(job, NULL, &err) : NULL;
        cr_assert(parsed, "%s\n%s", err.msg, text.data);
        job_free(parsed);
    }
    outline_clear(&outline);
    unit_clear(&unit);
    return function;
}

static void draft(const char *source)
{
    cr_assert(draft_as(source, NULL, true), "%s", err.msg);
}

static void draft_seed(const char *name, const char *wanted)
{
    struct buf source = {0};
    char *path = xasprintf("tests/fuzz/corpus/init/%s", name);
    cr_assert(unit_read_file(path, &source, &err), "%s", err.msg);
    cr_assert(draft_as(source.data, wanted, true), "%s", err.msg);
    buf_clear(&source);
    free(path);
}

static void expect(const char *key, const char *json)
{
    cr_assert(json_get(job, key), "no %s in\n%s", key, text.data);
    load_expect_json(json_get(job, key), json);
}

/* That member of each argument, with spaces or a bar between them. */
static void expect_each(const char *key, const char *expected)
{
    struct buf found = {0};
    const cJSON *argument;
    cJSON_ArrayForEach (argument, json_get(job, "arguments")) {
        const cJSON *member = json_get(argument, key);
        if (!member)
            continue;
        buf_puts(&found, found.len ? " | " : "");
        if (cJSON_IsString(member))
            buf_puts(&found, member->valuestring);
        else
            json_write(&found, member, JSON_COMPACT);
    }
    cr_expect_str_eq(buf_text(&found), expected, "%s is %s in\n%s", key, buf_text(&found),
                     text.data);
    buf_clear(&found);
}

static void expect_note(const char *note)
{
    cr_expect(strstr(text.data, note), "no \"%s\" in\n%s", note, text.data);
}

Test(init, a_launch_and_its_allocations_are_followed_back_to_main)
{
    draft_seed("program.cu", NULL);
    expect("kernel", "`gather<EACH>`");
    expect("problem", "{`n`:1024,`width`:768,`words`:5000}");
    expect("parameters", "{`UNROLL`:[1,2,4,8,16],`EACH`:[1,2,4,8],`BLOCK_SIZE`:[64,128,256]}");
    expect("default", "{`UNROLL`:4,`EACH`:2,`BLOCK_SIZE`:128}");
    expect("constraints", "[`BLOCK_SIZE <= 512`,`EACH <= 4`]");
    expect("block", "`BLOCK_SIZE`");
    expect_each("count", "n * width | words * width | n");
    expect_each("role", "out | in | in");
    expect_each("fill", "{\"uniform\":[0.1,1]} | {\"uniform\":[0,7]}");
    expect_each("value", "n | width | 0.25");
}

Test(init, a_launcher_gets_its_switch_and_its_block_size_as_parameters)
{
    draft_seed("program.cu", "run");
    expect("launcher", "`run`");
    expect("parameters", "{`UNROLL`:[1,2,4,8,16],`VERSION`:[1,3],`BLOCK_SIZE`:[64,128,256]}");
    expect_each("type", "i32 | f32 | f32 | i32 | i32 | i32 | i32 | stream");
    expect_each("value", "VERSION | n | width | BLOCK_SIZE");
    expect_each("role", "out | in | in");
}

Test(init, types_are_read_through_namespaces_typedefs_and_template_defaults)
{
    draft_seed("types.cu", NULL);
    expect("kernel", "`outer::inner::mixed<__nv_bfloat16, TILE, FAST>`");
    expect("default", "{`TILE`:16,`FAST`:0}");
    expect("grid", "[`ceil_div(cols, TILE)`,`ceil_div(rows, TILE)`]");
    expect("block", "[`TILE`,`TILE`]");
    expect_each(
        "type",
        "bf16 | f16 | f32 | f32 | u64 | struct | struct | u8 | u64 | u32 | i32 | f32 | f32");
    expect_each("count", "rows * cols | cols * 2 | rows * 4 | rows * 3 | 1 | rows * cols | 9");
    expect_each("role", "out | in | inout | in | inout | in");
    expect_each("symbol", "outer::inner::taps");
}

Test(init, a_kernel_that_nothing_launches_gets_its_shape_from_its_indices)
{
    draft("__global__ void k(int h, int w, int d, const float *p, const float *q, float *r) {"
          "  int x = blockIdx.x * blockDim.x + threadIdx.x, y = threadIdx.y + blockDim.y * "
          "blockIdx.y;"
          "  if (y < h && x < w) { float s = 0;"
          "    for (int i = 0; i < d; i++) s += p[y * d + i] * q[i * w + x];"
          "    r[y * w + x] = s; } }");
    expect("problem", "{`h`:1024,`w`:1024,`d`:1024}");
    expect("grid", "[`ceil_div(w, BLOCK_X)`,`ceil_div(h, BLOCK_Y)`]");
    expect("constraints", "[`BLOCK_X * BLOCK_Y <= device.max_threads_per_block`]");
    expect_each("count", "h * d | d * w | h * w");

    draft("__global__ void k(float *y, const float *x, int rows, int cols) {"
          "  extern __shared__ float part[];"
          "  const float *row = x + blockIdx.x * cols;"
          "  for (int c = threadIdx.x; c < cols; c += blockDim.x) y[blockIdx.x * cols + c] = "
          "row[c]; }");
    expect("grid", "`rows`");
    expect("shared_bytes", "`BLOCK * 8`");
    expect_each("count", "rows * cols | rows * cols");

    draft("extern \"C\" __global__ void k(float *y, int n) { __shared__ float fixed[4];"
          "  for (int j = 0; j < 4; j++) { int i = (blockIdx.x * 4 + j) * blockDim.x + threadIdx.x;"
          "    if (i < n) y[i] = 0; } }");
    expect("grid", "`ceil_div(n, 4 * BLOCK)`");
    cr_expect_null(json_get(job, "shared_bytes"));
}

#define GLOBAL_X "blockIdx.x * blockDim.x + threadIdx.x"
#define DEFAULT(name, value) "#ifndef " name "\n#define " name " " value "\n#endif\n"

Test(init, a_guessed_grid_covers_the_size_that_is_checked)
{
    static const char *const CASES[][2] = {
        {"int i = " GLOBAL_X " + 1; if (i < n - 1)", "`ceil_div(n - 1, BLOCK)`"},
        {"int i = 2 + " GLOBAL_X " - 1; if (n > i)", "`ceil_div(n, BLOCK)`"},
        {"int i = " GLOBAL_X "; if (i >= 1 && i <= n)", "`ceil_div(n + 1, BLOCK)`"},
        {"int i = " GLOBAL_X "; if (i * 4 + 3 < n)", "`ceil_div(n, BLOCK * 4)`"},
        {"int i = " GLOBAL_X "; if (i < FIXED)", "`ceil_div(100000, BLOCK)`"},
        {"int i = " GLOBAL_X ", c = i % m, r = i / m; if (c < m && r < n)",
         "`ceil_div(n * m, BLOCK)`"},
        {"int i = (" GLOBAL_X ") >> 5; if (i < n)", "`ceil_div(n * 32, BLOCK)`"},
        {"for (int i = threadIdx.x; i < m; i += blockDim.x) y[blockIdx.x * m + i] = 0;", "`n`"},
        {"for (int i = 0; i < m * n; i++) y[blockIdx.x] = 0;", "`blocks`"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *source = xasprintf(
            "#define FIXED 100000\n__global__ void k(float *y, int m, int n) { %s; }", CASES[i][0]);
        draft(source);
        expect("grid", CASES[i][1]);
        free(source);
    }
    draft("__global__ void k(float *y) { y[" GLOBAL_X "] = 0; }");
    expect("grid", "`ceil_div(count, BLOCK)`");
    expect_each("count", "count");

    draft("__global__ void k(float *y, int n) { if (threadIdx.x < n) y[threadIdx.x] = 0; }");
    expect_note("EDIT: the kernel reads neither blockIdx nor blockDim");
}

Test(init, a_grid_that_is_not_the_launchs_own_says_so)
{
    draft("__global__ void k(float *y) { y[" GLOBAL_X
          "] = 0; } void run(float *y) { k<<<40, 256>>>(y); }");
    expect("grid", "`ceil_div(10240, BLOCK)`");
    expect_note("GUESS: to use the winner, launch like this at line 1");

    draft("__global__ void k(float *y, int n) { for (int i = " GLOBAL_X
          "; i < n; i += gridDim.x * blockDim.x) y[i] = 0; }"
          "void run(float *y) { k<<<40, 256>>>(y, 100000); }");
    expect("grid", "40");
}

Test(init, a_block_follows_the_shared_array_that_its_threads_fill)
{
#define TILED                                                                                      \
    "__global__ void k(float *y, int n) { __shared__ float t[TILE][TILE + 1]; int ty = "           \
    "threadIdx.y;"                                                                                 \
    "  int x = " GLOBAL_X ", r = blockIdx.y * blockDim.y + ty; t[ty][threadIdx.x] = 1; if (x < n " \
    "&& r < n) y[r * n + x] = 0; }"
#define LAUNCH                                                                                     \
    "void run(float *y, int n) { dim3 b(16, 16), g(n / b.x, n / b.y); k<<<g, b>>>(y, n); }"
    draft(DEFAULT("TILE", "16") TILED);
    expect("block", "[`TILE`,`TILE`]");
    draft(DEFAULT("TILE", "16") TILED LAUNCH);
    expect("default", "{`TILE`:16}");
    expect("grid", "[`n // TILE`,`n // TILE`]");
    draft("constexpr int TILE = 16;" TILED LAUNCH);
    expect("block", "[16,16]");
    expect_note("EDIT: nothing to tune was found; make TILE at line 1 a #define");

    draft("__global__ void k(float *y) { __shared__ float s[128]; s[threadIdx.x] = y[" GLOBAL_X
          "]; }");
    expect("default", "{`BLOCK`:128}");
    expect("constraints", "[`BLOCK <= 128`]");
    draft("__global__ void k(float *y) { __shared__ float s[32]; if (threadIdx.x < 32) "
          "s[threadIdx.x] = y[" GLOBAL_X "]; }");
    cr_expect_null(json_get(job, "constraints"));
}

Test(init, a_block_is_the_step_of_a_loop_that_its_threads_share)
{
    draft(DEFAULT("TILE", "32")
              DEFAULT("PASS", "8") "__global__ void k(float *to, int w, int h) {"
                                   "  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * "
                                   "TILE + threadIdx.y; __shared__ float t[TILE][TILE];"
                                   "  for (int j = 0; j < TILE; j += PASS) if (x < w && y + j < h) "
                                   "t[threadIdx.y + j][threadIdx.x] = 0;"
                                   "  if (y < w) to[0] = 0; }");
    expect("block", "[`TILE`,`PASS`]");
    expect("grid", "[`ceil_div(w, TILE)`,`ceil_div(h, TILE)`]");
}

Test(init, dynamic_shared_memory_has_room_for_its_type_and_its_indices)
{
    draft(
        "__global__ void k(float4 *y) { extern __shared__ float4 s[]; s[threadIdx.x] = y[" GLOBAL_X
        "]; }");
    expect("shared_bytes", "`BLOCK * 32`");
    draft("__global__ void k(double *y, int n) { extern __shared__ double s[];"
          "  for (int i = threadIdx.x; i < n; i += blockDim.x) s[i] = y[i]; }");
    expect("shared_bytes", "`n * 8`");
    expect("problem", "{`n`:4096}");
}

Test(init, integers_take_all_the_values_that_are_safe)
{
    draft("__global__ void k(float *y, const float *x, const int *from, const int *to, const int "
          "*bin,"
          "                  const int *row, const unsigned char *byte, int *least, const int "
          "*ends, int n) {"
          "  __shared__ int bins[64]; int i = " GLOBAL_X "; if (i >= n) return; int place = to[i];"
          "  if (place >= 0) y[place] = x[from[i]] + x[2 * row[i]] + byte[i]; "
          "atomicAdd(&bins[bin[i]], 1);"
          "  for (int j = 0; j < ends[i]; j++) atomicMin(least, j); }");
    expect_each(
        "fill",
        "{\"uniform\":[0,\"n - 1\"]} | {\"expr\":\"i * 7919 % n\"} | {\"uniform\":[0,63]} | "
        "{\"uniform\":[0,7]} | {\"uniform\":[0,255]} | 100 | {\"uniform\":[0,7]}");
    expect_note("EDIT: its values bound a loop");
}

Test(init, a_macro_that_says_how_much_to_compute_is_not_varied)
{
    draft(DEFAULT("MAX_ITER", "100") DEFAULT("RADIUS", "2")
              DEFAULT("WMITER", "2") "__global__ void k(float *y) { y[0] = MAX_ITER + RADIUS + "
                                     "WMITER; } void run() { k<<<1, 1>>>(0); }");
    expect("parameters", "{`MAX_ITER`:[100],`RADIUS`:[2],`WMITER`:[1,2,4,8]}");
}

Test(init, numbers_in_a_launch_follow_the_parameters_that_they_stand_for)
{
    draft("template <int EACH> __global__ void k(float *y, int n) {"
          "  extern __shared__ float part[];"
          "  int i = (blockIdx.x * blockDim.x + threadIdx.x) * EACH; if (i < n) y[i] = 0; }"
          "void run(float *y) { int n = 1000000; k<4><<<(n + 1023) / 1024, 256, 1024>>>(y, n); }");
    expect("grid", "`ceil_div(n, BLOCK * EACH)`");
    expect("shared_bytes", "`BLOCK * 4`");
    expect("default", "{`EACH`:4,`BLOCK`:256}");
}

Test(init, a_size_that_is_made_from_a_block_size_does_not_vary_with_it)
{
    draft("template <int BLOCK_SIZE> __global__ void k(float *y, int n) { y[0] = n; }"
          "int main() { int block_size = 32; int n = 10 * block_size; float *y;"
          "  cudaMalloc(&y, n * sizeof(float)); k<32><<<n / block_size, block_size>>>(y, n); }");
    expect("problem", "{`n`:320}");
    expect("grid", "`n // BLOCK_SIZE`");
    expect("block", "`BLOCK_SIZE`");
    expect("constraints", "[`n // BLOCK_SIZE > 0`]");
    expect_each("count", "n");
}

Test(init, an_allocation_whose_size_the_kernel_is_not_told_is_not_believed)
{
    draft("__global__ void k(float *y, int n) { int i = blockIdx.x; if (i < n) y[i] = 0; }"
          "int main() { size_t bytes = ask(); int n = ask(); float *y; cudaMalloc(&y, bytes);"
          "  k<<<n, 1>>>(y, n); }");
    expect_each("count", "n");
}

Test(init, a_buffer_is_an_input_only_if_nothing_could_write_it)
{
    draft("__device__ void set(float *to) { to[0] = 1; }"
          "__global__ void k(float *a, float *b, float *c, float *d, float *e, float *f, float *g,"
          "                  int *h, float *m, float *o) {"
          "  if (a != nullptr) b[0] = 2 * a[0] * *a; c[0] += 1; set(d + 1); unknown(&e[0]);"
          "  *reinterpret_cast<float4 *>(f) = ((const float4 *)g)[0]; atomicAdd(&h[0], 1);"
          "  float *alias = m; alias[0]++; float &same = o[0]; same = 1; }");
    expect_each("role", "in | out | inout | out | inout | out | in | inout | inout | inout");
}

Test(init, an_element_s_address_may_be_cast_and_followed)
{
    draft("__global__ void k(float *a, float *b, float *c, float *d) {"
          "  float4 v = *(float4 *)&a[0]; *(float4 *)&b[0] = v; *(double *)&c[0] += 1;"
          "  *&d[0] = 1; }");
    expect_each("role", "in | out | inout | out");
}

Test(init, only_macros_that_a_job_can_set_become_parameters)
{
    draft("#ifndef GUARD_H\n#define GUARD_H\n#define FIXED 8\n"
          "#if !defined(VEC)\n#  define VEC (1 << 1) // a comment\n#endif\n"
          "#ifndef ISOTUNE_TUNING\n#define THREADS \\\r\n 128\n#endif\n"
          "#ifndef FAST\n#define FAST 1\n#endif\n#ifndef UNUSED\n#define UNUSED 3\n#endif\n"
          "#ifndef EPS\n#define EPS 1e-5f\n#endif\n#ifndef N\n#define N 4096\n#endif\n"
          "#define KERNEL(name) extern \"C\" __global__ void name##_kernel\n"
          "#if 0\n__global__ void old() {}\n#elif FAST\n"
          "KERNEL(k)(float *y) { int i = (blockIdx.x * THREADS + threadIdx.x) * VEC;"
          "  if (i < N) y[i] = FIXED + EPS; }\n#endif\n#endif\n");
    expect("kernel", "`k_kernel`");
    expect("parameters",
           "{`VEC`:[1,2,4,8],`THREADS`:[32,64,128,256,512,1024],`FAST`:[0,1],`N`:[4096]}");
    expect("grid", "`ceil_div(N, THREADS * VEC)`");
    expect("block", "`THREADS`");
}

Test(init, a_tuning_macro_that_nothing_defines_is_a_parameter)
{
    draft("enum { TILE = 2 };"
          "__global__ void __launch_bounds__(block_size_x) k(float *y, int n, int BLOCK_M) {"
          "  const int UNROLL = 2, BLOCK_N = 3; int i = (blockIdx.x * block_size_x + threadIdx.x) "
          "* VEC;"
          "  if (i < n) y[i] = TILE + UNROLL + BLOCK_N + FLT_MAX; }");
    expect("default", "{`block_size_x`:256,`VEC`:1,`TUNED_BLOCK_M`:16}");
    expect("grid", "`ceil_div(n, block_size_x * VEC)`");

    draft("__global__ void k(float *y, int n) { y[place(n, blockIdx.y * block_size_y + threadIdx.y,"
          "  blockIdx.x * block_size_x + threadIdx.x)] = 0; }");
    expect("block", "[`block_size_x`,`block_size_y`]");
    expect("default", "{`block_size_y`:16,`block_size_x`:16}");
    expect_each("count", "n * n");
}

Test(init, a_parameter_is_not_named_like_a_word_of_the_source)
{
    draft("__global__ void k(float *y, int in) { int BLOCK = blockDim.x; y[0] = BLOCK; }");
    expect("block", "`TUNED_BLOCK`");
    expect_each("value", "in_2");
}

Test(init, what_cannot_be_expressed_is_marked_for_an_edit)
{
    draft("#define TILE 32\n__global__ void k(cudaTextureObject_t image, void *any, float **many) "
          "{ TILE; }"
          "void run() { k<<<1, TILE>>>(0, 0, 0); }");
    expect_note("EDIT: init cannot make a value of the type cudaTextureObject_t");
    expect_note("EDIT: give the type and count of what any points to");
    expect_note("EDIT: give the table's count");
    expect_note("EDIT: nothing to tune was found; put #ifndef around a #define, such as that of "
                "TILE at line 1");

    draft("__global__ void k(float *sums, int n) { int i = blockIdx.x * blockDim.x; if (i < n) "
          "sums[blockIdx.x] = 1; }");
    expect_note("EDIT: it has a result for each block");
    draft("__global__ void k(float *sums, int n) { int b = blockIdx.x; if (b * blockDim.x < n) "
          "sums[b] = 1; }");
    expect_note("EDIT: it has a result for each block");

    cr_assert(
        draft_as("__global__ void k(float a) {} void run(const float *a) { k<<<1, 1>>>(*a); }",
                 "run", true));
    expect_note("EDIT: the launcher uses it on the host");
}

Test(init, several_functions_are_listed_and_one_can_be_chosen)
{
    const char *source = "__global__ void k(float *y) {}\n__global__ void k(int *y, int n[2]) {}\n"
                         "namespace a { __global__ void other(float *y) {} }\n"
                         "void run(float *y) { k<<<1, 1>>>(y); }\nvoid on_host(float *y) {}\n";
    cr_assert_not(draft_as(source, NULL, true));
    load_expect_json(choices, "[{`name`:`k:1`,`kind`:`kernel`,`file`:``,`line`:1},"
                              "{`name`:`k:2`,`kind`:`kernel`,`file`:``,`line`:2},"
                              "{`name`:`a::other`,`kind`:`kernel`,`file`:``,`line`:3},"
                              "{`name`:`run`,`kind`:`launcher`,`file`:``,`line`:4}]");
    cr_assert_not(draft_as(source, "k", true));
    cr_expect_eq(cJSON_GetArraySize(choices), 2);
    cr_assert(draft_as(source, "k:2", true));
    expect("kernel", "`(void (*)(int*, int*))k`");
    cr_assert(draft_as(source, "other", true));
    expect("kernel", "`a::other`");
    cr_assert_not(draft_as(source, "none", true));
    cr_expect_str_eq(err.msg, "it defines no kernel or host function named none");
}

Test(init, nvcc_is_chosen_only_for_host_code_that_nvrtc_cannot_pass_over)
{
#define KERNEL_AND_LAUNCHER                                                                        \
    "__global__ void k(float *y) {}\ntemplate <class T> void run(T *y) { k<<<1, 1>>>(y); }\n"
    draft("#include <cuda_fp16.h>\n#include <stdio.h>\n" KERNEL_AND_LAUNCHER);
    cr_expect_null(json_get(job, "compiler"));
    draft(KERNEL_AND_LAUNCHER "template void run<float>(float *y);");
    expect_note("\"nvcc\",  // for the host code at line 2");
    draft("#include <cublas_v2.h>\n" KERNEL_AND_LAUNCHER);
    expect_note("\"nvcc\",  // for <cublas_v2.h>");
}

Test(init, a_c_function_has_no_launch)
{
    cr_assert(draft_as("#ifndef STEP\n#define STEP 4\n#endif\n"
                       "static void scale(size_t n, double y[restrict], const double *x) {"
                       "  for (size_t i = 0; i < n; i += STEP) y[i] = x[i]; }",
                       NULL, false));
    expect("parameters", "{`STEP`:[1,2,4,8,16]}");
    expect_each("count", "n | n");
    expect_each("role", "out | in");
    cr_expect_null(json_get(job, "grid"));
}

Test(init, c_arithmetic_keeps_its_meaning)
{
    static const char *const CASES[][2] = {
        {"n / 2 * 3", "n // 2 * 3"},
        {"n * (n / 2)", "n * (n // 2)"},
        {"n - (n - 1)", "n - (n - 1)"},
        {"(n + 7) / 8", "ceil_div(n, 8)"},
        {"(n + 7) / 4", "(n + 7) // 4"},
        {"n & 3 == 3", "n & 1"},
        {"n >> 2 > 1 ? 0x10 : 1'000u", "16 if n >> 2 > 1 else 1000"},
        {"(int)ceil(n / 3.f)", "ceil(n / 3.0)"},
        {"(int)(n * 1.5f)", "int(n * 1.5)"},
        {"static_cast<int>(n * 1.5) / 2", "int(n * 1.5) // 2"},
        {"std::min<int>(n, 5) + sizeof(short)", "min(n, 5) + 2"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *source = xasprintf(
            "__global__ void k(int m) {} void run() { int n = 9; k<<<1, 1>>>(%s); }", CASES[i][0]);
        draft(source);
        expect_each("value", CASES[i][1]);
        free(source);
    }
}
