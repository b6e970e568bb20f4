/*
 * Which results to set side by side. Each lies at a problem, a device and a version. Those that
 * are compared differ in one of the three, and agree in the other two.
 */
#ifndef ISOTUNE_COMPARE_LINEUP_H
#define ISOTUNE_COMPARE_LINEUP_H

#include "common/base/json.h"

enum axis {
    AXIS_PROBLEM,
    AXIS_DEVICE,
    AXIS_VERSION,
    AXIS_COUNT
};

/* As --by has it. */
const char *axis_name(enum axis axis);

/* What the user named. Any member may be NULL. */
struct focus {
    const char *id, *job_hash;
    const cJSON *problem;
};

struct lineup {
    const cJSON **items; /* borrowed, in the order to show them; the caller frees the array */
    size_t count;
    int nearness; /* to the focus; higher is nearer */
};

/*
 * `items` is a non-empty array of {"problem", "device", "job_hash"}, with `job`, `config` and
 * `updated` where known, newest first. Of the groups that have something to compare, this is the
 * nearest to the focus and then the newest. A result with a winner hides others at its place.
 */
struct lineup lineup_make(const cJSON *items, enum axis axis, const struct focus *focus);
bool lineup_is_better(const struct lineup *a, const struct lineup *b);

#endif
