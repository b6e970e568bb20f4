/* Parameters that the compiler never sees used, such as those that only shape the launch. */
#ifndef ISOTUNE_DAEMON_EXEC_UNUSED_H
#define ISOTUNE_DAEMON_EXEC_UNUSED_H

#include "common/job/plan.h"

/*
 * For each parameter, whether it is certain that neither the source nor the job's options, kernels
 * and symbols name it. It never is for a source that includes a file or pastes tokens, nor with
 * options that come from a file. The caller frees the array.
 */
bool *unused_parameters(const struct job *job, const char *source);
/* The plan's macros without those of unused parameters. Equal texts compile to equal code. */
char *unused_strip_macros(const struct plan *plan, const bool *unused);

#endif
