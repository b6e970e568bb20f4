/* Functions that take or make lists and strings. */
#include <string.h>

#include "common/base/text.h"
#include "common/expr/builtin.h"
#include "common/expr/operator.h"

typedef bool list_fn(const struct call *call, const struct value *items, size_t count,
                     struct value *out);

/* Applies `apply` to the items of the first argument. */
static bool with_items(const struct call *call, list_fn *apply, struct value *out)
{
    struct value spare;
    const struct value *list;
    if (!evaluation_items(call->evaluation, &call->args[0], &spare, &list))
        return err_prefix(call->evaluation->err, "%s()", call->builtin->name);
    bool ok = evaluation_spend(call->evaluation, list->count) &&
              apply(call, list->items, list->count, out);
    value_clear(&spare);
    return ok;
}

static bool find_extreme(const struct call *call, const struct value *items, size_t count,
                         struct value *out)
{
    enum relation beats =
        strcmp(call->builtin->name, "min") == 0 ? RELATION_LESS : RELATION_GREATER;
    if (count == 0)
        return EVALUATION_FAIL(call->evaluation, "%s() of an empty list", call->builtin->name);
    const struct value *best = &items[0];
    for (size_t i = 1; i < count; i++) {
        bool better;
        if (!operator_compare(call->evaluation, beats, &items[i], best, &better))
            return false;
        if (better)
            best = &items[i];
    }
    return evaluation_copy(call->evaluation, best, out);
}

static bool call_extreme(const struct call *call, struct value *out)
{
    return call->count == 1 ? with_items(call, find_extreme, out)
                            : find_extreme(call, call->args, call->count, out);
}

static bool add_up(const struct call *call, const struct value *items, size_t count,
                   struct value *out)
{
    *out = value_of_int(0);
    if (call->count == 2 && !evaluation_copy(call->evaluation, &call->args[1], out))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct value total = *out;
        bool ok = operator_binary(call->evaluation, OP_ADD, &total, &items[i], out);
        value_clear(&total);
        if (!ok)
            return false;
    }
    return true;
}

static bool call_sum(const struct call *call, struct value *out)
{
    return with_items(call, add_up, out);
}

static bool test_items(const struct call *call, const struct value *items, size_t count,
                       struct value *out)
{
    bool decisive = strcmp(call->builtin->name, "any") == 0;
    size_t at = 0;
    while (at < count && value_truth(&items[at]) != decisive)
        at++;
    *out = value_of_bool(at < count ? decisive : !decisive);
    return true;
}

static bool call_any_all(const struct call *call, struct value *out)
{
    return with_items(call, test_items, out);
}

static bool copy_items(const struct call *call, const struct value *items, size_t count,
                       struct value *out)
{
    struct value list = {.kind = VALUE_LIST, .items = (struct value *)items, .count = count};
    return evaluation_copy(call->evaluation, &list, out);
}

static bool call_list(const struct call *call, struct value *out)
{
    return with_items(call, copy_items, out);
}

static bool call_len(const struct call *call, struct value *out)
{
    const struct value *sequence = &call->args[0];
    size_t len;
    if (sequence->kind == VALUE_LIST) {
        *out = value_of_int(sequence->count);
        return true;
    }
    if (sequence->kind != VALUE_STRING) {
        builtin_refuse(call, 0, "a list or string");
        return false;
    }
    if (!evaluation_read(call->evaluation, sequence->string, &len))
        return false;
    *out = value_of_int(text_count(sequence->string, len));
    return true;
}

static bool call_str(const struct call *call, struct value *out)
{
    if (call->args[0].kind == VALUE_STRING)
        return evaluation_copy(call->evaluation, &call->args[0], out);
    if (call->args[0].kind == VALUE_LIST) {
        builtin_refuse(call, 0, "a single value");
        return false;
    }
    if (!evaluation_spend(call->evaluation, 128)) /* printing a float is slow */
        return false;
    struct buf text = {0};
    value_write(&text, &call->args[0]);
    *out = (struct value){.kind = VALUE_STRING, .string = buf_take(&text)};
    return true;
}

struct range {
    value_int start, step, count;
};

static bool read_range(const struct call *call, struct range *range)
{
    if (!builtin_need_integers(call))
        return false;
    value_int stop = call->args[call->count > 1].integer;
    range->start = call->count > 1 ? call->args[0].integer : 0;
    range->step = call->count > 2 ? call->args[2].integer : 1;
    if (range->step == 0)
        return EVALUATION_FAIL(call->evaluation, "range() needs a step that is not 0");
    value_int count =
        (stop - range->start + range->step + (range->step > 0 ? -1 : 1)) / range->step;
    range->count = count > 0 ? count : 0;
    return true;
}

static bool call_range(const struct call *call, struct value *out)
{
    struct range range;
    if (!read_range(call, &range) || !evaluation_new_list(call->evaluation, range.count, out))
        return false;
    for (size_t i = 0; i < out->count; i++)
        out->items[i] = value_of_int(range.start + i * range.step);
    return true;
}

bool builtin_range_contains(const struct call *call, const struct value *item, bool *out)
{
    struct range range;
    value_int number;
    if (!read_range(call, &range))
        return false;
    *out = value_as_int(item, &number) && (number - range.start) % range.step == 0 &&
           (number - range.start) / range.step >= 0 &&
           (number - range.start) / range.step < range.count;
    return true;
}

const struct builtin list_builtins[] = {
    {"all", 1, 1, call_any_all, NULL},
    {"any", 1, 1, call_any_all, NULL},
    {"len", 1, 1, call_len, NULL},
    {"list", 1, 1, call_list, NULL},
    {"max", 1, SIZE_MAX, call_extreme, NULL},
    {"min", 1, SIZE_MAX, call_extreme, NULL},
    {"range", 1, 3, call_range, NULL},
    {"str", 1, 1, call_str, NULL},
    {"sum", 1, 2, call_sum, NULL},
    {"tuple", 1, 1, call_list, NULL},
    {0},
};
