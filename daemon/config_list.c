#include "daemon/config_list.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"

void config_list_add(struct config_list *list, const struct job *job, const uint32_t *config)
{
    list->items = xreallocarray(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = config_copy(job, config);
}

bool config_list_has(const struct config_list *list, const struct job *job, const uint32_t *config)
{
    for (size_t i = 0; i < list->count; i++)
        if (config_same(job, list->items[i], config))
            return true;
    return false;
}

void config_list_clear(struct config_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct config_list){0};
}
