/*
 * Some configs, checked against a reference on inputs other than the search's: at other sizes, with
 * other data, or with another config as the reference. Each runs untimed in a fresh process, on the
 * first device. A panel only collects results; what they mean is up to the stage that opened it.
 */
#ifndef ISOTUNE_DAEMON_TUNE_PANEL_H
#define ISOTUNE_DAEMON_TUNE_PANEL_H

#include "daemon/tune/reference.h"

struct member {
    uint32_t *config;
    struct task *task; /* NULL once it has its result */
    struct result result;
};

/* Zero while it is closed. It must not move while it is open. */
struct panel {
    struct study *study;
    struct problem problem;
    struct config_list references; /* to try in turn; empty if the reference is no config */
    size_t reference;              /* the one that is being tried, or has worked */
    struct task *preparing;        /* NULL once one has worked, or the last has failed */
    struct result prepared;        /* the result of that one */
    struct member *members;
    size_t count;
};

/* What the members of a panel make of its reference. */
struct opinions {
    int64_t agreeing; /* the reference config among them */
    struct config_list dissenters;
};

/* Takes `references`. `job` is the study's or one of its validations. */
void panel_open(struct panel *panel, struct study *study, const struct job *job, uint64_t data_seed,
                struct config_list references);
/* Does nothing if the config is a member already. */
void panel_add(struct panel *panel, const uint32_t *config);
/* Adds the references that have not been tried. True once all results are in. */
bool panel_add_other_references(struct panel *panel);
/* Drops its tasks and its inputs. */
void panel_close(struct panel *panel);
/* Only frees its memory, for when the pipeline has stopped. */
void panel_clear(struct panel *panel);

void panel_on_result(struct task *task, const struct result *result);
bool panel_is_open(const struct panel *panel);
/* Whether all results are in. If no reference has worked, only members that were one have any. */
bool panel_is_done(const struct panel *panel);
/* NULL if the config is no member. */
const struct result *panel_result(const struct panel *panel, const uint32_t *config);
/* NULL if the reference is no config. */
const uint32_t *panel_reference(const struct panel *panel);
/* The caller clears the dissenters. */
struct opinions panel_opinions(const struct panel *panel);

/*
 * The reference config and then, unless the job names that, a few that may stand in for it. Those
 * have passed in the search or, for a verify, come from all over the space. All are valid in `job`.
 */
struct config_list panel_references(const struct reference_state *reference, const struct job *job);

#endif
