/* Which function of a source a job is to be for. */
#ifndef ISOTUNE_INIT_CHOICE_H
#define ISOTUNE_INIT_CHOICE_H

#include "client/init/outline.h"
#include "common/base/json.h"

/*
 * `wanted` is NAME or NAME:LINE, or NULL for the only kernel, else the only launcher or C function.
 * If that is not one function, it returns NULL with ERR_INPUT, and adds those that there are to
 * `choices` as {"name", "kind", "file", "line"}.
 */
const struct definition *choice_make(const struct outline *outline, const char *wanted,
                                     bool is_cuda, cJSON *choices, struct err *err);

#endif
