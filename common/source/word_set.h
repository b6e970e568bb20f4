/* A set of words that lie in texts, which must outlive it. */
#ifndef ISOTUNE_SOURCE_WORD_SET_H
#define ISOTUNE_SOURCE_WORD_SET_H

#include <stdbool.h>
#include <stddef.h>

/* Zero-initialise it. */
struct word_set {
    struct word *slots;
    size_t count, capacity;
};

/* False if it was there already. */
bool word_set_add(struct word_set *set, const char *start, size_t len);
/* Adds each run of letters, digits and underscores, be it in code, a comment or a string. */
void word_set_add_all(struct word_set *set, const char *text);
bool word_set_has(const struct word_set *set, const char *start, size_t len);
/* Whether `name` can be cut into two or more pieces, each of them a word of the set or digits. */
bool word_set_can_paste(const struct word_set *set, const char *name);
void word_set_clear(struct word_set *set);

#endif
