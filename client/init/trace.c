#include "client/init/trace.h"

#include <stdlib.h>
#include <string.h>

#include "client/init/naming.h"
#include "common/base/mem.h"

enum {
    MAX_DEPTH = 48,
    MAX_STEPS = 20000,
    MAX_SYMBOLS = 200,
    MAX_STRUCT_BYTES = 1 << 20
};

static const struct formula UNKNOWN = {0};

struct place {
    struct tracer *tracer;
    enum purpose purpose;
    const struct frame *frame;
};

bool trace_step(struct tracer *tracer)
{
    return tracer->depth < MAX_DEPTH && tracer->symbols.count < MAX_SYMBOLS &&
           tracer->steps++ < MAX_STEPS;
}

/* Whether this is the code that is tuned, rather than what calls or launches it. */
static bool is_inside(const struct tracer *tracer, const struct frame *frame)
{
    return frame && (frame->definition->kind == DEFINES_KERNEL ||
                     frame->definition->kind == DEFINES_DEVICE_FUNCTION ||
                     (frame == tracer->target && !span_has(frame->definition->body, "<<<")));
}

static struct formula fixed(struct formula formula)
{
    formula.is_fixed = true;
    return formula;
}

static struct formula use(const struct symbol *symbol, enum purpose purpose)
{
    if (symbol->is_parameter && (purpose == FOR_COUNT || purpose == FOR_EXTENT))
        return (struct formula){.text = symbol->value, .is_frozen = true};
    return symbol->tied_to.text ? symbol->tied_to : formula_name(symbol->name);
}

static bool leaves(const struct lexeme *at)
{
    while (*at->text && !lexeme_is(at, "; return continue break"))
        at++;
    return lexeme_is(at, "return continue break");
}

struct span trace_bound(struct span body, const char *name)
{
    for (const struct lexeme *at = body.at; at < body.end; at++)
        if (!strcmp(at->text, name) && !lexeme_is(at - 1, ". ->") &&
            (lexeme_is(at + 1, "<") || (lexeme_is(at + 1, ">=") && leaves(at))))
            return (struct span){at + 2,
                                 span_find((struct span){at + 2, body.end}, "&& || ; ) ? ,")};
    return (struct span){0};
}

bool trace_is_builtin(const struct tracer *tracer, const struct frame *frame, struct span text,
                      const char *name, int axis)
{
    struct variable variable;
    if (text.end - text.at == 1 && lexeme_is_word(text.at) &&
        lookup_variable(tracer->outline, frame, text.at, &variable))
        text = variable.value;
    return text.end - text.at == 3 && name_find_builtin(text, name, axis);
}

/* The integers of the list that `sizes[i]` takes from, and the middle one. */
static const char *listed_values(struct tracer *tracer, const struct variable *variable,
                                 struct formula *middle)
{
    struct span value = variable->value;
    struct variable array;
    int64_t integer;
    if (span_is_empty(value) || !lexeme_is(value.at + 1, "[") ||
        !lookup_variable(tracer->outline, variable->frame, value.at, &array) ||
        span_is_empty(array.value) || !lexeme_is(array.value.at, "{"))
        return NULL;
    struct spans items = span_split(tracer->pool, span_inside(array.value.at), false);
    const char *list = NULL;
    for (size_t i = 0; i < items.count && i < MAX_SYMBOLS; i++) {
        struct formula item = trace(tracer, FOR_COUNT, array.frame, items.items[i]);
        if (!formula_is_integer(item, &integer))
            return NULL;
        *middle = i <= items.count / 2 ? item : *middle;
        list = list ? pool_printf(tracer->pool, "%s, %s", list, item.text) : item.text;
    }
    return list;
}

/* In k<256><<<grid, threads>>>, the template's parameter and the variable are one. */
static const struct symbol *same_parameter(const struct tracer *tracer, const char *name,
                                           const char *value)
{
    for (size_t i = 0; i < tracer->symbols.count; i++) {
        const struct symbol *other = tracer->symbols.items[i];
        for (size_t j = 0; j < tracer->target->definition->templates.count; j++) {
            const struct lexeme *template = tracer->target->definition->templates.items[j].name;
            if (template && other->origin == template &&
                (names_alike(name, template->text) ||
                 (name_means(name, MEANS_THREADS) && name_means(template->text, MEANS_THREADS) &&
                  (!value || strcmp(value, other->value) == 0))))
                return other;
        }
    }
    return NULL;
}

static void guess_value(struct symbol *symbol, const char *name, struct type type)
{
    symbol->is_guess = true;
    if (symbol->is_flag || name_means(name, MEANS_OFFSET) || strcmp(symbol->member, "z") == 0)
        symbol->value = *symbol->member ? "1" : "0";
    else if (symbol->is_parameter && name_means(name, MEANS_THREADS))
        symbol->value = *symbol->member ? "16" : "256";
    else if (symbol->is_parameter)
        symbol->value = name_means(name, MEANS_TILE)   ? "16"
                        : name_means(name, MEANS_SIZE) ? "64"
                                                       : "1";
    else if (name_means(name, MEANS_FEW) || dtype_size(type.dtype) < sizeof(int32_t))
        symbol->value = "1";
    else
        symbol->is_size = (symbol->value = "1024");
}

static struct formula new_symbol(struct place at, const struct variable *variable,
                                 const char *member, struct formula value, const char *values)
{
    struct tracer *tracer = at.tracer;
    const char *name = variable->declarator.name->text;
    const char *wanted = *member ? pool_printf(tracer->pool, "%s_%s", name, member) : name;
    struct symbol symbol = {variable->declarator.name, member, .value = value.text,
                            .values = values};
    symbol.is_flag = span_has(variable->declarator.base, "bool");
    symbol.is_parameter =
        !value.is_frozen && (at.purpose == FOR_TUNING || name_means_block(wanted));
    const struct symbol *same =
        symbol.is_parameter ? same_parameter(tracer, wanted, value.text) : NULL;
    if (same) {
        symbol.name = same->name;
        symbol.is_repeat = true;
        symbol.value = value.text ? value.text : same->value;
    } else if (!value.text) {
        guess_value(&symbol, wanted,
                    lookup_declared_type(tracer->outline, variable->owner, &variable->declarator));
    }
    return use(symbols_add(&tracer->symbols, symbol, wanted), at.purpose);
}

/* What the host's code has for a variable, which may make it a symbol. */
static struct formula settle(struct place at, const struct variable *variable, const char *member,
                             struct formula value)
{
    const char *name = variable->declarator.name->text, *values = NULL;
    struct type type =
        lookup_declared_type(at.tracer->outline, variable->owner, &variable->declarator);
    int64_t integer;
    if (type.pointers)
        return UNKNOWN;
    if (type.kind == TYPE_NUMBER)
        value = formula_cast(at.tracer->pool, value, dtype_is_float(type.dtype));
    if (value.is_float)
        return value;
    if (value.text && value.is_frozen)
        return variable->value.end - variable->value.at == 1 && !*member
                   ? value
                   : new_symbol(at, variable, member, value, NULL);
    if (name_means(name, MEANS_SM_COUNT))
        return formula_name("device.sm_count");
    bool is_literal = formula_is_integer(value, &integer);
    if (value.text && (!is_literal || value.is_fixed || (*member && integer == 1)))
        return value;
    if (!value.text)
        values = listed_values(at.tracer, variable, &value);
    /* These start as 0 and are set later, by code that cannot be followed. */
    bool is_unset = is_literal && integer == 0 && variable->kind != VARIABLE_PARAMETER &&
                    !span_has(variable->declarator.base, "const constexpr");
    if (is_unset && variable->kind == VARIABLE_GLOBAL)
        return UNKNOWN;
    if (is_unset &&
        (name_means(name, MEANS_SIZE) || name_means(name, MEANS_BLOCKS) || name_means_block(name)))
        value = UNKNOWN;
    if (!value.text && (name_means(name, MEANS_BLOCKS) || type.is_enum || type.kind != TYPE_NUMBER))
        return UNKNOWN;
    return new_symbol(at, variable, member, value, values);
}

/* `axis` is -1 for the variable itself. */
static struct formula read_variable(struct place at, const struct variable *variable, int axis)
{
    struct tracer *tracer = at.tracer;
    const struct lexeme *name = variable->declarator.name;
    const char *member = axis < 0 ? "" : name_of_axis(axis);
    const struct symbol *known = symbols_find(&tracer->symbols, name, member);
    if (known)
        return use(known, at.purpose);
    if (!trace_step(tracer))
        return UNKNOWN;
    bool is_own = variable->kind == VARIABLE_LOCAL && is_inside(tracer, variable->owner);
    struct span assigned = axis < 0 || !span_is_empty(variable->declarator.value)
                               ? (struct span){0}
                               : lookup_assignment(variable, member);
    tracer->depth++;
    struct formula value =
        assigned.at ? trace(tracer, at.purpose, variable->owner, assigned)
        : axis < 0  ? trace(tracer, at.purpose, variable->frame, variable->value)
        : variable->kind == VARIABLE_LOCAL && span_is_empty(variable->value)
            ? formula_integer(tracer->pool, 1)
            : trace_dimension(tracer, at.purpose, variable->frame, variable->value, axis);
    tracer->depth--;
    if (!name || is_own ||
        (variable->frame != variable->owner && is_inside(tracer, variable->frame)))
        return value;
    bool is_compiled_in =
        variable->kind >= VARIABLE_GLOBAL
            ? numbering_find(&tracer->reached, name->text) != NUMBERING_ABSENT ||
                  name_means(name->text, MEANS_HARDWARE)
            : variable->owner && variable->owner->definition->kind == DEFINES_STRUCT;
    if (is_compiled_in && value.text && !name_means(name->text, MEANS_SM_COUNT))
        return fixed(value);
    return settle(at, variable, member, value);
}

struct formula trace_variable(struct tracer *tracer, enum purpose purpose,
                              const struct variable *variable)
{
    return read_variable((struct place){tracer, purpose, variable->owner}, variable, -1);
}

struct formula trace_dimension(struct tracer *tracer, enum purpose purpose,
                               const struct frame *frame, struct span expression, int axis)
{
    struct variable variable;
    if (span_is_empty(expression))
        return UNKNOWN;
    const struct lexeme *open = expression.at + lexeme_is(expression.at, "dim3");
    if (lexeme_is(open, "( {") && lexeme_after(open) == expression.end) {
        struct spans items = span_split(tracer->pool, span_inside(open), false);
        if (items.count == 1 && trace_step(tracer) && items.items->end - items.items->at == 1)
            return trace_dimension(tracer, purpose, frame, *items.items, axis);
        return (size_t)axis < items.count ? trace(tracer, purpose, frame, items.items[axis])
                                          : formula_integer(tracer->pool, 1);
    }
    if (expression.end - expression.at == 1 &&
        lookup_variable(tracer->outline, frame, expression.at, &variable) &&
        lookup_declared_type(tracer->outline, variable.owner, &variable.declarator).lanes > 1)
        return read_variable((struct place){tracer, purpose, frame}, &variable, axis);
    return axis ? formula_integer(tracer->pool, 1) : trace(tracer, purpose, frame, expression);
}

struct formula trace_length(struct tracer *tracer, const struct frame *frame,
                            const struct declarator *declarator)
{
    struct formula length = formula_integer(tracer->pool, 1);
    for (const struct lexeme *at = declarator->dimensions.at; at < declarator->dimensions.end;
         at = lexeme_after(at))
        length = formula_binary(tracer->pool, length, "*",
                                trace(tracer, FOR_COUNT, frame, span_inside(at)));
    return length;
}

/* Exact for a struct of numbers and pointers. Padding after an inner struct is left out. */
int64_t trace_size_of(struct tracer *tracer, struct type type)
{
    if (type.pointers || type.kind != TYPE_STRUCT)
        return type.pointers ? 8 : type.lanes * (int64_t)dtype_size(type.dtype);
    struct declarators fields = lookup_fields(tracer->pool, type.record->definition);
    size_t bytes = 0, alignment = 1;
    for (size_t i = 0; i < fields.count; i++) {
        int64_t length, size = 0;
        struct type field = lookup_declared_type(tracer->outline, type.record, &fields.items[i]);
        tracer->depth++;
        if (trace_step(tracer) &&
            symbols_evaluate(&tracer->symbols, trace_length(tracer, type.record, &fields.items[i]),
                             &length) &&
            length > 0 && length < MAX_STRUCT_BYTES)
            size = trace_size_of(tracer, field);
        tracer->depth--;
        if (!size || bytes > MAX_STRUCT_BYTES)
            return 0;
        size_t unit = size & -size & 15 ? (size_t)(size & -size) : 16;
        bytes = round_up(bytes, unit) + (size_t)(size * length);
        alignment = unit > alignment ? unit : alignment;
    }
    return (int64_t)round_up(bytes, alignment);
}

static struct formula read_sizeof(struct place at, struct span inside)
{
    struct tracer *tracer = at.tracer;
    struct variable variable;
    struct type type = lookup_type(tracer->outline, at.frame, inside);
    const struct lexeme *name = inside.at + lexeme_is(inside.at, "*");
    if (type.kind == TYPE_UNKNOWN && lookup_variable(tracer->outline, at.frame, name, &variable)) {
        type = lookup_declared_type(tracer->outline, variable.owner, &variable.declarator);
        type.pointers -= type.pointers && inside.end - inside.at > 1;
    }
    int64_t bytes = trace_size_of(tracer, type);
    if (bytes && bytes == tracer->unit_bytes && !is_inside(tracer, at.frame) &&
        (!at.frame || at.frame->definition->kind != DEFINES_STRUCT)) {
        tracer->unit_bytes = 0;
        bytes = 1;
    }
    return bytes ? fixed(formula_integer(tracer->pool, bytes)) : UNKNOWN;
}

static struct formula read_call(struct place at, const struct lexeme *name,
                                const struct lexeme *open)
{
    struct tracer *tracer = at.tracer;
    struct spans arguments = span_split(tracer->pool, span_inside(open), false);
    const char *pair = name_means(name->text, MEANS_CEIL_DIV) ? "ceil_div"
                       : lexeme_is(name, "min MIN")           ? "min"
                       : lexeme_is(name, "max MAX")           ? "max"
                                                              : NULL;
    if ((pair || lexeme_is(name, "__mul24 __umul24")) && arguments.count == 2) {
        struct formula first = trace(tracer, at.purpose, at.frame, arguments.items[0]);
        struct formula second = trace(tracer, at.purpose, at.frame, arguments.items[1]);
        return pair ? formula_call(tracer->pool, pair, first, second)
                    : formula_binary(tracer->pool, first, "*", second);
    }
    struct type type = lookup_type(tracer->outline, at.frame,
                                   lexeme_is(name, "static_cast") ? span_inside(name + 1)
                                                                  : (struct span){name, name + 1});
    if (type.lanes == 1 || lexeme_is(name, "ceil ceilf")) {
        struct formula value = trace(tracer, at.purpose, at.frame, span_inside(open));
        if (type.lanes)
            return formula_cast(tracer->pool, value, dtype_is_float(type.dtype));
        value.text = value.text ? pool_printf(tracer->pool, "ceil(%s)", value.text) : NULL;
        value.looseness = 0;
        value.is_float = false;
        return value;
    }
    const struct definition *callee =
        outline_find(tracer->outline, name->text, DEFINES_DEVICE_FUNCTION, DEFINES_HOST_FUNCTION);
    if (!callee || !lexeme_is(callee->body.at, "return"))
        return UNKNOWN;
    return trace(tracer, at.purpose, outline_frame(tracer->pool, callee, name, at.frame),
                 (struct span){callee->body.at + 1, span_find(callee->body, ";")});
}

static struct formula read_builtin(struct place at, const struct lexeme *name, int axis)
{
    struct tracer *tracer = at.tracer;
    struct formula size =
        (lexeme_is(name, "blockDim threadIdx") ? tracer->block : tracer->grid)[axis];
    if (at.purpose == FOR_STEP && lexeme_is(name, "threadIdx blockIdx"))
        return lexeme_is(name, "blockIdx") && axis == tracer->axis
                   ? (struct formula){.text = "1", .is_moving = true}
                   : formula_integer(tracer->pool, 0);
    if (at.purpose != FOR_EXTENT)
        return lexeme_is(name, "blockDim gridDim") ? size : UNKNOWN;
    if (size.text && !symbols_has_parameter(&tracer->symbols, size))
        return size;
    return lexeme_is(name, "blockDim threadIdx") ? formula_integer(tracer->pool, MAX_THREADS)
                                                 : UNKNOWN;
}

static struct formula read_name(void *context, struct span name)
{
    struct place at = *(struct place *)context;
    struct tracer *tracer = at.tracer;
    const struct lexeme *last = name.end - 1;
    struct variable variable;
    if (lexeme_is(name.at, "sizeof"))
        return read_sizeof(at, lexeme_is(name.at + 1, "(") ? span_inside(name.at + 1)
                                                           : (struct span){name.at + 1, name.end});
    if (lexeme_is(last, ")") && last->reach) {
        const struct lexeme *callee = name.at;
        while (lexeme_is(callee + 1, "::"))
            callee += 2;
        return lexeme_is(callee + 1, "( <") ? read_call(at, callee, last + last->reach) : UNKNOWN;
    }
    if (lexeme_is(last, "multiProcessorCount warpSize"))
        return lexeme_is(last, "warpSize") ? fixed(formula_integer(tracer->pool, 32))
                                           : formula_name("device.sm_count");
    int axis = last == name.at + 2 && lexeme_is(last - 1, ".") && lexeme_is(last, "x y z")
                   ? *last->text - 'x'
                   : -1;
    if (lexeme_is(last - 1, "::")) {
        struct type scope =
            lookup_type(tracer->outline, at.frame, (struct span){name.at, last - 1});
        bool found = scope.record
                         ? lookup_member(tracer->outline, scope.record, last->text, &variable)
                         : lookup_variable(tracer->outline, NULL, last, &variable);
        return found ? read_variable(at, &variable, -1) : UNKNOWN;
    }
    if (last != name.at && axis < 0)
        return UNKNOWN;
    bool found = lookup_variable(tracer->outline, at.frame, name.at, &variable);
    if (!found && axis >= 0 && lexeme_is(name.at, "threadIdx blockIdx blockDim gridDim"))
        return read_builtin(at, name.at, axis);
    if (at.purpose == FOR_EXTENT && is_inside(tracer, at.frame) &&
        (!found || variable.kind == VARIABLE_LOCAL)) {
        struct span bound = trace_bound(at.frame->definition->body, last->text);
        if (bound.at)
            return trace(tracer, at.purpose, at.frame, bound);
    }
    if (!found && at.purpose == FOR_STEP &&
        trace_bound(at.frame ? at.frame->definition->body : name, last->text).at)
        return formula_integer(tracer->pool, 0); /* a loop's counter */
    return found ? read_variable(at, &variable, axis) : UNKNOWN;
}

struct formula trace(struct tracer *tracer, enum purpose purpose, const struct frame *frame,
                     struct span expression)
{
    struct place place = {tracer, purpose, frame};
    struct translator translator = {tracer->pool, read_name, &place,
                                    purpose == FOR_EXTENT && is_inside(tracer, frame)};
    if (span_is_empty(expression) || !trace_step(tracer))
        return UNKNOWN;
    if (lexeme_is(expression.at, "{") && lexeme_after(expression.at) == expression.end)
        expression = span_inside(expression.at);
    tracer->depth++;
    struct formula value = formula_translate(&translator, expression);
    tracer->depth--;
    return value;
}
