/* The words for an access outside what a kernel may touch. */
#ifndef ISOTUNE_OVERRUN_H
#define ISOTUNE_OVERRUN_H

#include "worker/run/backend.h"

/*
 * Such as "write past the end of out, at out[1024]". `address` is near the buffer, or inside an
 * input. Allocates nothing, so that a signal handler may call it.
 */
void overrun_describe(char *out, size_t size, const struct buffer *buffer, word address,
                      bool surely_write);

#endif
