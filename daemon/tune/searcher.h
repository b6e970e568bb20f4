/* The space and the strategy of one job, run on the thread pool so that the loop never waits. */
#ifndef ISOTUNE_DAEMON_TUNE_SEARCHER_H
#define ISOTUNE_DAEMON_TUNE_SEARCHER_H

#include <uv.h>

#include "common/search/search.h"
#include "daemon/tune/order.h"

struct config_list {
    uint32_t *cells;
    size_t count;
};

/* What opening the space found. */
struct survey {
    struct space_size size;
    struct config_list firsts; /* the job's `configs`, then the start of the whole space */
    struct config_list spread; /* some from all over it */
    uint64_t told;             /* how many of the results told so far lie in this shard */
    size_t listed_left; /* how many of the job's `configs` in this shard have no result yet */
};

struct searcher_answer {
    const struct err *error; /* or NULL */
    struct config_list configs;
    bool dry; /* nothing is left to ask */
};

struct searcher;

/* Borrows `order`. `on_answer` follows each searcher_ask once. */
struct searcher *searcher_new(uv_loop_t *loop, const struct order *order, uint64_t seed,
                              void (*on_answer)(void *context, const struct searcher_answer *),
                              void *context);
/* Not while it is busy. */
void searcher_free(struct searcher *searcher);
bool searcher_is_busy(const struct searcher *searcher);
/* NULL until the first answer. */
const struct survey *searcher_survey(const struct searcher *searcher);
/* Not while it is busy. The first call, which may be for 0 configs, opens the space. */
void searcher_ask(struct searcher *searcher, size_t count);

/* As in search.h; they take effect before the next ask. */
void searcher_claim(struct searcher *searcher, const uint32_t *config);
void searcher_tell(struct searcher *searcher, const uint32_t *config, double time_ms);
void searcher_suggest(struct searcher *searcher, const uint32_t *config);
void searcher_charge(struct searcher *searcher, const uint32_t *config, double seconds,
                     bool finished);

const uint32_t *config_list_at(const struct config_list *list, const struct job *job, size_t index);

#endif
