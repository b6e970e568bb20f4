#include "daemon/sched/device_queue.h"

#include <assert.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static const double USABLE_MEMORY = 0.9;
static const double POLL_LOCK_S = 0.001; /* no event says that another daemon has let go */

struct device_queue *device_queue_new(struct roster *roster, const struct device *device,
                                      struct err *err)
{
    struct gpu *gpu = device->gpu ? gpu_open(roster->executor, device, err) : NULL;
    if (device->gpu && !gpu)
        return NULL;
    struct device_queue *queue = xcalloc(1, sizeof *queue);
    *queue = (struct device_queue){.roster = roster, .device = *device, .gpu = gpu};
    return queue;
}

void device_queue_free(struct device_queue *queue)
{
    if (queue->gpu)
        gpu_close(queue->gpu);
    free(queue);
}

struct device_queue *device_queue_of(const struct pool *pool)
{
    return (struct device_queue *)((char *)pool->device - offsetof(struct device_queue, device));
}

/* NULL if the job does not use this device. */
static struct pool *pool_of(const struct device_queue *queue, const struct ticket *ticket)
{
    return pipeline_pool(ticket->pipeline, &queue->device);
}

static struct census take_census(const struct device_queue *queue)
{
    struct census census = {0};
    const struct ticket *ticket;
    TAILQ_FOREACH (ticket, &queue->roster->admitted, link)
        if (pool_of(queue, ticket))
            pool_count(pool_of(queue, ticket), &census);
    return census;
}

bool device_queue_is_busy(const struct device_queue *queue)
{
    return take_census(queue).holding_slot;
}

bool device_queue_has_room(struct device_queue *queue, const struct ticket *ticket)
{
    if (!pool_of(queue, ticket))
        return true;
    int64_t jobs[RANK_COUNT] = {0};
    double bytes[RANK_COUNT] = {0};
    bool owner_has_one = false;
    const struct ticket *other;
    TAILQ_FOREACH (other, &queue->roster->admitted, link) {
        if (!pool_of(queue, other) || pipeline_has_left_devices(other->pipeline))
            continue;
        jobs[ticket_rank(other)]++;
        bytes[ticket_rank(other)] += other->pipeline->work.memory_bytes;
        owner_has_one |= other->owner == ticket->owner;
    }
    /* Jobs of an earlier rank may pass it for as long as those of later ranks keep it out anyway.
     */
    int rank = (int)ticket_rank(ticket);
    double room = USABLE_MEMORY * (double)queue->device.memory_bytes;
    double wanted = ticket->pipeline->work.memory_bytes;
    bool fits = true, could_fit[RANK_COUNT];
    for (int each = RANK_COUNT; each-- > 0;) {
        could_fit[each] = fits;
        wanted += bytes[each];
        fits = fits && (!jobs[each] || wanted <= room);
    }
    for (int each = 0; !fits && each < RANK_COUNT; each++)
        queue->memory_is_awaited[each] |= each >= rank || could_fit[each];
    return fits && (!owner_has_one || (jobs[rank] < queue->roster->settings->active_jobs &&
                                       !queue->memory_is_awaited[rank]));
}

static void fail_jobs(const struct device_queue *queue, const char *why)
{
    char *what = xasprintf("%s (%s): %s", queue->device.name, queue->device.uuid, why);
    struct ticket *firsts[] = {TAILQ_FIRST(&queue->roster->admitted),
                               TAILQ_FIRST(&queue->roster->waiting)};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (struct ticket *ticket = firsts[i]; ticket; ticket = TAILQ_NEXT(ticket, link))
            if (pool_of(queue, ticket))
                trouble_give_up(&ticket->pipeline->work.trouble, STAGE_RUN, what);
    free(what);
}

static bool take_lock(struct device_queue *queue)
{
    struct executor *executor = queue->roster->executor;
    double now = executor_now_s(executor);
    queue->wants_lock = true;
    queue->has_lock = queue->has_lock || !queue->gpu || gpu_try_lock(queue->gpu);
    if (queue->has_lock) {
        queue->lock_wanted_since_s = 0;
        return true;
    }
    if (!queue->lock_wanted_since_s)
        queue->lock_wanted_since_s = now;
    if (now - queue->lock_wanted_since_s > (double)queue->roster->settings->lock_wait_seconds)
        fail_jobs(queue,
                  "another process has held the GPU's lock for longer than lock_wait_seconds");
    executor_wake_within(executor, POLL_LOCK_S);
    return false;
}

static void drop_lock(struct device_queue *queue)
{
    if (queue->gpu)
        gpu_unlock(queue->gpu);
    queue->has_lock = false;
    queue->lock_wanted_since_s = 0;
}

void device_queue_begin_pass(struct device_queue *queue)
{
    struct census census = take_census(queue);
    assert(census.holding_slot <= 1 && (!census.holding_slot || queue->has_lock));
    if (census.stuck)
        fail_jobs(queue, "a worker cannot be killed, so the device is probably hung");
    memset(queue->memory_is_awaited, 0, sizeof queue->memory_is_awaited);
    double now_s = executor_now_s(queue->roster->executor);
    if (queue->slot_holder) {
        queue->slot_s += now_s - queue->slot_counted_s;
        queue->slot_holder->slot_s += now_s - queue->slot_counted_s;
    }
    queue->slot_counted_s = now_s;
    if (!census.holding_slot)
        queue->slot_holder = NULL;
    struct gpu_reading reading;
    if (queue->gpu && gpu_take_reading(queue->gpu, &reading))
        strangers_observe(&queue->strangers, &reading, now_s);
    /* The lock is given up after each run, so that other daemons get their turns. But on an
     * exclusive device any context shuts them out, so it lives under the lock. */
    bool needs_lock = census.holding_slot || (queue->device.exclusive && census.all);
    if (queue->has_lock && !needs_lock)
        drop_lock(queue);
}

static void keep_attendants(struct device_queue *queue)
{
    bool is_in_use = false, load_matters = false;
    bool is_paused = queue->is_paused || queue->roster->is_paused;
    const struct ticket *ticket;
    TAILQ_FOREACH (ticket, &queue->roster->admitted, link) {
        if (is_paused || !pool_of(queue, ticket) || !pipeline_is_live(ticket->pipeline))
            continue;
        is_in_use = true;
        load_matters |= ticket->pipeline->pool_count > 1 || ticket->wait_left_s > 0;
    }
    gpu_keep_metered(queue->gpu, load_matters);
    gpu_keep_driver_loaded(queue->gpu, is_in_use);
    if (!load_matters)
        queue->strangers = (struct strangers){0};
    else if (!queue->strangers.watched_s)
        queue->strangers.watched_s = executor_now_s(queue->roster->executor);
}

/* A final that has lost a worker lets go of the device, but not in the middle of a round. */
static bool wants_reservation(const struct device_queue *queue, const struct ticket *ticket)
{
    const struct pool *pool = pool_of(queue, ticket);
    struct census own = {0};
    if (pool && ticket == queue->reserved_for)
        pool_count(pool, &own);
    return pool && (pool_is_lined_up(pool) || own.holding_slot);
}

static void choose_reservation(struct device_queue *queue)
{
    const struct ticket *ticket, *chosen = NULL;
    TAILQ_FOREACH (ticket, &queue->roster->admitted, link)
        if (wants_reservation(queue, ticket) && (!chosen || ticket == queue->reserved_for))
            chosen = ticket;
    queue->reserved_for = chosen;
}

static struct task *next_run(const struct device_queue *queue, const struct ticket *ticket)
{
    const struct pool *pool = pool_of(queue, ticket);
    if (!pool || (queue->reserved_for && queue->reserved_for != ticket) ||
        trouble_is_backing_off(&pool->work->trouble, STAGE_RUN))
        return NULL;
    /* An exclusive device has room for one finalist at a time, so they cannot all line up. */
    return pool_next_run(pool, queue->reserved_for || queue->device.exclusive);
}

static bool can_run(const struct ticket *ticket, const void *queue)
{
    return next_run(queue, ticket) != NULL;
}

static void give_slot(struct device_queue *queue)
{
    struct census census = take_census(queue);
    /* The start or end of a context would disturb a final's timings. */
    if (census.holding_slot || (queue->reserved_for && (census.starting || census.leaving)))
        return;
    struct ticket *ticket = roster_pick(queue->roster, TURN_RUN, &queue->device, can_run, queue);
    if (!ticket || !take_lock(queue))
        return;
    roster_note_turn(queue->roster, ticket, TURN_RUN, &queue->device);
    queue->slot_holder = ticket;
    queue->slot_counted_s = executor_now_s(queue->roster->executor);
    pool_run(pool_of(queue, ticket), next_run(queue, ticket));
}

/* Each finalist holds a context, so finals that lined up together could fill a GPU. */
static bool follows_another_final(const struct device_queue *queue, const struct ticket *ticket)
{
    const struct ticket *other = TAILQ_FIRST(&queue->roster->admitted);
    for (; queue->gpu && other != ticket; other = TAILQ_NEXT(other, link))
        if (pool_of(queue, other) && pool_has_finalists(pool_of(queue, other)))
            return true;
    return false;
}

static bool needs_context(const struct ticket *ticket, const void *context)
{
    const struct device_queue *queue = context;
    const struct pool *pool = pool_of(queue, ticket);
    if (!pool || !pipeline_can_start_process(ticket->pipeline) || !pool_wants_worker(pool))
        return false;
    struct census all = take_census(queue), own = {0};
    pool_count(pool, &own);
    if (queue->device.exclusive && all.all)
        return false;
    if (pool_has_finalists(pool)) /* a final cannot begin before it has all its contexts */
        return !follows_another_final(queue, ticket);
    /* The driver makes contexts one at a time, and each idle one holds memory. */
    int ahead = pool->work->contexts_ahead;
    return all.starting < ahead && (!own.spare || all.spare < ahead);
}

static void make_contexts(struct device_queue *queue)
{
    struct ticket *ticket;
    while (
        !queue->reserved_for &&
        (ticket = roster_pick(queue->roster, TURN_CONTEXT, &queue->device, needs_context, queue)) &&
        (!queue->device.exclusive || take_lock(queue))) {
        roster_note_turn(queue->roster, ticket, TURN_CONTEXT, &queue->device);
        pool_start_worker(pool_of(queue, ticket));
    }
}

void device_queue_dispatch(struct device_queue *queue, bool may_start)
{
    queue->wants_lock = false;
    if (queue->gpu)
        keep_attendants(queue);
    choose_reservation(queue);
    if (may_start) {
        give_slot(queue);
        make_contexts(queue);
    }
    if (queue->lock_wanted_since_s && !queue->wants_lock)
        drop_lock(queue); /* which gives up its place among those who wait for it */
}
