/* What a sanitizer's output says of the job's own files. */
#ifndef ISOTUNE_FINDING_H
#define ISOTUNE_FINDING_H

#include "client/load/load.h"

/*
 * A new object. `fault` is the first error's headline; `file`, `line` and `source_line` are the
 * first place that lies in the snapshot. Each is absent if the log has none.
 */
cJSON *finding_from_log(const char *log, const struct snapshot *snapshot);

#endif
