/* Numbers distinct texts from 0, in order of appearance. Each call takes logarithmic time. */
#ifndef ISOTUNE_NUMBERING_H
#define ISOTUNE_NUMBERING_H

#include <stddef.h>

#include "common/base/json.h"

#define NUMBERING_ABSENT SIZE_MAX

/* Zero-initialise it. */
struct numbering {
    void *tree;
    size_t count;
};

/* True if the text is new, and then it is copied. `number` gets its number, and may be NULL. */
bool numbering_add(struct numbering *numbering, const char *text, size_t *number);
/* The text's number, or NUMBERING_ABSENT. */
size_t numbering_find(const struct numbering *numbering, const char *text);
/* The same, for the canonical text of `json`. */
bool numbering_add_json(struct numbering *numbering, const cJSON *json, size_t *number);
size_t numbering_find_json(const struct numbering *numbering, const cJSON *json);
void numbering_clear(struct numbering *numbering);

#endif
