/* What a client asked for, resolved against the devices and toolchain of this machine. */
#ifndef ISOTUNE_DAEMON_ORDER_H
#define ISOTUNE_DAEMON_ORDER_H

#include <sys/types.h>

#include "common/base/channel.h"
#include "common/job/job.h"

/* Owns all it points to. */
struct order {
    uid_t owner;
    struct job *job;
    cJSON *files;         /* snapshot name to SHA-256 */
    cJSON *parts, *about; /* as the store keeps them */
    cJSON *environment;
    cJSON *probed;              /* the `outside` of its language's probe; may be NULL */
    struct fd_list attachments; /* what the client sent for a Python job to read */
    struct device *devices;     /* all of one model */
    size_t device_count;
    bool reuse, force;
    uint32_t shard_index, shard_count; /* 0 of 0 for the whole space */
    uint32_t *previous;                /* the winner that the client's builds have, or NULL */
    uint32_t *verify;                  /* time this config alone, and store nothing */
    bool only_validates; /* with `verify`: run it at the job's `validate`, and nowhere else */
    char *miss;          /* what changed since the last job of this name, or NULL */

    /* With a workload, an order for each problem. Each has its job, files, parts and these: */
    struct order *members;
    size_t member_count;
    int64_t stored;   /* a member's job in the store, or 0 */
    bool is_searched; /* which has all that the budget pays for */
};

void order_clear(struct order *order);
/* True if a tuning for `running` gives all that `order`, of the same key, asks but its budget. */
bool order_covers(const struct order *running, const struct order *order);

#endif
