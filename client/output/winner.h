/* An answer's winner made concrete: every value that a build needs in order to use it. */
#ifndef ISOTUNE_WINNER_H
#define ISOTUNE_WINNER_H

#include "common/job/plan.h"

struct named_value {
    const char *name;
    struct value value;
    bool needs_prefix; /* as a bare macro it would break the source */
};

struct value_group {
    struct named_value *items;
    size_t count;
};

struct winner {
    struct job *job;
    struct plan *plan;
    struct value_group problem; /* sorted by name */
    struct value_group config;  /* the parameters, then the job's defines */
    /* One for each of the job's launches; NULL where its `when` does not hold. */
    const struct plan_launch *launches[JOB_MAX_LAUNCHES], *layout;
    struct string_list options; /* those that depend on a parameter */
    bool has_options;           /* the job has such, though all may be empty for this config */
    cJSON *kernels;             /* of a compile result; NULL unless it was compiled here */
};

/* `spec` is the job's JSON. Clear `winner` even after a failure. */
bool winner_init(struct winner *winner, const cJSON *spec, const cJSON *answer, struct err *err);
void winner_clear(struct winner *winner);
/* One a line, as `nvcc --options-file FILE` and `cc @FILE` read them. */
void winner_write_options(const struct winner *winner, struct buf *out);

#endif
