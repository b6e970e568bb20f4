/* What a source does with the names that its job has. These read one file, not its headers. */
#ifndef ISOTUNE_SOURCE_NAMES_H
#define ISOTUNE_SOURCE_NAMES_H

#include "common/job/plan.h"

enum {
    SOURCE_MAX_WRAPPED_BYTES = 4 << 20 /* the NVRTC compile looks for includes in no larger file */
};

/* Whether `name` is a whole word of the text, outside comments and strings. */
bool source_mentions(const char *text, const char *name);
/* Whether a macro of that name is meant for the toolkit's headers, which NVRTC shows no others. */
bool source_is_toolkit_setting(const char *name);
/*
 * Whether the plan's source, whose text this is, gets a copy of the argument in `symbol`. A
 * reference kernel's own source need not hold the candidates' variables, and may take them as
 * parameters.
 */
bool source_wants_symbol(const struct plan *plan, const char *text, const char *symbol);
/*
 * Shares out the plan's macros. With the kernel `gemm<TILE>` and the source `template <int TILE>`,
 * the macro TILE would break the source, so it comes after it, where only the kernel's name sees
 * it.
 */
void source_place_macros(const struct plan *plan, const char *text, struct buf *before,
                         struct buf *after);

#endif
