#include "client/init/symbols.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/init/naming.h"
#include "common/base/mem.h"
#include "common/job/device.h"

enum {
    WARP = 32,
    USUAL_ELEMENTS = 1 << 24,
    LEAST_SIZE = 32
};

/* They mean something else in an expression. */
#define RESERVED                                                                                   \
    "i in is or and not if else for lambda None True False null min max abs len sum pow range "    \
    "list any all str round ceil floor log exp device math defined"

struct symbol *symbols_named(const struct symbols *symbols, const char *name)
{
    for (size_t i = 0; name && i < symbols->count; i++)
        if (strcmp(symbols->items[i]->name, name) == 0)
            return symbols->items[i];
    return NULL;
}

struct symbol *symbols_find(const struct symbols *symbols, const struct lexeme *origin,
                            const char *member)
{
    for (size_t i = 0; origin && i < symbols->count; i++)
        if (symbols->items[i]->origin == origin && strcmp(symbols->items[i]->member, member) == 0)
            return symbols->items[i];
    return NULL;
}

static const char *in_capitals(struct pool *pool, const char *name)
{
    struct buf text = {0};
    for (const char *c = name; *c && text.len < 100; c++)
        buf_printf(&text, "%s%c",
                   c > name && islower((unsigned char)c[-1]) && isupper((unsigned char)*c) ? "_"
                                                                                           : "",
                   toupper((unsigned char)*c));
    return pool_keep(pool, buf_take(&text));
}

/* A parameter becomes a macro, which would replace any word of the source that is spelled alike. */
static const char *free_name(const struct symbols *symbols, const char *wanted, bool is_parameter)
{
    struct pool *pool = &symbols->unit->pool;
    const char *stem =
        is_parameter ? in_capitals(pool, wanted) : pool_printf(pool, "%.100s", wanted);
    for (int attempt = 1;; attempt++) {
        const char *name = attempt == 1 ? stem
                           : attempt == 2 && is_parameter
                               ? pool_printf(pool, "TUNED_%s", stem)
                               : pool_printf(pool, "%s_%d", stem, attempt);
        if (!symbols_named(symbols, name) && !lexeme_is(&(struct lexeme){.text = name}, RESERVED) &&
            (!is_parameter || numbering_find(&symbols->unit->words, name) == NUMBERING_ABSENT))
            return name;
    }
}

struct symbol *symbols_add(struct symbols *symbols, struct symbol symbol, const char *wanted)
{
    struct pool *pool = &symbols->unit->pool;
    symbol.name = symbol.name ? symbol.name : free_name(symbols, wanted, symbol.is_parameter);
    symbol.member = symbol.member ? symbol.member : "";
    POOL_ADD(pool, *symbols, pool_keep(pool, xmemdup(&symbol, sizeof symbol)));
    return symbols->items[symbols->count - 1];
}

bool symbols_has_parameter(const struct symbols *symbols, struct formula formula)
{
    for (size_t i = 0; i < symbols->count; i++)
        if (symbols->items[i]->is_parameter && formula_mentions(formula, symbols->items[i]->name))
            return true;
    return false;
}

bool symbols_evaluate(const struct symbols *symbols, struct formula formula, int64_t *out)
{
    struct scope *scope = scope_new();
    struct device device;
    device_nominal(&device);
    device_add_to_scope(&device, scope);
    for (size_t i = 0; i < symbols->count; i++) {
        if (symbols->items[i]->is_repeat || !formula_evaluate(symbols->items[i]->value, scope, out))
            continue;
        struct value value = value_of_int(*out);
        scope_add_constant(scope, symbols->items[i]->name, &value);
    }
    bool ok = formula_evaluate(formula.text, scope, out);
    scope_free(scope);
    return ok;
}

/* Returns the largest count. */
static int64_t set_sizes(struct symbols *symbols, int64_t size, const struct formula *counts,
                         size_t count)
{
    int64_t most = 0, elements;
    for (size_t i = 0; i < symbols->count; i++)
        if (symbols->items[i]->is_size)
            symbols->items[i]->value = formula_integer(&symbols->unit->pool, size).text;
    for (size_t i = 0; i < count; i++)
        if (symbols_evaluate(symbols, counts[i], &elements) && elements > most)
            most = elements;
    return most;
}

void symbols_choose_sizes(struct symbols *symbols, const struct formula *counts, size_t count)
{
    /* The work may be the product of them all, even where no buffer is. */
    static const int64_t LARGEST[] = {USUAL_ELEMENTS, USUAL_ELEMENTS, 4096, 1024};
    size_t sizes = 0;
    for (size_t i = 0; i < symbols->count; i++)
        sizes += symbols->items[i]->is_size && sizes + 1 < COUNT_OF(LARGEST);
    int64_t least = set_sizes(symbols, LEAST_SIZE, counts, count), size = LARGEST[sizes];
    while (set_sizes(symbols, size, counts, count) >
           (least > USUAL_ELEMENTS ? least : USUAL_ELEMENTS))
        size /= 2;
}

const char *symbol_values(struct pool *pool, const struct symbol *parameter)
{
    int64_t usual = strtoll(parameter->value, NULL, 10), low = usual, high = usual;
    if (parameter->values)
        return parameter->values;
    if (parameter->is_flag || usual == 0)
        return usual == 0 || usual == 1 ? "0, 1" : parameter->value;
    if (usual < 0 || usual > INT32_MAX)
        return parameter->value;
    bool is_threads = (parameter->is_block || name_means(parameter->name, MEANS_THREADS)) &&
                      usual >= (parameter->is_block ? WARP : 2 * WARP) && usual <= MAX_THREADS;
    while (low % 2 == 0 && (is_threads ? low % (2 * WARP) == 0 : 4 * low > usual))
        low /= 2;
    while (is_threads ? 2 * high <= MAX_THREADS : high < 4 * usual || high < 8)
        high *= 2;
    const char *list = formula_integer(pool, low).text;
    for (low *= 2; low <= high; low *= 2)
        list = pool_printf(pool, "%s, %" PRId64, list, low);
    return list;
}
