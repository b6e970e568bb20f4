/*
 * Which of its devices a job may use now. The first of them is its home, which has its reference
 * and its final; that can change only until the job has run something.
 */
#ifndef ISOTUNE_DAEMON_SCHED_PLACEMENT_H
#define ISOTUNE_DAEMON_SCHED_PLACEMENT_H

#include "daemon/sched/device_queue.h"

/* Sets the access of each of the job's pools and the ticket's `delay`. Once in each pass. */
void placement_advance(struct ticket *ticket, const struct roster *roster, double passed_s);

#endif
