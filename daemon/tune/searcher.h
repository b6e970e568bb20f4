/* The space and the strategy of one job, run on another thread so that the daemon never waits. */
#ifndef ISOTUNE_DAEMON_TUNE_SEARCHER_H
#define ISOTUNE_DAEMON_TUNE_SEARCHER_H

#include "common/search/search.h"
#include "daemon/config_list.h"
#include "daemon/exec/executor.h"

/* What opening the space found. */
struct survey {
    struct space_size size;
    struct config_list firsts; /* the job's `configs`, then the start of the whole space */
    struct config_list spread; /* some from all over it */
    uint64_t told;             /* how many of the results told so far lie in this shard */
    size_t listed_left; /* how many of the job's `configs` in this shard have no result yet */
};

struct proposal {
    const struct err *error; /* or NULL */
    struct config_list configs;
    bool is_last; /* nothing is left to ask */
};

struct searcher;

/* Borrows `order`. */
struct searcher *searcher_new(struct executor *executor, const struct order *order, uint64_t seed);
/* Not while it is busy. Accepts NULL, as the next one does. */
void searcher_free(struct searcher *searcher);
bool searcher_is_busy(const struct searcher *searcher);

/* The first call, which may be for 0 configs, opens the space. Take each proposal before the next.
 */
void searcher_ask(struct searcher *searcher, size_t count);
/* True once for each ask, when it has been answered. The caller clears the configs. */
bool searcher_take(struct searcher *searcher, struct proposal *proposal);
/* For after the first proposal, if that had no error. */
const struct survey *searcher_survey(const struct searcher *searcher);

/* As in search.h; they take effect before the next ask. */
void searcher_claim(struct searcher *searcher, const uint32_t *config);
void searcher_tell(struct searcher *searcher, const uint32_t *config, double time_ms);
void searcher_suggest(struct searcher *searcher, const uint32_t *config);
void searcher_charge(struct searcher *searcher, const uint32_t *config, double seconds,
                     bool finished);

#endif
