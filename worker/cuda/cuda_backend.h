/* The back end for CUDA kernels. Defined only where ISOTUNE_HAVE_CUDA is set. */
#ifndef ISOTUNE_CUDA_BACKEND_H
#define ISOTUNE_CUDA_BACKEND_H

#include "worker/run/backend.h"
#include "worker/session.h"

/* Makes a context on the first visible GPU, which the session's job describes. */
struct backend *cuda_backend_open(struct session *session, struct failure *failure);
/* Adds to those members of a probe's answer. False, with the reason, if there is no usable GPU. */
bool cuda_probe(cJSON *devices, cJSON *toolchain, cJSON *watch, struct err *err);
/* The `hold` role: keeps the driver initialised, without a context, until the stream closes. */
int cuda_hold(struct session *session);
/* The `meter` role: reports the utilisation of the session's device until the stream closes. */
int cuda_meter(struct session *session);

#endif
