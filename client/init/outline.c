#include "client/init/outline.h"

#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_NAMESPACES = 32,
    MAX_CALLERS = 8
};

#define ATTRIBUTES                                                                                 \
    "__launch_bounds__ __cluster_dims__ __maxnreg__ __attribute__ __declspec __align__ alignas "   \
    "_Alignas __builtin_align__ decltype noexcept throw requires"
#define TYPE_KEYWORDS                                                                              \
    "void bool char short int long float double signed unsigned const class typename"
#define STATEMENT_KEYWORDS "return else case goto new delete throw do using namespace template"

static struct declarator read_declarator(struct span span)
{
    const struct lexeme *equals = span_find(span, "="), *end = equals;
    while (end > span.at && lexeme_is(end - 1, "]") && end[-1].reach)
        end = lexeme_before(end - 1) + 1;
    struct declarator declarator = {.base = {span.at, end}, .dimensions = {end, equals}};
    if (equals < span.end)
        declarator.value = (struct span){equals + 1, span.end};
    if (end - span.at > 1 && lexeme_is_word(end - 1) && !lexeme_is(end - 1, TYPE_KEYWORDS) &&
        !lexeme_is(end - 2, "::"))
        declarator.name = --declarator.base.end;
    return declarator;
}

static struct declarators read_list(struct pool *pool, struct span list)
{
    struct declarators declarators = {0};
    struct spans items = span_split(pool, list, true);
    for (size_t i = 0; i < items.count; i++)
        if (list.end - list.at > 1 || !lexeme_is(list.at, "void"))
            POOL_ADD(pool, declarators, read_declarator(items.items[i]));
    return declarators;
}

/* Where the first declarator's name ends. */
static const struct lexeme *skip_type_and_name(struct span span)
{
    const struct lexeme *at = span.at;
    while (at < span.end) {
        if (lexeme_is(at, ATTRIBUTES) && lexeme_is(at + 1, "("))
            at = lexeme_after(at + 1);
        else if (lexeme_is_word(at) || lexeme_is(at, ":: * &"))
            at++;
        else if (lexeme_angle_end(at))
            at = lexeme_angle_end(at) + 1;
        else
            break;
    }
    return at;
}

struct declarators outline_declaration(struct pool *pool, struct span statement)
{
    struct declarators found = {0};
    const struct lexeme *end = skip_type_and_name(statement);
    if (end > statement.end || end - statement.at < 2 || !lexeme_is_word(statement.at) ||
        lexeme_is(statement.at, STATEMENT_KEYWORDS) || !lexeme_is_word(end - 1) ||
        lexeme_is(end - 2, "::") || (end < statement.end && !lexeme_is(end, "= , ( [ {")))
        return found;
    struct span base = {statement.at, end - 1};
    while (lexeme_is(base.end - 1, "* &") ||
           (lexeme_is(base.end - 1, "const __restrict__") && lexeme_is(base.end - 2, "*")))
        base.end--;
    struct spans items = span_split(pool, (struct span){base.end, statement.end}, false);
    for (size_t i = 0; i < items.count; i++) {
        struct span item = items.items[i];
        const struct lexeme *name = skip_type_and_name(item) - 1, *rest = name + 1;
        if (name < item.at || name >= item.end || !lexeme_is_word(name))
            break;
        while (rest < item.end && lexeme_is(rest, "["))
            rest = lexeme_after(rest);
        struct declarator one = {
            name, base, {item.at, name}, {name + 1, rest}, {rest + lexeme_is(rest, "="), item.end}};
        POOL_ADD(pool, found, one);
    }
    return found;
}

static void add(struct outline *outline, struct definition definition)
{
    struct definition *kept = pool_keep(outline->pool, xmemdup(&definition, sizeof definition));
    size_t number;
    POOL_ADD(outline->pool, outline->all, kept);
    if (numbering_add(&outline->names, kept->name->text, &number)) {
        POOL_ADD(outline->pool, outline->firsts, kept);
        return;
    }
    struct definition *last = outline->firsts.items[number];
    while (last->namesake)
        last = last->namesake;
    last->namesake = kept;
}

/* The name before the last round brackets that are no attribute, or NULL. */
static const struct lexeme *function_name(struct span head)
{
    const struct lexeme *name = NULL;
    for (const struct lexeme *at = head.at; at < head.end && !lexeme_is(at, ": ->");
         at = lexeme_after(at))
        if (lexeme_is_word(at) && lexeme_is(at + 1, "(") && !lexeme_is(at, ATTRIBUTES))
            name = at;
    return name;
}

static void add_function(struct outline *outline, struct definition function, struct span head)
{
    function.kind = span_has(head, "__global__")   ? DEFINES_KERNEL
                    : span_has(head, "__device__") ? DEFINES_DEVICE_FUNCTION
                                                   : DEFINES_HOST_FUNCTION;
    function.parameters = read_list(outline->pool, span_inside(function.name + 1));
    add(outline, function);
}

/* It is known by its tag, and by the name that a typedef gives it. */
static void add_record(struct outline *outline, struct definition record, struct span head)
{
    const struct lexeme *tag = span_find(head, ":") - 1, *after = lexeme_after(head.end);
    record.kind = span_has(head, "enum") ? DEFINES_ENUM : DEFINES_STRUCT;
    record.name = tag;
    if (lexeme_is_word(tag) && !lexeme_is(tag, "struct class enum"))
        add(outline, record);
    while (lexeme_is(after, ATTRIBUTES))
        after = lexeme_after(after + 1);
    record.name = after;
    if (lexeme_is(head.at, "typedef") && lexeme_is_word(after))
        add(outline, record);
}

static void add_variables(struct outline *outline, struct definition one, struct span statement)
{
    bool is_typedef = lexeme_is(statement.at, "typedef");
    struct declarators list = {0};
    if (lexeme_is(statement.at, "using") && lexeme_is(statement.at + 2, "=")) {
        struct declarator alias = {statement.at + 1, .base = {statement.at + 3, statement.end}};
        POOL_ADD(outline->pool, list, alias);
    } else {
        statement.at += is_typedef;
        list = outline_declaration(outline->pool, statement);
    }
    one.kind = is_typedef || lexeme_is(statement.at, "using") ? DEFINES_ALIAS : DEFINES_VARIABLE;
    for (size_t i = 0; i < list.count; i++) {
        one.variable = list.items[i];
        one.name = one.variable.name;
        /* Round brackets here are nearly always a prototype's. */
        if (!lexeme_is(one.name + 1, "("))
            add(outline, one);
    }
}

static void read_scope(struct outline *outline, struct span rest, const char *scope, int depth)
{
    while (rest.at < rest.end && depth < MAX_NAMESPACES) {
        struct definition found = {.scope = scope, .whole = rest};
        if (lexeme_is(rest.at, "template") && lexeme_angle_end(rest.at + 1)) {
            found.templates = read_list(outline->pool, span_inside(rest.at + 1));
            rest.at = lexeme_angle_end(rest.at + 1) + 1;
        }
        struct span head = {rest.at, span_find(rest, "; { =")};
        const struct lexeme *keyword = span_find(head, "namespace");
        bool has_body = lexeme_is(head.end, "{");
        found.body = span_inside(head.end);
        found.whole.end = lexeme_after(head.end);
        if (has_body && keyword < head.end) {
            const char *name = span_text(outline->pool, (struct span){keyword + 1, head.end});
            read_scope(outline, found.body,
                       *name ? pool_printf(outline->pool, "%s%s::", scope, name) : scope,
                       depth + 1);
        } else if (has_body && *head.end[-1].text == '"') {
            read_scope(outline, found.body, scope, depth + 1);
        } else if (has_body && (found.name = function_name(head))) {
            add_function(outline, found, head);
        } else if (has_body && span_has(head, "struct class enum")) {
            add_record(outline, found, head);
        } else if (!has_body || !span_has(head, "( operator")) {
            found.whole.end = span_find(rest, span_has(head, "operator") ? "; {" : ";");
            add_variables(outline, found, (struct span){rest.at, found.whole.end});
            found.whole.end = lexeme_after(found.whole.end);
        }
        rest.at = found.whole.end;
    }
}

void outline_init(struct outline *outline, struct unit *unit)
{
    *outline = (struct outline){.unit = unit, .pool = &unit->pool};
    read_scope(outline, unit->code, "", 0);
}

void outline_clear(struct outline *outline)
{
    numbering_clear(&outline->names);
}

const struct definition *outline_find(const struct outline *outline, const char *name,
                                      enum definition_kind first, enum definition_kind last)
{
    size_t number = numbering_find(&outline->names, name);
    const struct definition *found =
        number == NUMBERING_ABSENT ? NULL : outline->firsts.items[number];
    while (found && (found->kind < first || found->kind > last))
        found = found->namesake;
    return found;
}

void outline_reach(const struct outline *outline, const struct definition *from,
                   struct numbering *reached)
{
    struct spans pending = {0};
    POOL_ADD(outline->pool, pending, from->whole);
    numbering_add(reached, from->name->text, NULL);
    for (size_t i = 0; i < pending.count; i++) {
        for (const struct lexeme *at = pending.items[i].at; at < pending.items[i].end; at++) {
            if (!lexeme_is_word(at) || !numbering_add(reached, at->text, NULL))
                continue;
            for (const struct definition *named =
                     outline_find(outline, at->text, DEFINES_KERNEL, DEFINES_VARIABLE);
                 named; named = named->namesake)
                POOL_ADD(outline->pool, pending, named->whole);
        }
    }
}

static const struct lexeme *after_templates(const struct lexeme *name)
{
    const struct lexeme *angle = lexeme_angle_end(name + 1);
    return (angle ? angle : name) + 1;
}

struct frame *outline_frame(struct pool *pool, const struct definition *callee,
                            const struct lexeme *call, const struct frame *caller)
{
    struct frame frame = {callee, caller, .call = call};
    const struct lexeme *next = after_templates(call);
    if (next > call + 1)
        frame.templates = span_split(pool, span_inside(call + 1), true);
    if (lexeme_is(next, "<<<")) {
        frame.launch = span_split(pool, span_inside(next), false);
        next = lexeme_after(next);
    }
    if (lexeme_is(next, "("))
        frame.arguments = span_split(pool, span_inside(next), false);
    return pool_keep(pool, xmemdup(&frame, sizeof frame));
}

/* Also follows `pointer = &kernel;` to the launch of that pointer. */
static const struct lexeme *find_call(struct pool *pool, const struct definition *callee,
                                      struct span body)
{
    const char *pointer = "";
    size_t least = 0;
    while (least < callee->parameters.count && span_is_empty(callee->parameters.items[least].value))
        least++;
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        if (strcmp(at->text, callee->name->text) != 0 && strcmp(at->text, pointer) != 0)
            continue;
        const struct lexeme *equals = at - 1 - lexeme_is(at - 1, "&");
        if (lexeme_is(equals, "=") && lexeme_is(at + 1, ";"))
            pointer = equals[-1].text;
        if (!lexeme_is(after_templates(at), callee->kind == DEFINES_KERNEL ? "<<<" : "("))
            continue;
        size_t count = outline_frame(pool, callee, at, NULL)->arguments.count;
        if (least <= count && count <= callee->parameters.count)
            return at;
    }
    return NULL;
}

static const struct frame *first_call(const struct outline *outline,
                                      const struct definition *callee, int depth)
{
    for (size_t i = 0; depth < MAX_CALLERS && i < outline->all.count; i++) {
        const struct definition *caller = outline->all.items[i];
        const struct lexeme *call = caller->kind == DEFINES_HOST_FUNCTION && caller != callee
                                        ? find_call(outline->pool, callee, caller->body)
                                        : NULL;
        if (call)
            return outline_frame(outline->pool, callee, call,
                                 first_call(outline, caller, depth + 1));
    }
    return pool_keep(outline->pool,
                     xmemdup(&(struct frame){.definition = callee}, sizeof(struct frame)));
}

const struct frame *outline_first_call(const struct outline *outline,
                                       const struct definition *function)
{
    return first_call(outline, function, 0);
}
