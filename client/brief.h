/* Configs for a screen of 80 columns. One with many parameters is shown by how it differs. */
#ifndef ISOTUNE_BRIEF_H
#define ISOTUNE_BRIEF_H

#include "common/base/json.h"

struct brief {
    const cJSON *usual;     /* the default config, or NULL */
    const cJSON *other;     /* a config that the reader has seen, or NULL */
    const char *other_name; /* such as "the winner" */
    int lines;              /* the most that a wide config may take; the rest is only counted */
    const char *tail;       /* a remark to follow it, beginning with a space; or NULL */
};

bool brief_is_wide(const cJSON *config);
/*
 * Appends "A=1,B=2", or for a wide config "the default with A=1", by whichever of the two it is
 * nearer to. Further lines are indented to where it began. Returns whether a value was left out.
 */
bool brief_write(struct buf *out, const cJSON *config, struct brief brief);
/* Appends a remark that begins with a space, on a line of its own if this one has no room. */
void brief_remark(struct buf *out, const char *remark, size_t indent);

#endif
