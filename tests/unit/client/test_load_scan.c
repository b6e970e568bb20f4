#include <criterion/criterion.h>
#include <string.h>

#include "client/load/scan.h"
#include "common/base/mem.h"

/* Takes `names`. */
static void expect_names(struct string_list *names, const char *text, const char *expected)
{
    struct buf joined = {0};
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&joined, "%s%s", i ? " " : "", names->items[i]);
    cr_expect_str_eq(buf_text(&joined), expected, "%s gave %s", text, buf_text(&joined));
    buf_clear(&joined);
    string_list_clear(names);
}

Test(load_scan, finds_includes_as_the_preprocessor_does)
{
    static const char *const CASES[][2] = {
        {"\xef\xbb\xbf#include \"a\"\r\n  #  include<b//c>\r#include_next <d>", "\"a <b//c +d"},
        {"/* x\n#include <a> */ # /* y */ inc\\\r\nlude /**/ <b>", "<b"},
        {"// x \\\n#include <a>\nint x; #include <b>\n#include NAME", ""},
        {"s = \"/*\"; c = '\"';\n#include <a>\n#error don't\n#include <b>", "<a <b"},
        {"s = R\"x(\n#include <a>\n/*)\")x\"; n = 1'000; /*\n#include <b>*/\n#include <c>", "<c"},
        {"#if __has_include( \"a\" )\n#endif", "\"a"},
        {"#if 0\n#if X\n#include <a>\n#else\n#include <b>\n#endif\n#elif Y\n#include <c>\n#else\n"
         "#include <d>\n#endif\n#include <e>",
         "<c <d <e"},
        {"#ifndef ISOTUNE_TUNING\n#include <a>\n#endif\n#if defined(ISOTUNE_TUNING)\n#include <b>\n"
         "#else\n#include <c>\n#endif",
         "<b"},
        {"#if 0 || X\n#include <a>\n#endif\n#if !defined ISOTUNE_TUNING_2\n#include <b>\n#endif",
         "<a <b"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct string_list names = {0};
        scan_includes(CASES[i][0], strlen(CASES[i][0]), true, &names);
        expect_names(&names, CASES[i][0], CASES[i][1]);
    }
}

Test(load_scan, finds_imports)
{
    static const char *const CASES[][2] = {
        {"import a.b as c, d\r\nif x: import e; import f", "a.b d e f"},
        {"from a import (b as c,  # note\n d)\nfrom .. import e", "a a.b a.d .. ..e"},
        {"from a \\\n import *\n# import b\n'''\nimport c'''\nx = 'import d'\nyield from e", "a"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct string_list names = {0};
        scan_imports(CASES[i][0], strlen(CASES[i][0]), &names);
        expect_names(&names, CASES[i][0], CASES[i][1]);
    }
}
