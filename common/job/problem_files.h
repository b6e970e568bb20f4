/* Data files whose names follow the problem, such as "data/x_{N}.npy". */
#ifndef ISOTUNE_PROBLEM_FILES_H
#define ISOTUNE_PROBLEM_FILES_H

#include "common/job/job.h"

/*
 * The end of `path` from the first of its parts that names a constant in braces, or NULL if none
 * does. What comes before is the same folder for every problem.
 */
const char *problem_file_tail(const cJSON *problem, const char *path);
/* With the constants' values. Other braces stay. The caller frees it. */
char *problem_file_name(const cJSON *problem, const char *path);
bool problem_files_exist(const struct job *job);
/*
 * Removes from `files`, an object by snapshot name, each file that is there only for this problem
 * or for one of `validate`. What remains is the same for every problem of the job.
 */
void problem_files_drop(const struct job *job, cJSON *files);

#endif
