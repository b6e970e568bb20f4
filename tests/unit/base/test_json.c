#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/mem.h"
#include "common/base/rng.h"

static cJSON *parse(const char *text)
{
    struct err err;
    cJSON *node = json_parse(text, strlen(text), &err);
    cr_assert_not_null(node, "%s", err.msg);
    return node;
}

/* Takes `node`. */
static void expect_printed(cJSON *node, enum json_style style, const char *expected)
{
    char *text = json_print(node, style);
    cr_expect_str_eq(text, expected);
    free(text);
    cJSON_Delete(node);
}

static void expect_refused(const char *text, const char *message)
{
    struct err err;
    cr_assert_null(json_parse(text, strlen(text), &err), "%.60s", text);
    cr_expect_eq(err.code, ERR_INPUT);
    cr_expect(strstr(err.msg, message) == err.msg, "%.60s: %s", text, err.msg);
}

Test(json, numbers_pass_through_exactly)
{
    const char *text = "[18446744073709551615,-9223372036854775808,9007199254740993,1.0,1,-0.0,"
                       "0.30000000000000004,1e-320,"
                       "0.1000000000000000000000000000000000000000000000000000000000000000001]";
    cJSON *list = parse(text);
    uint64_t large;
    int64_t small;
    cr_expect(json_as_u64(list->child, &large) && large == UINT64_MAX);
    cr_expect_not(json_as_i64(list->child, &small));
    cr_expect(json_as_i64(list->child->next, &small) && small == INT64_MIN);
    cr_expect_not(json_as_u64(list->child->next, &large));
    cr_expect_not(json_as_i64(cJSON_GetArrayItem(list, 3), &small));
    expect_printed(json_copy(list), JSON_COMPACT, text);
    cJSON_Delete(list);
}

Test(json, random_doubles_read_back_the_same)
{
    struct rng rng = {1};
    for (int i = 0; i < 5000; i++) {
        uint64_t bits = rng_next(&rng);
        double value;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value))
            continue;
        cJSON *node = i % 2 ? json_new_number(value) : cJSON_CreateNumber(value);
        char *text = json_print(node, JSON_COMPACT);
        cr_assert(strtod(text, NULL) == value, "%s", text);
        free(text);
        cJSON_Delete(node);
    }
}

Test(json, errors_give_line_column_and_cause)
{
    static const char *const cases[][2] = {
        {"", "1:1: expected a value, found the end of the text"},
        {"{\"é\": 1 \"b\": 2}", "1:9: expected ',' or '}'"},
        {"[1,\r\n 2,]", "2:3: a trailing comma"},
        {"{\"a\":1,\n\"\\u0061\":2}", "2:1: duplicate key \"a\" (first at 1:2)"},
        {"{a: 1}", "1:2: expected a key in double quotes, found 'a'"},
        {"{\"a\" 1}", "1:6: expected ':'"},
        {"['a']", "1:2: expected a value, found another kind of quote"},
        {"[True]", "1:2: expected true, false, null or text in double quotes, found 'True'"},
        {"[01]", "1:2: a number cannot have a leading zero"},
        {"[1.]", "1:4: expected a digit"},
        {"[1e999]", "1:2: this number is too large"},
        {"\"a\\u0000\"", "1:3: a string cannot hold a NUL"},
        {"\"\\uZZZZ\"", "1:2: invalid escape"},
        {"\"\\ud800x\"", "1:2: \\ud800 is half of a surrogate pair"},
        {"\"\xC0\x80\"", "1:2: the byte 0xC0 is not UTF-8"},
        {"\"a\tb\"", "1:3: unescaped control character"},
        {"[\"a\nb\"]", "1:2: this string is not closed"},
        {"1 // no", "1:3: expected nothing after the value, found '/'"},
        {"\xEF\xBB\xBF[]", "1:1: expected a value, found the character U+FEFF"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refused(cases[i][0], cases[i][1]);
}

Test(json, limits_name_themselves)
{
    char nested[2 * JSON_MAX_DEPTH + 1] = "";
    memset(nested, '[', JSON_MAX_DEPTH);
    memset(nested + JSON_MAX_DEPTH, ']', JSON_MAX_DEPTH);
    expect_printed(parse(nested), JSON_COMPACT, nested);
    nested[JSON_MAX_DEPTH] = '[';
    expect_refused(nested, "1:65: nested deeper than the limit of 64");

    struct buf text = {0};
    for (int i = 0; i < JSON_MAX_NODES; i++)
        buf_puts(&text, i ? ",0" : "[0");
    expect_refused(text.data, "1:2000000: more values than the limit of 1000000");
    buf_clear(&text);
}

Test(json, one_duplicate_among_many_keys)
{
    struct buf text = {0};
    for (int i = 0; i < 100000; i++)
        buf_printf(&text, "%s\"k%d\":[0],\n", i ? "" : "{", i);
    buf_puts(&text, "\"k777\":1}");
    expect_refused(text.data, "100001:1: duplicate key \"k777\" (first at 778:1)");
    buf_clear(&text);
}

Test(json, saved_files_equal_the_clean_file)
{
    const char *clean = "{\"a\":[1,2],\"b\":\"é😀//\"}";
    const char *saved = "\xEF\xBB\xBF// note\r\n{\"a\": [1, /* x */ 2,],\r\n\"b\": \"é😀//\",}";
    static const uint16_t units[] = u"\uFEFF{\"a\":[1,2],\"b\":\"é😀//\"}";
    struct err err;
    expect_printed(json_parse_file_text(saved, strlen(saved), &err), JSON_COMPACT, clean);
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        char bytes[sizeof units - 2];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(units[i / 2] >> (i % 2 != (size_t)big_endian ? 8 : 0));
        expect_printed(json_parse_file_text(bytes, sizeof bytes, &err), JSON_COMPACT, clean);
        expect_printed(json_parse_file_text(bytes + 2, sizeof bytes - 2, &err), JSON_COMPACT,
                       clean);
        cr_expect_null(json_parse_file_text(bytes, sizeof bytes - 1, &err));
    }
    cr_expect_null(json_parse_file_text("[,]", 3, &err));
    cr_expect_null(json_parse_file_text("1 /*", 4, &err));
    cr_expect_str_eq(err.msg, "1:3: this comment is never closed");
}

Test(json, locates_as_much_of_a_place_as_exists)
{
    const char *text = "{\"a\": 1,\n \"args\": [{\"n\": 1},\n  {\"x\": [], \"n\": 2}]}";
    int line, column;
    cr_expect(json_locate(text, strlen(text), "args[1].n", &line, &column));
    cr_expect(line == 3 && column == 13);
    cr_expect(json_locate(text, strlen(text), "args[1].missing", &line, &column));
    cr_expect(line == 3 && column == 3);
    cr_expect_not(json_locate(text, strlen(text), "arg", &line, &column));
}

Test(json, styles)
{
    const char *text = "{\"b\":[1.50,1e2,-0],\"a\":{\"z\":[{}],\"y\":null}}";
    expect_printed(parse(text), JSON_CANONICAL,
                   "{\"a\":{\"y\":null,\"z\":[{}]},\"b\":[1.5,100.0,0]}");
    expect_printed(parse("{\"a\":[1,2],\"b\":[[3]]}"), JSON_PRETTY,
                   "{\n  \"a\": [1, 2],\n  \"b\": [\n    [3]\n  ]\n}");
    cJSON *list = parse("[{\"a\":1,\"b\":2},{\"b\":2,\"a\":1},{\"a\":1.0,\"b\":2}]");
    cr_expect(json_equal(list->child, list->child->next));
    cr_expect_not(json_equal(list->child, list->child->next->next));
    cJSON_Delete(list);
}

Test(json, any_tree_prints_as_valid_json)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "k\xFF", "\x01\"\n\xE2\x82");
    cJSON_AddNumberToObject(object, "whole", 1e15);
    cJSON_AddNumberToObject(object, "inf", INFINITY);
    cJSON_AddRawToObject(object, "raw", "[1,\n2]");
    expect_printed(object, JSON_COMPACT,
                   "{\"k\uFFFD\":\"\\u0001\\\"\\n\uFFFD\uFFFD\",\"whole\":1000000000000000,"
                   "\"inf\":null,\"raw\":[1,2]}");
}

Test(json, members_are_case_sensitive_and_replaced_in_place)
{
    cJSON *object = parse("{\"N\":1,\"n\":2,\"s\":\"x\"}");
    cr_expect_eq(json_integer(object, "n", 0), 2);
    cr_expect_eq(json_integer(object, "s", -1), -1);
    cr_expect_str_eq(json_string(NULL, "s", "none"), "none");
    json_set_number(object, "N", 3);
    json_set_string(object, "s", json_string(object, "s", NULL));
    json_set_string(object, "absent", NULL);
    json_set_flag(object, "f", true);
    expect_printed(object, JSON_COMPACT, "{\"N\":3.0,\"n\":2,\"s\":\"x\",\"f\":true}");
}
