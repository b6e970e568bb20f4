/* Which of the GPUs that a probe listed a client gets. No I/O. */
#ifndef ISOTUNE_DAEMON_API_DEVICES_H
#define ISOTUNE_DAEMON_API_DEVICES_H

#include "common/job/device.h"

struct device_wish {
    const char *allowed; /* the daemon's list, as CUDA_VISIBLE_DEVICES; NULL for all */
    const char *visible; /* the client's */
    bool by_pci;         /* the client numbers them by bus */
    const char *model;   /* part of the name, or NULL */
};

/* Whether a list in the form of CUDA_VISIBLE_DEVICES, which may be NULL, names a MIG instance. */
bool devices_name_mig(const char *list);
/* Every usable GPU that has the model of the first. The caller frees the array. */
struct device *devices_choose(const cJSON *listed, const struct device_wish *wish, size_t *count);

#endif
