/* The daemon's status in Prometheus's text format. */
#ifndef ISOTUNE_PROMETHEUS_H
#define ISOTUNE_PROMETHEUS_H

#include "common/base/json.h"

void prometheus_write(struct buf *out, const cJSON *status);

#endif
