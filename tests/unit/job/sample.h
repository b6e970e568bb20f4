/* Jobs for tests. In their JSON a backtick stands for a double quote. */
#ifndef ISOTUNE_TEST_SAMPLE_H
#define ISOTUNE_TEST_SAMPLE_H

#include "common/job/job.h"

/* Changes that take away all that only a compiled job has. */
#define NO_KERNEL "`source`: null, `kernel`: null, `grid`: null, `block`: null, `arguments`: null"
/* Changes that make it a command with this `environment`. */
#define SETTING(variables) "{" NO_KERNEL ", `command`: [`run`], `environment`: " variables "}"

cJSON *sample_json(const char *text);
/* A small CUDA job with the members of `changes` put in; null removes one. */
struct job *sample_try(const char *changes, struct err *err);
struct job *sample_job(const char *changes);
/* Writes one of a job's files, and the folders above it. */
void sample_file(const char *folder, const char *name, const char *text);

#endif
