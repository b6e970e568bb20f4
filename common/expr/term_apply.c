/* Operators and functions on terms: evaluated if all is known, and else made into steps. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/expr/term.h"

/* Functions that generated code needs no step for. */
static const struct {
    const char *name;
    size_t count;
    const char *text;
} expansions[] = {
    {"abs", 1, "-a if a < 0 else a"},
    {"bool", 1, "not not a"},
    {"ceil", 1, "-floor(-a)"},
    {"ceil_div", 2, "-floor(-a // b)"},
    {"float", 1, "a * 1.0"},
    {"int", 1, "ceil(a) if a < 0 else floor(a)"},
    {"log", 2, "log(a) / log(b)"},
    {"math.pow", 2, "float(a) ** b"},
    {"pow", 2, "a ** b"},
    {"round", 1, "floor(a) + (a - floor(a) > 0.5 or a - floor(a) == 0.5 and floor(a) % 2)"},
};

static const struct term *call(struct translation *translation, const char *function,
                               const struct term *a, const struct term *b)
{
    return term_call(translation, (struct translated_step){.function = function}, false, a, b);
}

static const struct term *evaluate(struct translation *translation, const struct node *operation,
                                   const struct term *const *operands, size_t count)
{
    struct node whole = *operation, *children = xcalloc(count, sizeof *children);
    whole.children = xcalloc(count, sizeof *whole.children);
    whole.count = count;
    for (size_t i = 0; i < count; i++) {
        children[i] = (struct node){NODE_CONSTANT, .relation = operation->relation,
                                    .constant = operands[i]->value};
        whole.children[i] = &children[i];
    }
    struct value value;
    bool ok = node_eval_owned(&whole, &translation->evaluation, &value);
    free(whole.children);
    free(children);
    if (ok)
        return term_known(translation, value);
    return term_spend(translation) ? translation->error : translation->untranslated;
}

static const struct term *apply_unary(struct translation *translation, enum op op,
                                      const struct term *a)
{
    if (op == OP_PLUS)
        return a;
    const struct term *other = term_known(translation, value_of_int(op == OP_INVERT ? -1 : 0));
    return term_binary(translation, op == OP_INVERT ? OP_BIT_XOR : OP_SUBTRACT, other, a);
}

static const struct term *apply_binary(struct translation *translation, enum op op,
                                       const struct term *a, const struct term *b)
{
    static const char *const functions[] = {
        [OP_ADD] = "add",
        [OP_SUBTRACT] = "subtract",
        [OP_MULTIPLY] = "multiply",
        [OP_DIVIDE] = "divide",
        [OP_FLOOR_DIVIDE] = "floor_divide",
        [OP_MODULO] = "modulo",
        [OP_POWER] = "power",
        [OP_SHIFT_LEFT] = "shift_left",
        [OP_SHIFT_RIGHT] = "shift_right",
        [OP_BIT_AND] = "bit_and",
        [OP_BIT_XOR] = "bit_xor",
        [OP_BIT_OR] = "bit_or",
    };
    struct translated_step step = {.function = functions[op], .may_be_float = op == OP_DIVIDE};
    /* Powers of integers do without the math library, and so without negative exponents. */
    if (op == OP_POWER && (term_may_be_float(translation, a) || term_may_be_float(translation, b) ||
                           (b->kind == TERM_KNOWN && b->value.integer < 0)))
        step =
            (struct translated_step){.function = "real_power", .math = "pow", .may_be_float = true};
    return term_call(translation, step, op <= OP_POWER, a, b);
}

static const struct term *apply_relation(struct translation *translation, enum relation relation,
                                         const struct term *a, const struct term *b)
{
    static const char *const functions[RELATION_IN] = {
        [RELATION_LESS] = "less",       [RELATION_GREATER] = "less",
        [RELATION_AT_MOST] = "at_most", [RELATION_AT_LEAST] = "at_most",
        [RELATION_EQUAL] = "equal",     [RELATION_UNEQUAL] = "unequal",
    };
    if (relation >= RELATION_IN)
        return translation->error;
    bool swaps = relation == RELATION_GREATER || relation == RELATION_AT_LEAST;
    struct translated_step step = {.function = functions[relation], .is_flag = true};
    return term_call(translation, step, false, swaps ? b : a, swaps ? a : b);
}

static const struct term *apply_function(struct translation *translation,
                                         const struct node *operation,
                                         const struct term *const *operands, size_t count)
{
    const char *name = operation->builtin->name;
    for (size_t i = 0; i < COUNT_OF(expansions); i++) {
        if (strcmp(name, expansions[i].name) == 0 && count == expansions[i].count)
            return term_expand(translation, expansions[i].text, operands);
    }
    if (strcmp(name, "floor") == 0)
        return term_may_be_float(translation, operands[0])
                   ? call(translation, name, operands[0], NULL)
                   : operands[0];
    if (strcmp(name, "gcd") == 0)
        return call(translation, name, operands[0], operands[1]);
    if (strcmp(name, "next_pow2") == 0)
        return call(translation, name, term_expand(translation, "ceil(a)", operands), NULL);
    if (!operation->builtin->math)
        return term_apply_to_lists(translation, operation, operands, count);
    struct translated_step step = {.function = "apply", .math = name, .may_be_float = true};
    return term_call(translation, step, false, operands[0], NULL);
}

/* Applies the operation to either side of the choice that is operand `at`. */
static const struct term *distribute(struct translation *translation, const struct node *operation,
                                     const struct term *const *operands, size_t count, size_t at)
{
    const struct term *choice = operands[at], **copy = xmemdup(operands, count * sizeof *copy);
    copy[at] = choice->yes;
    const struct term *yes = term_apply(translation, operation, copy, count);
    copy[at] = choice->no;
    const struct term *no =
        choice->no == choice->yes ? yes : term_apply(translation, operation, copy, count);
    free(copy);
    return term_choose(translation, choice->condition, yes, no);
}

const struct term *term_apply(struct translation *translation, const struct node *operation,
                              const struct term *const *operands, size_t count)
{
    bool all_known = true, all_numbers = true;
    if (!term_spend(translation))
        return translation->untranslated;
    for (size_t i = 0; i < count; i++) {
        if (operands[i] == translation->error || operands[i] == translation->untranslated)
            return operands[i];
        if (operands[i]->kind == TERM_CHOICE)
            return distribute(translation, operation, operands, count, i);
        all_known &= operands[i]->kind == TERM_KNOWN;
        all_numbers &= term_is_number(operands[i]);
    }
    if (all_known)
        return evaluate(translation, operation, operands, count);
    if (operation->kind == NODE_UNARY && operation->op == OP_NOT)
        return term_choose(translation, operands[0], translation->no, translation->yes);
    if (!all_numbers || operation->kind == NODE_INDEX)
        return term_apply_to_lists(translation, operation, operands, count);
    if (operation->kind == NODE_UNARY)
        return apply_unary(translation, operation->op, operands[0]);
    if (operation->kind == NODE_BINARY)
        return apply_binary(translation, operation->op, operands[0], operands[1]);
    if (operation->kind == NODE_COMPARE)
        return apply_relation(translation, operation->relation, operands[0], operands[1]);
    return apply_function(translation, operation, operands, count);
}

const struct term *term_binary(struct translation *translation, enum op op, const struct term *a,
                               const struct term *b)
{
    return term_apply(translation, &(struct node){NODE_BINARY, .op = op},
                      (const struct term *[]){a, b}, 2);
}

const struct term *term_compare(struct translation *translation, enum relation relation,
                                const struct term *a, const struct term *b)
{
    return term_apply(translation, &(struct node){NODE_COMPARE, .relation = relation},
                      (const struct term *[]){a, b}, 2);
}

const struct term *term_expand(struct translation *translation, const char *text,
                               const struct term *const *operands)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    struct scope *scope = scope_new();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        scope_add_variable(scope, names[i], i);
    struct expr *expr = expr_parse(text, scope, &translation->ignored);
    const struct term *term =
        term_of_node(translation, expr_root(expr), (struct term_names){operands, NULL});
    expr_free(expr);
    scope_free(scope);
    return term;
}
