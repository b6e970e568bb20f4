#include "daemon/api/devices.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/string_list.h"

struct device_list {
    struct device *items;
    size_t count;
};

static bool holds(const struct device_list *list, const struct device *device)
{
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i].uuid, device->uuid))
            return true;
    return false;
}

static const struct device *find(const struct device_list *all, const char *word)
{
    char *rest = NULL;
    unsigned long index = strtoul(word, &rest, 10);
    if (rest != word && !*rest)
        return index < all->count ? &all->items[index] : NULL;
    const struct device *found = NULL;
    for (size_t i = 0; i < all->count; i++) {
        if (strncmp(all->items[i].uuid, word, strlen(word)) != 0)
            continue;
        if (found)
            return NULL;
        found = &all->items[i];
    }
    return found;
}

/* As the driver reads it: an entry that names nothing hides all that follow. */
static struct device_list select_visible(const struct device_list *all, const char *visible)
{
    struct device_list chosen = {xcalloc(all->count + 1, sizeof *all->items), 0};
    for (; !visible && chosen.count < all->count; chosen.count++)
        chosen.items[chosen.count] = all->items[chosen.count];
    char *words = xstrdup(visible ? visible : ""), *rest = NULL;
    const struct device *device;
    for (char *word = strtok_r(words, ", ", &rest); word && (device = find(all, word));
         word = strtok_r(NULL, ", ", &rest))
        if (!holds(&chosen, device))
            chosen.items[chosen.count++] = *device;
    free(words);
    return chosen;
}

/* For a probe that saw only the client's instances, among which the daemon's numbers mean nothing.
 */
static struct device_list select_named(const struct device_list *all, const char *names)
{
    struct device_list chosen = {xcalloc(all->count + 1, sizeof *all->items), 0};
    struct string_list words = {0};
    string_list_split(&words, names, ", ");
    for (size_t i = 0; i < words.count; i++) {
        const struct device *device =
            strchr(words.items[i], '-') ? find(all, words.items[i]) : NULL;
        if (device && !holds(&chosen, device))
            chosen.items[chosen.count++] = *device;
    }
    string_list_clear(&words);
    return chosen;
}

bool devices_name_mig(const char *list)
{
    return list && strstr(list, "MIG-");
}

static int by_bus(const void *a, const void *b)
{
    return strcmp(((const struct device *)a)->pci, ((const struct device *)b)->pci);
}

struct device *devices_choose(const cJSON *listed, const struct device_wish *wish, size_t *count)
{
    struct device_list all = {xcalloc((size_t)cJSON_GetArraySize(listed) + 1, sizeof *all.items),
                              0};
    const cJSON *json;
    cJSON_ArrayForEach (json, listed)
        device_from_json(json, &all.items[all.count++]);
    struct device_list allowed = wish->allowed && devices_name_mig(wish->visible)
                                     ? select_named(&all, wish->allowed)
                                     : select_visible(&all, wish->allowed);
    if (wish->by_pci)
        qsort(all.items, all.count, sizeof *all.items, by_bus);
    struct device_list visible = select_visible(&all, wish->visible);

    *count = 0;
    for (size_t i = 0; i < visible.count; i++) {
        const struct device *device = &visible.items[i], *first = visible.items;
        if (holds(&allowed, device) && (!wish->model || strcasestr(device->name, wish->model)) &&
            (!*count ||
             (!strcmp(device->name, first->name) && device->sm_count == first->sm_count)))
            visible.items[(*count)++] = *device;
    }
    free(all.items);
    free(allowed.items);
    return visible.items;
}
