/* Walks the tree as eval.c does, but takes both sides of each condition and unrolls each loop. */
#include "common/expr/translate.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/expr/term.h"

struct unrolling {
    struct translation *translation;
    const struct node *node;
    struct term *list;
};

static void unroll(const struct unrolling *state, size_t clause, struct term_names names,
                   const struct term *reached);

/* `reached`, narrowed to where `condition` has that truth. Its error goes into the list. */
static const struct term *narrow(const struct unrolling *state, const struct term *reached,
                                 const struct term *condition, bool truth)
{
    struct translation *translation = state->translation;
    const struct term *yes = translation->yes, *no = translation->no;
    const struct term *passes =
        term_choose(translation, reached,
                    term_choose(translation, condition, truth ? yes : no, truth ? no : yes), no);
    if (passes->kind != TERM_KNOWN)
        term_append(state->list, yes, term_after(translation, passes, no));
    return passes;
}

static void unroll_loop(const struct unrolling *state, size_t clause, struct term_names names,
                        const struct term *reached, const struct term *source)
{
    struct translation *translation = state->translation;
    if (source->kind == TERM_CHOICE && term_spend(translation)) {
        bool is_either = source->yes == source->no;
        const struct term *condition =
            is_either ? term_after(translation, source->condition, translation->yes)
                      : source->condition;
        unroll_loop(state, clause, names, narrow(state, reached, condition, true), source->yes);
        if (!is_either)
            unroll_loop(state, clause, names, narrow(state, reached, condition, false), source->no);
        return;
    }
    const struct term *list = term_items(translation, source);
    if (!list)
        term_append(state->list, source == translation->error ? source : translation->untranslated,
                    reached);
    for (size_t i = 0; list && i < list->count; i++) {
        if (!term_spend(translation)) {
            term_append(state->list, translation->untranslated, reached);
            return;
        }
        struct term_local local = {list->items[i].value, names.locals};
        unroll(state, clause + 1, (struct term_names){names.variables, &local},
               term_choose(translation, reached, list->items[i].present, translation->no));
    }
}

static void unroll(const struct unrolling *state, size_t clause, struct term_names names,
                   const struct term *reached)
{
    if (reached == state->translation->no)
        return;
    const struct node *child = state->node->children[clause];
    bool is_loop = child->kind == NODE_FOR;
    const struct term *term =
        term_of_node(state->translation, is_loop ? child->children[0] : child, names);
    if (clause + 1 == state->node->count)
        term_append(state->list, term, reached);
    else if (is_loop)
        unroll_loop(state, clause, names, reached, term);
    else
        unroll(state, clause + 1, names, narrow(state, reached, term, true));
}

/* The items of a list or a comprehension, whose errors count only if something reads them. */
static const struct term *lazy_items(struct translation *translation, const struct node *node,
                                     struct term_names names)
{
    struct term *list = term_list(translation);
    if (node->kind == NODE_COMPREHENSION)
        unroll(&(struct unrolling){translation, node, list}, 0, names, translation->yes);
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++)
        term_append(list, term_of_node(translation, node->children[i], names), translation->yes);
    return list;
}

static const struct term *of_list(struct translation *translation, const struct node *node,
                                  struct term_names names)
{
    const struct term *list = lazy_items(translation, node, names), *sound = translation->yes;
    for (size_t i = 0; i < list->count; i++)
        sound = term_choose(translation, list->items[i].present,
                            term_after(translation, list->items[i].value, sound), sound);
    return term_after(translation, sound, list);
}

static const struct term *search_range(struct translation *translation, const struct term *item,
                                       const struct node *range, struct term_names names)
{
    const struct term *operands[] = {item, term_known(translation, value_of_int(0)), NULL,
                                     term_known(translation, value_of_int(1))};
    for (size_t i = 0; i < range->count; i++)
        operands[range->count > 1 ? i + 1 : 2] =
            term_of_node(translation, range->children[i], names);
    /* The first part only fails, where range() would. */
    const struct term *found =
        term_expand(translation,
                    "(b | c | d) % d * 0 == 0 and a == floor(a) and (floor(a) - b) % d == 0"
                    " and (b <= a < c if d > 0 else c < a <= b)",
                    operands);
    return range->relation == RELATION_IN
               ? found
               : term_choose(translation, found, translation->no, translation->yes);
}

static const struct term *of_comparison(struct translation *translation, const struct node *node,
                                        struct term_names names)
{
    const struct term *left = term_of_node(translation, node->children[0], names);
    const struct term *holds = translation->yes;
    for (size_t i = 1; i < node->count; i++) {
        const struct node *next = node->children[i];
        const struct term *link;
        if (i + 1 == node->count && node_is_searched_range(next)) {
            link = search_range(translation, left, next, names);
        } else {
            const struct term *right = term_of_node(translation, next, names);
            link = term_compare(translation, next->relation, left, right);
            left = right;
        }
        holds = term_choose(translation, holds, link, translation->no);
    }
    return holds;
}

static const struct term *of_logic(struct translation *translation, const struct node *node,
                                   struct term_names names)
{
    const struct term *result = term_of_node(translation, node->children[0], names);
    for (size_t i = 1; i < node->count; i++) {
        const struct term *next = term_of_node(translation, node->children[i], names);
        result = node->kind == NODE_AND ? term_choose(translation, result, next, result)
                                        : term_choose(translation, result, result, next);
    }
    return result;
}

static const struct term *of_operation(struct translation *translation, const struct node *node,
                                       struct term_names names)
{
    const struct node *first = node->children[0];
    if (node->kind == NODE_CALL && first->kind == NODE_COMPREHENSION && first->generator) {
        bool any = strcmp(node->builtin->name, "any") == 0;
        if (any || strcmp(node->builtin->name, "all") == 0)
            return term_any_all(translation, lazy_items(translation, first, names), any);
    }
    const struct term **operands = xcalloc(node->count, sizeof *operands);
    for (size_t i = 0; i < node->count; i++)
        operands[i] = term_of_node(translation, node->children[i], names);
    const struct term *result =
        node->kind == NODE_IF ? term_choose(translation, operands[0], operands[1], operands[2])
                              : term_apply(translation, node, operands, node->count);
    free(operands);
    return result;
}

const struct term *term_of_node(struct translation *translation, const struct node *node,
                                struct term_names names)
{
    struct value copy;
    switch (node->kind) {
    case NODE_CONSTANT:
        return evaluation_copy(&translation->evaluation, &node->constant, &copy)
                   ? term_known(translation, copy)
                   : translation->untranslated;
    case NODE_VARIABLE:
        return names.variables[node->slot];
    case NODE_LOCAL:
        for (size_t i = 0; names.locals && i < node->slot; i++)
            names.locals = names.locals->outer;
        return names.locals ? names.locals->value : translation->untranslated;
    case NODE_COMPARE:
        return of_comparison(translation, node, names);
    case NODE_AND:
    case NODE_OR:
        return of_logic(translation, node, names);
    case NODE_LIST:
    case NODE_COMPREHENSION:
        return of_list(translation, node, names);
    default:
        return of_operation(translation, node, names);
    }
}

struct translation *translation_new(void)
{
    struct translation *translation = xcalloc(1, sizeof *translation);
    struct translated_step none = {STEP_CALL, .function = "none"};
    translation->scope = scope_new();
    translation->yes = translation->verdict = term_known(translation, value_of_bool(true));
    translation->no = term_known(translation, value_of_bool(false));
    translation->error = term_of_step(translation, none);
    none.is_partial = true;
    translation->untranslated = term_of_step(translation, none);
    return translation;
}

void translation_free(struct translation *translation)
{
    if (!translation)
        return;
    while (translation->newest) {
        struct term *term = translation->newest;
        translation->newest = term->older;
        value_clear(&term->value);
        free(term->items);
        free(term);
    }
    scope_free(translation->scope);
    free(translation->variables);
    free(translation->steps);
    free(translation);
}

struct scope *translation_scope(struct translation *translation)
{
    return translation->scope;
}

/* As a constant, what is known gets folded by the parser, whatever is done with it. */
static void bind(struct translation *translation, const char *name, const struct term *term)
{
    if (term->kind == TERM_KNOWN) {
        scope_add_constant(translation->scope, name, &term->value);
        return;
    }
    translation->variables = xreallocarray(translation->variables, translation->variable_count + 1,
                                           sizeof *translation->variables);
    translation->variables[translation->variable_count] = term;
    scope_add_variable(translation->scope, name, translation->variable_count++);
}

void translation_add_input(struct translation *translation, const char *name, bool is_float)
{
    struct translated_step step = {STEP_INPUT, .input = translation->input_count++,
                                   .may_be_float = is_float};
    bind(translation, name, term_of_step(translation, step));
}

/* NULL if it does not parse. */
static const struct term *of_text(struct translation *translation, const char *text)
{
    struct expr *expr = expr_parse(text, translation->scope, &translation->ignored);
    translation->evaluation = evaluation_start(NULL, &translation->ignored);
    const struct term *term = expr ? term_of_node(translation, expr_root(expr),
                                                  (struct term_names){translation->variables, NULL})
                                   : NULL;
    expr_free(expr);
    return term;
}

bool translation_define(struct translation *translation, const char *name, const char *text)
{
    const struct term *term = of_text(translation, text);
    if (term)
        bind(translation, name, term);
    return term != NULL;
}

size_t translation_number(struct translation *translation, const char *text)
{
    const struct term *term = of_text(translation, text);
    return term_step(translation, term ? term : translation->untranslated);
}

bool translation_require(struct translation *translation, const char *text)
{
    const struct term *term = of_text(translation, text);
    term = term_truth(translation, term ? term : translation->untranslated);
    translation->verdict = term_choose(translation, translation->verdict, term, translation->no);
    return term->kind == TERM_KNOWN || !translation->steps[term->step].is_partial;
}

size_t translation_verdict(struct translation *translation)
{
    return term_step(translation, translation->verdict);
}

const struct translated_step *translation_steps(const struct translation *translation,
                                                size_t *count)
{
    *count = translation->step_count;
    return translation->steps;
}
