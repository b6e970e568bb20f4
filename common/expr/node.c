#include "common/expr/node.h"

#include <stdlib.h>

#include "common/base/mem.h"

struct node *node_new(enum node_kind kind, size_t offset)
{
    struct node *node = xcalloc(1, sizeof *node);
    node->kind = kind;
    node->offset = offset;
    return node;
}

void node_add(struct node *node, struct node *child)
{
    if ((node->count & (node->count + 1)) == 0) /* the array is full at 0, 1, 3, 7, ... */
        node->children = xreallocarray(node->children, 2 * node->count + 1, sizeof *node->children);
    node->children[node->count++] = child;
    if (node->height <= child->height)
        node->height = child->height + 1;
}

static void drop_children(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        node_free(node->children[i]);
    free(node->children);
    node->children = NULL;
    node->count = 0;
}

void node_make_constant(struct node *node, struct value value)
{
    drop_children(node);
    node->kind = NODE_CONSTANT;
    node->constant = value;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    drop_children(node);
    value_clear(&node->constant);
    free(node->name);
    free(node);
}
