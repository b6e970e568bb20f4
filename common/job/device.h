/* What is known about a GPU, or about the host when it stands in as the device. */
#ifndef ISOTUNE_DEVICE_H
#define ISOTUNE_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/json.h"
#include "common/expr/expr.h"

/* The JSON members have the names of the fields; expressions see the integers as `device.NAME`. */
struct device {
    char name[128]; /* the model */
    char uuid[64];  /* "GPU-...", "MIG-..." or "host" */
    char arch[16];  /* "sm_90", or the machine name of the host */
    char pci[32];
    bool gpu, exclusive, mps;
    int64_t compute_capability; /* 90 */
    int64_t sm_count, warp_size, max_threads_per_block, max_threads_per_sm, registers_per_block;
    int64_t max_shared_bytes; /* of one block, with opt-in */
    int64_t shared_bytes_per_sm, l2_bytes, memory_bytes, clock_khz;
};

/* An H100's limits, for commands that work without a GPU. */
void device_nominal(struct device *out);
cJSON *device_to_json(const struct device *device);
/* Absent members keep the nominal values. */
void device_from_json(const cJSON *json, struct device *out);
void device_add_to_scope(const struct device *device, struct scope *scope);

#endif
