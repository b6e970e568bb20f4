/* Finding the host's C compiler, and telling one release of it from another. */
#ifndef ISOTUNE_C_COMPILER_H
#define ISOTUNE_C_COMPILER_H

#include "worker/child.h"

/* Adds the words of $CC, or "cc". */
void c_compiler_command(struct words *command);
/* `struct toolchain` describes these two. */
char *c_compiler_version(struct words *watch);
void c_compiler_prefixes(struct words *prefixes);

#endif
