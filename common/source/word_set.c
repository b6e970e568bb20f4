#include "common/source/word_set.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    FIRST_CAPACITY = 64
};

struct word {
    const char *start; /* NULL in an empty slot */
    size_t len;
};

/* The table's address is the seed, so that no file can be made of words that collide. */
static struct word *slot_of(const struct word_set *set, const char *start, size_t len)
{
    uint64_t hash = (uintptr_t)set->slots;
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ (unsigned char)start[i]) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t place = hash >> 32;; place++) {
        struct word *slot = &set->slots[place & (set->capacity - 1)];
        if (!slot->start || (slot->len == len && !memcmp(slot->start, start, len)))
            return slot;
    }
}

static void grow(struct word_set *set)
{
    struct word_set old = *set;
    set->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    set->slots = xcalloc(set->capacity, sizeof *set->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].start)
            *slot_of(set, old.slots[i].start, old.slots[i].len) = old.slots[i];
    free(old.slots);
}

bool word_set_add(struct word_set *set, const char *start, size_t len)
{
    if (4 * set->count >= set->capacity)
        grow(set);
    struct word *slot = slot_of(set, start, len);
    if (slot->start)
        return false;
    *slot = (struct word){start, len};
    set->count++;
    return true;
}

void word_set_add_all(struct word_set *set, const char *text)
{
    while (*text) {
        size_t len = *text == ' ' ? 0 : text_word_length(text);
        if (len)
            word_set_add(set, text, len);
        text += len ? len : 1;
    }
}

bool word_set_has(const struct word_set *set, const char *start, size_t len)
{
    return set->count && slot_of(set, start, len)->start;
}

bool word_set_can_paste(const struct word_set *set, const char *name)
{
    size_t len = strlen(name);
    bool *is_cut = xcalloc(len + 1, sizeof *is_cut); /* what lies before is made of pieces */
    is_cut[0] = true;
    for (size_t from = 0; from < len; from++) {
        size_t digits = strspn(name + from, "0123456789");
        for (size_t piece = 1; is_cut[from] && from + piece <= len && piece < len; piece++)
            is_cut[from + piece] |= piece <= digits || word_set_has(set, name + from, piece);
    }
    bool can = is_cut[len];
    free(is_cut);
    return can;
}

void word_set_clear(struct word_set *set)
{
    free(set->slots);
    *set = (struct word_set){0};
}
