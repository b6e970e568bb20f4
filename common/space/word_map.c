#include "common/space/word_map.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/base/rng.h"

static size_t slot_of(const struct word_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, slot = rng_mix(key) & mask;
    while (map->values[slot] && map->keys[slot] != key)
        slot = (slot + 1) & mask;
    return slot;
}

static void grow(struct word_map *map)
{
    struct word_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->keys = xcalloc(map->capacity, sizeof *map->keys);
    map->values = xcalloc(map->capacity, sizeof *map->values);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.values[i])
            continue;
        size_t slot = slot_of(map, old.keys[i]);
        map->keys[slot] = old.keys[i];
        map->values[slot] = old.values[i];
    }
    word_map_clear(&old);
}

uint32_t word_map_get(const struct word_map *map, uint64_t key)
{
    return map->capacity ? map->values[slot_of(map, key)] : 0;
}

void word_map_put(struct word_map *map, uint64_t key, uint32_t value)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    size_t slot = slot_of(map, key);
    map->count += !map->values[slot];
    map->keys[slot] = key;
    map->values[slot] = value;
}

void word_map_clear(struct word_map *map)
{
    free(map->keys);
    free(map->values);
    *map = (struct word_map){0};
}
