/* An answer for a problem that was never tuned. */
#ifndef ISOTUNE_NEAREST_H
#define ISOTUNE_NEAREST_H

#include "common/job/job.h"

/*
 * `answers` is an array of answers (docs/protocol.md) for this job at other problems. Returns a
 * copy of the one tuned nearest, by ratio, whose winner is in the lists, meets the constraints and
 * can be launched at the job's own problem, marked as not measured; or NULL. The earlier wins a
 * draw. Problems that differ in anything but numbers are never near.
 */
cJSON *nearest_answer(const struct job *job, const cJSON *answers);
/* Between two problems: the logarithms of their numbers' ratios, added up. INFINITY if text
 * differs. */
double nearest_distance(const cJSON *a, const cJSON *b);

#endif
