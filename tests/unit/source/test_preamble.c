#include <criterion/criterion.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/source/preamble.h"
#include "tests/unit/job/sample.h"

#define A "#include <cub/a>\n"
#define B "#include <b.h>\n"

static struct preamble preamble_of(const char *source)
{
    struct err err;
    char *folder = file_make_temporary_folder(&err);
    sample_file(folder, "src/k.cu", source);
    sample_file(folder, "src/guarded.h", "// g\n#ifndef G_H\n#define G_H\n" A "#endif\n");
    sample_file(folder, "include/code.h", "#pragma once\n" A "int f();\n");
    sample_file(folder, "include/loop.h", "#include \"loop.h\"\n");
    struct job job = {.include_dirs = {(char *[]){"include"}, 1}};
    struct plan plan = {.job = &job,
                        .source = "src/k.cu",
                        .macros = "#define ISOTUNE_TUNING 1\n#define P 4\n",
                        .options = {(char *[]){"-DOPTION"}, 1}};
    struct preamble preamble;
    preamble_init(&preamble, &plan, folder);
    file_remove_tree(folder);
    free(folder);
    return preamble;
}

Test(preamble, it_has_what_every_config_includes_before_any_code)
{
    static const struct {
        const char *source, *text, *names;
    } CASES[] = {
        {"\xEF\xBB\xBF/* a\n b */ // c\r\n # include <cub/a>\r\n\n#include \"b.h\"", A B, ""},
        {A "int x;\n" B, A, ""},
        {A "#pragma pack(1)\n" B, A, ""},
        {"// \\\n" A B, B, ""},
        {"#include \"guarded.h\"\n" B, A B, "G_H "},
        {"#include \"guarded.h\"\n#include \"guarded.h\"\n" B, A, "G_H "},
        {"#include <code.h>\n" B, A, ""},
        {"#include <loop.h>\n" B, "", ""},
        {"#ifndef P\n#define P 1\n#endif\n#if P > 9\n#error no\n#endif\n" A, A, "P "},
        {"#ifndef P\n#define P\n" A "#endif\n" B, "", ""},
        {"#ifndef OPTION\n#define OPTION\n" A "#endif\n", "", ""},
        {A "#if P\n" B "#endif\n" A, A, ""},
        {"#ifndef ISOTUNE_TUNING\n" A "int x;\n#else\n" B "#endif\n", B, "ISOTUNE_TUNING "},
        {"#ifndef __CUDACC__\n#define __CUDACC__\n" A "#endif\n" B, B, ""},
        {"#define X 1\n#undef Y\n" A "#define Z\n", A, "X Y "},
        {"#if defined(V) && __CUDA_ARCH__ > 800\n#define W\n#endif\n" A, A, "V W "},
        {"#define X V\n#if X\n#endif\n" A, "", ""},
        {B "#define NDEBUG 1 // c\n" A "#define CUB_LATE\n", B "#define NDEBUG 1\n" A, ""},
        {"#if P\n#define NDEBUG\n#endif\n" A, A, "P NDEBUG "},
        {"#define H <cub/a>\n#include H\n" B, "", ""},
        {"#include </cub/a>\n" B, "", ""},
        {"#include \"../x.h\"\n" B, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct preamble preamble = preamble_of(CASES[i].source);
        struct buf names = {0};
        for (size_t j = 0; j < preamble.names.count; j++)
            buf_printf(&names, "%s ", preamble.names.items[j]);
        cr_expect_str_eq(buf_text(&preamble.text), CASES[i].text, "%s gives %s", CASES[i].source,
                         buf_text(&preamble.text));
        cr_expect_str_eq(buf_text(&names), CASES[i].names, "%s", CASES[i].source);
        cr_expect_eq(preamble.is_slow, strstr(CASES[i].text, "cub/") != NULL);
        cr_expect_eq(preamble.settings.count, strstr(CASES[i].text, "#define") != NULL);
        buf_clear(&names);
        preamble_clear(&preamble);
    }
}
