#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/exec/message.h"

static cJSON *parse(const char *text)
{
    struct err err;
    return json_parse(text, strlen(text), &err);
}

Test(message, each_unit_of_a_batch_gets_a_result_of_its_own)
{
    static const char *const EXPECTED[] = {"{\"digest\":\"a\",\"fds\":1,\"symbols\":{\"s\":\"t\"}}",
                                           "{\"digest\":\"b\",\"fds\":1}"};
    cJSON *message = parse("{\"fds\": 1, \"digest\": \"a\", \"symbols\": {\"s\": \"t\"},"
                           " \"more\": [{\"digest\": \"b\"}]}");
    for (size_t place = 0; place < 2; place++) {
        cJSON *result = message_for_unit(message, place);
        char *text = json_print(result, JSON_CANONICAL);
        cr_expect_str_eq(text, EXPECTED[place]);
        free(text);
        cJSON_Delete(result);
    }
    cJSON_Delete(message);
}

Test(message, a_compile_result_has_just_the_units_that_were_asked_for)
{
    static const struct {
        const char *text;
        size_t count; /* 0 if it suits none */
    } CASES[] = {
        {"{}", 1}, {"{\"more\": []}", 1}, {"{\"more\": [{}, {}]}", 3}, {"{\"more\": [1]}", 0}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        cJSON *message = parse(CASES[i].text);
        for (size_t count = 1; count <= MAX_BATCH_SIZE; count++)
            cr_expect_eq(message_has_units(message, count), count == CASES[i].count);
        cJSON_Delete(message);
    }
}
