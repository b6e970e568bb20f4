/* Comparing an output whose order is free, in host memory. Every repro has a copy of this file. */
#ifndef ISOTUNE_MULTISET_H
#define ISOTUNE_MULTISET_H

#include <stdlib.h>

#include "worker/run/task.h"

struct multiset_item {
    word rank, offset;
};

/* Rises with the value. Unwritten floats come last, after the other NaNs. */
static inline word multiset_rank(struct element_format format, word bits, word poison)
{
    if (format.kind != ELEMENT_FLOAT)
        return integer_rank(format, bits);
    double number = element_decode_float(format, bits);
    if (isnan(number))
        return ~0ULL - (bits != poison);
    word size = element_bits_of(fabs(number));
    return number < 0 ? (1ULL << 63) - size : (1ULL << 63) + size;
}

static inline int multiset_order(const void *a, const void *b)
{
    word x = ((const struct multiset_item *)a)->rank, y = ((const struct multiset_item *)b)->rank;
    return (x > y) - (x < y);
}

/* The elements at `address`, least first. The caller frees them. */
static inline struct multiset_item *multiset_sorted(const struct task *task, word address)
{
    size_t size = (size_t)task->format.bytes, count = task->bytes / size;
    struct multiset_item *items = calloc(count + 1, sizeof *items);
    if (!items)
        abort();
    for (size_t i = 0; i < count; i++) {
        word bits = element_read(task->format.bytes, address + i * size);
        items[i] = (struct multiset_item){
            multiset_rank(task->format, bits, task_pattern_at(task, 0)), i * size};
    }
    qsort(items, count, sizeof *items, multiset_order);
    return items;
}

/*
 * A TASK_COMPARE in which each element of the target needs a close one of its own, anywhere in the
 * source. It finds those that are left over. In sorted lists, pairing greedily pairs the most.
 */
static inline void multiset_compare(const struct task *task, struct finding *found)
{
    struct element_format format = task->format;
    struct multiset_item *got = multiset_sorted(task, task->target);
    struct multiset_item *expected = multiset_sorted(task, task->source);
    size_t count = task->bytes / (size_t)format.bytes;
    word poison = task_pattern_at(task, 0);
    struct finding in_order = {0};
    for (size_t i = 0; i < count; i++) {
        word own = element_read(format.bytes, task->target + got[i].offset);
        word other = element_read(format.bytes, task->source + expected[i].offset);
        if (!element_is_close(task->format, task->tolerance, own, other, poison))
            task_note_difference(task, own, other, poison, &in_order);
    }
    for (size_t i = 0, j = 0; i < count || j < count;) {
        word own = i < count ? element_read(format.bytes, task->target + got[i].offset) : 0;
        word other = j < count ? element_read(format.bytes, task->source + expected[j].offset) : 0;
        if (i < count && j < count &&
            element_is_close(task->format, task->tolerance, own, other, poison)) {
            i++, j++;
        } else if (i < count && (j == count || got[i].rank < expected[j].rank)) {
            found->inexcusable += !element_is_excusable(format, own, own, poison);
            found->count++;
            word inverted = ~got[i++].offset;
            found->first_inverted =
                inverted > found->first_inverted ? inverted : found->first_inverted;
        } else {
            found->inexcusable += !element_is_excusable(format, other, other, poison);
            found->filled += other == poison;
            j++;
        }
    }
    found->atol_bits = in_order.atol_bits;
    free(got);
    free(expected);
}

#endif
