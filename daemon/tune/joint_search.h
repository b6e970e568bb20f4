/*
 * One search over several problems of a workload. Their strategies take turns to propose a config.
 * It runs at the proposer's problem, and then at one other after another, the least similar first,
 * unless its results so far rule that out. Each strategy hears of every config, by a result or by a
 * forecast.
 *
 * The problems whose inputs fit on the device together are a group, and one group is searched at a
 * time. A problem gets its tuning when it is first needed.
 */
#ifndef ISOTUNE_DAEMON_TUNE_JOINT_SEARCH_H
#define ISOTUNE_DAEMON_TUNE_JOINT_SEARCH_H

#include "daemon/tune/matrix.h"
#include "daemon/tune/tuning.h"

/* The columns from `first` to before `end`. */
struct group {
    size_t first, end;
};

/* One problem, beside its column of the matrix. */
struct participant {
    struct joint_search *search;
    struct tuning *tuning; /* or NULL */
    struct group group;
    uint64_t proposals;  /* that it may still make */
    double without_gain; /* new configs in a row; the first of a group counts for all of it */
    bool has_been_opened, is_asked, space_is_spent;
    bool has_arbitrary_reference, has_wrong_results;
    size_t lines_heard; /* by its present strategy */
};

struct joint_search {
    struct tuning *host;
    struct matrix matrix;
    struct participant *participants;
    struct group group; /* the present one; no problem outside it has a tuning */
    size_t next_line, next_proposer;
    struct line **answered; /* they have a new result, and may go on to another problem */
    size_t answered_count;
    uint64_t most_lines;
};

/* Divides the problems into groups, and has the host's pipeline reserve memory for the largest. */
void joint_search_init(struct joint_search *search, struct tuning *host);
/* For when no participant has a tuning. */
void joint_search_clear(struct joint_search *search);
/* Loads the stored results, and shares out the budget. */
void joint_search_begin(struct joint_search *search);

/*
 * Gives that problem a tuning, advances it once, and makes its group the present one. `serving` is
 * for PART_FINAL, or NULL.
 */
void joint_search_open(struct joint_search *search, size_t column, enum part part,
                       const uint32_t *serving);
/* Turns to a group that has something to run, the present one first. False if none has. */
bool joint_search_find_group(struct joint_search *search);
/* Starts what there is room for. True once the group has nothing left to run. */
bool joint_search_advance(struct joint_search *search);
/* Learns from that problem's tuning whether more configs must run, to vote on its reference. */
void joint_search_note_dissent(struct joint_search *search, size_t column);
/* What ended that problem's proposals, as an answer's `stopped_by`. */
const char *joint_search_stopped_by(const struct joint_search *search, size_t column);
/* Whether the present group has been given more to run, which it then starts on. */
bool joint_search_resume(struct joint_search *search);
/* Whether another group has something to run. */
bool joint_search_has_work_elsewhere(struct joint_search *search);

#endif
