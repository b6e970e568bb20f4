/* Dependencies in the syntax that Make, Ninja and CMake share. */
#ifndef ISOTUNE_DEPFILE_H
#define ISOTUNE_DEPFILE_H

#include "common/base/json.h"

/*
 * `paths` is an array of strings, of which repeats count once. Each also gets an empty rule, so
 * that deleting a header does not stop Make. A line break in a path is ERR_INPUT.
 */
bool depfile_write(struct buf *out, const char *target, const cJSON *paths, struct err *err);

#endif
