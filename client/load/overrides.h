/* What the command line changes in a job before it is parsed (docs/workloads.md has the rules). */
#ifndef ISOTUNE_OVERRIDES_H
#define ISOTUNE_OVERRIDES_H

#include "client/load/load.h"

/* Changes `loaded->json`, and notes in `places` which option each change came from. */
bool overrides_apply(struct loaded_job *loaded, const struct load_options *options,
                     struct err *err);
/* As JSON where it is that, and otherwise as a string: a word or an expression. NULL for NULL. */
cJSON *overrides_value(const char *text);

#endif
