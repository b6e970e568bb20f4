#include "client/init/lookup.h"

#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_DEPTH = 16
};

#define QUALIFIERS                                                                                 \
    "const volatile static constexpr inline extern register struct class enum typename restrict "  \
    "__restrict __restrict__ __grid_constant__ __device__ __constant__ __managed__ __shared__"

/* The first name of each row may be followed by a number of lanes, as in float4. */
static const struct {
    const char *names;
    enum dtype dtype;
} NUMBERS[] = {
    {"char int8_t", DTYPE_I8},
    {"uchar uint8_t byte", DTYPE_U8},
    {"short int16_t", DTYPE_I16},
    {"ushort uint16_t", DTYPE_U16},
    {"int int32_t", DTYPE_I32},
    {"uint uint32_t", DTYPE_U32},
    {"long int64_t ptrdiff_t ssize_t intptr_t clock_t", DTYPE_I64},
    {"longlong", DTYPE_I64},
    {"ulong uint64_t size_t uintptr_t", DTYPE_U64},
    {"ulonglong", DTYPE_U64},
    {"bool _Bool", DTYPE_BOOL},
    {"__nv_fp8_e4m3", DTYPE_F8E4M3},
    {"__nv_fp8_e5m2", DTYPE_F8E5M2},
    {"half _Float16 half_t Half", DTYPE_F16},
    {"__half", DTYPE_F16},
    {"__nv_bfloat16 bfloat16_t BFloat16", DTYPE_BF16},
    {"nv_bfloat16", DTYPE_BF16},
    {"float", DTYPE_F32},
    {"double", DTYPE_F64},
};

static bool is_named(const struct declarator *declarator, const char *name)
{
    return declarator->name && strcmp(declarator->name->text, name) == 0;
}

static size_t index_of(struct declarators list, const char *name)
{
    size_t index = 0;
    while (index < list.count && !is_named(&list.items[index], name))
        index++;
    return index;
}

/* The statement that `inside` is a part of, outside all brackets. Empty within a call. */
static struct span statement_around(struct span body, const struct lexeme *inside)
{
    const struct lexeme *at = inside;
    while (at >= body.at && at->reach <= 0 && !lexeme_is(at, "; } :"))
        at = lexeme_before(at);
    if (at >= body.at && lexeme_is(at, "( [ <<<") && !lexeme_is(at - 1, "for"))
        return (struct span){0};
    return (struct span){at + 1, span_find((struct span){inside, body.end}, "; ) }")};
}

/* Goes back from `before`, past the blocks that have closed. */
static bool find_local(struct pool *pool, const struct frame *frame, const struct lexeme *before,
                       const char *name, struct variable *out)
{
    struct span body = frame->definition->body;
    for (const struct lexeme *at = before - 1; at >= body.at; at = lexeme_before(at)) {
        if (strcmp(at->text, name) != 0)
            continue;
        struct span statement = statement_around(body, at);
        struct declarators list =
            statement.at ? outline_declaration(pool, statement) : (struct declarators){0};
        size_t index = index_of(list, name);
        if (index >= list.count)
            continue;
        *out = (struct variable){VARIABLE_LOCAL, list.items[index], frame, list.items[index].value,
                                 frame};
        if (span_is_empty(out->value))
            out->value = lookup_assignment(out, NULL);
        return true;
    }
    return false;
}

struct span lookup_assignment(const struct variable *variable, const char *member)
{
    if (variable->kind != VARIABLE_LOCAL)
        return (struct span){0};
    const struct lexeme *name = variable->declarator.name,
                        *end = variable->owner->definition->body.end;
    for (const struct lexeme *at = name + 1; at < end; at++) {
        const struct lexeme *equals = at + (member ? 3 : 1);
        if (!strcmp(at->text, name->text) && lexeme_is(equals, "=") && !lexeme_is(at - 1, ". ->") &&
            (!member || (lexeme_is(at + 1, ".") && lexeme_is(at + 2, member))))
            return (struct span){equals + 1, span_find((struct span){equals, end}, "; )")};
    }
    return (struct span){0};
}

static struct variable passed(struct variable variable, struct span argument)
{
    variable.value = span_is_empty(argument) ? variable.declarator.value : argument;
    variable.frame = span_is_empty(argument) ? variable.owner : variable.owner->caller;
    return variable;
}

struct variable lookup_parameter(const struct frame *frame, size_t index)
{
    return passed((struct variable){VARIABLE_PARAMETER, frame->definition->parameters.items[index],
                                    .owner = frame},
                  spans_get(frame->arguments, index));
}

struct variable lookup_template(const struct frame *frame, size_t index)
{
    return passed((struct variable){VARIABLE_TEMPLATE, frame->definition->templates.items[index],
                                    .owner = frame},
                  spans_get(frame->templates, index));
}

bool lookup_member(const struct outline *outline, const struct frame *record, const char *name,
                   struct variable *out)
{
    return find_local(outline->pool, record, record->definition->body.end, name, out);
}

static bool find_in_frame(struct pool *pool, const struct frame *frame, const struct lexeme *name,
                          struct variable *out)
{
    const struct definition *owner = frame->definition;
    if (name > owner->body.at && name < owner->body.end &&
        find_local(pool, frame, name, name->text, out))
        return true;
    size_t parameter = index_of(owner->parameters, name->text);
    size_t template = index_of(owner->templates, name->text);
    if (parameter < owner->parameters.count)
        *out = lookup_parameter(frame, parameter);
    else if (template <owner->templates.count)
        *out = lookup_template(frame, template);
    return parameter < owner->parameters.count || template <owner->templates.count;
}

bool lookup_variable(const struct outline *outline, const struct frame *frame,
                     const struct lexeme *name, struct variable *out)
{
    const struct macro *macro = unit_macro(outline->unit, name->text);
    if (macro && macro->is_number) {
        *out = (struct variable){VARIABLE_MACRO, {.name = &macro->name}, .value = macro->body};
        return true;
    }
    if (frame && find_in_frame(outline->pool, frame, name, out))
        return true;
    const struct definition *global =
        outline_find(outline, name->text, DEFINES_VARIABLE, DEFINES_VARIABLE);
    if (global)
        *out =
            (struct variable){VARIABLE_GLOBAL, global->variable, .value = global->variable.value};
    return global;
}

struct declarators lookup_fields(struct pool *pool, const struct definition *record)
{
    struct declarators fields = {0};
    for (struct span rest = record->body; rest.at < rest.end;) {
        struct span statement = {rest.at, span_find(rest, "; { :")};
        struct declarators list = outline_declaration(pool, statement);
        rest.at = lexeme_after(statement.end);
        for (size_t i = 0; !span_has(statement, "static typedef friend operator struct") &&
                           i < list.count && !lexeme_is(list.items[i].name + 1, "(");
             i++)
            POOL_ADD(pool, fields, list.items[i]);
    }
    return fields;
}

static struct type builtin_type(const struct lexeme *name)
{
    size_t len = strlen(name->text);
    if (lexeme_is(name, "void"))
        return (struct type){.kind = TYPE_VOID};
    if (lexeme_is(name, "cudaStream_t CUstream"))
        return (struct type){.kind = TYPE_STREAM};
    if (lexeme_is(name, "dim3"))
        return (struct type){TYPE_NUMBER, DTYPE_U32, .lanes = 3};
    if (lexeme_is(name, "cuComplex cuFloatComplex cuDoubleComplex"))
        return (struct type){TYPE_NUMBER, name->text[2] == 'D' ? DTYPE_F64 : DTYPE_F32, .lanes = 2};
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        if (lexeme_is(name, NUMBERS[i].names))
            return (struct type){TYPE_NUMBER, NUMBERS[i].dtype, .lanes = 1};
        if (len == strcspn(NUMBERS[i].names, " ") + 1 && strchr("1234", name->text[len - 1]) &&
            strncmp(name->text, NUMBERS[i].names, len - 1) == 0)
            return (struct type){TYPE_NUMBER, NUMBERS[i].dtype, .lanes = name->text[len - 1] - '0'};
    }
    return (struct type){0};
}

/* For types of several words, such as `unsigned long long`. */
static struct type integer_type(struct span text)
{
    enum dtype dtype = span_has(text, "char")    ? DTYPE_I8
                       : span_has(text, "short") ? DTYPE_I16
                       : span_has(text, "long")  ? DTYPE_I64
                                                 : DTYPE_I32;
    return (struct type){
        TYPE_NUMBER, dtype + (span_has(text, "unsigned") ? DTYPE_U8 - DTYPE_I8 : 0), .lanes = 1};
}

/* The word that names the type: the last that is no qualifier, attribute or template argument. */
static const struct lexeme *type_name(struct span text)
{
    const struct lexeme *name = NULL;
    for (const struct lexeme *at = text.at; at < text.end; at = lexeme_after(at)) {
        if (lexeme_angle_end(at))
            at = lexeme_angle_end(at);
        else if (lexeme_is_word(at) && !lexeme_is(at, QUALIFIERS) && !lexeme_is(at + 1, "("))
            name = at;
    }
    return name;
}

/* The type that is written for a template's parameter, or else that of a variable passed as one. */
static struct variable type_argument(const struct outline *outline, const struct frame *frame,
                                     size_t index)
{
    struct variable given = lookup_template(frame, index), argument;
    const struct declarators *parameters = &frame->definition->parameters;
    for (size_t i = 0; span_is_empty(spans_get(frame->templates, index)) && i < parameters->count;
         i++) {
        const struct lexeme *name = type_name(parameters->items[i].base);
        struct span value = spans_get(frame->arguments, i);
        if (name && is_named(&given.declarator, name->text) && value.at &&
            lookup_variable(outline, frame->caller, value.at, &argument) &&
            (name = type_name(argument.declarator.base)) && !lexeme_is(name, "auto")) {
            given.value = (struct span){name - lexeme_is(name - 1, "unsigned"), name + 1};
            given.frame = argument.owner;
            break;
        }
    }
    return given;
}

static const char *spell(const struct outline *outline, const struct frame *frame, size_t index,
                         int depth)
{
    struct variable given = type_argument(outline, frame, index);
    if (span_is_empty(given.value) || depth == MAX_DEPTH)
        return NULL;
    for (const struct lexeme *at = given.value.at; given.frame && at < given.value.end; at++) {
        size_t outer = index_of(given.frame->definition->templates, at->text);
        if (outer < given.frame->definition->templates.count)
            return spell(outline, given.frame, outer, depth + 1);
    }
    return span_text(outline->pool, given.value);
}

const char *lookup_type_argument(const struct outline *outline, const struct frame *frame,
                                 size_t index)
{
    return spell(outline, frame, index, 0);
}

static struct type resolve(const struct outline *outline, const struct frame *frame,
                           struct span text, struct span marks, int depth);

static struct type named_type(const struct outline *outline, const struct frame *frame,
                              const struct lexeme *name, int depth)
{
    size_t index = frame ? index_of(frame->definition->templates, name->text) : 0;
    if (frame && index < frame->definition->templates.count) {
        struct variable given = type_argument(outline, frame, index);
        return span_is_empty(given.value)
                   ? (struct type){TYPE_NUMBER, DTYPE_F32, .lanes = 1}
                   : resolve(outline, given.frame, given.value, (struct span){0}, depth + 1);
    }
    const struct definition *found =
        outline_find(outline, name->text, DEFINES_STRUCT, DEFINES_ALIAS);
    if (!found || builtin_type(name).kind != TYPE_UNKNOWN)
        return builtin_type(name);
    const struct frame *use = outline_frame(outline->pool, found, name, frame);
    if (found->kind == DEFINES_STRUCT)
        return (struct type){TYPE_STRUCT, .record = use};
    if (found->kind == DEFINES_ALIAS)
        return resolve(outline, use, found->variable.base, found->variable.marks, depth + 1);
    struct span underlying = {span_find(found->whole, ": {") + 1, found->body.at - 1};
    struct type type = span_is_empty(underlying)
                           ? (struct type){TYPE_NUMBER, DTYPE_I32, .lanes = 1}
                           : resolve(outline, NULL, underlying, (struct span){0}, depth + 1);
    type.is_enum = true;
    return type;
}

static struct type resolve(const struct outline *outline, const struct frame *frame,
                           struct span text, struct span marks, int depth)
{
    const struct lexeme *name = type_name(text);
    if (!name || depth >= MAX_DEPTH || lexeme_is(text.end - 1, ")"))
        return (struct type){0};
    struct type type = lexeme_is(name, "char short int long signed unsigned")
                           ? integer_type(text)
                           : named_type(outline, frame, name, depth);
    const struct lexeme *angle = lexeme_angle_end(name + 1);
    struct span pointee = {text.at, span_find((struct span){angle ? angle : name, text.end}, "*")};
    type.is_const |= !type.pointers && span_has(pointee, "const");
    for (const struct lexeme *at = pointee.end; at < text.end; at++)
        type.pointers += lexeme_is(at, "*");
    for (; marks.at < marks.end; marks.at++)
        type.pointers += lexeme_is(marks.at, "*");
    return type;
}

struct type lookup_type(const struct outline *outline, const struct frame *frame, struct span text)
{
    return resolve(outline, frame, text, (struct span){0}, 0);
}

struct type lookup_declared_type(const struct outline *outline, const struct frame *frame,
                                 const struct declarator *declarator)
{
    return resolve(outline, frame, declarator->base, declarator->marks, 0);
}
