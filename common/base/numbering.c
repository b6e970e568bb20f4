#include "common/base/numbering.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

struct numbered {
    const char *text;
    size_t number;
    char copy[];
};

static int compare_numbered(const void *a, const void *b)
{
    return strcmp(((const struct numbered *)a)->text, ((const struct numbered *)b)->text);
}

size_t numbering_find(const struct numbering *numbering, const char *text)
{
    struct numbered wanted = {.text = text};
    struct numbered *const *found = tfind(&wanted, &numbering->tree, compare_numbered);
    return found ? (*found)->number : NUMBERING_ABSENT;
}

bool numbering_add(struct numbering *numbering, const char *text, size_t *number)
{
    size_t known = numbering_find(numbering, text), size = strlen(text) + 1;
    if (number)
        *number = known == NUMBERING_ABSENT ? numbering->count : known;
    if (known != NUMBERING_ABSENT)
        return false;
    struct numbered *added = xcalloc(1, sizeof *added + size);
    added->text = memcpy(added->copy, text, size);
    added->number = numbering->count++;
    xcheck(tsearch(added, &numbering->tree, compare_numbered));
    return true;
}

bool numbering_add_json(struct numbering *numbering, const cJSON *json, size_t *number)
{
    char *text = json_print(json, JSON_CANONICAL);
    bool is_new = numbering_add(numbering, text, number);
    free(text);
    return is_new;
}

size_t numbering_find_json(const struct numbering *numbering, const cJSON *json)
{
    char *text = json_print(json, JSON_CANONICAL);
    size_t number = numbering_find(numbering, text);
    free(text);
    return number;
}

void numbering_clear(struct numbering *numbering)
{
    tdestroy(numbering->tree, free);
    *numbering = (struct numbering){0};
}
