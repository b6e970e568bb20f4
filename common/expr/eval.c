/* Walks the tree. Constants and variables are viewed in place, so only new sequences allocate. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/expr/node.h"

enum {
    FEW_ARGUMENTS = 8
};

void operand_clear(struct operand *operand)
{
    if (operand->owned && operand->value.kind >= VALUE_STRING)
        value_clear(&operand->value);
}

bool node_eval_owned(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    struct operand result;
    if (!node_eval(node, evaluation, &result))
        return false;
    if (!result.owned)
        return evaluation_copy(evaluation, &result.value, out);
    *out = result.value;
    return true;
}

static bool eval_truth(const struct node *node, struct evaluation *evaluation, bool *out)
{
    struct operand result;
    if (!node_eval(node, evaluation, &result))
        return false;
    *out = value_truth(&result.value);
    operand_clear(&result);
    return true;
}

/* The values of a node's children. */
struct arguments {
    struct value *values, few_values[FEW_ARGUMENTS];
    bool *owned, few_owned[FEW_ARGUMENTS];
    size_t count;
};

/* Call arguments_clear afterwards, whatever this returns. */
static bool arguments_eval(struct arguments *args, const struct node *node,
                           struct evaluation *evaluation)
{
    bool few = node->count <= FEW_ARGUMENTS;
    args->values = few ? args->few_values : xcalloc(node->count, sizeof *args->values);
    args->owned = few ? args->few_owned : xcalloc(node->count, sizeof *args->owned);
    for (args->count = 0; args->count < node->count; args->count++) {
        struct operand child;
        if (!node_eval(node->children[args->count], evaluation, &child))
            return false;
        args->values[args->count] = child.value;
        args->owned[args->count] = child.owned;
    }
    return true;
}

static void arguments_clear(struct arguments *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->owned[i])
            value_clear(&args->values[i]);
    if (args->values != args->few_values) {
        free(args->values);
        free(args->owned);
    }
}

static bool eval_unary(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    struct operand a;
    if (!node_eval(node->children[0], evaluation, &a))
        return false;
    bool ok = operator_unary(evaluation, node->op, &a.value, out);
    operand_clear(&a);
    return ok;
}

static bool copy_item(struct evaluation *evaluation, const struct value *sequence,
                      const struct value *index, struct value *out)
{
    struct value spare;
    const struct value *list;
    if (!value_is_integer(index))
        return EVALUATION_FAIL(evaluation, "an index must be an integer, not %s",
                               value_kind_phrase(index));
    if (!evaluation_items(evaluation, sequence, &spare, &list))
        return false;
    value_int at = index->integer < 0 ? index->integer + list->count : index->integer;
    bool ok = at >= 0 && at < list->count
                  ? evaluation_copy(evaluation, &list->items[at], out)
                  : EVALUATION_FAIL(evaluation, "index %.0Lf is out of range for %zu items",
                                    (long double)index->integer, list->count);
    value_clear(&spare);
    return ok;
}

static bool eval_pair(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    struct operand a, b;
    if (!node_eval(node->children[0], evaluation, &a))
        return false;
    bool ok = node_eval(node->children[1], evaluation, &b);
    if (ok) {
        ok = node->kind == NODE_INDEX
                 ? copy_item(evaluation, &a.value, &b.value, out)
                 : operator_binary(evaluation, node->op, &a.value, &b.value, out);
        operand_clear(&b);
    }
    operand_clear(&a);
    return ok;
}

bool node_is_searched_range(const struct node *node)
{
    return node->relation >= RELATION_IN && node->kind == NODE_CALL &&
           strcmp(node->builtin->name, "range") == 0;
}

static bool search_range(const struct node *range, struct evaluation *evaluation,
                         const struct value *item, bool *holds)
{
    struct arguments args;
    bool found = false;
    bool ok =
        arguments_eval(&args, range, evaluation) &&
        builtin_range_contains(&(struct call){evaluation, range->builtin, args.values, args.count},
                               item, &found);
    arguments_clear(&args);
    *holds = found == (range->relation == RELATION_IN);
    return ok;
}

static bool eval_compare(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    struct operand left, right;
    bool ok = true, holds = true;
    if (!node_eval(node->children[0], evaluation, &left))
        return false;
    for (size_t i = 1; ok && holds && i < node->count; i++) {
        const struct node *next = node->children[i];
        if (i + 1 == node->count && node_is_searched_range(next)) {
            ok = search_range(next, evaluation, &left.value, &holds);
            continue;
        }
        ok = node_eval(next, evaluation, &right);
        if (ok) {
            ok = operator_compare(evaluation, next->relation, &left.value, &right.value, &holds);
            operand_clear(&left);
            left = right;
        }
    }
    operand_clear(&left);
    *out = value_of_bool(holds);
    return ok;
}

static bool eval_logic(const struct node *node, struct evaluation *evaluation, struct operand *out)
{
    for (size_t i = 0; node_eval(node->children[i], evaluation, out); i++) {
        if (i + 1 == node->count || value_truth(&out->value) == (node->kind == NODE_OR))
            return true;
        operand_clear(out);
    }
    return false;
}

static bool eval_list(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    if (!evaluation_new_list(evaluation, node->count, out))
        return false;
    for (size_t i = 0; i < node->count; i++) {
        if (!node_eval_owned(node->children[i], evaluation, &out->items[i])) {
            value_clear(out);
            return false;
        }
    }
    return true;
}

struct comprehension {
    const struct node *node;
    struct value list;
    /* any() and all() of a generator stop at the first item whose truth is `decisive`. */
    bool lazy, decisive, decided;
};

static bool run_clauses(struct comprehension *state, size_t first, struct evaluation *evaluation);

static bool run_loop(struct comprehension *state, size_t clause, struct evaluation *evaluation)
{
    struct operand source;
    struct value spare;
    const struct value *list;
    if (!node_eval(state->node->children[clause]->children[0], evaluation, &source))
        return false;
    struct local local = {.outer = evaluation->locals};
    bool ok = evaluation_items(evaluation, &source.value, &spare, &list);
    evaluation->locals = &local;
    for (size_t i = 0; ok && !state->decided && i < list->count; i++) {
        local.value = &list->items[i];
        ok = run_clauses(state, clause + 1, evaluation);
    }
    evaluation->locals = local.outer;
    value_clear(&spare);
    operand_clear(&source);
    return ok;
}

static bool run_clauses(struct comprehension *state, size_t first, struct evaluation *evaluation)
{
    const struct node *node = state->node;
    for (size_t i = first; i + 1 < node->count; i++) {
        bool passes;
        if (node->children[i]->kind == NODE_FOR)
            return run_loop(state, i, evaluation);
        if (!eval_truth(node->children[i], evaluation, &passes))
            return false;
        if (!passes)
            return true;
    }
    struct value item;
    if (!node_eval_owned(node->children[node->count - 1], evaluation, &item))
        return false;
    if (!state->lazy)
        return evaluation_append(evaluation, &state->list, &item);
    state->decided = value_truth(&item) == state->decisive;
    value_clear(&item);
    return true;
}

static bool eval_comprehension(const struct node *node, struct evaluation *evaluation,
                               struct value *out)
{
    struct comprehension state = {node, .list = {.kind = VALUE_LIST, .items = NULL, .count = 0}};
    if (!run_clauses(&state, 0, evaluation)) {
        value_clear(&state.list);
        return false;
    }
    *out = state.list;
    return true;
}

static bool eval_call(const struct node *node, struct evaluation *evaluation, struct value *out)
{
    const struct node *first = node->children[0];
    if (first->kind == NODE_COMPREHENSION && first->generator) {
        struct comprehension state = {first, .lazy = true,
                                      .decisive = strcmp(node->builtin->name, "any") == 0};
        if (state.decisive || strcmp(node->builtin->name, "all") == 0) {
            bool ok = run_clauses(&state, 0, evaluation);
            *out = value_of_bool(state.decided == state.decisive);
            return ok;
        }
    }
    struct arguments args;
    bool ok = arguments_eval(&args, node, evaluation) &&
              node->builtin->apply(
                  &(struct call){evaluation, node->builtin, args.values, args.count}, out);
    arguments_clear(&args);
    return ok;
}

static bool view(const struct value *value, struct operand *out)
{
    *out = (struct operand){*value, false};
    return true;
}

static const struct value *find_local(const struct local *local, size_t loops_out)
{
    for (; loops_out > 0; loops_out--)
        local = local->outer;
    return local->value;
}

static bool dispatch(const struct node *node, struct evaluation *evaluation, struct operand *out)
{
    bool truth;
    switch (node->kind) {
    case NODE_VARIABLE:
        return view(&evaluation->variables[node->slot], out);
    case NODE_LOCAL:
        return view(find_local(evaluation->locals, node->slot), out);
    case NODE_UNARY:
        return eval_unary(node, evaluation, &out->value);
    case NODE_BINARY:
    case NODE_INDEX:
        return eval_pair(node, evaluation, &out->value);
    case NODE_COMPARE:
        return eval_compare(node, evaluation, &out->value);
    case NODE_AND:
    case NODE_OR:
        return eval_logic(node, evaluation, out);
    case NODE_IF:
        return eval_truth(node->children[0], evaluation, &truth) &&
               node_eval(node->children[truth ? 1 : 2], evaluation, out);
    case NODE_CALL:
        return eval_call(node, evaluation, &out->value);
    case NODE_LIST:
        return eval_list(node, evaluation, &out->value);
    case NODE_COMPREHENSION:
        return eval_comprehension(node, evaluation, &out->value);
    default:
        return view(&node->constant, out);
    }
}

bool node_eval(const struct node *node, struct evaluation *evaluation, struct operand *out)
{
    *out = (struct operand){.owned = true};
    if (evaluation_spend(evaluation, 1) && dispatch(node, evaluation, out))
        return true;
    evaluation_blame(evaluation, node->offset);
    return false;
}
