#include <criterion/criterion.h>
#include <string.h>

#include "common/expr/value.h"

static struct err err;

static bool read_value(const char *text, struct value *out)
{
    cJSON *node = json_parse(text, strlen(text), &err);
    bool ok = value_from_json(node, out, &err);
    cJSON_Delete(node);
    return ok;
}

Test(value, keeps_kind_and_digits_through_json)
{
    const char *text = "[1,1.0,true,18446744073709551615,-9223372036854775808,\"a\",[null]]";
    struct value list;
    struct buf printed = {0};
    cr_assert(read_value(text, &list));
    struct value copy = value_copy(&list);
    cr_expect(value_same(&list, &copy));
    cr_expect_not(value_same(&list.items[0], &list.items[1]));
    cr_expect_not(value_same(&list.items[0], &list.items[2]));
    cJSON *node = value_to_json(&copy);
    json_write(&printed, node, JSON_COMPACT);
    cr_expect_str_eq(printed.data, text);
    cJSON_Delete(node);
    buf_clear(&printed);
    value_clear(&copy);
    value_clear(&list);
}

Test(value, refuses_objects_and_wide_integers)
{
    struct value value;
    cr_expect_not(read_value("[\"a\", {}]", &value));
    cr_expect_not_null(strstr(err.msg, "an object"));
    cr_expect_not(read_value("18446744073709551616", &value));
    cr_expect_not_null(strstr(err.msg, "64 bits"));
}
