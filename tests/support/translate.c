/*
 * Reads lines {"text": EXPRESSION, "inputs": {NAME: IS_FLOAT}, "constants": {...}} and answers each
 * with {"partial": BOOL, "c": [STEPS, RESULT], "python": [STEPS, RESULT]}.
 */
#include <stdio.h>
#include <stdlib.h>

#include "client/output/dispatch.h"

static cJSON *write_code(const struct dispatch_rules *rules, const struct dialect *dialect)
{
    struct buf steps = {0}, result = {0};
    dispatch_rules_write_steps(&steps, rules, 0, dialect);
    dispatch_rules_write_operand(&result, rules, rules->verdict, dialect);
    cJSON *code = cJSON_CreateStringArray((const char *[]){buf_text(&steps), buf_text(&result)}, 2);
    buf_clear(&steps);
    buf_clear(&result);
    return code;
}

static void answer(const cJSON *request)
{
    struct translation *translation = translation_new();
    const cJSON *name;
    cJSON_ArrayForEach (name, json_get(request, "inputs"))
        translation_add_input(translation, name->string, cJSON_IsTrue(name));
    cJSON_ArrayForEach (name, json_get(request, "constants")) {
        struct value value;
        struct err ignored;
        if (value_from_json(name, &value, &ignored))
            scope_add_constant(translation_scope(translation), name->string, &value);
        value_clear(&value);
    }
    size_t count;
    struct dispatch_rules rules = {.translation = translation};
    rules.verdict = translation_number(translation, json_string(request, "text", ""));
    cJSON *result = cJSON_CreateObject();
    json_set_flag(result, "partial",
                  translation_steps(translation, &count)[rules.verdict].is_partial);
    json_set(result, "c", write_code(&rules, &DIALECT_C));
    json_set(result, "python", write_code(&rules, &DIALECT_PYTHON));
    char *text = json_print(result, JSON_COMPACT);
    puts(text);
    free(text);
    cJSON_Delete(result);
    translation_free(translation);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    struct err err;
    for (ssize_t len; (len = getline(&line, &capacity, stdin)) > 0;) {
        cJSON *request = json_parse(line, (size_t)len, &err);
        answer(request);
        cJSON_Delete(request);
    }
    free(line);
    return 0;
}
