/* Operators and functions on lists whose items, or whose filters, depend on the inputs. */
#include <string.h>

#include "common/expr/term.h"

enum {
    MAX_RANGE = 64 /* items of a range whose end is not known; enough for the powers of two */
};

static const struct term *integer(struct translation *translation, value_int value)
{
    return term_known(translation, value_of_int(value));
}

/* Leaves out strings, which term_items would split. */
static const struct term *as_list(struct translation *translation, const struct term *term)
{
    return term->value.kind == VALUE_STRING ? NULL : term_items(translation, term);
}

static bool is_list(const struct term *term)
{
    return term->kind == TERM_LIST || term->value.kind == VALUE_LIST;
}

/* Whether each item's position is known. */
static bool is_unfiltered(const struct translation *translation, const struct term *list)
{
    for (size_t i = 0; list && i < list->count; i++) {
        if (list->items[i].present != translation->yes)
            return false;
    }
    return list != NULL;
}

const struct term *term_any_all(struct translation *translation, const struct term *list, bool any)
{
    const struct term *rest = any ? translation->no : translation->yes;
    for (size_t i = list->count; i-- > 0;) {
        const struct term *decided =
            term_choose(translation, list->items[i].value, any ? translation->yes : rest,
                        any ? rest : translation->no);
        rest = term_choose(translation, list->items[i].present, decided, rest);
    }
    return rest;
}

static const struct term *are_equal(struct translation *translation, const struct term *a,
                                    const struct term *b)
{
    if (!is_list(a) || !is_list(b))
        return term_after(translation, a, term_after(translation, b, translation->no));
    a = as_list(translation, a);
    b = as_list(translation, b);
    if (!is_unfiltered(translation, a) || !is_unfiltered(translation, b))
        return translation->untranslated;
    if (a->count != b->count)
        return translation->no;
    struct term *pairs = term_list(translation);
    for (size_t i = 0; i < a->count; i++)
        term_append(pairs,
                    term_compare(translation, RELATION_EQUAL, a->items[i].value, b->items[i].value),
                    translation->yes);
    return term_any_all(translation, pairs, false);
}

static const struct term *contains(struct translation *translation, const struct term *list,
                                   const struct term *part)
{
    if (!list)
        return translation->untranslated;
    struct term *matches = term_list(translation);
    for (size_t i = 0; i < list->count; i++)
        term_append(matches, term_compare(translation, RELATION_EQUAL, part, list->items[i].value),
                    list->items[i].present);
    return term_after(translation, part, term_any_all(translation, matches, true));
}

static const struct term *compare(struct translation *translation, enum relation relation,
                                  const struct term *a, const struct term *b)
{
    const struct term *holds = translation->untranslated;
    if (relation == RELATION_EQUAL || relation == RELATION_UNEQUAL)
        holds = are_equal(translation, a, b);
    else if (relation == RELATION_IN || relation == RELATION_NOT_IN)
        holds = contains(translation, as_list(translation, b), a);
    return relation == RELATION_UNEQUAL || relation == RELATION_NOT_IN
               ? term_choose(translation, holds, translation->no, translation->yes)
               : holds;
}

static const struct term *item_at(struct translation *translation, const struct term *list,
                                  const struct term *index)
{
    if (!is_unfiltered(translation, list))
        return translation->untranslated;
    const struct term *operands[] = {index, integer(translation, list->count)};
    const struct term *at = term_expand(translation, "(a | 0) + b * (a < 0)", operands);
    const struct term *item = translation->error;
    for (size_t i = 0; i < list->count; i++)
        item = term_choose(translation,
                           term_compare(translation, RELATION_EQUAL, at, integer(translation, i)),
                           list->items[i].value, item);
    return item;
}

static const struct term *join(struct translation *translation, const struct term *a,
                               const struct term *b)
{
    if (!a || !b)
        return translation->untranslated;
    struct term *list = term_list(translation);
    for (size_t i = 0; i < a->count + b->count; i++) {
        const struct term_item *item = i < a->count ? &a->items[i] : &b->items[i - a->count];
        if (!term_spend(translation))
            return translation->untranslated;
        term_append(list, item->value, item->present);
    }
    return list;
}

static const struct term *find_extreme(struct translation *translation, const struct term *list,
                                       enum relation beats)
{
    const struct term *best = translation->error, *has_any = translation->no;
    for (size_t i = 0; i < list->count; i++) {
        const struct term *item = list->items[i].value, *present = list->items[i].present;
        const struct term *wins = term_choose(
            translation, has_any, term_compare(translation, beats, item, best), translation->yes);
        best = term_choose(translation, term_choose(translation, present, wins, translation->no),
                           item, best);
        has_any = term_choose(translation, present, translation->yes, has_any);
    }
    return best;
}

/* Adds each item to `total` or, for a length, 1 for each. */
static const struct term *add_up(struct translation *translation, const struct term *list,
                                 const struct term *total, bool counts)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct term *more = counts ? translation->yes : list->items[i].value;
        total = term_choose(translation, list->items[i].present,
                            term_binary(translation, OP_ADD, total, more), total);
    }
    return total;
}

static const struct term *make_range(struct translation *translation,
                                     const struct term *const *operands, size_t count)
{
    const struct term *start = count > 1 ? operands[0] : integer(translation, 0);
    const struct term *step = count > 2 ? operands[2] : integer(translation, 1);
    const struct term *length =
        term_expand(translation, "ceil_div((b | 0) - (a | 0), c | 0)",
                    (const struct term *[]){start, operands[count > 1], step});
    struct term *list = term_list(translation);
    for (int i = 0; i < MAX_RANGE; i++) {
        term_append(list, start,
                    term_compare(translation, RELATION_LESS, integer(translation, i), length));
        start = term_binary(translation, OP_ADD, start, step);
    }
    const struct term *fits =
        term_compare(translation, RELATION_AT_MOST, length, integer(translation, MAX_RANGE));
    return term_choose(translation, fits, list, translation->untranslated);
}

static const struct term *call(struct translation *translation, const char *name,
                               const struct term *const *operands, size_t count)
{
    bool is_min = strcmp(name, "min") == 0, is_extreme = is_min || strcmp(name, "max") == 0;
    if (strcmp(name, "range") == 0)
        return make_range(translation, operands, count);
    if (strcmp(name, "bool") == 0)
        return term_choose(translation, operands[0], translation->yes, translation->no);
    struct term *several = term_list(translation);
    for (size_t i = 0; i < count; i++)
        term_append(several, operands[i], translation->yes);
    const struct term *list =
        is_extreme && count > 1 ? several : term_items(translation, operands[0]);
    if (!list)
        return translation->untranslated;
    if (is_extreme)
        return find_extreme(translation, list, is_min ? RELATION_LESS : RELATION_GREATER);
    if (strcmp(name, "len") == 0 || strcmp(name, "sum") == 0)
        return add_up(translation, list, count > 1 ? operands[1] : integer(translation, 0),
                      name[0] == 'l');
    if (strcmp(name, "any") == 0 || strcmp(name, "all") == 0)
        return term_any_all(translation, list, name[1] == 'n');
    return strcmp(name, "list") == 0 || strcmp(name, "tuple") == 0 ? list
                                                                   : translation->untranslated;
}

const struct term *term_apply_to_lists(struct translation *translation,
                                       const struct node *operation,
                                       const struct term *const *operands, size_t count)
{
    if (operation->kind == NODE_CALL)
        return call(translation, operation->builtin->name, operands, count);
    if (operation->kind == NODE_COMPARE)
        return compare(translation, operation->relation, operands[0], operands[1]);
    if (operation->kind == NODE_INDEX)
        return item_at(translation, term_items(translation, operands[0]), operands[1]);
    if (operation->kind == NODE_BINARY && operation->op == OP_ADD)
        return join(translation, as_list(translation, operands[0]),
                    as_list(translation, operands[1]));
    return translation->untranslated;
}
