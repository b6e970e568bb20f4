/* Guarded regions of host memory, with the contracts of the calls in worker/run/backend.h. */
#ifndef ISOTUNE_HOST_MEMORY_H
#define ISOTUNE_HOST_MEMORY_H

#include "worker/run/backend.h"

size_t host_page_bytes(void);
bool host_region_allocate(size_t bytes, bool shareable, struct region *out,
                          struct failure *failure);
/* The descriptor is a sealed memfd. */
bool host_region_share(struct region *region, int *fd, struct failure *failure);
bool host_region_import(int fd, size_t bytes, struct region *out, struct failure *failure);
void host_region_release(struct region *region);

#endif
