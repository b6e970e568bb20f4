/* Comparison and membership. */
#include <float.h>
#include <string.h>

#include "common/expr/operator.h"

_Static_assert(LDBL_MANT_DIG >= 64, "integers and floats are compared exactly as long doubles");

static enum order order_of(long double a, long double b)
{
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : a == b ? ORDER_EQUAL : ORDER_NONE;
}

static long double exact(const struct value *number)
{
    if (number->kind == VALUE_FLOAT)
        return number->real;
    return number->integer < 0 ? (long double)(int64_t)number->integer
                               : (long double)(uint64_t)number->integer;
}

/* With `ranking`, values that have no order are an error; without, they are merely unequal. */
static bool find_order(struct evaluation *evaluation, const struct value *a, const struct value *b,
                       bool ranking, enum order *out)
{
    size_t len;
    if (!evaluation_spend(evaluation, 1))
        return false;
    if (value_is_number(a) && value_is_number(b)) {
        *out = order_of(exact(a), exact(b));
    } else if (a->kind == VALUE_STRING && b->kind == VALUE_STRING) {
        int difference = strcmp(a->string, b->string);
        *out = order_of(difference, 0);
        return evaluation_read(evaluation, a->string, &len);
    } else if (a->kind == VALUE_LIST && b->kind == VALUE_LIST) {
        for (size_t i = 0; i < a->count && i < b->count; i++) {
            if (a->items[i].kind == VALUE_NULL && b->items[i].kind == VALUE_NULL)
                *out = ORDER_EQUAL;
            else if (!find_order(evaluation, &a->items[i], &b->items[i], ranking, out))
                return false;
            if (*out != ORDER_EQUAL || !evaluation_spend(evaluation, 1))
                return *out != ORDER_EQUAL;
        }
        *out = order_of(a->count, b->count);
    } else if (ranking) {
        return EVALUATION_FAIL(evaluation, "cannot order %s and %s", value_kind_phrase(a),
                               value_kind_phrase(b));
    } else {
        *out = a->kind == b->kind ? ORDER_EQUAL : ORDER_NONE;
    }
    return true;
}

static bool contains(struct evaluation *evaluation, const struct value *whole,
                     const struct value *part, bool *out)
{
    size_t whole_len, part_len;
    if (whole->kind == VALUE_STRING && part->kind == VALUE_STRING) {
        if (!evaluation_read(evaluation, whole->string, &whole_len) ||
            !evaluation_read(evaluation, part->string, &part_len))
            return false;
        *out = memmem(whole->string, whole_len, part->string, part_len) != NULL;
        return true;
    }
    if (whole->kind != VALUE_LIST)
        return EVALUATION_FAIL(evaluation, "cannot look for %s in %s", value_kind_phrase(part),
                               value_kind_phrase(whole));
    enum order order = ORDER_NONE;
    for (size_t i = 0; i < whole->count && order != ORDER_EQUAL; i++)
        if (!find_order(evaluation, &whole->items[i], part, false, &order))
            return false;
    *out = order == ORDER_EQUAL;
    return true;
}

bool operator_compare(struct evaluation *evaluation, enum relation relation, const struct value *a,
                      const struct value *b, bool *out)
{
    if (relation == RELATION_IN || relation == RELATION_NOT_IN) {
        if (!contains(evaluation, b, a, out))
            return false;
        *out = *out == (relation == RELATION_IN);
        return true;
    }
    enum order order;
    bool ranking = relation != RELATION_EQUAL && relation != RELATION_UNEQUAL;
    if (!find_order(evaluation, a, b, ranking, &order))
        return false;
    *out = ((unsigned)relation & order) != 0;
    return true;
}
