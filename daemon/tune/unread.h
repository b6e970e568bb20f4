/* Parameters that the compiler cannot read, such as those that only shape the launch. */
#ifndef ISOTUNE_DAEMON_TUNE_UNREAD_H
#define ISOTUNE_DAEMON_TUNE_UNREAD_H

#include "common/job/plan.h"

/*
 * For each parameter, whether it is certain that neither the source nor the job's options, kernels
 * and symbols name it. It never is for a source that includes a file or pastes tokens. The caller
 * frees the array.
 */
bool *unread_find(const struct job *job, const char *source);
/* The plan's macros without those of unread parameters. Equal texts compile to equal code. */
char *unread_strip(const struct plan *plan, const bool *unread);

#endif
