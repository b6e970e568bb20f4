/* The job's arguments, from the function's parameters and the __constant__ variables that it reads.
 */
#include "client/init/draft.h"

#include <string.h>

#include "client/init/access.h"
#include "client/init/naming.h"
#include "common/base/mem.h"

enum {
    MAX_GUESSED_ELEMENTS = 1 << 28,
    MAX_NESTING = 8
};

/* A parameter, a variable or a field, on its way to one line. */
struct item {
    struct draft *draft;
    const char *name, *note;
    struct type type;
    struct variable variable;
    struct draft_lines *extra; /* buffers that it points to */
};

static void remark(struct item *item, const char *mark, const char *text)
{
    struct pool *pool = item->draft->pool;
    if (!item->note || (!strcmp(mark, DRAFT_EDIT) && strncmp(item->note, mark, strlen(mark)) != 0))
        item->note = pool_printf(pool, "%s%s", mark, text);
    else if (strncmp(item->note, mark, strlen(mark)) == 0 && !strstr(item->note, text))
        item->note = pool_printf(pool, "%s; %s", item->note, text);
}

static struct type type_of(const struct draft *draft, const struct variable *variable)
{
    struct type type =
        lookup_declared_type(draft->tracer.outline, variable->owner, &variable->declarator);
    type.pointers +=
        variable->kind == VARIABLE_PARAMETER && !span_is_empty(variable->declarator.dimensions);
    return type;
}

static bool is_integer(struct type type)
{
    return type.kind == TYPE_NUMBER && !dtype_is_float(type.dtype);
}

static bool is_narrow(struct type type)
{
    return is_integer(type) && dtype_size(type.dtype) < sizeof(int32_t);
}

/* A struct of one numeric type is that many numbers. Anything else is bytes. */
static struct type element_of(struct draft *draft, struct type type)
{
    type.pointers = 0;
    if (type.kind == TYPE_NUMBER)
        return type;
    struct type element = {TYPE_UNKNOWN, DTYPE_U8, .lanes = 1};
    int64_t bytes = trace_size_of(&draft->tracer, type);
    struct declarators fields =
        bytes ? lookup_fields(draft->pool, type.record->definition) : (struct declarators){0};
    for (size_t i = 0; i < fields.count; i++) {
        struct type field =
            lookup_declared_type(draft->tracer.outline, type.record, &fields.items[i]);
        if (field.kind != TYPE_NUMBER || field.pointers || (i && field.dtype != element.dtype)) {
            element = (struct type){TYPE_STRUCT, DTYPE_U8, .lanes = 1};
            break;
        }
        element = field;
    }
    element.lanes =
        bytes && bytes < INT32_MAX ? (int)(bytes / (int64_t)dtype_size(element.dtype)) : 1;
    return element;
}

static struct formula allocation_of(struct draft *draft, const struct variable *parameter)
{
    struct type element = element_of(draft, type_of(draft, parameter));
    return access_allocation(&draft->tracer, parameter, (int64_t)dtype_size(element.dtype));
}

void draft_problem(struct draft *draft)
{
    size_t count = draft->function->parameters.count;
    for (size_t i = 0; i < count; i++) {
        struct variable parameter = lookup_parameter(draft->tracer.target, i);
        if (type_of(draft, &parameter).pointers)
            allocation_of(draft, &parameter);
    }
    for (size_t i = 0; i < count; i++) {
        struct variable parameter = lookup_parameter(draft->tracer.target, i);
        struct type type = type_of(draft, &parameter);
        if (is_integer(type) && !is_narrow(type) && !type.pointers && type.lanes == 1)
            POOL_ADD(draft->pool, draft->scalars,
                     trace_variable(&draft->tracer, FOR_VALUE, &parameter));
    }
}

/* No index that is made of the sizes, each used once, can pass their product. */
static struct formula product_of_sizes(struct draft *draft)
{
    struct symbols *symbols = &draft->tracer.symbols;
    struct formula product = draft_first_size(draft), size;
    int64_t elements;
    bool is_chosen = false;
    for (size_t i = 1; (size = draft_size(draft, i)).text; i++)
        product = formula_binary(draft->pool, product, "*", size);
    /* One size and a grid of two dimensions make a square. */
    if (!draft_size(draft, 1).text && draft->tracer.grid[1].degree)
        product = formula_binary(draft->pool, product, "*", product);
    for (size_t i = 0; i < symbols->count; i++)
        is_chosen |=
            symbols->items[i]->is_size && formula_mentions(product, symbols->items[i]->name);
    return product.text && (is_chosen || (symbols_evaluate(symbols, product, &elements) &&
                                          elements <= MAX_GUESSED_ELEMENTS))
               ? product
               : formula_integer(draft->pool, MAX_GUESSED_ELEMENTS);
}

static struct formula scalar_named(struct draft *draft, const char *name)
{
    const struct declarators *parameters = &draft->function->parameters;
    for (size_t i = 0; i < parameters->count; i++) {
        struct variable parameter = lookup_parameter(draft->tracer.target, i);
        if (parameter.declarator.name && names_alike(parameter.declarator.name->text, name))
            return trace_variable(&draft->tracer, FOR_COUNT, &parameter);
    }
    return (struct formula){0};
}

/* As BLAS names the matrices of a product, if there are no other sizes, such as a batch's. */
static struct formula matrix_count(struct draft *draft, const char *name)
{
    static const char *const MATRICES[][3] = {{"A", "M", "K"}, {"B", "K", "N"}, {"C", "M", "N"}};
    for (size_t i = 0; i < COUNT_OF(MATRICES); i++)
        if (names_alike(name, MATRICES[i][0]) && draft_size(draft, 2).text &&
            !draft_size(draft, 3).text)
            return formula_binary(draft->pool, scalar_named(draft, MATRICES[i][1]), "*",
                                  scalar_named(draft, MATRICES[i][2]));
    return (struct formula){0};
}

static bool is_count(const struct draft *draft, struct formula count)
{
    int64_t elements;
    return draft_trusts(draft, count) && !symbols_has_parameter(&draft->tracer.symbols, count) &&
           symbols_evaluate(&draft->tracer.symbols, count, &elements) && elements > 0;
}

static struct formula count_of(struct item *item, struct type element, struct formula extent)
{
    struct draft *draft = item->draft;
    struct formula count = allocation_of(draft, &item->variable);
    if (is_count(draft, count))
        return count;
    const char *basis = "count, from its name";
    if (!is_count(draft, count = matrix_count(draft, item->name))) {
        bool is_indexed = is_count(draft, extent);
        basis = is_indexed ? "count, from its indices" : "count, the product of the sizes";
        count = is_indexed ? extent : product_of_sizes(draft);
    }
    remark(item, DRAFT_GUESS, basis);
    count = formula_binary(draft->pool, count, "*", formula_integer(draft->pool, element.lanes));
    return count.text ? count : formula_integer(draft->pool, MAX_GUESSED_ELEMENTS);
}

/* The elements of a buffer or an array that the function names. */
static struct formula length_of(struct draft *draft, const struct lexeme *name)
{
    struct tracer *tracer = &draft->tracer;
    struct item item = {draft, .name = name->text};
    if (!lookup_variable(tracer->outline, tracer->target, name, &item.variable))
        return (struct formula){0};
    const struct declarator *declarator = &item.variable.declarator;
    struct type element = element_of(draft, type_of(draft, &item.variable));
    if (item.variable.kind == VARIABLE_PARAMETER)
        return formula_binary(draft->pool,
                              count_of(&item, element, access_of(tracer, declarator->name).extent),
                              "/", formula_integer(draft->pool, element.lanes));
    return span_is_empty(declarator->dimensions) ? (struct formula){0}
                                                 : trace(tracer, FOR_COUNT, item.variable.owner,
                                                         span_inside(declarator->dimensions.at));
}

/* With few values, a config that is wrong for the others would pass. */
static const char *integer_fill(struct item *item, struct type element, struct access access)
{
    struct draft *draft = item->draft;
    struct pool *pool = draft->pool;
    struct formula values = {0};
    int bits = 8 * (int)dtype_size(element.dtype) - (element.dtype < DTYPE_U8);
    for (size_t i = 0; i < access.indexed.count && (!i || values.text); i++) {
        struct formula length = length_of(draft, access.indexed.items[i].at);
        values = i ? formula_call(pool, "min", values, length) : length;
    }
    if (access.bounds_a_loop)
        remark(item, DRAFT_EDIT,
               "its values bound a loop, so fill it with real ones: {\"file\": \"x.npy\"}");
    if (!is_count(draft, values)) {
        bool is_data = bits <= 8 && !access.indexed.count;
        remark(item, DRAFT_GUESS, is_data ? "fill" : "fill, small enough for indices");
        return pool_printf(pool, ", \"fill\": {\"uniform\": [0, %d]}",
                           is_data ? (1 << bits) - 1 : 7);
    }
    if (is_narrow(element))
        values = formula_call(pool, "min", values, formula_integer(pool, 1 << bits));
    remark(item, DRAFT_GUESS,
           pool_printf(pool, "fill, with indices of %s", access.indexed.items->at->text));
    /* Threads that wrote to one place would race. A prime's multiples are all different. */
    struct formula scattered = formula_binary(pool, formula_name("i * 7919"), "%", values);
    struct formula last = formula_binary(pool, values, "-", formula_integer(pool, 1));
    if (!scattered.text || !last.text)
        return "";
    return access.scatters
               ? pool_printf(pool, ", \"fill\": {\"expr\": %s}", draft_formula(draft, scattered))
               : pool_printf(pool, ", \"fill\": {\"uniform\": [0, %s]}",
                             draft_formula(draft, last));
}

static const char *fill_of(struct item *item, struct type element, struct access access)
{
    if (access.accumulates || element.kind != TYPE_NUMBER || element.dtype == DTYPE_BOOL) {
        remark(item, DRAFT_GUESS, "fill");
        if (access.takes_minimum)
            return ", \"fill\": 100";
        return element.dtype == DTYPE_BOOL ? "" : ", \"fill\": 0";
    }
    if (!dtype_is_float(element.dtype))
        return integer_fill(item, element, access);
    if (!access.needs_positive)
        return "";
    remark(item, DRAFT_GUESS, "fill, positive for a root or a logarithm");
    return ", \"fill\": {\"uniform\": [0.1, 1]}";
}

static const char *buffer_keys(struct item *item)
{
    struct draft *draft = item->draft;
    struct type element = element_of(draft, item->type);
    struct access access = {.reads = true, .writes = true};
    if (item->variable.kind == VARIABLE_PARAMETER && item->type.pointers == 1)
        access = access_of(&draft->tracer, item->variable.declarator.name);
    if (item->variable.declarator.dimensions.at &&
        lexeme_is(lexeme_after(item->variable.declarator.dimensions.at), "["))
        access.extent.text = NULL;
    if (element.kind == TYPE_UNKNOWN)
        remark(
            item, DRAFT_EDIT,
            pool_printf(draft->pool, "give the type and count of what %s points to", item->name));
    struct formula count = count_of(item, element, access.extent);
    POOL_ADD(draft->pool, draft->counts, count);
    bool writes = access.writes && !item->type.is_const, reads = access.reads || !writes;
    if (access.is_per_block && symbols_has_parameter(&draft->tracer.symbols, draft->tracer.grid[0]))
        remark(item, DRAFT_EDIT,
               "it has a result for each block, so configs will differ; give a checker, or tune a "
               "launcher");
    if (access.is_on_host && draft->is_cuda)
        remark(item, DRAFT_EDIT, "the launcher uses it on the host, but a buffer is in GPU memory");
    if (!item->type.is_const)
        remark(item, DRAFT_GUESS, "role");
    return pool_printf(draft->pool, "\"type\": \"%s\", \"count\": %s, \"role\": \"%s\"%s",
                       dtype_name(element.dtype), draft_formula(draft, count),
                       !writes ? "in"
                       : reads ? "inout"
                               : "out",
                       reads ? fill_of(item, element, access) : "");
}

/* A buffer that is passed inside another argument. Returns its name, quoted. */
static const char *add_pointee(const struct item *pointer, const char *name)
{
    struct item item = *pointer;
    item.note = NULL;
    const char *quoted = draft_quote(item.draft->pool, name), *keys = buffer_keys(&item);
    struct draft_line line = {
        pool_printf(item.draft->pool, "{\"name\": %s, %s, \"pass\": false}", quoted, keys),
        item.note};
    POOL_ADD(item.draft->pool, *item.extra, line);
    return quoted;
}

static bool fits_a_byte(const struct draft *draft, struct formula formula)
{
    int64_t value;
    return symbols_evaluate(&draft->tracer.symbols, formula, &value) && value >= 0 &&
           value <= INT8_MAX;
}

static const char *value_of(struct item *item)
{
    struct draft *draft = item->draft;
    struct formula value = {0};
    if (item->type.lanes == 1 && item->variable.kind != VARIABLE_GLOBAL)
        value = trace_variable(&draft->tracer, FOR_VALUE, &item->variable);
    if (value.text && (!is_narrow(item->type) || fits_a_byte(draft, value)))
        return draft_formula(draft, value);
    remark(item, DRAFT_GUESS, "value");
    if (dtype_is_float(item->type.dtype))
        return name_means(item->name, MEANS_EPSILON) ? "1e-5" : "0.5";
    return item->type.is_enum ? "0" : "1";
}

static const char *keys_of(struct item *item, const char *path, int nesting);

static const char *struct_keys(struct item *item, const char *path, int nesting)
{
    struct draft *draft = item->draft;
    const struct frame *record = item->type.record;
    struct declarators fields = lookup_fields(draft->pool, record->definition);
    const char *list = "";
    for (size_t i = 0; i < fields.count && trace_step(&draft->tracer); i++) {
        struct item field = {draft, fields.items[i].name->text, item->note, .extra = item->extra,
                             .variable = {VARIABLE_TEMPLATE, fields.items[i], draft->tracer.target,
                                          .value = fields.items[i].value}};
        field.type = lookup_declared_type(draft->tracer.outline, record, &fields.items[i]);
        const char *keys =
            keys_of(&field, pool_printf(draft->pool, "%s_%s", path, field.name), nesting + 1);
        struct formula length = trace_length(&draft->tracer, record, &fields.items[i]);
        if (!span_is_empty(fields.items[i].dimensions) && length.text && field.type.lanes == 1)
            keys =
                pool_printf(draft->pool, "%s, \"count\": %s", keys, draft_formula(draft, length));
        else if (!span_is_empty(fields.items[i].dimensions))
            remark(&field, DRAFT_EDIT, pool_printf(draft->pool, "%s is an array", field.name));
        list = pool_printf(draft->pool, "%s%s\n      %*s{\"name\": %s, %s}", list, i ? "," : "",
                           2 * nesting, "", draft_quote(draft->pool, field.name), keys);
        item->note = field.note;
    }
    return pool_printf(draft->pool, "\"type\": \"struct\", \"fields\": [%s]", list);
}

/* All but the name. `path` is a name that no other argument has. */
static const char *keys_of(struct item *item, const char *path, int nesting)
{
    struct pool *pool = item->draft->pool;
    struct type type = item->type;
    if (type.pointers && nesting)
        return pool_printf(pool, "\"type\": \"pointer\", \"of\": %s", add_pointee(item, path));
    if (type.pointers > 1) {
        remark(item, DRAFT_EDIT, "give the table's count, and the stride between its pointers");
        return pool_printf(pool, "\"type\": \"pointers\", \"of\": %s, \"count\": 1, \"stride\": 0",
                           add_pointee(item, pool_printf(pool, "%s_data", path)));
    }
    if (type.pointers)
        return buffer_keys(item);
    if (type.kind == TYPE_STREAM && !nesting && item->draft->function->kind != DEFINES_KERNEL)
        return "\"type\": \"stream\"";
    if (type.kind == TYPE_STRUCT && nesting < MAX_NESTING)
        return struct_keys(item, path, nesting);
    if (type.kind != TYPE_NUMBER) {
        remark(item, DRAFT_EDIT,
               pool_printf(pool, "init cannot make a value of the type %s",
                           span_text(pool, item->variable.declarator.base)));
        return "\"type\": \"u64\", \"value\": 0";
    }
    const char *keys = pool_printf(pool, "\"type\": \"%s\", \"value\": %s", dtype_name(type.dtype),
                                   value_of(item));
    if (type.lanes > 1 && nesting)
        remark(item, DRAFT_GUESS, pool_printf(pool, "no padding before %s", item->name));
    return type.lanes == 1
               ? keys
               : pool_printf(
                     pool,
                     "\"type\": \"struct\", \"fields\": [{\"name\": \"lanes\", %s, \"count\": %d}]",
                     keys, type.lanes);
}

static void add_constant(struct draft *draft, const struct definition *constant,
                         struct draft_lines *extra)
{
    struct item item = {
        draft, pool_printf(draft->pool, "%s%s", constant->scope, constant->name->text),
        .extra = extra, .variable = {.kind = VARIABLE_GLOBAL, .declarator = constant->variable}};
    struct formula length = trace_length(&draft->tracer, NULL, &constant->variable);
    item.type = type_of(draft, &item.variable);
    struct type element = element_of(draft, item.type);
    const char *keys, *name = draft_quote(draft->pool, item.name);
    remark(&item, DRAFT_GUESS, "what the host copies to it");
    length = formula_binary(draft->pool, length, "*", formula_integer(draft->pool, element.lanes));
    if (span_is_empty(constant->variable.dimensions) || !length.text || item.type.pointers)
        keys = keys_of(&item, constant->name->text, 0);
    else
        keys = pool_printf(draft->pool, "\"type\": \"%s\", \"count\": %s",
                           dtype_name(element.dtype), draft_formula(draft, length));
    struct draft_line line = {pool_printf(draft->pool,
                                          "{\"name\": %s, %s, \"symbol\": %s, \"pass\": false}",
                                          name, keys, name),
                              item.note};
    POOL_ADD(draft->pool, *extra, line);
}

void draft_arguments(struct draft *draft)
{
    const struct outline *outline = draft->tracer.outline;
    struct draft_lines extra = {0};
    for (size_t i = 0; i < draft->function->parameters.count; i++) {
        struct item item = {draft, .variable = lookup_parameter(draft->tracer.target, i),
                            .extra = &extra};
        const struct lexeme *name = item.variable.declarator.name;
        item.name = name ? name->text : pool_printf(draft->pool, "argument_%zu", i + 1);
        item.type = type_of(draft, &item.variable);
        const char *keys = keys_of(&item, item.name, 0);
        draft->tracer.steps = 0; /* so that one much-used buffer does not spoil the rest */
        struct draft_line line = {pool_printf(draft->pool, "{\"name\": %s, %s}",
                                              draft_quote(draft->pool, item.name), keys),
                                  item.note};
        POOL_ADD(draft->pool, draft->arguments, line);
    }
    for (size_t i = 0; draft->function->kind == DEFINES_KERNEL && i < outline->all.count; i++) {
        const struct definition *one = outline->all.items[i];
        if (one->kind == DEFINES_VARIABLE && span_has(one->variable.base, "__constant__") &&
            span_is_empty(one->variable.value) && draft_reaches(draft, one->name->text))
            add_constant(draft, one, &extra);
    }
    for (size_t i = 0; i < extra.count; i++)
        POOL_ADD(draft->pool, draft->arguments, extra.items[i]);
    symbols_choose_sizes(&draft->tracer.symbols, draft->counts.items, draft->counts.count);
}
