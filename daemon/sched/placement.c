#include "daemon/sched/placement.h"

static bool is_paused(const struct pool *pool, const struct roster *roster)
{
    return roster->is_paused || device_queue_of(pool)->is_paused;
}

static bool has_strangers(const struct pool *pool)
{
    return device_queue_of(pool)->strangers.verdict == STRANGERS_PRESENT;
}

static bool awaits_reading(const struct pool *pool)
{
    const struct device_queue *queue = device_queue_of(pool);
    return strangers_await_reading(&queue->strangers, executor_now_s(queue->roster->executor));
}

static int count_drawbacks(const struct pool *pool, const struct roster *roster)
{
    return 2 * is_paused(pool, roster) + has_strangers(pool);
}

static void choose_home(struct pipeline *pipeline, const struct roster *roster)
{
    struct pool *home = pipeline->pools;
    for (size_t i = 1; i < pipeline->pool_count; i++)
        if (count_drawbacks(&pipeline->pools[i], roster) < count_drawbacks(home, roster))
            pool_swap_devices(home, &pipeline->pools[i]);
}

static enum pool_access access_to_home(const struct ticket *ticket)
{
    const struct pool *home = ticket->pipeline->pools;
    if (ticket->delay || !ticket->is_admitted)
        return POOL_CLOSED;
    bool awaits_verdict = ticket->wait_left_s > 0 && home->device->gpu &&
                          device_queue_of(home)->strangers.verdict == STRANGERS_UNKNOWN;
    bool may_move = !ticket->has_run && ticket->pipeline->pool_count > 1;
    return awaits_verdict || (may_move && awaits_reading(home)) ? POOL_WARMING : POOL_OPEN;
}

/* A closed pool on which all that the job could do next waits, or NULL. */
static const struct pool *find_obstacle(const struct pipeline *pipeline)
{
    const struct pool *obstacle = NULL;
    const struct task *task;
    TAILQ_FOREACH (task, &pipeline->work.tasks, link) {
        if (!task->is_queued)
            continue;
        if (task->device == ANY_DEVICE || pipeline->pools[task->device].access != POOL_CLOSED)
            return NULL;
        obstacle = &pipeline->pools[task->device];
    }
    return obstacle;
}

void placement_advance(struct ticket *ticket, const struct roster *roster, double passed_s)
{
    struct pipeline *pipeline = ticket->pipeline;
    struct pool *home = pipeline->pools;
    if (ticket->delay == DELAY_STRANGERS || home->access == POOL_WARMING)
        ticket->wait_left_s -= passed_s;
    ticket->has_waited_in_vain |= ticket->delay == DELAY_STRANGERS && ticket->wait_left_s <= 0;
    if (!ticket->has_run)
        choose_home(pipeline, roster);

    if (is_paused(home, roster))
        ticket->delay = DELAY_PAUSED;
    else if (ticket->is_admitted && ticket->wait_left_s > 0 && has_strangers(home))
        ticket->delay = DELAY_STRANGERS;
    else
        ticket->delay = DELAY_NONE;
    home->access = access_to_home(ticket);
    for (struct pool *pool = home + 1; pool < home + pipeline->pool_count; pool++)
        pool->access = is_paused(pool, roster) ? POOL_CLOSED
                       : has_strangers(pool)   ? POOL_SHUNNED
                       : awaits_reading(pool)  ? POOL_WARMING
                                               : POOL_OPEN;

    ticket->delayed_at = ticket->delay ? home : find_obstacle(pipeline);
    if (ticket->delayed_at && !ticket->delay)
        ticket->delay = DELAY_PAUSED;
}
