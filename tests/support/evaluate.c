/*
 * Reads lines {"text": EXPRESSION, "names": {...}} and answers each with a line of two results:
 * with the names as variables, and as constants. A result is {"value": TEXT} or {"error": TEXT}.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/expr/expr.h"

static cJSON *evaluate(const cJSON *request, bool as_variables)
{
    const cJSON *names = json_get(request, "names"), *name;
    struct value list = {.kind = VALUE_LIST, .items = NULL, .count = 0}, value = {0};
    struct scope *scope = scope_new();
    struct err err;
    bool ok = true;
    list.items = xcalloc(cJSON_GetArraySize(names), sizeof *list.items);
    cJSON_ArrayForEach (name, names) {
        ok = ok && value_from_json(name, &list.items[list.count], &err);
        if (as_variables)
            scope_add_variable(scope, name->string, list.count);
        else
            scope_add_constant(scope, name->string, &list.items[list.count]);
        list.count++;
    }
    struct expr *expr = ok ? expr_parse(json_string(request, "text", ""), scope, &err) : NULL;
    scope_free(scope);
    ok = expr && expr_eval(expr, list.items, &value, &err);
    struct buf text = {0};
    cJSON *result = cJSON_CreateObject();
    value_write(&text, &value);
    json_set_string(result, ok ? "value" : "error", ok ? buf_text(&text) : err.msg);
    buf_clear(&text);
    value_clear(&value);
    value_clear(&list);
    expr_free(expr);
    return result;
}

static bool answer(const char *line, size_t len)
{
    struct err err;
    cJSON *request = json_parse(line, len, &err);
    if (!request) {
        fprintf(stderr, "evaluate: %s\n", err.msg);
        return false;
    }
    cJSON *results = cJSON_CreateArray();
    cJSON_AddItemToArray(results, evaluate(request, true));
    cJSON_AddItemToArray(results, evaluate(request, false));
    char *text = json_print(results, JSON_COMPACT);
    puts(text);
    free(text);
    cJSON_Delete(results);
    cJSON_Delete(request);
    return true;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t len; ok && (len = getline(&line, &capacity, stdin)) > 0;)
        ok = answer(line, len);
    free(line);
    return ok ? 0 : 2;
}
