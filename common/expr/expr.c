#include "common/expr/expr.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/expr/node.h"

enum {
    MAX_QUOTED_BYTES = 300
};

struct expr {
    char *text;
    struct node *root;
    bool try_quick;
    size_t *slots; /* one for each mention of a variable, sorted */
    size_t slot_count;
    size_t parse_work;
};

/* Ends the message with the place, if there is one, and the text. */
static void quote(const char *text, size_t offset, struct err *err)
{
    size_t len = strlen(text);
    char *shown = text_clean(text, len, MAX_QUOTED_BYTES);
    const char *more = len > MAX_QUOTED_BYTES ? "..." : "";
    if (offset == NO_OFFSET)
        err_set(err, ERR_INPUT, "%s in \"%s%s\"", err->msg, shown, more);
    else
        err_set(err, ERR_INPUT, "%s at column %zu of \"%s%s\"", err->msg,
                text_count(text, offset) + 1, shown, more);
    free(shown);
}

/* A part that fails stays as it is: the error counts only if evaluation gets there. */
static void fold(struct node *node, struct evaluation *evaluation)
{
    struct value value;
    bool foldable = node->closed && node->kind != NODE_CONSTANT && node->kind != NODE_FOR &&
                    !node_is_searched_range(node);
    if (foldable && node_eval_owned(node, evaluation, &value))
        node_make_constant(node, value);
    for (size_t i = 0; i < node->count; i++)
        fold(node->children[i], evaluation);
}

/* Counts the variables and, once there is room, lists them. */
static void collect_slots(struct expr *expr, const struct node *node)
{
    if (node->kind == NODE_VARIABLE && expr->slots)
        expr->slots[expr->slot_count] = node->slot;
    expr->slot_count += node->kind == NODE_VARIABLE;
    for (size_t i = 0; i < node->count; i++)
        collect_slots(expr, node->children[i]);
}

static int compare_slots(const void *left, const void *right)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

/* Takes both. */
static struct expr *expr_new(char *text, struct node *root)
{
    struct expr *expr = xcalloc(1, sizeof *expr);
    expr->text = text;
    expr->root = root;
    expr->try_quick = node_prepare_quick(root);
    collect_slots(expr, root);
    expr->slots = xcalloc(expr->slot_count, sizeof *expr->slots);
    expr->slot_count = 0;
    collect_slots(expr, root);
    qsort(expr->slots, expr->slot_count, sizeof *expr->slots, compare_slots);
    return expr;
}

static bool check_text(const char *text, struct err *err)
{
    size_t len = strlen(text);
    if (len > EXPR_MAX_BYTES)
        return err_set(err, ERR_INPUT, "more text than the limit of %d bytes", EXPR_MAX_BYTES);
    return text_is_utf8(text, len) || err_set(err, ERR_INPUT, "bytes that are not UTF-8");
}

struct expr *expr_parse(const char *text, const struct scope *scope, struct err *err)
{
    struct evaluation evaluation = evaluation_start(NULL, err);
    struct node *root = check_text(text, err) ? node_parse(text, &evaluation) : NULL;
    if (!root || !node_resolve(root, scope, &evaluation)) {
        quote(text, evaluation.error_offset, err);
        node_free(root);
        return NULL;
    }
    struct err ignored;
    evaluation.err = &ignored;
    fold(root, &evaluation);
    struct expr *expr = expr_new(xstrdup(text), root);
    expr->parse_work = evaluation.work;
    return expr;
}

struct expr *expr_constant(const struct value *value)
{
    struct buf text = {0};
    struct node *root = node_new(NODE_CONSTANT, 0);
    node_make_constant(root, value_copy(value));
    value_write(&text, value);
    return expr_new(buf_take(&text), root);
}

void expr_free(struct expr *expr)
{
    if (!expr)
        return;
    node_free(expr->root);
    free(expr->slots);
    free(expr->text);
    free(expr);
}

const struct node *expr_root(const struct expr *expr)
{
    return expr->root;
}

const char *expr_text(const struct expr *expr)
{
    return expr->text;
}

size_t expr_parse_work(const struct expr *expr)
{
    return expr->parse_work;
}

bool expr_uses(const struct expr *expr, size_t slot)
{
    return bsearch(&slot, expr->slots, expr->slot_count, sizeof slot, compare_slots) != NULL;
}

bool expr_is_constant(const struct expr *expr)
{
    return expr->slot_count == 0;
}

static inline struct quick eval_quickly(const struct expr *expr, const struct value *variables)
{
    struct err ignored;
    struct evaluation evaluation = evaluation_start(variables, &ignored);
    if (!expr->try_quick)
        return (struct quick){.kind = VALUE_NULL};
    return expr->root->quick(expr->root, &evaluation);
}

/* Finishes what eval_quickly began. */
static bool complete(const struct expr *expr, const struct value *variables, struct quick number,
                     struct operand *out, struct err *err)
{
    struct evaluation evaluation = evaluation_start(variables, err);
    if (number.kind != VALUE_NULL) {
        *out = (struct operand){quick_value(number), true};
        return true;
    }
    if (node_eval(expr->root, &evaluation, out))
        return true;
    quote(expr->text, evaluation.error_offset, err);
    return false;
}

static bool refuse_result(const struct expr *expr, struct operand *result, const char *wanted,
                          struct err *err)
{
    struct buf found = {0};
    if (value_is_number(&result->value))
        value_write(&found, &result->value);
    else
        buf_puts(&found, value_kind_phrase(&result->value));
    err_set(err, ERR_INPUT, "expected %s, found %s", wanted, buf_text(&found));
    quote(expr->text, NO_OFFSET, err);
    buf_clear(&found);
    operand_clear(result);
    return false;
}

bool expr_eval(const struct expr *expr, const struct value *variables, struct value *out,
               struct err *err)
{
    struct quick number = eval_quickly(expr, variables);
    struct operand result;
    if (number.kind != VALUE_NULL) {
        *out = quick_value(number);
        return true;
    }
    if (!complete(expr, variables, number, &result, err)) {
        *out = (struct value){0};
        return false;
    }
    *out = result.owned ? result.value : value_copy(&result.value);
    return true;
}

bool expr_eval_truth(const struct expr *expr, const struct value *variables, bool *out,
                     struct err *err)
{
    struct quick number = eval_quickly(expr, variables);
    struct operand result;
    if (number.kind == VALUE_BOOL) {
        *out = number.integer != 0;
        return true;
    }
    if (!complete(expr, variables, number, &result, err))
        return false;
    *out = value_truth(&result.value);
    operand_clear(&result);
    return true;
}

bool expr_eval_i64(const struct expr *expr, const struct value *variables, int64_t *out,
                   struct err *err)
{
    struct quick number = eval_quickly(expr, variables);
    struct operand result;
    value_int whole;
    if (number.kind == VALUE_INT) {
        *out = number.integer;
        return true;
    }
    if (!complete(expr, variables, number, &result, err))
        return false;
    if (!value_as_int(&result.value, &whole))
        return refuse_result(expr, &result, "an integer", err);
    if (whole > INT64_MAX)
        return refuse_result(expr, &result, "an integer below 2**63", err);
    *out = (int64_t)whole;
    return true;
}

bool expr_eval_double(const struct expr *expr, const struct value *variables, double *out,
                      struct err *err)
{
    struct quick number = eval_quickly(expr, variables);
    struct operand result;
    if (number.kind != VALUE_NULL) {
        *out = number.kind == VALUE_FLOAT ? number.real : (double)number.integer;
        return true;
    }
    return complete(expr, variables, number, &result, err) &&
           (value_as_double(&result.value, out) || refuse_result(expr, &result, "a number", err));
}
