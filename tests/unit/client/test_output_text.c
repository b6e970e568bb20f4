#include <criterion/criterion.h>

#include "client/output/c_text.h"
#include "client/output/csv.h"
#include "client/output/depfile.h"
#include "common/base/mem.h"

Test(output_text, names_and_text_become_valid_c)
{
    char text[] = "a\n\"?\\";
    struct buf out = {0};
    c_write_member(&out, "2-d");
    c_write_member(&out, "class");
    c_write_quoted(&out, &(struct value){.kind = VALUE_STRING, .string = text});
    cr_assert_str_eq(buf_text(&out), "_2_dclass_\"a\\012\\\"\\?\\\\\"");
    buf_clear(&out);
}

Test(output_text, a_cell_is_never_a_formula)
{
    static const char *const cases[][2] = {
        {"half", "half"},
        {"=1+1", "\"'=1+1\""},
        {" @x", "\"' @x\""},
        {"-O3", "\"'-O3\""},
        {"a,\"b\"\n", "\"a,\"\"b\"\"\n\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        csv_write_text(&out, cases[i][0]);
        cr_assert_str_eq(buf_text(&out), cases[i][1]);
        buf_clear(&out);
    }
}

Test(output_text, a_depfile_escapes_sorts_and_merges)
{
    struct buf out = {0};
    struct err err;
    cJSON *paths = cJSON_CreateStringArray((const char *[]){"/z $#.h", "/a", "/a"}, 3);
    cr_assert(depfile_write(&out, "my stamp", paths, &err));
    cr_assert_str_eq(out.data, "my\\ stamp: \\\n /a \\\n /z\\ $$\\#.h\n/a:\n/z\\ $$\\#.h:\n");
    cr_assert_not(depfile_write(&out, "two\nlines", paths, &err));
    cJSON_Delete(paths);
    buf_clear(&out);
}
