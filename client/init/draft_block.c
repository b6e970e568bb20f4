/* A kernel's block: from a launch in the source, or else from what the kernel assumes. */
#include "client/init/draft.h"

#include <ctype.h>
#include <string.h>

#include "client/init/naming.h"

static bool is_thread(const struct draft *draft, struct span text, int axis)
{
    return trace_is_builtin(&draft->tracer, draft->tracer.target, text, "threadIdx", axis);
}

/* Whether the thread's number is the whole term before this operator. */
static bool follows_thread(const struct draft *draft, const struct lexeme *sign, int axis,
                           const char *before)
{
    const struct lexeme *start = sign - (lexeme_is(sign - 2, ".") ? 3 : 1);
    return lexeme_is(start - 1, before) && is_thread(draft, (struct span){start, sign}, axis);
}

/* The dimension that the array's first use fills with one element for each thread. */
static struct span side_of_array(const struct draft *draft, const struct declarator *array,
                                 int axis)
{
    const struct lexeme *use = draft->function->body.at;
    for (; use < draft->function->body.end; use++) {
        if (lexeme_is(use, "< >=") && follows_thread(draft, use, axis, "( && ||"))
            return (struct span){0};
        if (use > array->name && lexeme_is(use, array->name->text))
            break;
    }
    use++;
    for (const struct lexeme *at = array->dimensions.at;
         at < array->dimensions.end && lexeme_is(use, "[");
         at = lexeme_after(at), use = lexeme_after(use)) {
        struct span side = span_inside(at), index = span_inside(use);
        /* Both may have room for a halo, and the array for padding. */
        if (lexeme_is_word(side.at) && lexeme_is(side.at + 1, "+")) {
            side.end = side.at + 1;
            index.end = span_find(index, "+");
        }
        if (is_thread(draft, index, axis))
            return side;
    }
    return (struct span){0};
}

/* Sets the room along that axis, and returns it if it is a name for the block's very size. */
static struct formula shared_side(struct draft *draft, int axis)
{
    struct span body = draft->function->body;
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        if (!lexeme_is(at, "__shared__") || !trace_step(&draft->tracer))
            continue;
        struct declarators arrays = outline_declaration(
            draft->pool, (struct span){at, span_find((struct span){at, body.end}, ";")});
        for (size_t i = 0; i < arrays.count && arrays.items[i].name; i++) {
            struct span side = side_of_array(draft, &arrays.items[i], axis);
            draft->room[axis] = trace(&draft->tracer, FOR_VALUE, draft->tracer.target, side);
            if (draft->room[axis].text)
                return side.end - side.at == 1 && lexeme_is_word(side.at) &&
                               !strcasestr(side.at->text, "max")
                           ? draft->room[axis]
                           : (struct formula){0};
        }
    }
    return (struct formula){0};
}

/* The step of a loop that the threads share: i = threadIdx.x; i += STEP, or threadIdx.x + i. */
static struct formula shared_loop_step(struct draft *draft, int axis)
{
    struct span body = draft->function->body;
    for (const struct lexeme *at = body.at; at < body.end; at++) {
        if (!lexeme_is(at, "+=") || !lexeme_is(at - 2, ";") || !lexeme_is(at + 2, ")") ||
            lexeme_is(at + 1, "1") || !trace_step(&draft->tracer))
            continue;
        bool is_shared = is_thread(draft, (struct span){at - 1, at}, axis);
        for (const struct lexeme *use = at + 3; !is_shared && use < body.end; use++)
            is_shared = lexeme_is(use, at[-1].text) && lexeme_is(use - 1, "+") &&
                        lexeme_is(use + 1, "] )") && follows_thread(draft, use - 1, axis, "[ (");
        if (is_shared)
            return trace(&draft->tracer, FOR_VALUE, draft->tracer.target,
                         (struct span){at + 1, at + 2});
    }
    return (struct formula){0};
}

/* A launch that has its own number or variable for the side of a shared array follows that side. */
static void tie_to_side(struct draft *draft, int axis)
{
    struct symbols *symbols = &draft->tracer.symbols;
    struct formula side = shared_side(draft, axis), *block = &draft->tracer.block[axis];
    struct symbol *variable = symbols_named(symbols, block->text);
    int64_t same;
    if (!side.text ||
        !symbols_evaluate(symbols, formula_binary(draft->pool, *block, "==", side), &same) ||
        !same || strcmp(block->text, side.text) == 0 ||
        (block->degree && (!variable || variable->is_macro)))
        return;
    if (variable)
        variable->tied_to = side;
    *block = side;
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
    const char *wanted =
        is_only ? "BLOCK" : pool_printf(draft->pool, "BLOCK_%s", name_of_axis(axis));
    struct symbol symbol = {origin, name_of_axis(axis), .value = value, .is_parameter = true,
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
    bool is_only = formula_is_one(tracer->block[1]) && formula_is_one(tracer->block[2]),
         has_parameter = false;
    for (int axis = 0; axis < AXES; axis++) {
        tie_to_side(draft, axis);
        has_parameter |= symbols_has_parameter(&tracer->symbols, tracer->block[axis]);
    }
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
    struct span index = draft_index(draft, axis, &name);
    struct symbol *threads = parameter_meaning(draft, MEANS_THREADS, NULL);
    const struct symbol *tile = parameter_meaning(draft, MEANS_TILE, NULL);
    struct formula side = shared_side(draft, axis);
    for (size_t i = 0; i < tracer->symbols.count; i++) {
        struct symbol *own = tracer->symbols.items[i];
        if (own->is_macro && name_means(own->name, MEANS_THREADS) &&
            tolower((unsigned char)own->name[strlen(own->name) - 1]) == 'x' + axis) {
            own->value = own->is_guess && !is_only ? (axis < 2 ? "16" : "2") : own->value;
            return formula_name(own->name);
        }
    }
    if (threads && is_squared(draft->function->body, threads->name)) {
        side = formula_name(threads->name);
        threads->value = threads->is_guess ? "16" : threads->value;
        return is_only ? formula_binary(draft->pool, side, "*", side) : side;
    }
    if (threads && is_only)
        return formula_name(threads->name);
    if (side.text || name_find_builtin(draft->function->body, "blockDim", axis))
        return side;
    struct formula step = shared_loop_step(draft, axis);
    if (step.text)
        return step;
    tracer->axis = axis;
    step = trace(tracer, FOR_STEP, tracer->target, index);
    step.is_moving = false;
    if (step.text && !step.per && !formula_is_one(step) &&
        name_find_builtin(index, "threadIdx", axis))
        return step;
    return formula_name(is_only ? NULL : threads ? threads->name : tile ? tile->name : NULL);
}

static void block_from_kernel(struct draft *draft)
{
    struct tracer *tracer = &draft->tracer;
    int rank = draft_rank(draft, "threadIdx");
    for (int axis = 0; axis < AXES; axis++) {
        struct formula *block = &tracer->block[axis];
        *block =
            axis < rank ? compiled_block(draft, axis, rank == 1) : formula_integer(draft->pool, 1);
        const char *usual = rank == 1 ? "256" : rank == 2 ? "16" : "8";
        int64_t room;
        if (formula_is_integer(draft->room[axis], &room) && room > 0 &&
            (rank == 1 ? room <= MAX_THREADS : room <= 16))
            usual = draft->room[axis].text;
        if (!block->text)
            *block = block_parameter(draft, axis, rank == 1, usual, NULL);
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
        first->is_block = formula_is_one(tracer->block[1]) && formula_is_one(tracer->block[2]);
}

bool draft_block(struct draft *draft)
{
    bool is_launched = block_from_launch(draft);
    if (!is_launched)
        block_from_kernel(draft);
    fit_block(draft);
    return is_launched;
}
