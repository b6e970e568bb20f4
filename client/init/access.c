#include "client/init/access.h"

#include <string.h>

#include "client/init/naming.h"

enum {
    MAX_ALIASES = 16,
    MAX_FOLLOWED_READS = 100,
    MAX_CARRIER_BYTES = 400
};

#define ROOTS_AND_LOGARITHMS                                                                       \
    "log logf __logf log2 log2f __log2f log10f sqrt sqrtf rsqrt rsqrtf pow powf __powf"
#define CASTS "reinterpret_cast static_cast const_cast"

struct walk {
    struct tracer *tracer;
    struct access access;
    bool has_unknown_index, has_other_use;
    int reads;
};

/* An expression that points into the buffer. */
struct pointer {
    struct span text;
    struct formula extent; /* of its offset */
    bool is_cast;          /* so an index is in other units */
};

static void follow(struct walk *walk, const struct frame *frame, const struct lexeme *name,
                   struct pointer from);

static void widen(struct walk *walk, struct pointer *pointer, const struct frame *frame,
                  struct span index)
{
    struct formula extent = trace(walk->tracer, FOR_EXTENT, frame, index);
    if (pointer->is_cast && extent.text && strcmp(extent.text, "0") != 0)
        extent.text = NULL;
    pointer->extent = formula_wider(walk->tracer->pool, pointer->extent, extent);
}

static void note(struct walk *walk, struct pointer pointer, bool reads, bool writes)
{
    walk->access.reads |= reads;
    walk->access.writes |= writes;
    walk->has_unknown_index |= !pointer.extent.text;
    if (pointer.extent.text)
        walk->access.extent =
            formula_wider(walk->tracer->pool, walk->access.extent, pointer.extent);
}

static bool is_unary(const struct lexeme *sign)
{
    return lexeme_is(sign - 1, "return else") ||
           (!lexeme_is_word(sign - 1) && !lexeme_is(sign - 1, "]") &&
            !(*sign[-1].text >= '0' && *sign[-1].text <= '9'));
}

/* Follows the element's value through plain assignments. A sum of its squares would be safe. */
static bool needs_positive(struct pool *pool, struct span body, const struct lexeme *element)
{
    const char *carriers = "";
    for (const struct lexeme *at = body.at; at < body.end && strlen(carriers) < MAX_CARRIER_BYTES;
         at++) {
        bool is_call = lexeme_is(at, ROOTS_AND_LOGARITHMS),
             is_assigned = lexeme_is_word(at) && lexeme_is(at + 1, "=");
        if (!is_call && !is_assigned)
            continue;
        struct span value =
            is_call ? span_inside(at + 1)
                    : (struct span){at + 2, span_find((struct span){at, body.end}, "; ,")};
        if (!(value.at <= element && element < value.end) && !span_has(value, carriers))
            continue;
        if (is_call)
            return true;
        carriers = pool_printf(pool, "%s%s ", carriers, at->text);
    }
    return false;
}

/* What is done with a value that was read, or with the variable that holds it. */
static void note_value(struct walk *walk, struct span body, struct span value)
{
    const struct lexeme *open = value.at - 1;
    if (lexeme_is(open, "[") && lexeme_is(value.end, "]") && lexeme_is_word(open - 1) &&
        !lexeme_is(open - 2, ". ->")) {
        POOL_ADD(walk->tracer->pool, walk->access.indexed, ((struct span){open - 1, open}));
        walk->access.scatters |= lexeme_is(value.end + 1, "=");
        return;
    }
    while (open >= body.at && open->reach <= 0)
        open = lexeme_before(open);
    walk->access.bounds_a_loop |= lexeme_is(open - 1, "for");
    walk->has_other_use |= !lexeme_is(value.end, "< <= > >= == !=");
}

static void follow_value(struct walk *walk, const struct frame *frame, struct span value)
{
    struct span body = frame->definition->body;
    const struct lexeme *variable = value.at - 2;
    walk->has_other_use |= frame != walk->tracer->target;
    if (!lexeme_is(value.at - 1, "=") || !lexeme_is_word(variable) ||
        !lexeme_is_word(variable - 1) || !lexeme_is(value.end, "; ,")) {
        note_value(walk, body, value);
        return;
    }
    for (const struct lexeme *at = value.end; at < body.end; at++)
        if (lexeme_is(at, variable->text) && !lexeme_is(at - 1, ". ->") && trace_step(walk->tracer))
            note_value(walk, body, (struct span){at, at + 1});
}

/* `element` is what the pointer leads to. */
static void note_element(struct walk *walk, const struct frame *frame, struct pointer element)
{
    struct span body = frame->definition->body;
    const struct lexeme *next = element.text.end;
    while (lexeme_is(next, "[ . ->"))
        next = lexeme_is(next, "[") ? lexeme_after(next) : next + 2;
    bool is_set = lexeme_is(next, "=");
    /* A reference to it may be written through. */
    bool is_changed = lexeme_is(next, "+= -= *= /= %= &= |= ^= ++ -- (") ||
                      lexeme_is(element.text.at - 1, "++ --") ||
                      (lexeme_is(next, "<< >") && lexeme_is(next + 1, "= >=")) ||
                      (lexeme_is(element.text.at - 1, "=") && lexeme_is(element.text.at - 3, "&") &&
                       !lexeme_is(element.text.at - 5, "const"));
    if (!is_set && walk->reads++ < MAX_FOLLOWED_READS) {
        walk->access.needs_positive |= needs_positive(walk->tracer->pool, body, element.text.at);
        follow_value(walk, frame, element.text);
    }
    walk->access.is_per_block |=
        is_set && lexeme_is(next - 1, "]") &&
        trace_is_builtin(walk->tracer, frame, span_inside(next - 1 + next[-1].reach), "blockIdx",
                         0);
    note(walk, element, !is_set, is_set || is_changed);
}

/* What the brackets belong to, past any launch and template arguments. */
static const struct lexeme *callee_of(const struct lexeme *open)
{
    const struct lexeme *last =
        open[-1].reach < 0 && lexeme_is(open - 1, ">") ? lexeme_before(open - 1) : open - 1;
    for (const struct lexeme *at = last; lexeme_is(last, ">") && *at->text && !lexeme_is(at, ";");
         at--)
        if (lexeme_angle_end(at) == last)
            return at - 1;
    return last;
}

static void note_call(struct walk *walk, const struct frame *frame, const struct lexeme *open,
                      struct pointer pointer)
{
    struct tracer *tracer = walk->tracer;
    const struct lexeme *name = callee_of(open);
    size_t index =
        span_split(tracer->pool, (struct span){open + 1, pointer.text.end}, false).count - 1;
    const struct definition *callee =
        outline_find(tracer->outline, name->text, DEFINES_KERNEL, DEFINES_HOST_FUNCTION);
    bool is_atomic = strncmp(name->text, "atomic", strlen("atomic")) == 0;
    bool loads = name_means(name->text, MEANS_LOAD), stores = name_means(name->text, MEANS_STORE);
    walk->access.accumulates |= is_atomic;
    walk->access.takes_minimum |= strncmp(name->text, "atomicMin", strlen("atomicMin")) == 0;
    if (!is_atomic && callee && index < callee->parameters.count &&
        callee->parameters.items[index].name) {
        follow(walk, outline_frame(tracer->pool, callee, name, frame),
               callee->parameters.items[index].name, pointer);
        return;
    }
    if (!is_atomic && strncmp(name->text, "__", 2) != 0)
        pointer.extent.text = NULL;
    if (!lexeme_is(name, "assert printf"))
        note(walk, pointer, !stores || index, !loads);
}

/* Takes in any casts before it, as in (float4 *)x. */
static void absorb_casts(struct pointer *pointer)
{
    for (const struct lexeme *at = pointer->text.at - 1;
         lexeme_is(at, ")") && at->reach && lexeme_is(at - 1, "*"); at = lexeme_before(at)) {
        pointer->text.at = at + at->reach;
        pointer->is_cast = true;
    }
}

/* The bracket that the expression stands in, or NULL. */
static const struct lexeme *enclosing(struct span body, const struct lexeme *at)
{
    for (at--; at >= body.at && at->reach <= 0 && !lexeme_is(at, ";");)
        at = lexeme_before(at);
    return at >= body.at && lexeme_is(at, "(") ? at : NULL;
}

/* Makes the expression a step larger. False once it is known what is done with it. */
static bool grow(struct walk *walk, const struct frame *frame, struct pointer *pointer)
{
    struct span body = frame->definition->body, *text = &pointer->text;
    bool is_element = lexeme_is(text->end, "[ ->");
    if (lexeme_is(text->end, "[")) {
        widen(walk, pointer, frame, span_inside(text->end));
        text->end = lexeme_after(text->end);
    } else if (!is_element) {
        absorb_casts(pointer);
        is_element = lexeme_is(text->at - 1, "*") && is_unary(text->at - 1);
        text->at -= is_element;
    }
    if (is_element && (!lexeme_is(text->at - 1, "&") || !is_unary(text->at - 1))) {
        walk->access.is_on_host |=
            frame->definition->kind == DEFINES_HOST_FUNCTION && frame == walk->tracer->target;
        note_element(walk, frame, *pointer);
        return false;
    }
    text->at -= is_element;
    absorb_casts(pointer);
    /* An element's address may be followed at once, as in *(float4 *)&y[i]. */
    if (lexeme_is(text->at - 1, "*") && is_unary(text->at - 1))
        return true;
    if (lexeme_is(text->end, "+ - +=")) {
        struct span offset = {text->end + 1,
                              span_find((struct span){text->end + 1, body.end}, ") ] } , ; :")};
        widen(walk, pointer, frame, offset);
        if (lexeme_is(text->end, "+=")) {
            note(walk, *pointer, false, false);
            return false;
        }
        text->end = offset.end;
    }
    if (lexeme_is(text->end, "= == != ? && ||") || lexeme_is(text->at - 1, "! == != && ||") ||
        lexeme_is(text->at - 2, "if while sizeof"))
        return false;
    const struct lexeme *open = enclosing(body, text->at);
    if (lexeme_is(text->at - 1, "=") && lexeme_is_word(text->at - 2)) {
        if (strcmp(text->at->text, text->at[-2].text) != 0) /* unlike p = p + 1 */
            follow(walk, frame, text->at - 2, *pointer);
    } else if (!open || !lexeme_is(text->at - 1, "( ,") || !lexeme_is(text->end, ") ,")) {
        note(walk, (struct pointer){0}, true, true);
    } else if (lexeme_is_word(callee_of(open)) && !lexeme_is(callee_of(open), CASTS " return")) {
        note_call(walk, frame, open, *pointer);
    } else {
        bool is_cast = lexeme_is(callee_of(open), CASTS);
        *text = (struct span){is_cast ? callee_of(open) : open, lexeme_after(open)};
        pointer->is_cast |= is_cast;
        return true;
    }
    return false;
}

/* Through the uses of `name` after that place. */
static void follow(struct walk *walk, const struct frame *frame, const struct lexeme *name,
                   struct pointer from)
{
    struct tracer *tracer = walk->tracer;
    struct span body = frame->definition->body;
    if (tracer->depth > MAX_ALIASES || lexeme_is(name - 1, ". ->")) {
        note(walk, (struct pointer){0}, true, true);
        return;
    }
    tracer->depth++;
    for (const struct lexeme *at = name > body.at && name < body.end ? name + 1 : body.at;
         at < body.end; at++) {
        if (strcmp(at->text, name->text) != 0 || lexeme_is(at - 1, ". -> ::"))
            continue;
        from.text = (struct span){at, at + 1};
        struct pointer pointer = from;
        bool goes_on = true;
        while (goes_on && trace_step(tracer))
            goes_on = grow(walk, frame, &pointer);
        if (goes_on)
            note(walk, (struct pointer){0}, true, true);
    }
    tracer->depth--;
}

struct access access_of(struct tracer *tracer, const struct lexeme *name)
{
    struct formula zero = formula_integer(tracer->pool, 0);
    struct walk walk = {tracer, .access.extent = zero};
    int64_t last;
    if (name)
        follow(&walk, tracer->target, name, (struct pointer){.extent = zero});
    if (walk.has_other_use || walk.reads > MAX_FOLLOWED_READS)
        walk.access.indexed.count = 0;
    if (walk.has_unknown_index)
        walk.access.extent.text = NULL;
    else if (formula_is_integer(walk.access.extent, &last) && last < INT32_MAX)
        walk.access.extent = formula_integer(tracer->pool, last + 1);
    return walk.access;
}

/* The name in `x`, `(float *)x` or `static_cast<float *>(x)`, or NULL. */
static const struct lexeme *plain_name(struct span value)
{
    if (!span_is_empty(value) && lexeme_is(value.at, CASTS) && value.end[-1].reach < 0)
        value = span_inside(value.end - 1 + value.end[-1].reach);
    if (!span_is_empty(value) && lexeme_is(value.at, "("))
        value.at = lexeme_after(value.at);
    return value.end - value.at == 1 && lexeme_is_word(value.at) ? value.at : NULL;
}

/* The bytes in cudaMalloc(&name, bytes) or name = malloc(bytes). */
static struct span allocated_bytes(struct pool *pool, const struct variable *variable)
{
    for (const struct lexeme *at = variable->value.at; at < variable->value.end; at++)
        if (lexeme_is(at, "malloc") && lexeme_is(at + 1, "("))
            return span_inside(at + 1);
    struct span body = variable->owner ? variable->owner->definition->body : (struct span){0};
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        if (!lexeme_is(at + 1, "(") || !name_means(at->text, MEANS_ALLOCATOR))
            continue;
        struct spans arguments = span_split(pool, span_inside(at + 1), false);
        if (arguments.count > 1 && span_has(arguments.items[0], variable->declarator.name->text) &&
            !lexeme_is(at, "cudaMallocPitch cudaMallocArray"))
            return arguments.items[1];
    }
    return (struct span){0};
}

static struct formula elements_in(struct tracer *tracer, const struct frame *frame,
                                  struct span bytes, int64_t element_bytes)
{
    struct formula total = trace(tracer, FOR_COUNT, frame, bytes);
    struct formula size = formula_integer(tracer->pool, element_bytes);
    int64_t agrees;
    tracer->unit_bytes = element_bytes;
    struct formula plain = trace(tracer, FOR_COUNT, frame, bytes);
    tracer->unit_bytes = 0;
    struct formula same =
        formula_binary(tracer->pool, formula_binary(tracer->pool, plain, "*", size), "==", total);
    return symbols_evaluate(&tracer->symbols, same, &agrees) && agrees
               ? plain
               : formula_call(tracer->pool, "ceil_div", total, size);
}

struct formula access_allocation(struct tracer *tracer, const struct variable *parameter,
                                 int64_t element_bytes)
{
    struct variable variable = *parameter;
    const struct lexeme *name;
    for (int step = 0; step < MAX_ALIASES && (name = plain_name(variable.value)) &&
                       lookup_variable(tracer->outline, variable.frame, name, &variable);
         step++) {
        struct span bytes = allocated_bytes(tracer->pool, &variable);
        if (bytes.at)
            return elements_in(tracer, variable.owner, bytes, element_bytes);
    }
    return (struct formula){0};
}
