#include "daemon/sched/scheduler.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "daemon/sched/placement.h"

static const double LEAST_AVAILABLE_BYTES = 1 << 30;
static const double SHORT_CANDIDATES = 16, SHORT_S = 10;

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
struct device_queue *scheduler_device(struct scheduler *scheduler, const struct device *device,
                                      struct err *err)
{
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (!strcmp(queue->device.uuid, device->uuid)) {
            queue->device = *device;
            return queue;
        }
    if (!(queue = device_queue_new(&scheduler->roster, device, err)))
        return NULL;
    TAILQ_INSERT_TAIL(&scheduler->devices, queue, link);
    return queue;
}

bool scheduler_has_pause(const struct scheduler *scheduler)
{
    const struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (queue->is_paused)
            return true;
    return scheduler->roster.is_paused;
}

static bool is_short(const struct order *order)
{
    const struct job *job = order->job;
    double configs = 1;
    for (size_t i = 0; i < job->parameter_count; i++)
        configs *= (double)job->parameters[i].count;
    configs = job->configs_are_space ? (double)job->config_count : configs;
    double candidates =
        fmin(configs, (double)job->budget_candidates) * fmax(1, (double)order->member_count);
    return order->verify || candidates <= SHORT_CANDIDATES ||
           (job->budget_seconds && job->budget_seconds <= SHORT_S);
}

struct ticket *scheduler_add(struct scheduler *scheduler, const struct order *order,
                             struct preload *preload, struct err *err)
{
    struct roster *roster = &scheduler->roster;
    const struct device **devices = xcalloc(order->device_count, sizeof *devices);
    bool ok = true;
    for (size_t i = 0; ok && i < order->device_count; i++) {
        const struct device_queue *queue = scheduler_device(scheduler, &order->devices[i], err);
        if ((ok = queue != NULL))
            devices[i] = &queue->device;
    }
    struct pipeline *pipeline = ok ? pipeline_new(roster->executor, order, devices, preload,
                                                  (int)roster->settings->contexts_ahead, err)
                                   : NULL;
    free(devices);
    if (!pipeline)
        return NULL;
    struct ticket *ticket = xcalloc(1, sizeof *ticket);
    *ticket = (struct ticket){.pipeline = pipeline,
                              .owner = order->owner,
                              .is_short = is_short(order),
                              .wait_left_s = order->job->wait_seconds,
                              .added_s = executor_now_s(roster->executor)};
    ticket->last_turns = xcalloc(pipeline->pool_count, sizeof *ticket->last_turns);
    TAILQ_INSERT_TAIL(&roster->waiting, ticket, link);
    executor_wake(roster->executor);
    return ticket;
}

void scheduler_remove(struct scheduler *scheduler, struct ticket *ticket)
{
    struct roster *roster = &scheduler->roster;
    TAILQ_REMOVE(ticket->is_admitted ? &roster->admitted : &roster->waiting, ticket, link);
    pipeline_free(ticket->pipeline);
    free(ticket->last_turns);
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

static void admit(struct roster *roster, struct ticket *ticket)
{
    TAILQ_REMOVE(&roster->waiting, ticket, link);
    TAILQ_INSERT_TAIL(&roster->admitted, ticket, link);
    ticket->is_admitted = true;
    for (size_t i = 0; i < ticket->pipeline->pool_count; i++) {
        struct device_queue *queue = device_queue_of(&ticket->pipeline->pools[i]);
        queue->admitted_jobs++;
        queue->queued_s += ticket->queued_s;
    }
}

void scheduler_begin_pass(struct scheduler *scheduler)
{
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        device_queue_begin_pass(queue);
    struct roster *roster = &scheduler->roster;
    double now_s = executor_now_s(roster->executor);
    struct ticket *ticket, *next;
    for (ticket = TAILQ_FIRST(&roster->waiting); ticket; ticket = next) {
        next = TAILQ_NEXT(ticket, link);
        ticket->queued_s = now_s - ticket->added_s;
        placement_advance(ticket, roster, 0);
        if (ticket->delay != DELAY_PAUSED && fits(scheduler, ticket))
            admit(roster, ticket);
    }
    TAILQ_FOREACH (ticket, &roster->admitted, link)
        placement_advance(ticket, roster, now_s - scheduler->last_pass_s);
    scheduler->last_pass_s = now_s;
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
           (ticket = roster_pick(roster, TURN_COMPILE, NULL, wants_compile, NULL))) {
        struct compiles *compiles = &ticket->pipeline->compiles;
        int room = count_room(roster, load, compiles_next_bytes(compiles));
        if (!room)
            return;
        roster_note_turn(roster, ticket, TURN_COMPILE, NULL);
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
    if (may_start && !scheduler->roster.is_paused)
        start_compiles(&scheduler->roster);
}
