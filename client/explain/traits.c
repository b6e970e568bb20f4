#include "client/explain/traits.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_ITEMS = 8, /* of one list */
    MAX_FACTORS = 24,
    MAX_LEVEL_PAIRS = 4096
};

struct cell {
    const struct value *value;
    size_t row;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_number(const struct value *value)
{
    return value->kind == VALUE_BOOL || value->kind == VALUE_INT || value->kind == VALUE_FLOAT;
}

static long double number_of(const struct value *value)
{
    return value->kind == VALUE_FLOAT ? value->real : (long double)value->integer;
}

static int compare_values(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_INT && b->kind == VALUE_INT)
        return ORDER(a->integer, b->integer);
    if (is_number(a) && is_number(b))
        return ORDER(number_of(a), number_of(b));
    if (a->kind != b->kind || a->kind == VALUE_NULL)
        return ORDER(a->kind, b->kind);
    if (a->kind == VALUE_STRING)
        return strcmp(a->string, b->string);
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        int order = compare_values(&a->items[i], &b->items[i]);
        if (order)
            return order;
    }
    return ORDER(a->count, b->count);
}

static int compare_cells(const void *a, const void *b)
{
    return compare_values(((const struct cell *)a)->value, ((const struct cell *)b)->value);
}

/* Sets the trait's levels, and for each cell `level_of[its row]`. */
static void rank(struct trait *trait, struct cell *cells, size_t count, uint32_t *level_of)
{
    qsort(cells, count, sizeof *cells, compare_cells);
    trait->levels = xcalloc(count + 1, sizeof *trait->levels);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_cells(&cells[i - 1], &cells[i]) != 0)
            trait->levels[trait->level_count++] = value_copy(cells[i].value);
        level_of[cells[i].row] = (uint32_t)trait->level_count - 1;
    }
    trait->levels = xreallocarray(trait->levels, trait->level_count + 1, sizeof *trait->levels);
}

/* Takes `text`. Pointers to earlier traits become invalid. */
static struct trait *add(struct traits *traits, enum trait_kind kind, char *text)
{
    traits->items = xreallocarray(traits->items, traits->count + 1, sizeof *traits->items);
    struct trait *trait = &traits->items[traits->count++];
    *trait = (struct trait){.text = text, .kind = kind};
    trait->level_of = xcalloc(traits->row_count + 1, sizeof *trait->level_of);
    return trait;
}

/*
 * Decides which comparisons a trait allows. It looks at untried values too, since a rule that is
 * pasted into the job's constraints must work for all of them.
 */
static void classify(struct trait *trait, const struct parameter *parameter, size_t item)
{
    trait->ordered = trait->boolean = trait->factor = true;
    for (size_t i = 0; i < parameter->total; i++) {
        const struct value *value = &parameter->values[i];
        value = trait->kind == TRAIT_ITEM ? &value->items[item] : value;
        trait->ordered &= value->kind == VALUE_INT || value->kind == VALUE_FLOAT;
        trait->boolean &= value->kind == VALUE_BOOL;
        trait->factor &=
            value->kind == VALUE_INT && value->integer > 0 && value->integer <= INT32_MAX;
    }
}

static void add_parameter(struct traits *traits, const struct parameter *parameter,
                          const cJSON *const *records)
{
    struct trait *trait = add(traits, TRAIT_PARAMETER, xstrdup(parameter->name));
    struct value *values = xcalloc(traits->row_count + 1, sizeof *values);
    struct cell *cells = xcalloc(traits->row_count + 1, sizeof *cells);
    for (size_t row = 0; row < traits->row_count; row++) {
        const cJSON *node = json_get(json_get(records[row], "config"), parameter->name);
        struct err err;
        if (!node || !value_from_json(node, &values[row], &err))
            values[row] = (struct value){0};
        cells[row] = (struct cell){&values[row], row};
    }
    classify(trait, parameter, 0);
    rank(trait, cells, traits->row_count, trait->level_of);
    for (size_t row = 0; row < traits->row_count; row++)
        value_clear(&values[row]);
    free(values);
    free(cells);
}

static size_t shortest_list(const struct value *values, size_t count, size_t shortest)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = values[i].kind == VALUE_LIST ? values[i].count : 0;
        shortest = length < shortest ? length : shortest;
    }
    return shortest;
}

static void add_items(struct traits *traits, const struct parameter *parameter, size_t index)
{
    const struct trait whole = traits->items[index];
    size_t length = shortest_list(parameter->values, parameter->total, MAX_ITEMS);
    length = shortest_list(whole.levels, whole.level_count, length);
    struct cell *cells = xcalloc(traits->row_count + 1, sizeof *cells);
    for (size_t item = 0; item < length; item++) {
        struct trait *trait = add(traits, TRAIT_ITEM, xasprintf("%s[%zu]", whole.text, item));
        for (size_t row = 0; row < traits->row_count; row++)
            cells[row] = (struct cell){&whole.levels[whole.level_of[row]].items[item], row};
        classify(trait, parameter, item);
        rank(trait, cells, traits->row_count, trait->level_of);
    }
    free(cells);
}

static void add_product(struct traits *traits, struct trait a, struct trait b)
{
    size_t pairs = a.level_count * b.level_count, seen = 0;
    if (pairs > MAX_LEVEL_PAIRS)
        return;
    struct trait *trait = add(traits, TRAIT_PRODUCT, xasprintf("%s * %s", a.text, b.text));
    struct value *products = xcalloc(pairs, sizeof *products);
    struct cell *cells = xcalloc(pairs, sizeof *cells);
    uint32_t *level_of_pair = xcalloc(pairs, sizeof *level_of_pair);
    trait->ordered = true;
    for (size_t row = 0; row < traits->row_count; row++) {
        size_t pair = a.level_of[row] * b.level_count + b.level_of[row];
        trait->level_of[row] = (uint32_t)pair;
        if (products[pair].kind == VALUE_INT)
            continue;
        products[pair] =
            value_of_int(a.levels[a.level_of[row]].integer * b.levels[b.level_of[row]].integer);
        cells[seen++] = (struct cell){&products[pair], pair};
    }
    rank(trait, cells, seen, level_of_pair);
    for (size_t row = 0; row < traits->row_count; row++)
        trait->level_of[row] = level_of_pair[trait->level_of[row]];
    free(products);
    free(cells);
    free(level_of_pair);
}

static bool can_multiply(const struct trait *trait)
{
    bool can = trait->factor && trait->level_count > 1;
    for (size_t i = 0; can && i < trait->level_count; i++)
        can = trait->levels[i].kind == VALUE_INT &&
              llabs((long long)trait->levels[i].integer) <= INT32_MAX;
    return can;
}

void traits_init(struct traits *traits, const struct job *job, const cJSON *const *records,
                 size_t row_count)
{
    *traits = (struct traits){.row_count = row_count};
    for (size_t i = 0; i < job->parameter_count; i++)
        add_parameter(traits, &job->parameters[i], records);
    for (size_t i = 0; i < job->parameter_count; i++)
        add_items(traits, &job->parameters[i], i);
    size_t factors[MAX_FACTORS], count = 0;
    for (size_t i = 0; i < traits->count && count < MAX_FACTORS; i++)
        if (can_multiply(&traits->items[i]))
            factors[count++] = i;
    for (size_t a = 0; a < count; a++)
        for (size_t b = a + 1; b < count; b++)
            add_product(traits, traits->items[factors[a]], traits->items[factors[b]]);
}

void traits_clear(struct traits *traits)
{
    for (struct trait *trait = traits->items; traits->count > 0; trait++, traits->count--) {
        for (size_t i = 0; i < trait->level_count; i++)
            value_clear(&trait->levels[i]);
        free(trait->levels);
        free(trait->level_of);
        free(trait->text);
    }
    free(traits->items);
    traits->items = NULL;
}
