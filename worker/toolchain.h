/* Finding the compilers, and telling one release of them from another. */
#ifndef ISOTUNE_TOOLCHAIN_H
#define ISOTUNE_TOOLCHAIN_H

#include "common/job/job.h"
#include "worker/child.h"

/*
 * The version of the compiler for `cuda` or `c`, which the caller frees, or NULL if there is none.
 * Either way, appends to the array `watch` the paths whose change could alter the answer.
 */
char *toolchain_version(const struct language *language, cJSON *watch);
/* Adds that compiler's programs, and the folders under whose bin, lib and include it may lie. */
void toolchain_prefixes(const struct language *language, struct words *prefixes);
/* Adds the words of $CC, or "cc". */
void toolchain_c_command(struct words *command);

#endif
