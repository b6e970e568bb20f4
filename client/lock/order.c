#include "client/lock/order.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static void write_text(struct buf *out, const char *text)
{
    cJSON *node = cJSON_CreateStringReference(text);
    json_write(out, node, JSON_CANONICAL);
    cJSON_Delete(node);
}

char *lock_key(const char *name, const char *device, const cJSON *problem)
{
    struct buf key = {0};
    write_text(&key, name);
    write_text(&key, device);
    json_write(&key, problem, JSON_CANONICAL);
    return buf_take(&key);
}

static int compare_keyed(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    int order = strverscmp(a->key, b->key); /* so that 512 comes before 1024 */
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

struct keyed *lock_sort(const cJSON *entries, size_t *count)
{
    struct keyed *sorted = xcalloc((size_t)cJSON_GetArraySize(entries) + 1, sizeof *sorted);
    const cJSON *entry;
    *count = 0;
    cJSON_ArrayForEach (entry, entries) {
        char *key = lock_key(json_string(entry, "name", ""),
                             json_string(json_get(entry, "device"), "name", ""),
                             json_get(entry, "problem"));
        sorted[*count] = (struct keyed){entry, key, *count};
        ++*count;
    }
    qsort(sorted, *count, sizeof *sorted, compare_keyed);
    return sorted;
}

size_t lock_first_from(const struct keyed *sorted, size_t count, const char *key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strverscmp(sorted[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
