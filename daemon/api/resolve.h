/* From the parameters that name a job to an order with its devices and key. */
#ifndef ISOTUNE_DAEMON_API_RESOLVE_H
#define ISOTUNE_DAEMON_API_RESOLVE_H

#include "daemon/api/call.h"

/*
 * Fills `call->order` and calls `next`, perhaps later; or answers the call with an error. If the
 * job is not to run, it may get no device: then `no_device` says why, and `parts` is NULL.
 */
void resolve_order(struct call *call, bool will_run, void (*next)(struct call *call));
/* Whether what a stored job's workers read outside its snapshot is as it was. */
bool resolve_is_current(struct call *call, int64_t id);
/* The caller's stored job for the call's order or a member of it, among those that are current; or
 * 0. */
int64_t resolve_row(struct call *call, const struct order *order);
/* What changed since the caller's last job of the order's name, or NULL. The caller frees it. */
char *resolve_miss(struct call *call, const struct order *order);
/* The same for a workload, unless some problem of it is stored, and so nothing has changed. */
char *resolve_workload_miss(struct call *call);

#endif
