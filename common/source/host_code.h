/* NVRTC takes no host code, but a .cu file often holds a launcher or a main beside its kernels. */
#ifndef ISOTUNE_HOST_CODE_H
#define ISOTUNE_HOST_CODE_H

#include <stdbool.h>

/*
 * Turns into spaces the functions and classes that are not marked as device code, and that nothing
 * else in `text` or `roots` leads to. Directives, lines and columns stay. Does nothing, and returns
 * false, unless one of them is plainly host code: `main`, a launch, or a use of the runtime.
 */
bool host_code_blank(char *text, const char *roots);

#endif
