/* The order of a lock file's entries: by job name, device model and problem. */
#ifndef ISOTUNE_LOCK_ORDER_H
#define ISOTUNE_LOCK_ORDER_H

#include "common/base/json.h"

/* An entry with the text that identifies it, and its place before sorting. */
struct keyed {
    const cJSON *entry;
    char *key;
    size_t place;
};

/* The caller frees it. */
char *lock_key(const char *name, const char *device, const cJSON *problem);
/* Entries with one key keep their order. The caller frees the array and each key. */
struct keyed *lock_sort(const cJSON *entries, size_t *count);
/* The first that does not sort before `key`, or `count`. */
size_t lock_first_from(const struct keyed *sorted, size_t count, const char *key);

#endif
