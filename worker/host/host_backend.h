/* The back end for C functions, in which the host stands in as the device. */
#ifndef ISOTUNE_HOST_BACKEND_H
#define ISOTUNE_HOST_BACKEND_H

#include "worker/run/backend.h"

/* A fault at a buffer is reported straight to `channel_fd`. */
struct backend *host_backend_open(int channel_fd, struct failure *failure);
/* Adds the host to the devices of a probe's answer. It cannot fail. */
bool host_probe(cJSON *devices, cJSON *versions, cJSON *watch, struct err *err);

#endif
