#include <criterion/criterion.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/host_code.h"
#include "common/source/names.h"

#define KERNEL "__global__ void k(float *out) { *out = used(); }\n"
#define LAUNCHER "void gone(float *out) { k<<<1, 1>>>(out); }\n"

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(host_code, what_the_kernel_needs_stays_and_the_rest_goes)
{
    static const char *const SOURCES[] = {
        "float used() { return 1; }\n" KERNEL LAUNCHER,
        "float used2(); HD float used() { return used2(); } float used2() { return 1; }" KERNEL
        "int main() { gone(\"}\", '{'); /* } */ }",
        "extern \"C\" { void gone(cudaStream_t); }\nnamespace a::b { " KERNEL LAUNCHER "}",
        "void report(cudaError_t gone) {}\n#define CHECK(x) \\\r\n  report(x)\n" KERNEL
        "int main() { CHECK(0); }",
        "float used2() { return 1; }\n#define used() \\\n used2()\n" KERNEL LAUNCHER,
        "template <class T, int N = 2> __attribute__((cold)) static T gone(T) { cudaFree(0); "
        "}" KERNEL,
        "struct gone { cudaEvent_t e; }; struct used { int a; }; struct S { int used2; } s;" KERNEL,
        "struct S gone(int) { cudaFree(0); } static_assert(used2, \"\"); MAKE(used2)\n" KERNEL,
        "int used2[] = {1}; V operator+(V used2, V) { return {}; } void root(int used2) "
        "{}" LAUNCHER,
        "void gone() {\n#define used2 1\n cudaFree(0);\n}\n",
    };
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        char *text = xstrdup(SOURCES[i]);
        cr_expect(host_code_blank(text, "ns::root<1>"), "%s", SOURCES[i]);
        cr_expect(!strstr(text, "gone") && !strstr(text, "main"), "%s", text);
        cr_expect_eq(count_of(text, "used"), count_of(SOURCES[i], "used"), "%s", text);
        cr_expect_eq(count_of(text, "\n"), count_of(SOURCES[i], "\n"), "%s", text);
        cr_expect_eq(strlen(text), strlen(SOURCES[i]));
        free(text);
    }
}

Test(host_code, a_source_with_none_is_left_alone)
{
    static const char *const SOURCES[] = {
        "",
        "float unused() { return error; }" KERNEL,
        "__global__ void parent() { child<<<1, 1>>>(); }",
        "float used(cudaTextureObject_t) { return 1; }" KERNEL,
        "int main() { if (1) { }",
    };
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        char *text = xstrdup(SOURCES[i]);
        cr_expect(!host_code_blank(text, "k"), "%s", SOURCES[i]);
        cr_expect_str_eq(text, SOURCES[i]);
        free(text);
    }
}

Test(names, a_reference_gets_a_symbol_unless_it_is_a_parameter_there)
{
    struct plan plan = {.job = &(struct job){.source = "k.cu"}, .source = "plain.cu"};
    cr_expect(source_wants_symbol(&plan, "__constant__ float w[9];", "a::w"));
    cr_expect(source_wants_symbol(&plan, "void plain(float *o) { use(o, w); }", "w"));
    cr_expect(!source_wants_symbol(&plan, "void plain(const float *w) { w[0]; }", "w"));
    cr_expect(!source_wants_symbol(&plan, "void plain(int w, float *o);", "w"));
    cr_expect(!source_wants_symbol(&plan, "// w\nint w2;", "w"));
}

Test(names, only_a_template_parameter_in_the_kernels_name_comes_after)
{
    static const char *const CASES[][2] = {
        {"template <typename T, int A = 1, int C>", "#define A 1\n#define T int\n"},
        {"template <int W = A, class U = V<T>> int f(int A);", ""},
        {"#ifndef A\n#define A 2\n#endif\ntemplate <int A>", ""},
    };
    struct plan plan = {.macros = "#define A 1\n#define C 3\n#define T int\n",
                        .launches = {{.launch = &(struct launch){.kernel = "k<T, A>"}}},
                        .launch_count = 1};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct buf before = {0}, after = {0};
        source_place_macros(&plan, CASES[i][0], &before, &after);
        cr_expect_str_eq(buf_text(&after), CASES[i][1]);
        cr_expect_eq(before.len + after.len, strlen(plan.macros));
        buf_clear(&before);
        buf_clear(&after);
    }
}
