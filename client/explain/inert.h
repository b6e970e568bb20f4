/* Parameters that changed neither the binary nor the launch. */
#ifndef ISOTUNE_INERT_H
#define ISOTUNE_INERT_H

#include "client/explain/traits.h"

/*
 * A new array of {"name", "comparisons"}. The evidence is configs that differ in that parameter
 * alone: none may differ in their digests, and together they must link all its tried values.
 */
cJSON *inert_parameters(const struct job *job, const struct traits *traits,
                        const cJSON *const *records);

#endif
