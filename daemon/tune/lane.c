#include "daemon/tune/lane.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "daemon/tune/runner.h"

static const double USABLE_MEMORY = 0.9;

/* The run workers on a lane. */
struct census {
    int all, starting, spare, leaving, stuck;
};

struct lane *lane_for(struct scheduler *scheduler, const struct device *device, struct err *err)
{
    struct lane *lane;
    TAILQ_FOREACH (lane, &scheduler->lanes, link)
        if (!strcmp(lane->device.uuid, device->uuid))
            break;
    if (!lane) {
        struct gpu_lock lock = {-1, -1};
        if (device->gpu && !gpu_lock_init(&lock, device->uuid, err))
            return NULL;
        lane = xcalloc(1, sizeof *lane);
        *lane = (struct lane){.scheduler = scheduler, .lock = lock};
        TAILQ_INSERT_TAIL(&scheduler->lanes, lane, link);
    }
    lane->device = *device;
    return lane;
}

void lane_free(struct lane *lane)
{
    TAILQ_REMOVE(&lane->scheduler->lanes, lane, link);
    gpu_lock_clear(&lane->lock);
    free(lane);
}

static struct census take_census(const struct lane *lane)
{
    struct census census = {0};
    const struct runner *runner;
    TAILQ_FOREACH (runner, &lane->scheduler->runners, link) {
        if (runner->site->lane != lane)
            continue;
        census.all++;
        census.starting += runner->state == RUNNER_STARTING;
        census.leaving += runner->state == RUNNER_LEAVING;
        census.spare += runner_is_spare(runner);
        census.stuck += runner->process->stuck;
    }
    return census;
}

bool lane_has_room(struct lane *lane, const struct tuning *tuning)
{
    int64_t jobs = 0;
    double bytes = tuning->memory_bytes;
    bool owner_has_one = false;
    struct tuning *other;
    TAILQ_FOREACH (other, &lane->scheduler->admitted, link) {
        if (!tuning_site(other, lane) || tuning_has_left_devices(other))
            continue;
        jobs++;
        bytes += other->memory_bytes;
        owner_has_one |= other->order.owner == tuning->order.owner;
    }
    bool fits = !jobs || bytes <= USABLE_MEMORY * (double)lane->device.memory_bytes;
    lane->memory_is_awaited |= !fits;
    return fits && (!owner_has_one ||
                    (jobs < lane->scheduler->settings->active_jobs && !lane->memory_is_awaited));
}

static void fail_jobs(struct lane *lane, const char *why)
{
    char *what = xasprintf("%s (%s): %s", lane->device.name, lane->device.uuid, why);
    for (struct tuning *tuning = NULL; (tuning = scheduler_next(lane->scheduler, tuning));)
        if (tuning_site(tuning, lane))
            tuning_give_up(tuning, &tuning->run_trouble, what);
    free(what);
}

static void on_hold_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct lane *lane = context;
    if (strcmp(json_string(message, "type", ""), "ready") != 0 || lane->hold_ready)
        process_kill(lane->hold);
    lane->hold_ready = true;
}

static void on_hold_end(void *context, const struct process_end *end)
{
    (void)end;
    struct lane *lane = context;
    lane->hold = NULL;
    scheduler_poke(lane->scheduler);
}

/* The hold only saves time, so one that fails is not replaced. */
static void keep_driver_loaded(struct lane *lane, bool in_use)
{
    static const struct process_events EVENTS = {on_hold_message, on_hold_end, NULL};
    if (!in_use && lane->hold)
        process_kill(lane->hold);
    if (!in_use)
        lane->hold_tried = false;
    if (!in_use || lane->hold || lane->hold_tried)
        return;
    cJSON *setup = scheduler_bare_setup(lane->scheduler, "cuda");
    struct process_options options = {.role = "hold",
                                      .label = lane->device.uuid,
                                      .visible = lane->device.uuid,
                                      .setup = setup,
                                      .events = &EVENTS,
                                      .context = lane};
    lane->hold = process_start(lane->scheduler->supervisor, &options);
    lane->hold_tried = true;
    lane->hold_ready = false;
    cJSON_Delete(setup);
}

static bool take_machine_lock(struct lane *lane)
{
    double now = clock_monotonic_s();
    lane->wants_lock = true;
    lane->has_lock = lane->has_lock || !lane->device.gpu || gpu_lock_try(&lane->lock);
    if (lane->has_lock) {
        lane->waiting_since_s = 0;
        return true;
    }
    if (!lane->waiting_since_s)
        lane->waiting_since_s = now;
    if (now - lane->waiting_since_s > (double)lane->scheduler->settings->lock_wait_seconds)
        fail_jobs(lane,
                  "another process has held the GPU's lock for longer than lock_wait_seconds");
    scheduler_poke_soon(lane->scheduler);
    return false;
}

static void drop_machine_lock(struct lane *lane)
{
    if (lane->device.gpu)
        gpu_lock_release(&lane->lock);
    lane->has_lock = false;
    lane->waiting_since_s = 0;
}

void lane_release(struct lane *lane, const struct runner *runner)
{
    if (lane->holder != runner)
        return;
    lane->holder = NULL;
    if (!lane->device.exclusive)
        drop_machine_lock(lane);
    scheduler_poke(lane->scheduler);
}

static bool wants_quiet(struct tuning *tuning, const struct lane *lane)
{
    return tuning->phase == PHASE_FINAL && tuning->sites[0].lane == lane &&
           final_is_lined_up(tuning);
}

static void choose_quiet(struct lane *lane)
{
    struct tuning *tuning, *chosen = NULL;
    TAILQ_FOREACH (tuning, &lane->scheduler->admitted, link)
        if (wants_quiet(tuning, lane) && (!chosen || tuning == lane->quiet))
            chosen = tuning;
    lane->quiet = chosen;
}

static bool can_run(struct tuning *tuning, void *context)
{
    const struct lane *lane = context;
    struct site *site = tuning_site(tuning, lane);
    struct runner *runner = NULL;
    return site && (!lane->quiet || lane->quiet == tuning) &&
           clock_monotonic_s() >= tuning->run_trouble.retry_at_s && site_next(site, &runner);
}

static void give_turn(struct lane *lane, const struct census *census)
{
    if (lane->holder || (lane->quiet && (census->starting || census->leaving)))
        return;
    struct tuning *tuning = scheduler_pick(lane->scheduler, TURN_RUN, can_run, lane);
    if (!tuning || !take_machine_lock(lane))
        return;
    struct runner *runner = NULL;
    struct candidate *candidate = site_next(tuning_site(tuning, lane), &runner);
    lane->holder = runner;
    scheduler_note_turn(lane->scheduler, tuning, TURN_RUN);
    runner_run(runner, candidate);
}

/* A final holds a context for each entrant, so finals that lined up together could fill a GPU. */
static bool waits_for_another_final(const struct tuning *tuning, const struct lane *lane)
{
    if (tuning->phase != PHASE_FINAL || !lane->device.gpu)
        return false;
    for (const struct tuning *other = TAILQ_FIRST(&lane->scheduler->admitted); other != tuning;
         other = TAILQ_NEXT(other, link))
        if (other->phase == PHASE_FINAL && other->sites[0].lane == lane)
            return true;
    return false;
}

static bool needs_context(struct tuning *tuning, void *context)
{
    const struct lane *lane = context;
    struct site *site = tuning_site(tuning, lane);
    if (!site || !tuning_can_start_worker(tuning) || waits_for_another_final(tuning, lane))
        return false;
    struct census census = take_census(lane);
    int spare = site_spare_runners(site), ahead = site_contexts_ahead(site);
    /* The driver makes contexts one at a time, and each idle one holds memory. */
    bool has_room = census.starting < ahead && (!spare || census.spare < ahead);
    /* A final cannot begin before it has them all. */
    return spare < site_demand(site) && (has_room || tuning->phase == PHASE_FINAL) &&
           !(lane->device.exclusive && census.all);
}

static void make_contexts(struct lane *lane)
{
    struct tuning *tuning;
    /* On an exclusive device a context shuts out other daemons, so it lives under the lock. */
    while (!lane->quiet &&
           (tuning = scheduler_pick(lane->scheduler, TURN_CONTEXT, needs_context, lane)) &&
           (!lane->device.exclusive || take_machine_lock(lane))) {
        scheduler_note_turn(lane->scheduler, tuning, TURN_CONTEXT);
        runner_start(tuning_site(tuning, lane));
    }
}

void lane_advance(struct lane *lane)
{
    struct census census = take_census(lane);
    if (census.stuck)
        fail_jobs(lane, "a worker cannot be killed, so the device is probably hung");
    bool in_use = false;
    struct tuning *tuning;
    TAILQ_FOREACH (tuning, &lane->scheduler->admitted, link)
        in_use |= tuning->phase != PHASE_ENDED && tuning_site(tuning, lane);
    keep_driver_loaded(lane, in_use && lane->device.gpu);
    choose_quiet(lane);
    if (lane->has_lock && !lane->holder && !(lane->device.exclusive && census.all))
        drop_machine_lock(lane);
    give_turn(lane, &census);
    make_contexts(lane);
    if (lane->waiting_since_s && !lane->wants_lock)
        drop_machine_lock(lane);
    lane->wants_lock = lane->memory_is_awaited = false;
}
