/* Finding the host's C compiler, and telling one release of it from another. */
#ifndef ISOTUNE_C_COMPILER_H
#define ISOTUNE_C_COMPILER_H

#include "common/base/json.h"
#include "common/base/string_list.h"

/* Adds the words of $CC, or "cc". */
void c_compiler_command(struct string_list *command);
/* `struct toolchain` describes these three. */
char *c_compiler_version(struct string_list *watch);
cJSON *c_compiler_outside(struct string_list *watch);
void c_compiler_prefixes(struct string_list *prefixes);

#endif
