#include "daemon/sched/scheduler.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static const double LEAST_AVAILABLE_BYTES = 1 << 30;

void scheduler_init(struct scheduler *scheduler, struct executor *executor,
                    const struct settings *settings)
{
    scheduler->roster = (struct roster){.executor = executor, .settings = settings};
    TAILQ_INIT(&scheduler->roster.waiting);
    TAILQ_INIT(&scheduler->roster.admitted);
    TAILQ_INIT(&scheduler->devices);
}

void scheduler_clear(struct scheduler *scheduler)
{
    assert(TAILQ_EMPTY(&scheduler->roster.waiting) && TAILQ_EMPTY(&scheduler->roster.admitted));
    for (struct device_queue *queue = TAILQ_FIRST(&scheduler->devices), *next; queue;
         queue = next) {
        next = TAILQ_NEXT(queue, link);
        device_queue_free(queue);
    }
    TAILQ_INIT(&scheduler->devices);
}

/* All jobs see one description of a device, the newest: its mode may change while they run. */
static const struct device *share_device(struct scheduler *scheduler, const struct device *device,
                                         struct err *err)
{
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (!strcmp(queue->device.uuid, device->uuid)) {
            queue->device = *device;
            return &queue->device;
        }
    if (!(queue = device_queue_new(&scheduler->roster, device, err)))
        return NULL;
    TAILQ_INSERT_TAIL(&scheduler->devices, queue, link);
    return &queue->device;
}

struct ticket *scheduler_add(struct scheduler *scheduler, const struct order *order,
                             struct preload *preload, struct err *err)
{
    struct roster *roster = &scheduler->roster;
    const struct device **devices = xcalloc(order->device_count, sizeof *devices);
    bool ok = true;
    for (size_t i = 0; ok && i < order->device_count; i++)
        ok = (devices[i] = share_device(scheduler, &order->devices[i], err)) != NULL;
    struct pipeline *pipeline = ok ? pipeline_new(roster->executor, order, devices, preload,
                                                  (int)roster->settings->contexts_ahead, err)
                                   : NULL;
    free(devices);
    if (!pipeline)
        return NULL;
    struct ticket *ticket = xcalloc(1, sizeof *ticket);
    *ticket = (struct ticket){.pipeline = pipeline, .owner = order->owner};
    TAILQ_INSERT_TAIL(&roster->waiting, ticket, link);
    executor_wake(roster->executor);
    return ticket;
}

void scheduler_remove(struct scheduler *scheduler, struct ticket *ticket)
{
    struct roster *roster = &scheduler->roster;
    TAILQ_REMOVE(ticket->is_admitted ? &roster->admitted : &roster->waiting, ticket, link);
    pipeline_free(ticket->pipeline);
    free(ticket);
    executor_wake(roster->executor);
}

static bool fits(const struct scheduler *scheduler, const struct ticket *ticket)
{
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (!device_queue_has_room(queue, ticket))
            return false;
    return true;
}

void scheduler_begin_pass(struct scheduler *scheduler)
{
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        device_queue_begin_pass(queue);
    struct roster *roster = &scheduler->roster;
    for (struct ticket *ticket = TAILQ_FIRST(&roster->waiting), *next; ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, link);
        if (!fits(scheduler, ticket))
            continue;
        TAILQ_REMOVE(&roster->waiting, ticket, link);
        TAILQ_INSERT_TAIL(&roster->admitted, ticket, link);
        ticket->is_admitted = true;
    }
}

static struct load count_compilers(const struct roster *roster)
{
    struct load load = {0};
    const struct ticket *ticket;
    TAILQ_FOREACH (ticket, &roster->admitted, link)
        compiles_count(&ticket->pipeline->compiles, &load);
    return load;
}

/*
 * How many more compilers of that size fit. Those that run have taken an unknown part of what is
 * set aside for them, so the last figure for the room stays until the free memory contradicts it.
 */
static int count_room(struct roster *roster, struct load load, double bytes_each)
{
    double available = executor_available_bytes(roster->executor);
    roster->compile_room_bytes =
        fmin(fmax(roster->compile_room_bytes, available), available + load.bytes);
    double fitting = available < LEAST_AVAILABLE_BYTES
                         ? 0
                         : (roster->compile_room_bytes - load.bytes) / bytes_each;
    double free_cores = (double)roster->settings->compile_jobs - load.cores;
    return (int)fmax(fmin(fitting, free_cores), !load.cores); /* one may always run */
}

static bool wants_compile(const struct ticket *ticket, const void *context)
{
    (void)context;
    return pipeline_wants_compile(ticket->pipeline);
}

static void start_compiles(struct roster *roster)
{
    struct ticket *ticket;
    struct load load;
    while ((load = count_compilers(roster)).cores < roster->settings->compile_jobs &&
           (ticket = roster_pick(roster, TURN_COMPILE, wants_compile, NULL))) {
        struct compiles *compiles = &ticket->pipeline->compiles;
        int room = count_room(roster, load, compiles_next_bytes(compiles));
        if (!room)
            return;
        roster_note_turn(roster, ticket, TURN_COMPILE);
        compiles_start(compiles, room);
    }
}

void scheduler_dispatch(struct scheduler *scheduler, bool may_start)
{
    const struct ticket *ticket;
    TAILQ_FOREACH (ticket, &scheduler->roster.admitted, link)
        pipeline_advance(ticket->pipeline);
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        device_queue_dispatch(queue, may_start);
    if (may_start)
        start_compiles(&scheduler->roster);
}
