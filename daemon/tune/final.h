/* The final: the leaders, the default and the last winner, timed in turns in fresh processes. */
#ifndef ISOTUNE_DAEMON_TUNE_FINAL_H
#define ISOTUNE_DAEMON_TUNE_FINAL_H

#include "daemon/tune/candidate.h"
#include "daemon/tune/ranking.h"

enum {
    FINAL_FEWEST_LEADERS = 3,
    FINAL_LEADERS = 8,
    FINAL_ENTRANTS = FINAL_LEADERS + 2
};

struct entrant {
    cJSON *record;               /* as stored */
    struct candidate *candidate; /* NULL once it has failed or the final is over */
    bool is_default, is_previous, failed;
    double *samples, round_medians[FINAL_ROUNDS];
    size_t sample_count, rounds, suspect_rounds;
    struct timing timing;
};

struct final {
    cJSON *previous; /* the config that builds have now, or NULL */
    struct entrant entrants[FINAL_ENTRANTS];
    size_t count;
    bool has_begun;
    char *suspicion;
};

void final_clear(struct final *final);
/* Begins a final, repeats it if failures let others in, and ends the job when it is decided. */
void final_advance(struct tuning *tuning);
/* True while every finalist is compiled and has its worker, and rounds remain. */
bool final_is_lined_up(const struct tuning *tuning);
/* The finalist whose turn it is, or NULL. */
struct candidate *final_next(const struct tuning *tuning);
void final_finish_round(struct candidate *candidate, const cJSON *result, struct site *site);

#endif
