#include "common/expr/term.h"

#include <math.h>

#include "common/base/mem.h"

enum {
    /* Bounds the code for one expression, and the depth of choices, which are walked recursively.
     */
    MAX_PIECES = 20000
};

bool term_spend(struct translation *translation)
{
    return evaluation_spend(&translation->evaluation, EXPR_MAX_WORK / MAX_PIECES);
}

static struct term *keep(struct translation *translation, struct term term)
{
    term.older = translation->newest;
    translation->newest = xmemdup(&term, sizeof term);
    return translation->newest;
}

/* An array is full at 0, 1, 3, 7, ... items. */
static void *make_room(void *items, size_t count, size_t size)
{
    return (count & (count + 1)) == 0 ? xreallocarray(items, 2 * count + 1, size) : items;
}

const struct term *term_known(struct translation *translation, struct value value)
{
    return keep(translation, (struct term){TERM_KNOWN, .value = value});
}

const struct term *term_of_step(struct translation *translation, struct translated_step step)
{
    for (size_t i = 0; i < step.operand_count; i++)
        step.is_partial |= translation->steps[step.operands[i]].is_partial;
    translation->steps = make_room(translation->steps, translation->step_count, sizeof step);
    translation->steps[translation->step_count] = step;
    return keep(translation, (struct term){TERM_NUMBER, .step = translation->step_count++});
}

const struct term *term_call(struct translation *translation, struct translated_step step,
                             bool inherits, const struct term *a, const struct term *b)
{
    step.kind = STEP_CALL;
    const struct term *operands[] = {a, b};
    for (size_t i = 0; i < COUNT_OF(operands) && operands[i]; i++) {
        step.operands[step.operand_count++] = term_step(translation, operands[i]);
        step.may_be_float |= inherits && term_may_be_float(translation, operands[i]);
    }
    return term_of_step(translation, step);
}

struct term *term_list(struct translation *translation)
{
    return keep(translation, (struct term){.kind = TERM_LIST});
}

void term_append(struct term *list, const struct term *value, const struct term *present)
{
    list->items = make_room(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (struct term_item){value, present};
}

const struct term *term_items(struct translation *translation, const struct term *term)
{
    struct value spare;
    const struct value *known;
    if (term->kind == TERM_LIST)
        return term;
    if (term->kind != TERM_KNOWN ||
        !evaluation_items(&translation->evaluation, &term->value, &spare, &known))
        return NULL;
    struct term *list = term_list(translation);
    for (size_t i = 0; list && i < known->count; i++) {
        struct value item;
        if (term_spend(translation) &&
            evaluation_copy(&translation->evaluation, &known->items[i], &item))
            term_append(list, term_known(translation, item), translation->yes);
        else
            list = NULL;
    }
    value_clear(&spare);
    return list;
}

bool term_is_number(const struct term *term)
{
    return term->kind == TERM_NUMBER || (term->kind == TERM_KNOWN && value_is_number(&term->value));
}

bool term_may_be_float(const struct translation *translation, const struct term *term)
{
    return term->kind == TERM_NUMBER ? translation->steps[term->step].may_be_float
                                     : term->value.kind == VALUE_FLOAT;
}

size_t term_step(struct translation *translation, const struct term *term)
{
    if (term->kind == TERM_NUMBER)
        return term->step;
    const struct value *value = &term->value;
    bool is_float = value->kind == VALUE_FLOAT;
    if (!term_is_number(term) ||
        (is_float ? !isfinite(value->real)
                  : value->integer <= INT64_MIN || value->integer > INT64_MAX))
        return translation->untranslated->step;
    struct translated_step step = {STEP_CONSTANT, is_float ? *value : value_of_int(value->integer),
                                   .may_be_float = is_float};
    return term_of_step(translation, step)->step;
}

const struct term *term_truth(struct translation *translation, const struct term *term)
{
    if (term->kind == TERM_NUMBER)
        return term;
    if (term->kind == TERM_KNOWN)
        return value_truth(&term->value) ? translation->yes : translation->no;
    if (!term_spend(translation))
        return translation->untranslated;
    if (term->kind == TERM_CHOICE) {
        const struct term *yes = term_truth(translation, term->yes);
        return term_choose(translation, term->condition, yes,
                           term->no == term->yes ? yes : term_truth(translation, term->no));
    }
    const struct term *any = translation->no;
    for (size_t i = 0; i < term->count; i++)
        any = term_choose(translation, term->items[i].present, translation->yes, any);
    return any;
}

static bool is_flag(const struct translation *translation, const struct term *term)
{
    return term->kind == TERM_NUMBER ? translation->steps[term->step].is_flag
                                     : term->value.kind == VALUE_BOOL;
}

static bool is_known_flag(const struct term *term, bool truth)
{
    return term->value.kind == VALUE_BOOL && term->value.integer == truth;
}

const struct term *term_choose(struct translation *translation, const struct term *condition,
                               const struct term *yes, const struct term *no)
{
    condition = term_truth(translation, condition);
    if (condition->kind == TERM_KNOWN)
        return condition == translation->yes ? yes : no;
    if (condition == translation->error || condition == translation->untranslated)
        return condition;
    /* Most conditions are joined to others that are known, which then leave no trace. */
    if (is_flag(translation, condition) && (yes == condition || is_known_flag(yes, true)) &&
        (no == condition || is_known_flag(no, false)))
        return condition;
    if (!term_is_number(yes) || !term_is_number(no))
        return keep(translation,
                    (struct term){TERM_CHOICE, .condition = condition, .yes = yes, .no = no});
    struct translated_step step = {STEP_CALL, .function = "choose", .operand_count = 3};
    step.operands[0] = condition->step;
    step.operands[1] = term_step(translation, yes);
    step.operands[2] = term_step(translation, no);
    step.is_flag = is_flag(translation, yes) && is_flag(translation, no);
    step.may_be_float = term_may_be_float(translation, yes) || term_may_be_float(translation, no);
    return term_of_step(translation, step);
}

const struct term *term_after(struct translation *translation, const struct term *first,
                              const struct term *value)
{
    return term_choose(translation, first, value, value);
}
