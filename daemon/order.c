#include "daemon/order.h"

#include <stdlib.h>

void order_clear(struct order *order)
{
    for (size_t i = 0; i < order->member_count; i++)
        order_clear(&order->members[i]);
    free(order->members);
    job_free(order->job);
    cJSON_Delete(order->files);
    cJSON_Delete(order->parts);
    cJSON_Delete(order->about);
    cJSON_Delete(order->environment);
    cJSON_Delete(order->probed);
    fd_list_clear(&order->attachments);
    free(order->devices);
    free(order->previous);
    free(order->verify);
    free(order->miss);
    *order = (struct order){0};
}

bool order_covers(const struct order *running, const struct order *order)
{
    const struct job *has = running->job, *wants = order->job;
    return !has->workload && !wants->workload && (running->force || !order->force) &&
           running->shard_index == order->shard_index &&
           running->shard_count == order->shard_count && has->run_seconds >= wants->run_seconds &&
           has->compile_seconds >= wants->compile_seconds &&
           has->wait_seconds >= wants->wait_seconds;
}
