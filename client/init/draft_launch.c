/* A kernel's grid, block and shared memory: from a launch in the source, or else from its indices.
 */
#include "client/init/draft.h"

#include <ctype.h>
#include <string.h>

#include "client/init/naming.h"

enum {
    AXES = 3,
    MAX_THREADS = 1024,
    SHARED_BYTES_PER_THREAD = 8
};

static const char *const AXIS_NAMES[] = {"x", "y", "z"};

static bool is_one(struct formula formula)
{
    return formula.text && strcmp(formula.text, "1") == 0;
}

static const struct lexeme *find_builtin(struct span span, const char *name, int axis)
{
    for (; span.at < span.end; span.at++)
        if (lexeme_is(span.at, name) && lexeme_is(span.at + 2, AXIS_NAMES[axis]))
            return span.at;
    return NULL;
}

/* The number of axes along which the kernel reads that index. */
static int rank_of(const struct draft *draft, const char *index)
{
    int rank = AXES;
    while (rank > 1 && !find_builtin(draft->function->body, index, rank - 1))
        rank--;
    return rank;
}

static struct symbol *parameter_meaning(const struct draft *draft, enum meaning meaning,
                                        const char *value)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol *symbol = symbols->items[i];
        if (symbol->is_macro && name_means(symbol->name, meaning) &&
            (!value || !strcmp(value, symbol->value)))
            return symbol;
    }
    return NULL;
}

static struct formula block_parameter(struct draft *draft, int axis, bool is_only,
                                      const char *value, const struct lexeme *origin)
{
    const char *wanted = is_only ? "BLOCK" : pool_printf(draft->pool, "BLOCK_%s", AXIS_NAMES[axis]);
    struct symbol symbol = {origin, AXIS_NAMES[axis], .value = value, .is_parameter = true,
                            .is_guess = !origin};
    return formula_name(symbols_add(&draft->tracer.symbols, symbol, wanted)->name);
}

static bool block_from_launch(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    const struct frame *call = tracer->target;
    int64_t size;
    for (int axis = 0; axis < AXES; axis++)
        if (!draft_trusts(draft,
                          tracer->block[axis] = trace_dimension(tracer, FOR_TUNING, call->caller,
                                                                spans_get(call->launch, 1), axis)))
            return false;
    bool is_only = is_one(tracer->block[1]) && is_one(tracer->block[2]), has_parameter = false;
    for (int axis = 0; axis < AXES; axis++)
        has_parameter |= symbols_has_parameter(&tracer->symbols, tracer->block[axis]);
    for (int axis = 0; axis < AXES && !has_parameter; axis++) {
        struct formula *block = &tracer->block[axis];
        if (!formula_is_integer(*block, &size) || size <= 1 || block->is_fixed)
            continue;
        const struct symbol *same = parameter_meaning(draft, MEANS_THREADS, block->text);
        same = same ? same : parameter_meaning(draft, MEANS_TILE, block->text);
        *block = same ? formula_name(same->name)
                      : block_parameter(draft, axis, is_only, block->text, call->call);
    }
    return true;
}

/* The assignment in which blockIdx of that axis first stands; `name` gets its variable, or NULL. */
static struct span index_of_axis(const struct draft *draft, int axis, const char **name)
{
    struct span body = draft->function->body;
    const struct lexeme *at = find_builtin(body, "blockIdx", axis);
    while (at && at > body.at && !lexeme_is(at, "= ; {"))
        at--;
    *name = at && lexeme_is(at, "=") && lexeme_is_word(at - 1) ? at[-1].text : NULL;
    return *name ? (struct span){at + 1, span_find((struct span){at, body.end}, "; ,")}
                 : (struct span){0};
}

/* As in tile[SIZE][SIZE] or tile[SIZE * SIZE]. */
static bool is_squared(struct span body, const char *name)
{
    for (; body.at < body.end; body.at++)
        if (lexeme_is(body.at, name) &&
            ((lexeme_is(body.at + 1, "*") && lexeme_is(body.at + 2, name)) ||
             (lexeme_is(body.at + 2, "[") && lexeme_is(body.at + 3, name))))
            return true;
    return false;
}

/* A kernel that never asks for blockDim has the block's size compiled in. */
static struct formula compiled_block(struct draft *draft, int axis, bool is_only)
{
    struct tracer *tracer = &draft->tracer;
    const char *name;
    struct span index = index_of_axis(draft, axis, &name);
    struct symbol *threads = parameter_meaning(draft, MEANS_THREADS, NULL);
    const struct symbol *tile = parameter_meaning(draft, MEANS_TILE, NULL);
    for (size_t i = 0; i < tracer->symbols.count; i++) {
        struct symbol *own = tracer->symbols.items[i];
        if (own->is_macro && name_means(own->name, MEANS_THREADS) &&
            tolower((unsigned char)own->name[strlen(own->name) - 1]) == 'x' + axis) {
            own->value = own->is_guess && !is_only ? (axis < 2 ? "16" : "2") : own->value;
            return formula_name(own->name);
        }
    }
    if (threads && is_squared(draft->function->body, threads->name)) {
        struct formula side = formula_name(threads->name);
        threads->value = threads->is_guess ? "16" : threads->value;
        return is_only ? formula_binary(draft->pool, side, "*", side) : side;
    }
    if (threads && is_only)
        return formula_name(threads->name);
    if (find_builtin(draft->function->body, "blockDim", axis))
        return (struct formula){0};
    tracer->axis = axis;
    struct formula step = trace(tracer, FOR_STEP, tracer->target, index);
    if (step.text && !is_one(step) && find_builtin(index, "threadIdx", axis))
        return step;
    return formula_name(is_only ? NULL : threads ? threads->name : tile ? tile->name : NULL);
}

static void block_from_kernel(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    int rank = rank_of(draft, "threadIdx");
    for (int axis = 0; axis < AXES; axis++) {
        struct formula *block = &tracer->block[axis];
        *block =
            axis < rank ? compiled_block(draft, axis, rank == 1) : formula_integer(draft->pool, 1);
        if (!block->text)
            *block = block_parameter(draft, axis, rank == 1,
                                     rank == 1   ? "256"
                                     : rank == 2 ? "16"
                                                 : "8",
                                     NULL);
    }
}

/* A size that nothing gives was taken to be a whole block's, which it is not in a square one. */
static void fit_block(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    struct formula threads = draft_threads(draft);
    struct symbol *first = symbols_named(&tracer->symbols, tracer->block[0].text);
    int64_t count;
    if (first && first->is_guess && symbols_evaluate(&tracer->symbols, threads, &count) &&
        count > MAX_THREADS)
        first->value = "16";
    if (first)
        first->is_block = is_one(tracer->block[1]) && is_one(tracer->block[2]);
}

/* The variable that is made from `name` and checked against a size, as `row = by * TILE + ty` is.
 */
static struct span derived_index(struct span body, const char **name)
{
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        struct span value = {
            at + 1, lexeme_is(at, "=") ? span_find((struct span){at, body.end}, "; ,") : at};
        if (span_has(value, *name) && trace_bound(body, at[-1].text).at) {
            *name = at[-1].text;
            return value;
        }
    }
    return (struct span){0};
}

/* The parameter by which the block's number is multiplied, or else the block's own size. */
static struct formula tile_along(const struct draft *draft, int axis, const char *name)
{
    const struct symbols *symbols = &draft->tracer.symbols;
    for (const struct lexeme *at = draft->function->body.at; name && at < draft->function->body.end;
         at++) {
        for (int side = -1; side <= 1 && lexeme_is(at, name); side += 2) {
            const struct symbol *factor = symbols_named(symbols, at[2 * side].text);
            if (lexeme_is(at + side, "*") && factor && factor->is_parameter)
                return formula_name(factor->name);
        }
    }
    return draft->tracer.block[axis];
}

static struct formula blocks_along(struct draft *draft, int axis, int rank)
{
    struct tracer *tracer = &draft->tracer;
    struct span body = draft->function->body;
    const char *name;
    struct span index = index_of_axis(draft, axis, &name);
    if (name && !trace_bound(body, name).at && index.end - index.at == 3 &&
        !find_builtin(body, "gridDim", axis)) {
        const char *derived = name;
        struct span other = derived_index(body, &derived);
        index = other.at ? other : index;
        name = derived;
    }
    tracer->axis = axis;
    struct formula step = trace(tracer, FOR_STEP, tracer->target, index);
    struct formula size =
        trace(tracer, FOR_VALUE, tracer->target, name ? trace_bound(body, name) : (struct span){0});
    int64_t value;
    bool is_known = symbols_evaluate(&tracer->symbols, step, &value) && value >= 1;
    /* With no check to go by, `blockIdx.x * width` is the start of a row. */
    for (size_t i = 0; !size.degree && draft_size(draft, i).text; i++)
        is_known &= !formula_mentions(step, draft_size(draft, i).text);
    if (!is_known)
        step = find_builtin(body, "blockIdx", axis) && !find_builtin(index, "blockDim", axis)
                   ? formula_integer(draft->pool, 1)
                   : tracer->block[axis];
    if (!size.degree) {
        step = is_one(step) && rank > 1 ? tile_along(draft, axis, name) : step;
        size = draft_size(draft, (size_t)(rank - 1 - axis));
        size = size.text ? size : draft_size(draft, 0);
    }
    return size.text ? formula_call(draft->pool, "ceil_div", size, step)
                     : formula_integer(draft->pool, 1);
}

static size_t count_parameters(const struct symbols *symbols, struct formula formula)
{
    size_t count = 0;
    for (size_t i = 0; i < symbols->count; i++)
        count += symbols->items[i]->is_parameter && !symbols->items[i]->is_repeat &&
                 formula_mentions(formula, symbols->items[i]->name);
    return count;
}

/* False if it had to be guessed. */
static bool find_grid(struct draft *draft, int axis, int rank, bool has_block)
{
    struct tracer *tracer = &draft->tracer;
    const struct symbols *symbols = &tracer->symbols;
    struct formula launched = trace_dimension(tracer, FOR_VALUE, tracer->target->caller,
                                              spans_get(tracer->target->launch, 0), axis);
    struct formula indexed =
        axis < rank ? blocks_along(draft, axis, rank) : formula_integer(draft->pool, 1);
    int64_t blocks, same;
    if (!has_block || !draft_trusts(draft, launched) ||
        !symbols_evaluate(symbols, launched, &blocks) || blocks < 1) {
        tracer->grid[axis] = indexed;
        return false;
    }
    /* In k<4><<<(n + 1023) / 1024, 256>>>, only the indices tell how the grid follows the two. */
    bool is_better = symbols_evaluate(symbols, indexed, &same) && same == blocks &&
                     count_parameters(symbols, indexed) > count_parameters(symbols, launched);
    tracer->grid[axis] = is_better ? indexed : launched;
    return true;
}

static void add_sizes(struct draft *draft, const char *key, const struct formula *sizes,
                      const char *note)
{
    int rank = AXES;
    while (rank > 1 && is_one(sizes[rank - 1]))
        rank--;
    const char *list = draft_formula(draft, sizes[0]);
    for (int axis = 1; axis < rank; axis++)
        list = pool_printf(draft->pool, "%s, %s", list, draft_formula(draft, sizes[axis]));
    struct draft_line line = {
        pool_printf(draft->pool, rank > 1 ? "\"%s\": [%s]" : "\"%s\": %s", key, list), note};
    POOL_ADD(draft->pool, draft->launch, line);
}

static bool has_dynamic_shared_memory(const struct draft *draft)
{
    struct span code = draft->tracer.outline->unit->code;
    while (code.at < code.end &&
           !(lexeme_is(code.at, "__shared__") &&
             (lexeme_is(code.at - 1, "extern") || lexeme_is(code.at - 2, "extern") ||
              lexeme_is(code.at + 1, "extern"))))
        code.at++;
    return !span_is_empty(code) && draft_reaches(draft, "extern") &&
           draft_reaches(draft, "__shared__");
}

static void add_shared_bytes(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    struct pool *pool = draft->pool;
    struct formula threads = draft_threads(draft), one = formula_integer(pool, 1);
    struct formula bytes =
        trace(tracer, FOR_VALUE, tracer->target->caller, spans_get(tracer->target->launch, 2));
    int64_t total, count;
    const char *note = NULL;
    if (!draft_trusts(draft, bytes)) {
        bytes = formula_binary(pool, threads, "*", formula_integer(pool, SHARED_BYTES_PER_THREAD));
        note = DRAFT_GUESS "for the extern __shared__ array";
        if (!has_dynamic_shared_memory(draft))
            return;
    } else if (formula_is_integer(bytes, &total) &&
               symbols_has_parameter(&tracer->symbols, threads) &&
               symbols_evaluate(&tracer->symbols, threads, &count) && count > 0 &&
               total % count == 0 && total / count <= SHARED_BYTES_PER_THREAD) {
        bytes = formula_binary(pool, threads, "*", formula_integer(pool, total / count));
        note = DRAFT_GUESS "it grows with the block";
    }
    if (bytes.text && strcmp(bytes.text, "0") != 0)
        add_sizes(draft, "shared_bytes", (struct formula[]){bytes, one, one}, note);
}

void draft_launch(struct draft *draft)
{
    const struct lexeme *call = draft->tracer.target->call;
    const char *launched =
        call ? pool_printf(draft->pool, "from the launch at %s", draft_place(draft, call)) : NULL;
    const char *guessed = DRAFT_GUESS "from the kernel's indices";
    bool has_block = block_from_launch(draft);
    if (!has_block)
        block_from_kernel(draft);
    fit_block(draft);
    bool has_grid = true;
    int rank = draft_reaches(draft, "blockIdx this_grid") ? rank_of(draft, "blockIdx") : 0;
    for (int axis = 0; axis < AXES; axis++)
        has_grid &= find_grid(draft, axis, rank, has_block);
    add_sizes(draft, "grid", draft->tracer.grid, has_grid ? launched : guessed);
    add_sizes(draft, "block", draft->tracer.block, has_block ? NULL : guessed);
    add_shared_bytes(draft);
}
