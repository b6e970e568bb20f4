/* A hash table from 64-bit words to 32-bit words. Zero-initialise it. */
#ifndef ISOTUNE_WORD_MAP_H
#define ISOTUNE_WORD_MAP_H

#include <stddef.h>
#include <stdint.h>

enum {
    WORD_MAP_BYTES_EACH = 32 /* at most, with its share of the free slots */
};

struct word_map {
    uint64_t *keys;
    uint32_t *values; /* 0 marks a free slot */
    size_t count, capacity;
};

/* 0 if the key is absent. */
uint32_t word_map_get(const struct word_map *map, uint64_t key);
/* `value` is not 0. */
void word_map_put(struct word_map *map, uint64_t key, uint32_t value);
void word_map_clear(struct word_map *map);

#endif
