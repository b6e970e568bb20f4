/*
 * Checking the entrants of a final at each problem of `validate`, one problem after another.
 *
 * A reference config that the job does not name may itself be wrong at other sizes. Another stands
 * in for it there if it breaks a constraint, fails, or skips elements: it leaves some unwritten
 * that cannot be padding, although it writes everything at the job's own sizes.
 */
#ifndef ISOTUNE_DAEMON_TUNE_VALIDATION_H
#define ISOTUNE_DAEMON_TUNE_VALIDATION_H

#include "daemon/tune/final.h"
#include "daemon/tune/panel.h"

/* Zero it to begin. */
struct validation {
    struct panel panel;
    size_t problem;                            /* the one that is under way */
    struct config_list passed;                 /* at every problem */
    uint32_t *references[JOB_MAX_VALIDATIONS]; /* the config that has stood in there, or NULL */
    int replacements;                          /* of the reference, at this problem */
    bool has_stand_in;
    struct opinions opinions; /* of other configs, if this is all that a verify does */
};

/* For when the pipeline has stopped. */
void validation_clear(struct validation *validation);
/* Fails the entrants that are wrong. True once all have been checked; it then begins anew. */
bool validation_advance(struct validation *validation, struct final *final,
                        const struct reference_state *reference);
/* Puts the place in the job file before an error that came while a problem was under way. */
void validation_locate(const struct validation *validation, struct err *err);
/* Warns of the problems at which the winner was not checked. */
void validation_review(struct study *study, const uint32_t *winner);

#endif
