/*
 * Telling a sick device from a run of bad configs.
 *
 * A fault stays in doubt until something works on the same device. After a run of faults, and at
 * the end of the job, a config that is known to work runs again as a health check. If two checks
 * fail, the faults in doubt are withdrawn from the store and the job ends. That is the job's own
 * doing, and not the device's, if its reference config has never matched its own outputs.
 */
#ifndef ISOTUNE_DAEMON_TUNE_HEALTH_H
#define ISOTUNE_DAEMON_TUNE_HEALTH_H

#include "daemon/tune/reference.h"

struct health {
    struct study *study;
    const struct scores *scores;
    const struct reference_state *reference;
    uint32_t *first_good, *last_good; /* configs that have worked, or NULL */
    struct device_health *devices;
};

/* Borrows all three, and reads the last two only once results come. */
void health_init(struct health *health, struct study *study, const struct scores *scores,
                 const struct reference_state *reference);
void health_clear(struct health *health);
void health_note_good(struct health *health, const uint32_t *config);

/* Sees every result before the stage that it belongs to. */
void health_observe(struct health *health, const struct task *task, const struct result *result);
/* Takes the result of a health check. */
void health_on_result(struct health *health, struct task *check, const struct result *result);

/* Checks each device that has had a run of faults. */
void health_advance(struct health *health);
/* For the end of a job: true if no fault is in doubt. Otherwise a check is under way. */
bool health_settle(struct health *health);
/* Ends a job whose device cannot be used. The faults in doubt may be its first signs, and go. */
void health_end_job(struct health *health, const char *why);

#endif
