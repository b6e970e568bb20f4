/* Names, and their resolution in a parsed tree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/expr/node.h"

struct symbol {
    const char *name;
    bool is_variable;
    size_t slot;
    struct value constant;
};

struct scope {
    struct symbol *symbols;
    size_t count;
};

static const struct symbol predefined[] = {
    {"True", .constant = {VALUE_BOOL, .integer = 1}},
    {"true", .constant = {VALUE_BOOL, .integer = 1}},
    {"False", .constant = {VALUE_BOOL, .integer = 0}},
    {"false", .constant = {VALUE_BOOL, .integer = 0}},
    {"None", .constant = {.kind = VALUE_NULL}},
    {"null", .constant = {.kind = VALUE_NULL}},
    {"math.e", .constant = {VALUE_FLOAT, .real = M_E}},
    {"math.inf", .constant = {VALUE_FLOAT, .real = INFINITY}},
    {"math.nan", .constant = {VALUE_FLOAT, .real = NAN}},
    {"math.pi", .constant = {VALUE_FLOAT, .real = M_PI}},
};

struct scope *scope_new(void)
{
    return xcalloc(1, sizeof(struct scope));
}

void scope_free(struct scope *scope)
{
    if (!scope)
        return;
    for (size_t i = 0; i < scope->count; i++) {
        free((char *)scope->symbols[i].name);
        value_clear(&scope->symbols[i].constant);
    }
    free(scope->symbols);
    free(scope);
}

static void add(struct scope *scope, struct symbol symbol)
{
    if ((scope->count & (scope->count + 1)) == 0) /* the array is full at 0, 1, 3, 7, ... */
        scope->symbols = xreallocarray(scope->symbols, 2 * scope->count + 1, sizeof symbol);
    scope->symbols[scope->count++] = symbol;
}

void scope_add_constant(struct scope *scope, const char *name, const struct value *value)
{
    add(scope, (struct symbol){xstrdup(name), .constant = value_copy(value)});
}

void scope_add_variable(struct scope *scope, const char *name, size_t slot)
{
    add(scope, (struct symbol){xstrdup(name), .is_variable = true, .slot = slot});
}

static const struct symbol *find(const struct symbol *symbols, size_t count, const char *name)
{
    while (count-- > 0)
        if (strcmp(symbols[count].name, name) == 0)
            return &symbols[count];
    return NULL;
}

struct resolver {
    const struct scope *scope;
    struct evaluation *evaluation;
    const char *loops[EXPR_MAX_LOOPS]; /* the names that comprehensions bind, outermost first */
    int loop_count;
};

/* What a subtree needs from outside: a variable, the loop of that index, or nothing. */
enum {
    NEEDS_VARIABLE = -1,
    NEEDS_NOTHING = EXPR_MAX_LOOPS
};

static bool unknown_name(const struct resolver *resolver, const char *name)
{
    const struct scope *scope = resolver->scope;
    const char **names =
        xcalloc(scope->count + EXPR_MAX_LOOPS + COUNT_OF(predefined), sizeof *names);
    size_t count = 0;
    for (int i = 0; i < resolver->loop_count; i++)
        names[count++] = resolver->loops[i];
    for (size_t i = 0; i < scope->count; i++)
        names[count++] = scope->symbols[i].name;
    for (size_t i = 0; i < COUNT_OF(predefined); i++)
        names[count++] = predefined[i].name;
    const char *nearest = text_nearest(name, names, count);
    free(names);
    if (!nearest)
        return EVALUATION_FAIL(resolver->evaluation, "unknown name '%.100s'", name);
    return EVALUATION_FAIL(resolver->evaluation, "unknown name '%s' (did you mean '%s'?)", name,
                           nearest);
}

static bool resolve_name(struct resolver *resolver, struct node *node, int *needs)
{
    for (int i = resolver->loop_count - 1; i >= 0; i--) {
        if (strcmp(resolver->loops[i], node->name) == 0) {
            node->kind = NODE_LOCAL;
            node->slot = resolver->loop_count - 1 - i;
            *needs = i;
            return true;
        }
    }
    const struct symbol *symbol =
        find(resolver->scope->symbols, resolver->scope->count, node->name);
    if (!symbol)
        symbol = find(predefined, COUNT_OF(predefined), node->name);
    if (!symbol)
        return unknown_name(resolver, node->name);
    node->kind = symbol->is_variable ? NODE_VARIABLE : NODE_CONSTANT;
    node->slot = symbol->slot;
    *needs = symbol->is_variable ? NEEDS_VARIABLE : NEEDS_NOTHING;
    return evaluation_copy(resolver->evaluation, &symbol->constant, &node->constant);
}

static bool open_loop(struct resolver *resolver, const struct node *loop)
{
    if (resolver->loop_count == EXPR_MAX_LOOPS)
        return EVALUATION_FAIL(resolver->evaluation, "more nested loops than the limit of %d",
                               EXPR_MAX_LOOPS);
    resolver->loops[resolver->loop_count++] = loop->name;
    return true;
}

static bool resolve(struct resolver *resolver, struct node *node, int *needs)
{
    int outer_loops = resolver->loop_count;
    *needs = NEEDS_NOTHING;
    if (node->kind == NODE_NAME && !resolve_name(resolver, node, needs))
        return evaluation_blame(resolver->evaluation, node->offset);
    for (size_t i = 0; i < node->count; i++) {
        struct node *child = node->children[i];
        int child_needs;
        if (!resolve(resolver, child, &child_needs) ||
            (child->kind == NODE_FOR && !open_loop(resolver, child)))
            return evaluation_blame(resolver->evaluation, child->offset);
        if (child_needs < *needs)
            *needs = child_needs;
    }
    resolver->loop_count = outer_loops;
    node->closed = *needs >= outer_loops;
    return true;
}

bool node_resolve(struct node *node, const struct scope *scope, struct evaluation *evaluation)
{
    static const struct scope empty;
    struct resolver resolver = {.scope = scope ? scope : &empty, .evaluation = evaluation};
    int needs;
    return resolve(&resolver, node, &needs);
}
