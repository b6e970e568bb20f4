#include "client/init/formula.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    MAX_DEPTH = 40,
    MAX_TEXT_BYTES = 400
};

/* Python's order, which is not C's. */
enum looseness {
    ATOM,
    SIGN,
    PRODUCT,
    SUM,
    SHIFT,
    BIT_AND,
    BIT_XOR,
    BIT_OR,
    COMPARISON,
    NOT,
    AND,
    OR,
    CHOICE
};

static const struct operation {
    const char *in_c, *in_job;
    int binding; /* in C */
    enum looseness looseness;
} OPERATIONS[] = {
    {"*", "*", 10, PRODUCT},     {"/", "//", 10, PRODUCT},    {"%", "%", 10, PRODUCT},
    {"+", "+", 9, SUM},          {"-", "-", 9, SUM},          {"<<", "<<", 8, SHIFT},
    {">>", ">>", 8, SHIFT},      {"<", "<", 7, COMPARISON},   {"<=", "<=", 7, COMPARISON},
    {">", ">", 7, COMPARISON},   {">=", ">=", 7, COMPARISON}, {"==", "==", 6, COMPARISON},
    {"!=", "!=", 6, COMPARISON}, {"&", "&", 5, BIT_AND},      {"^", "^", 4, BIT_XOR},
    {"|", "|", 3, BIT_OR},       {"&&", "and", 2, AND},       {"||", "or", 1, OR},
};

static const struct formula UNKNOWN = {0};

struct parser {
    const struct translator *translator;
    struct pool *pool;
    struct span rest;
    int depth;
};

struct formula formula_name(const char *name)
{
    return (struct formula){.text = name, .degree = 1};
}

struct formula formula_integer(struct pool *pool, int64_t value)
{
    return (struct formula){.text = pool_printf(pool, "%" PRId64, value),
                            .looseness = value < 0 ? SIGN : ATOM};
}

bool formula_is_integer(struct formula formula, int64_t *out)
{
    char *end;
    if (!formula.text || formula.is_float)
        return false;
    *out = strtoll(formula.text, &end, 10);
    return end > formula.text && !*end;
}

bool formula_is_one(struct formula formula)
{
    return formula.text && strcmp(formula.text, "1") == 0;
}

bool formula_mentions(struct formula formula, const char *name)
{
    size_t len = 0;
    for (const char *at = formula.text; at && *at; at += len ? len : 1)
        if ((len = text_word_length(at)) && strncmp(at, name, len) == 0 && !name[len])
            return true;
    return false;
}

bool formula_evaluate(const char *text, const struct scope *scope, int64_t *out)
{
    struct err ignored;
    struct value value = {0};
    value_int integer = 0;
    struct expr *expr = text ? expr_parse(text, scope, &ignored) : NULL;
    bool ok = expr && expr_eval(expr, NULL, &value, &ignored) && value_as_int(&value, &integer) &&
              integer <= INT64_MAX;
    *out = ok ? (int64_t)integer : 0;
    value_clear(&value);
    expr_free(expr);
    return ok;
}

static bool is(struct formula formula, const char *text)
{
    return strcmp(formula.text, text) == 0;
}

static const char *within(struct pool *pool, struct formula formula, int looseness)
{
    return formula.looseness > looseness ? pool_printf(pool, "(%s)", formula.text) : formula.text;
}

/* `text` is made of `a` and `b`. */
static struct formula made_of(struct pool *pool, struct formula a, struct formula b,
                              const char *text, int looseness)
{
    struct formula made = {text,
                           looseness,
                           a.degree > b.degree ? a.degree : b.degree,
                           a.is_float || b.is_float,
                           a.is_fixed || b.is_fixed,
                           a.is_frozen || b.is_frozen,
                           a.is_moving || b.is_moving,
                           a.per ? a.per : b.per};
    struct scope *no_names = scope_new();
    int64_t value;
    if (!made.degree && !made.is_float && formula_evaluate(text, no_names, &value)) {
        struct formula folded = formula_integer(pool, value);
        made.text = folded.text;
        made.looseness = folded.looseness;
    }
    scope_free(no_names);
    return strlen(text) > MAX_TEXT_BYTES ? UNKNOWN : made;
}

struct formula formula_call(struct pool *pool, const char *function, struct formula first,
                            struct formula second)
{
    if (!first.text || !second.text)
        return UNKNOWN;
    if (strcmp(function, "ceil_div") == 0 ? is(second, "1") : is(first, second.text))
        return made_of(pool, first, second, first.text, first.looseness);
    return made_of(pool, first, second,
                   pool_printf(pool, "%s(%s, %s)", function, first.text, second.text), ATOM);
}

struct formula formula_cast(struct pool *pool, struct formula formula, bool to_float)
{
    if (!formula.text || !formula.is_float || to_float) {
        formula.is_float = to_float;
        return formula;
    }
    formula.is_float = false;
    return made_of(pool, formula, formula, pool_printf(pool, "int(%s)", formula.text), ATOM);
}

struct formula formula_wider(struct pool *pool, struct formula a, struct formula b)
{
    if (!a.text || !b.text || a.degree == b.degree)
        return a.text && b.text && strstr(a.text, pool_printf(pool, ", %s)", b.text))
                   ? a
                   : formula_call(pool, "max", a, b);
    return a.degree > b.degree ? a : b;
}

/* The `a` of (a + b - 1) / b, however that is spelled. */
static struct formula rounded_up(struct pool *pool, struct formula sum, struct formula divisor)
{
    struct formula less = formula_binary(pool, divisor, "-", formula_integer(pool, 1));
    const char *endings[] = {pool_printf(pool, " + %s - 1", divisor.text),
                             pool_printf(pool, " - 1 + %s", divisor.text),
                             pool_printf(pool, " + %s", less.text ? less.text : "")};
    for (size_t i = 0; sum.looseness == SUM && i < COUNT_OF(endings); i++) {
        int len = (int)strlen(sum.text) - (int)strlen(endings[i]);
        if (len > 0 && strcmp(sum.text + len, endings[i]) == 0) {
            sum.text = pool_printf(pool, "%.*s", len, sum.text);
            return sum;
        }
    }
    return UNKNOWN;
}

static const struct operation *find_operation(const char *sign)
{
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++)
        if (strcmp(OPERATIONS[i].in_c, sign) == 0)
            return &OPERATIONS[i];
    return NULL;
}

/* The operand that is the result too, as in x * 1. */
static const struct formula *decisive(const struct formula *left, const char *sign,
                                      const struct formula *right)
{
    bool adds = !strcmp(sign, "+"), multiplies = !strcmp(sign, "*"), divides = !strcmp(sign, "/");
    if ((adds && is(*right, "0")) || ((multiplies || divides) && is(*right, "1")) ||
        ((multiplies || divides || !strcmp(sign, "%")) && is(*left, "0")))
        return left;
    if ((adds && is(*left, "0")) || (multiplies && (is(*left, "1") || is(*right, "0"))))
        return right;
    return NULL;
}

/* The step of an index after an operation with what is the same in every block. */
static struct formula moved(struct pool *pool, struct formula step, const char *sign,
                            struct formula other)
{
    if (*sign == '%' || *sign == '&')
        return formula_integer(pool, 0);
    if (*sign == '+' || *sign == '-')
        return step;
    other = *sign == '>' ? formula_binary(pool, formula_integer(pool, 1), "<<", other) : other;
    other = step.per ? formula_binary(pool, *step.per, "*", other) : other;
    step.per = pool_keep(pool, xmemdup(&other, sizeof other));
    return other.text ? step : UNKNOWN;
}

struct formula formula_binary(struct pool *pool, struct formula left, const char *sign,
                              struct formula right)
{
    const struct operation *operation = find_operation(sign);
    if (!left.text || !right.text || !operation)
        return UNKNOWN;
    if (left.is_moving && !right.is_moving &&
        lexeme_is(&(struct lexeme){.text = sign}, "+ - / >> % &"))
        return moved(pool, left, sign, right);
    if (right.is_moving && !left.is_moving && *sign == '+')
        return right;
    const struct formula *same = decisive(&left, sign, &right);
    if (same)
        return made_of(pool, left, right, same->text, same->looseness);
    bool divides = *sign == '/', is_float = left.is_float || right.is_float;
    struct formula dividend = divides && !is_float ? rounded_up(pool, left, right) : UNKNOWN;
    if (dividend.text)
        return formula_call(pool, "ceil_div", dividend, right);
    int looseness = operation->looseness;
    bool regroups = *sign == '+' || (*sign == '*' && !strpbrk(right.text, "/%"));
    const char *text = pool_printf(
        pool, "%s %s %s", within(pool, left, looseness - (looseness == COMPARISON)),
        divides && is_float ? "/" : operation->in_job, within(pool, right, looseness - !regroups));
    struct formula result = made_of(pool, left, right, text, looseness);
    result.degree = *sign == '*' ? left.degree + right.degree : result.degree;
    return result;
}

/* An index is as wide as its widest term, and no division widens it. */
static struct formula combine_extents(struct pool *pool, struct formula left, const char *sign,
                                      struct formula right)
{
    const struct lexeme lexeme = {.text = sign};
    if (lexeme_is(&lexeme, "+ | ^"))
        return formula_wider(pool, left, right);
    if (lexeme_is(&lexeme, "- / >>"))
        return left;
    return lexeme_is(&lexeme, "% &") ? right : formula_binary(pool, left, sign, right);
}

static struct formula read_number(struct pool *pool, const char *text)
{
    char *digits = pool_printf(pool, "%s", text), *end = digits;
    for (; *text; text++)
        if (*text != '\'')
            *end++ = *text;
    *end = '\0';
    errno = 0;
    bool is_binary = strncasecmp(digits, "0b", 2) == 0;
    int64_t integer = is_binary ? strtoll(digits + 2, &end, 2) : strtoll(digits, &end, 0);
    if (!end[strspn(end, "uUlL")])
        return errno ? UNKNOWN : formula_integer(pool, integer);
    double real = strtod(digits, &end);
    if (end[strspn(end, "fFlL")] || !isfinite(real))
        return UNKNOWN;
    struct buf shortest = {0};
    text_write_double(&shortest, real);
    return (struct formula){.text = pool_keep(pool, buf_take(&shortest)), .is_float = true};
}

static bool is_cast(struct span inside, struct span rest)
{
    if (span_is_empty(inside) || span_is_empty(rest) || !lexeme_is_word(inside.at) ||
        (!text_is_word_character(*rest.at->text) && !lexeme_is(rest.at, "(")))
        return false;
    while (inside.at < inside.end && (lexeme_is_word(inside.at) || lexeme_is(inside.at, ":: *")))
        inside.at++;
    return span_is_empty(inside);
}

static struct span take_name(struct span *rest)
{
    const struct lexeme *start = rest->at, *at = start + 1, *angle;
    if (lexeme_is(start, "sizeof") && !lexeme_is(at, "("))
        at += 1 + lexeme_is(at, "*");
    while (at < rest->end) {
        if (lexeme_is(at, ":: . ->") && lexeme_is_word(at + 1))
            at += 2;
        else if (lexeme_is(at, "( [ {"))
            at = lexeme_after(at);
        else if ((angle = lexeme_angle_end(at)) && angle < rest->end &&
                 lexeme_is(angle + 1, "( ::"))
            at = angle + 1;
        else
            break;
    }
    rest->at = at < rest->end ? at : rest->end;
    return (struct span){start, rest->at};
}

static struct formula read_whole(struct parser parser, struct span span);

static struct formula read_operand(struct parser *parser)
{
    const struct translator *translator = parser->translator;
    struct pool *pool = parser->pool;
    const struct lexeme *first = parser->rest.at;
    if (span_is_empty(parser->rest) || parser->depth > MAX_DEPTH)
        return UNKNOWN;
    if (lexeme_is_word(first) && !lexeme_is(first, "true false")) {
        struct span name = take_name(&parser->rest);
        return translator->name ? translator->name(translator->context, name)
                                : formula_integer(pool, 0);
    }
    parser->rest.at = lexeme_after(first);
    if (lexeme_is(first, "true false"))
        return formula_integer(pool, lexeme_is(first, "true"));
    if (isdigit((unsigned char)first->text[first->text[0] == '.']))
        return read_number(pool, first->text);
    if (lexeme_is(first, "(") && !is_cast(span_inside(first), parser->rest))
        return read_whole(*parser, span_inside(first));
    if (!lexeme_is(first, "( + - ! ::"))
        return UNKNOWN;
    parser->depth++;
    struct formula operand = read_operand(parser);
    parser->depth--;
    if (lexeme_is(first, "("))
        return formula_cast(pool, operand,
                            span_has(span_inside(first), "float double half __half"));
    if (!operand.text || !lexeme_is(first, "- !"))
        return operand;
    int looseness = lexeme_is(first, "-") ? SIGN : NOT;
    return made_of(pool, operand, operand,
                   pool_printf(pool, "%s%s", looseness == SIGN ? "-" : "not ",
                               within(pool, operand, looseness)),
                   looseness);
}

static struct formula read_binary(struct parser *parser, int least_binding)
{
    struct formula left = read_operand(parser);
    while (!span_is_empty(parser->rest)) {
        const struct lexeme *sign = parser->rest.at;
        bool shifts = lexeme_is(sign, ">") && lexeme_is(sign + 1, ">");
        const struct operation *operation = find_operation(shifts ? ">>" : sign->text);
        if (!operation || operation->binding < least_binding)
            break;
        parser->rest.at += 1 + shifts;
        struct formula right = read_binary(parser, operation->binding + 1);
        left = (parser->translator->for_extent ? combine_extents : formula_binary)(
            parser->pool, left, operation->in_c, right);
    }
    return left;
}

static struct formula read_whole(struct parser parser, struct span span)
{
    struct pool *pool = parser.pool;
    parser.rest = span;
    parser.depth++;
    struct formula value = read_binary(&parser, 0);
    if (!value.text || span_is_empty(parser.rest))
        return value;
    const struct lexeme *colon = span_find(parser.rest, ":");
    if (!lexeme_is(parser.rest.at, "?") || colon == span.end)
        return UNKNOWN;
    struct formula yes = read_whole(parser, (struct span){parser.rest.at + 1, colon});
    struct formula no = read_whole(parser, (struct span){colon + 1, span.end});
    if (!yes.text || !no.text || parser.translator->for_extent)
        return formula_wider(pool, yes, no);
    return made_of(pool, made_of(pool, yes, no, yes.text, ATOM), value,
                   pool_printf(pool, "%s if %s else %s", within(pool, yes, OR),
                               within(pool, value, OR), no.text),
                   CHOICE);
}

struct formula formula_translate(const struct translator *translator, struct span span)
{
    return read_whole((struct parser){.translator = translator, .pool = translator->pool}, span);
}
