/* One config made concrete: its macros, launches and arguments, with every expression evaluated. */
#ifndef ISOTUNE_PLAN_H
#define ISOTUNE_PLAN_H

#include "common/base/hash.h"
#include "common/job/job.h"

enum {
    PLAN_MAX_PARAMETERS = 1024 /* of a kernel; more are not counted */
};

struct plan_argument {
    size_t count;                                 /* buffer: elements */
    unsigned char *image;                         /* scalar or struct, with pointers left zero */
    size_t bytes;                                 /* of the buffer, the image or a tensor map */
    int64_t dims[5], strides[4], box[5], swizzle; /* tensor map; swizzle is 0, 32, 64 or 128 */
};

struct plan_launch {
    const struct launch *launch;
    int64_t grid[3], block[3], cluster[3], shared_bytes; /* absent dimensions are 1 */
    bool cooperative, programmatic;
};

struct plan {
    const struct job *job; /* must outlive the plan */
    const char *source;
    bool is_reference, uses_nvcc;
    struct string_list
        options;  /* those of the job that suit its compiler, with the config's values */
    char *macros; /* the lines to put before the source */
    struct plan_argument *arguments;               /* one for each of the job's */
    struct plan_launch launches[JOB_MAX_LAUNCHES]; /* any layout, then those whose `when` holds */
    size_t launch_count;
};

/* Errors are ERR_INPUT and name the expression and the config. */
struct plan *plan_new(const struct job *job, const uint32_t *config, struct err *err);
/* The reference kernel's plan, for REFERENCE_KERNEL. */
struct plan *plan_new_reference(const struct job *job, struct err *err);
void plan_free(struct plan *plan);

/* Covers geometry and arguments: with the code's digest, it tells two equal candidates. */
struct digest plan_launch_digest(const struct plan *plan);
/*
 * False, with the reason in `why`, if the job's device is sure to refuse it. `kernels` is that
 * member of a compile result (docs/workers.md), or NULL before the compile.
 */
bool plan_fits(const struct plan *plan, const cJSON *kernels, struct err *why);
/* Of launch `index`: what the job says, or else what the compile found in the source. */
int64_t plan_shared_bytes(const struct plan *plan, size_t index, const cJSON *kernels);
/* 1 if its first launch is a layout step, else 0. */
size_t plan_layout_count(const struct plan *plan);
/* The size of the value that a kernel gets for this argument: for a buffer, a pointer's. */
size_t plan_passed_bytes(const struct plan *plan, size_t argument);
/* False with ERR_INPUT unless a launch passes values of just these sizes. */
bool plan_check_parameters(const struct plan *plan, const struct launch *launch,
                           const size_t *bytes, size_t count, struct err *err);
/* The same for launch `index` and the sizes that the compile found, if it found any. */
bool plan_check_compiled_parameters(const struct plan *plan, size_t index, const cJSON *kernels,
                                    struct err *err);
/* A value as a macro's body: booleans as 1 and 0, strings bare, floats exactly. */
void plan_write_macro_value(struct buf *out, const struct value *value);
/* With each "{NAME}" replaced: strings are bare and other values are JSON. The caller frees it. */
char *plan_expand_text(const struct job *job, const char *text, const uint32_t *config);
/* The job's `command` or `build` like that, as an argv. Free it with plan_free_argv. */
char **plan_expand_argv(const struct job *job, const struct string_list *words,
                        const uint32_t *config);
void plan_free_argv(char **argv);

#endif
