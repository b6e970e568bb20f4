/*
 * Where a job's parameters matter to a compile. The daemon keys binaries by this, and an nvcc
 * compile places the macros by it, so both must ask here.
 */
#ifndef ISOTUNE_SOURCE_USAGE_H
#define ISOTUNE_SOURCE_USAGE_H

#include "common/job/plan.h"

enum usage {
    USAGE_SOURCE,  /* the source or a header may read it */
    USAGE_NAMES,   /* only the job's own C++ text does, such as a kernel's name; only with nvcc */
    USAGE_RUN_TIME /* no code does, so its values share a binary */
};

/*
 * One entry for each parameter, which the caller frees. `folder` holds the snapshot. It reads all
 * the code that is there, so ask once for each job. An NVRTC job's reference may be `for_nvcc`.
 */
enum usage *usage_of_parameters(const struct job *job, bool for_nvcc, const char *folder);
/*
 * The plan's macros of that usage; all that are no parameters count as USAGE_SOURCE. A parameter
 * that the value of a macro or of a -D option names in this plan has at least that macro's usage.
 */
char *usage_macros(const struct plan *plan, const enum usage *usages, enum usage wanted);
/* Warns of each run-time parameter that an nvcc job's source has a constant of the same name for.
 */
void usage_warn_of_constants(const struct job *job, const enum usage *usages, const char *folder,
                             struct string_list *warnings);

#endif
