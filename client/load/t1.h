/*
 * T1 files, in the dialects of Kernel Tuner and of KTT, turned into our own job JSON. Keys are
 * matched in any case, and unknown ones are passed over, as the format allows.
 */
#ifndef ISOTUNE_T1_H
#define ISOTUNE_T1_H

#include "common/job/job.h"

/* Set the first four and zero the rest. The caller frees `job` and `space`, also after an error. */
struct t1 {
    const cJSON *file;
    cJSON *places; /* gets the T1 place of each place in `job` */
    struct string_list *warnings;
    struct err *err; /* begins with a place in the file or in `job` */
    cJSON *job;
    struct job *space;   /* the parameters and conditions, parsed */
    const cJSON *kernel; /* KernelSpecification */
    bool kernel_tuner;   /* it has a ProblemSize */
};

bool t1_recognise(const cJSON *file);
/* Parameters, conditions, search and budget: all that job_parse_space reads. */
bool t1_read_space(struct t1 *t1);
/* The rest. If it fails, `job` has no source. */
bool t1_read_kernel(struct t1 *t1);
/* The one step that looks at the disk: other folders for the kernel, and absent references. */
void t1_find_files(struct t1 *t1, const char *path);

/* Shared by the parts of the reader. */
bool t1_read_search(struct t1 *t1);
bool t1_read_arguments(struct t1 *t1);
/* NULL also for a member that is null. */
const cJSON *t1_get(const cJSON *object, const char *key);
/* "" unless it is a string. */
const char *t1_word(const cJSON *object, const char *key);
bool t1_word_is(const cJSON *object, const char *key, const char *word);
const cJSON *t1_require(struct t1 *t1, const cJSON *object, const char *key);
/* Requires a list of at most `limit` entries, if `node` is not NULL. */
bool t1_check_list(struct t1 *t1, const cJSON *node, size_t limit);
/* A number, with or without quotes. */
bool t1_number(const cJSON *node, double *out);
/* The text of an expression or a number. The caller frees it. */
char *t1_text(const cJSON *node);
bool t1_has_parameter(const struct t1 *t1, const char *name);
bool t1_fail(struct t1 *t1, const cJSON *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void t1_warn(struct t1 *t1, const cJSON *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Records that the place in `job` comes from `node`, which may be NULL. */
void t1_map(struct t1 *t1, const cJSON *node, const char *place_format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
