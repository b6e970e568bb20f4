/* A growing list of strings that it owns. */
#ifndef ISOTUNE_STRING_LIST_H
#define ISOTUNE_STRING_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Zero-initialise it. Once it has any items, a NULL follows them, as in an argv. */
struct string_list {
    char **items;
    size_t count;
};

void string_list_add(struct string_list *list, const char *text);
void string_list_printf(struct string_list *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds each non-empty part of `text`, which may be NULL. */
void string_list_split(struct string_list *list, const char *text, const char *separators);
bool string_list_has(const struct string_list *list, const char *text);
void string_list_clear(struct string_list *list);

#endif
