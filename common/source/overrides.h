/* Parameters that a C or CUDA source sets itself before it has used them. */
#ifndef ISOTUNE_SOURCE_OVERRIDES_H
#define ISOTUNE_SOURCE_OVERRIDES_H

#include "common/job/job.h"

/*
 * Adds a warning for each, with the file and the line. It follows the includes within the snapshot
 * in `folder`, and is silent where it is not sure, as under a condition that it cannot decide.
 */
void source_warn_of_overrides(const struct job *job, const char *folder,
                              struct string_list *warnings);

#endif
