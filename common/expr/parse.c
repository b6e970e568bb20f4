/* Recursive descent with Python's precedence. Each function returns NULL after an error. */
#include "common/base/mem.h"
#include "common/expr/lexer.h"
#include "common/expr/node.h"

enum level {
    LEVEL_CONDITIONAL,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
    LEVEL_POWER,
};

static const enum level binary_levels[] = {
    [OP_ADD] = LEVEL_SUM,         [OP_SUBTRACT] = LEVEL_SUM,         [OP_MULTIPLY] = LEVEL_PRODUCT,
    [OP_DIVIDE] = LEVEL_PRODUCT,  [OP_FLOOR_DIVIDE] = LEVEL_PRODUCT, [OP_MODULO] = LEVEL_PRODUCT,
    [OP_POWER] = LEVEL_POWER,     [OP_SHIFT_LEFT] = LEVEL_SHIFT,     [OP_SHIFT_RIGHT] = LEVEL_SHIFT,
    [OP_BIT_AND] = LEVEL_BIT_AND, [OP_BIT_XOR] = LEVEL_BIT_XOR,      [OP_BIT_OR] = LEVEL_BIT_OR,
};

static const struct {
    const char *symbol;
    enum relation relation;
} relations[] = {
    {"<", RELATION_LESS},     {"<=", RELATION_AT_MOST},  {"==", RELATION_EQUAL},
    {"!=", RELATION_UNEQUAL}, {">=", RELATION_AT_LEAST}, {">", RELATION_GREATER},
    {"in", RELATION_IN},      {"not", RELATION_NOT_IN},
};

struct parser {
    struct lexer lexer;
    int depth;
};

static struct node *parse(struct parser *parser, enum level level);

/* Gives the error that was just set its place, and frees `node`. */
static struct node *refuse(struct parser *parser, struct node *node, size_t offset)
{
    parser->lexer.evaluation->error_offset = offset;
    node_free(node);
    return NULL;
}

static struct node *expected(struct parser *parser, struct node *node, const char *what)
{
    lexer_expected(&parser->lexer, what);
    node_free(node);
    return NULL;
}

static struct node *too_deep(struct parser *parser, struct node *node)
{
    err_set(parser->lexer.evaluation->err, ERR_INPUT, "nested deeper than the limit of %d levels",
            EXPR_MAX_DEPTH);
    return refuse(parser, node, parser->lexer.start);
}

/* Takes both. Returns `parent`, or NULL if `child` is. */
static struct node *attach(struct parser *parser, struct node *parent, struct node *child)
{
    if (!child) {
        node_free(parent);
        return NULL;
    }
    node_add(parent, child);
    return parent->height > EXPR_MAX_DEPTH ? too_deep(parser, parent) : parent;
}

/* Parses one more child of `parent`, unless that is already NULL. */
static struct node *extend(struct parser *parser, struct node *parent, enum level level)
{
    return parent ? attach(parser, parent, parse(parser, level)) : NULL;
}

/* A node at the current token, which it consumes. */
static struct node *begin(struct parser *parser, enum node_kind kind)
{
    struct lexer *lexer = &parser->lexer;
    struct node *node = node_new(kind, lexer->start);
    if (lexer->kind == TOKEN_NAME)
        node->name = xstrndup(lexer->text + lexer->start, lexer->end - lexer->start);
    node->constant = lexer->literal;
    lexer->literal = (struct value){0};
    lexer_advance(lexer);
    return node;
}

/* A node at the current token, with `first` as its first child. */
static struct node *wrap(struct parser *parser, enum node_kind kind, struct node *first)
{
    return attach(parser, begin(parser, kind), first);
}

static struct node *close_with(struct parser *parser, struct node *node, const char *bracket)
{
    char quoted[] = {'\'', bracket[0], '\'', '\0'};
    return !node || lexer_take(&parser->lexer, bracket) ? node : expected(parser, node, quoted);
}

static struct node *parse_for(struct parser *parser)
{
    if (parser->lexer.kind != TOKEN_NAME)
        return expected(parser, NULL, "a name");
    struct node *loop = begin(parser, NODE_FOR);
    if (!lexer_take(&parser->lexer, "in"))
        return expected(parser, loop, "'in'");
    return extend(parser, loop, LEVEL_OR);
}

static struct node *parse_comprehension(struct parser *parser, struct node *element, bool generator)
{
    struct node *node = node_new(NODE_COMPREHENSION, element->offset);
    node->generator = generator;
    while (node) {
        if (lexer_take(&parser->lexer, "for"))
            node = attach(parser, node, parse_for(parser));
        else if (lexer_take(&parser->lexer, "if"))
            node = extend(parser, node, LEVEL_OR);
        else
            return attach(parser, node, element);
    }
    node_free(element);
    return NULL;
}

/* Adds items, or one comprehension, to `node`. `(a)` and a comprehension leave `is_list` false. */
static struct node *parse_items(struct parser *parser, struct node *node, const char *bracket,
                                bool *is_list)
{
    struct lexer *lexer = &parser->lexer;
    while (node && !lexer_at(lexer, bracket)) {
        struct node *item = parse(parser, LEVEL_CONDITIONAL);
        if (item && node->count == 0 && lexer_at(lexer, "for")) {
            node = attach(parser, node, parse_comprehension(parser, item, *bracket == ')'));
            break;
        }
        node = attach(parser, node, item);
        *is_list = *is_list || *bracket != ')' || lexer_at(lexer, ",");
        if (!node || !lexer_take(lexer, ","))
            break;
    }
    return close_with(parser, node, bracket);
}

static struct node *parse_brackets(struct parser *parser, const char *bracket)
{
    bool is_list = false;
    struct node *node = parse_items(parser, begin(parser, NODE_LIST), bracket, &is_list);
    if (!node || is_list || node->count == 0)
        return node;
    struct node *inner = node->children[--node->count];
    node_free(node);
    return inner;
}

static struct node *parse_call(struct parser *parser, struct node *node)
{
    struct evaluation *evaluation = parser->lexer.evaluation;
    const struct builtin *builtin = builtin_find(node->name, evaluation);
    bool is_list = false;
    if (!builtin)
        return refuse(parser, node, node->offset);
    node->kind = NODE_CALL;
    node->builtin = builtin;
    lexer_advance(&parser->lexer);
    node = parse_items(parser, node, ")", &is_list);
    if (!node || (node->count >= builtin->min_args && node->count <= builtin->max_args))
        return node;
    bool few = node->count < builtin->min_args;
    size_t bound = few ? builtin->min_args : builtin->max_args;
    const char *qualifier = few ? "at least " : "at most ";
    err_set(evaluation->err, ERR_INPUT, "%s() takes %s%zu argument%s, not %zu", builtin->name,
            builtin->min_args == builtin->max_args ? "" : qualifier, bound, bound == 1 ? "" : "s",
            node->count);
    return refuse(parser, node, node->offset);
}

static struct node *parse_atom(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->kind == TOKEN_LITERAL)
        return begin(parser, NODE_CONSTANT);
    if (lexer->kind == TOKEN_NAME) {
        struct node *name = begin(parser, NODE_NAME);
        return lexer_at(lexer, "(") ? parse_call(parser, name) : name;
    }
    if (lexer_at(lexer, "(") || lexer_at(lexer, "["))
        return parse_brackets(parser, lexer_at(lexer, "(") ? ")" : "]");
    return expected(parser, NULL, "a value");
}

static struct node *parse_operand(struct parser *parser, enum level level)
{
    for (enum op op = OP_NEGATE; op <= OP_NOT; op++) {
        if (lexer_at(&parser->lexer, operator_symbol(op)) && (op != OP_NOT || level <= LEVEL_NOT)) {
            struct node *node = begin(parser, NODE_UNARY);
            node->op = op;
            return extend(parser, node, op == OP_NOT ? LEVEL_NOT : LEVEL_SIGN);
        }
    }
    struct node *node = parse_atom(parser);
    while (node && lexer_at(&parser->lexer, "[")) {
        node = extend(parser, wrap(parser, NODE_INDEX, node), LEVEL_CONDITIONAL);
        node = close_with(parser, node, "]");
    }
    return node;
}

static bool at_binary(const struct parser *parser, enum level level, enum op *out)
{
    for (*out = OP_ADD; *out <= OP_BIT_OR; ++*out)
        if (binary_levels[*out] >= level && lexer_at(&parser->lexer, operator_symbol(*out)))
            return true;
    return false;
}

static bool at_relation(const struct parser *parser, enum relation *out)
{
    for (size_t i = 0; i < COUNT_OF(relations); i++) {
        *out = relations[i].relation;
        if (lexer_at(&parser->lexer, relations[i].symbol))
            return true;
    }
    return false;
}

static struct node *parse_comparison(struct parser *parser, struct node *first)
{
    struct lexer *lexer = &parser->lexer;
    struct node *node = attach(parser, node_new(NODE_COMPARE, lexer->start), first);
    for (enum relation relation; node && at_relation(parser, &relation);) {
        lexer_advance(lexer);
        if (relation == RELATION_NOT_IN && !lexer_take(lexer, "in"))
            return expected(parser, node, "'in'");
        /* Only for membership does a set mean the same as a list. */
        if (relation >= RELATION_IN && lexer_at(lexer, "{"))
            node = attach(parser, node, parse_brackets(parser, "}"));
        else
            node = extend(parser, node, LEVEL_BIT_OR);
        if (node)
            node->children[node->count - 1]->relation = relation;
    }
    return node;
}

static struct node *parse_logic(struct parser *parser, struct node *first, enum node_kind kind)
{
    struct node *node = wrap(parser, kind, first);
    do
        node = extend(parser, node, kind == NODE_OR ? LEVEL_AND : LEVEL_NOT);
    while (node && lexer_take(&parser->lexer, kind == NODE_OR ? "or" : "and"));
    return node;
}

static struct node *parse_conditional(struct parser *parser, struct node *value)
{
    struct node *node = extend(parser, wrap(parser, NODE_IF, value), LEVEL_OR);
    if (!node)
        return NULL;
    if (!lexer_take(&parser->lexer, "else"))
        return expected(parser, node, "'else'");
    node->children[0] = node->children[1];
    node->children[1] = value;
    return extend(parser, node, LEVEL_CONDITIONAL);
}

static struct node *parse_operators(struct parser *parser, enum level level)
{
    struct node *node = parse_operand(parser, level);
    enum relation relation;
    for (enum op op; node && at_binary(parser, level, &op);) {
        node = wrap(parser, NODE_BINARY, node);
        if (node)
            node->op = op;
        node = extend(parser, node, op == OP_POWER ? LEVEL_SIGN : binary_levels[op] + 1);
    }
    if (node && level <= LEVEL_COMPARE && at_relation(parser, &relation))
        node = parse_comparison(parser, node);
    if (node && level <= LEVEL_AND && lexer_at(&parser->lexer, "and"))
        node = parse_logic(parser, node, NODE_AND);
    if (node && level <= LEVEL_OR && lexer_at(&parser->lexer, "or"))
        node = parse_logic(parser, node, NODE_OR);
    if (node && level == LEVEL_CONDITIONAL && lexer_at(&parser->lexer, "if"))
        node = parse_conditional(parser, node);
    return node;
}

/* An expression whose loosest operator is at `level` or tighter. */
static struct node *parse(struct parser *parser, enum level level)
{
    if (parser->depth > EXPR_MAX_DEPTH)
        return too_deep(parser, NULL);
    parser->depth++;
    struct node *node = parse_operators(parser, level);
    parser->depth--;
    return node;
}

struct node *node_parse(const char *text, struct evaluation *evaluation)
{
    struct parser parser = {.lexer = {.text = text, .evaluation = evaluation}};
    lexer_advance(&parser.lexer);
    struct node *node = parse(&parser, LEVEL_CONDITIONAL);
    if (node && parser.lexer.kind != TOKEN_END)
        node = expected(&parser, node, "an operator or the end");
    value_clear(&parser.lexer.literal);
    return node;
}
