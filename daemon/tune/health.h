/* Telling a sick device from a run of bad configs. */
#ifndef ISOTUNE_DAEMON_TUNE_HEALTH_H
#define ISOTUNE_DAEMON_TUNE_HEALTH_H

#include "daemon/tune/site.h"

/*
 * Faults stay in doubt until something works on the same device. After a run of them a config
 * that is known to work goes again; if that fails twice, they are withdrawn and the job ends. It
 * is the job's own fault, and not the device's, if its reference config has never matched itself.
 */

void health_note_success(struct site *site, const struct candidate *candidate);
void health_note_fault(struct site *site, const cJSON *record);
void health_advance(struct site *site);
/* For the end of a job: true once no fault is in doubt. Otherwise a check is under way. */
bool health_settle(struct tuning *tuning);
/* Ends a job whose device cannot be used. The faults in doubt may be its first signs, and go. */
void health_end_job(struct tuning *tuning, const char *why);
void health_finish(struct candidate *canary, const cJSON *result);

#endif
