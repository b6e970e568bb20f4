/* A kernel's grid and shared memory: from a launch in the source, or else from its indices. */
#include "client/init/draft.h"

#include <string.h>

#include "client/init/access.h"
#include "client/init/naming.h"

enum {
    SHARED_BYTES_PER_THREAD = 8
};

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

static struct formula step_of(struct draft *draft, struct span index, int axis)
{
    draft->tracer.axis = axis;
    return trace(&draft->tracer, FOR_STEP, draft->tracer.target, index);
}

/* What a grid must cover along an axis, and how much of that one block does. */
struct cover {
    struct formula size, step;
};

/* What stands on one side of a comparison. */
static struct span operand(struct span body, const struct lexeme *sign, bool is_left)
{
#define OPERAND_ENDS "&& || ; ? : , = return"
    if (!is_left)
        return (struct span){sign + 1,
                             span_find((struct span){sign + 1, body.end}, ") " OPERAND_ENDS)};
    const struct lexeme *at = sign - 1;
    while (at >= body.at && at->reach <= 0 && !lexeme_is(at, OPERAND_ENDS))
        at = lexeme_before(at);
    return (struct span){at + 1, sign};
}

/* From the first comparison of a size with an index that moves along this axis alone. */
static struct cover checked_cover(struct draft *draft, int axis)
{
    struct tracer *tracer = &draft->tracer;
    struct span body = draft->function->body;
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        for (int is_left = 1; is_left >= 0 && lexeme_is(at, "< <= > >="); is_left--) {
            struct span index = operand(body, at, is_left);
            struct cover cover = {.step = step_of(draft, index, axis)};
            int64_t step, size;
            if (!cover.step.is_moving || step_of(draft, index, (axis + 1) % AXES).is_moving ||
                step_of(draft, index, (axis + 2) % AXES).is_moving)
                continue;
            cover.size = trace(tracer, FOR_VALUE, tracer->target, operand(body, at, !is_left));
            if (!symbols_evaluate(&tracer->symbols, cover.step, &step) || step < 1 ||
                !symbols_evaluate(&tracer->symbols, cover.size, &size) ||
                size <= (cover.size.degree ? 1 : step))
                continue;
            if (lexeme_is(at, is_left ? "<= >" : ">= <"))
                cover.size =
                    formula_binary(draft->pool, cover.size, "+", formula_integer(draft->pool, 1));
            return cover;
        }
    }
    return (struct cover){0};
}

/* Whether the kernel counts up to it, as it does along a row. */
static bool is_a_bound(struct draft *draft, struct formula size)
{
    struct span body = draft->function->body;
    for (const struct lexeme *at = body.at; at < body.end; at++)
        if (lexeme_is(at, "< >=") &&
            formula_mentions(
                trace(&draft->tracer, FOR_VALUE, draft->tracer.target, operand(body, at, false)),
                size.text))
            return true;
    return false;
}

/* For a kernel that takes a row with each block, and need not be told how many there are. */
static struct formula number_of_rows(struct draft *draft)
{
    struct formula size;
    for (size_t i = 0; (size = draft_size(draft, i)).text; i++)
        if (!is_a_bound(draft, size))
            return size;
    struct symbol blocks = {.value = "1024", .is_guess = true};
    return formula_name(symbols_add(&draft->tracer.symbols, blocks, "blocks")->name);
}

static struct cover unchecked_cover(struct draft *draft, int axis, int rank)
{
    struct tracer *tracer = &draft->tracer;
    const char *name;
    struct span index = draft_index(draft, axis, &name);
    struct formula step = step_of(draft, index, axis);
    int64_t value;
    bool is_known = symbols_evaluate(&tracer->symbols, step, &value) && value >= 1;
    /* `blockIdx.x * width` is the start of a row. */
    for (size_t i = 0; draft_size(draft, i).text; i++)
        is_known &= !formula_mentions(step, draft_size(draft, i).text);
    if (!is_known)
        step = name_find_builtin(draft->function->body, "blockIdx", axis) &&
                       !name_find_builtin(index, "blockDim", axis)
                   ? formula_integer(draft->pool, 1)
                   : tracer->block[axis];
    struct formula size = trace(tracer, FOR_VALUE, tracer->target,
                                name ? trace_bound(draft->function->body, name) : (struct span){0});
    if (size.text && size.degree)
        return (struct cover){size, step};
    if (formula_is_one(step) && rank == 1)
        return (struct cover){number_of_rows(draft), step};
    size = draft_size(draft, (size_t)(rank - 1 - axis));
    return (struct cover){size.text ? size : draft_first_size(draft),
                          formula_is_one(step) ? tile_along(draft, axis, name) : step};
}

static struct cover cover_along(struct draft *draft, int axis, int rank)
{
    struct formula one = formula_integer(draft->pool, 1);
    if (axis >= rank)
        return (struct cover){one, one};
    struct cover cover = checked_cover(draft, axis);
    draft->tracer.steps = 0;
    cover = cover.size.text ? cover : unchecked_cover(draft, axis, rank);
    if (cover.step.per)
        cover.size = formula_binary(draft->pool, cover.size, "*", *cover.step.per);
    cover.step.is_moving = false;
    return cover;
}

static size_t count_parameters(const struct symbols *symbols, struct formula formula)
{
    size_t count = 0;
    for (size_t i = 0; i < symbols->count; i++)
        count += symbols->items[i]->is_parameter && !symbols->items[i]->is_repeat &&
                 formula_mentions(formula, symbols->items[i]->name);
    return count;
}

/* In the order of trust. */
enum basis {
    BY_INDICES,
    BY_ADAPTED_LAUNCH,
    BY_LAUNCH
};

static enum basis find_grid(struct draft *draft, int axis, int rank, bool has_block)
{
    struct tracer *tracer = &draft->tracer;
    struct pool *pool = draft->pool;
    const struct symbols *symbols = &tracer->symbols;
    struct formula launched = trace_dimension(tracer, FOR_VALUE, tracer->target->caller,
                                              spans_get(tracer->target->launch, 0), axis);
    struct cover cover = cover_along(draft, axis, rank);
    struct formula indexed = formula_call(pool, "ceil_div", cover.size, cover.step);
    int64_t blocks, same, step;
    tracer->grid[axis] = indexed.text ? indexed : formula_integer(pool, 1);
    if (!has_block || !draft_trusts(draft, launched) ||
        !symbols_evaluate(symbols, launched, &blocks) || blocks < 1)
        return BY_INDICES;
    /* In k<4><<<(n + 1023) / 1024, 256>>>, only the indices tell how the grid follows the two. */
    if (symbols_evaluate(symbols, indexed, &same) && same == blocks &&
        count_parameters(symbols, indexed) > count_parameters(symbols, launched))
        return BY_ADAPTED_LAUNCH;
    const char *name;
    tracer->grid[axis] = launched;
    cover.step = step_of(draft, draft_index(draft, axis, &name), axis);
    cover.step.is_moving = false;
    if (symbols_has_parameter(symbols, launched) || !symbols_has_parameter(symbols, cover.step) ||
        draft_reaches(draft, "gridDim this_grid") || !symbols_evaluate(symbols, cover.step, &step))
        return BY_LAUNCH;
    /* Every config covers what <<<4096, 256>>> does. */
    cover.size = formula_binary(pool, launched, "*", formula_integer(pool, step));
    indexed = formula_call(pool, "ceil_div", cover.size, cover.step);
    tracer->grid[axis] = indexed.text ? indexed : launched;
    return BY_ADAPTED_LAUNCH;
}

static void add_sizes(struct draft *draft, const char *key, const struct formula *sizes,
                      const char *note)
{
    int rank = AXES;
    while (rank > 1 && formula_is_one(sizes[rank - 1]))
        rank--;
    const char *list = draft_formula(draft, sizes[0]);
    for (int axis = 1; axis < rank; axis++)
        list = pool_printf(draft->pool, "%s, %s", list, draft_formula(draft, sizes[axis]));
    struct draft_line line = {
        pool_printf(draft->pool, rank > 1 ? "\"%s\": [%s]" : "\"%s\": %s", key, list), note};
    POOL_ADD(draft->pool, draft->launch, line);
}

/* The extern __shared__ array that the kernel leads to; it has no name if there is none. */
static struct declarator dynamic_array(const struct draft *draft)
{
    struct span code = draft->tracer.outline->unit->code, body = draft->function->body;
    struct declarator found = {0};
    for (const struct lexeme *at = code.at; at < code.end; at++) {
        if (!lexeme_is(at, "__shared__") ||
            !(lexeme_is(at - 1, "extern") || lexeme_is(at - 2, "extern") ||
              lexeme_is(at + 1, "extern")))
            continue;
        struct declarators arrays = outline_declaration(
            draft->pool, (struct span){at, span_find((struct span){at, code.end}, ";")});
        if (!arrays.count || !arrays.items->name)
            continue;
        if (at >= body.at && at < body.end)
            return *arrays.items;
        if (draft_reaches(draft, "extern") && draft_reaches(draft, arrays.items->name->text))
            found = *arrays.items;
    }
    return found;
}

/* All that its indices span if they follow the problem, or else two elements for each thread. */
static struct formula guess_shared_bytes(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    struct pool *pool = draft->pool;
    struct declarator array = dynamic_array(draft);
    if (!array.name)
        return (struct formula){0};
    int64_t size =
        trace_size_of(tracer, lookup_declared_type(tracer->outline, tracer->target, &array));
    struct formula extent = access_of(tracer, array.name).extent;
    if (!extent.text || !extent.degree || !size)
        return formula_binary(pool, draft_threads(draft), "*",
                              formula_integer(pool, size > 4 ? 2 * size : SHARED_BYTES_PER_THREAD));
    struct formula bytes = formula_binary(pool, extent, "*", formula_integer(pool, size));
    /* As a count of this weight, it keeps the guessed sizes within 32 KiB. */
    POOL_ADD(pool, draft->counts, formula_binary(pool, bytes, "*", formula_integer(pool, 512)));
    return bytes;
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
        bytes = guess_shared_bytes(draft);
        note = DRAFT_GUESS "for the extern __shared__ array; give what your launch does";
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

void draft_launch(struct draft *draft, bool has_block)
{
    const struct lexeme *call = draft->tracer.target->call;
    const char *place = call ? draft_place(draft, call) : "";
    const char *notes[] = {
        [BY_INDICES] = DRAFT_GUESS "from the kernel's indices",
        [BY_ADAPTED_LAUNCH] = pool_printf(
            draft->pool, DRAFT_GUESS "to use the winner, launch like this at %s", place),
        [BY_LAUNCH] = pool_printf(draft->pool, "from the launch at %s", place)};
    enum basis least = BY_LAUNCH;
    int rank = draft_reaches(draft, "blockIdx this_grid") ? draft_rank(draft, "blockIdx") : 0;
    for (int axis = 0; axis < AXES; axis++) {
        enum basis basis = find_grid(draft, axis, rank, has_block);
        least = basis < least ? basis : least;
    }
    const char *block_note = has_block ? NULL : notes[BY_INDICES];
    const struct symbol *threads =
        symbols_named(&draft->tracer.symbols, draft->tracer.block[0].text);
    if (!rank && !draft_reaches(draft, "blockDim this_thread_block") && threads &&
        threads->is_parameter && !threads->is_macro)
        block_note = DRAFT_EDIT
            "the kernel reads neither blockIdx nor blockDim, so a smaller block would do less work";
    add_sizes(draft, "grid", draft->tracer.grid, notes[least]);
    add_sizes(draft, "block", draft->tracer.block, block_note);
    add_shared_bytes(draft);
}
