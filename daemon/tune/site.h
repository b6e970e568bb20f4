/* One job on one device: its shared inputs, and which candidate and worker go next. */
#ifndef ISOTUNE_DAEMON_TUNE_SITE_H
#define ISOTUNE_DAEMON_TUNE_SITE_H

#include "daemon/tune/candidate.h"
#include "daemon/tune/lane.h"

struct site {
    struct tuning *tuning;
    struct lane *lane;
    cJSON *shared; /* NULL until the reference has run here */
    struct fd_list inputs;
    cJSON *doubted; /* the records of faults since the last good run here */
    int canary_failures;
    bool canary_was_wrong; /* the last one ran to its end, with other outputs */
};

void site_init(struct site *site, struct tuning *tuning, struct lane *lane);
void site_clear(struct site *site);
/* Keeps what a `prepare` result brought. */
void site_take_inputs(struct site *site, const cJSON *message, struct fd_list *fds);
/* Sends away workers that can be of no more use, and checks a device that keeps faulting. */
void site_advance(struct site *site);

/* What would run if the job had the slot now, and in which worker; or NULL. */
struct candidate *site_next(const struct site *site, struct runner **runner);
/* How many spare workers it would like, has, and may have starting at once. */
int site_demand(const struct site *site);
int site_spare_runners(const struct site *site);
int site_contexts_ahead(const struct site *site);
/* An idle worker that is fresh, or one that has run a trial; or NULL. */
struct runner *site_fresh_runner(const struct site *site);
struct runner *site_used_runner(const struct site *site);
bool site_reuses(const struct site *site);

#endif
