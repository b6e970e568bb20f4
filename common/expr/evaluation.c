#include "common/expr/evaluation.h"

#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    BYTES_PER_STEP = 8,
    STEPS_PER_ITEM = sizeof(struct value) / BYTES_PER_STEP
};

bool evaluation_spend(struct evaluation *evaluation, size_t steps)
{
    evaluation->work += steps;
    return evaluation->work <= EXPR_MAX_WORK ||
           EVALUATION_FAIL(evaluation, "more work than the limit of %d steps", EXPR_MAX_WORK);
}

bool evaluation_read(struct evaluation *evaluation, const char *text, size_t *len)
{
    *len = strlen(text);
    return evaluation_spend(evaluation, 1 + *len / BYTES_PER_STEP);
}

static size_t copy_cost(const struct value *value)
{
    if (value->kind == VALUE_STRING)
        return STEPS_PER_ITEM + strlen(value->string) / BYTES_PER_STEP;
    if (value->kind != VALUE_LIST)
        return 0;
    size_t cost = STEPS_PER_ITEM * (value->count + 1);
    for (size_t i = 0; i < value->count; i++)
        cost += copy_cost(&value->items[i]);
    return cost;
}

bool evaluation_copy(struct evaluation *evaluation, const struct value *value, struct value *out)
{
    if (!evaluation_spend(evaluation, copy_cost(value)))
        return false;
    *out = value_copy(value);
    return true;
}

bool evaluation_new_string(struct evaluation *evaluation, value_int len, struct value *out)
{
    if (len > EXPR_MAX_ITEMS)
        return EVALUATION_FAIL(evaluation, "a string longer than the limit of %d bytes",
                               EXPR_MAX_ITEMS);
    if (!evaluation_spend(evaluation, STEPS_PER_ITEM + (size_t)len / BYTES_PER_STEP))
        return false;
    *out = (struct value){.kind = VALUE_STRING, .string = xcalloc((size_t)len + 1, 1)};
    return true;
}

static bool check_count(struct evaluation *evaluation, value_int count)
{
    return count <= EXPR_MAX_ITEMS ||
           EVALUATION_FAIL(evaluation, "a list longer than the limit of %d items", EXPR_MAX_ITEMS);
}

bool evaluation_new_list(struct evaluation *evaluation, value_int count, struct value *out)
{
    if (!check_count(evaluation, count) ||
        !evaluation_spend(evaluation, STEPS_PER_ITEM * ((size_t)count + 1)))
        return false;
    *out = (struct value){
        .kind = VALUE_LIST, .items = xcalloc(count, sizeof *out->items), .count = count};
    return true;
}

bool evaluation_append(struct evaluation *evaluation, struct value *list, struct value *item)
{
    if (!check_count(evaluation, list->count + 1) ||
        !evaluation_spend(evaluation, STEPS_PER_ITEM)) {
        value_clear(item);
        return false;
    }
    if ((list->count & (list->count + 1)) == 0) /* the array is full at 0, 1, 3, 7, ... */
        list->items = xreallocarray(list->items, 2 * list->count + 1, sizeof *list->items);
    list->items[list->count++] = *item;
    return true;
}

static bool split_characters(struct evaluation *evaluation, const char *text, struct value *out)
{
    size_t len = strlen(text);
    *out = (struct value){.kind = VALUE_LIST, .items = NULL, .count = 0};
    for (size_t at = 0, size; at < len; at += size) {
        uint32_t code;
        struct value character;
        size = text_decode(text + at, len - at, &code);
        size += size == 0;
        if (!evaluation_new_string(evaluation, size, &character))
            return false;
        memcpy(character.string, text + at, size);
        if (!evaluation_append(evaluation, out, &character))
            return false;
    }
    return true;
}

bool evaluation_items(struct evaluation *evaluation, const struct value *value, struct value *spare,
                      const struct value **items)
{
    *spare = (struct value){0};
    *items = value->kind == VALUE_LIST ? value : spare;
    if (value->kind == VALUE_LIST)
        return true;
    if (value->kind != VALUE_STRING)
        return EVALUATION_FAIL(evaluation, "expected a list, found %s", value_kind_phrase(value));
    if (split_characters(evaluation, value->string, spare))
        return true;
    value_clear(spare);
    return false;
}

const char *value_kind_phrase(const struct value *value)
{
    static const char *const phrases[] = {
        [VALUE_NULL] = "None",     [VALUE_BOOL] = "a boolean",  [VALUE_INT] = "an integer",
        [VALUE_FLOAT] = "a float", [VALUE_STRING] = "a string", [VALUE_LIST] = "a list",
    };
    return phrases[value->kind];
}
