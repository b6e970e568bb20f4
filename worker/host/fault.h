/* Turning a segmentation fault at one of our buffers into an `out_of_bounds` result. */
#ifndef ISOTUNE_HOST_FAULT_H
#define ISOTUNE_HOST_FAULT_H

#include "worker/run/backend.h"

/* The result goes straight to `channel_fd`, and the process exits. Other faults kill it. */
bool fault_install(int channel_fd, struct err *err);
/* The buffers that count from now on; a count of zero while no candidate runs. */
void fault_watch(const struct buffer *buffers, size_t count);

#endif
