#include "daemon/tune/scheduler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/store/gc.h"
#include "daemon/tune/compile.h"
#include "daemon/tune/preload.h"
#include "daemon/tune/runner.h"

enum {
    TICK_MS = 50,
    SOON_MS = 1,
    COMPILE_RAM_KIB = 1 << 20
};
static const double COLLECT_EVERY_S = 60, KEEP_FILES_S = 600;

struct tuning *scheduler_next(struct scheduler *scheduler, struct tuning *after)
{
    do {
        struct tuning *next = after ? TAILQ_NEXT(after, link) : TAILQ_FIRST(&scheduler->admitted);
        after = next || (after && !after->is_admitted) ? next : TAILQ_FIRST(&scheduler->queued);
    } while (after && after->phase == PHASE_ENDED);
    return after;
}

struct tuning *scheduler_find(struct scheduler *scheduler, int64_t row)
{
    struct tuning *tuning = NULL;
    while ((tuning = scheduler_next(scheduler, tuning)) && (!row || tuning->row.id != row))
        continue;
    return tuning;
}

static uint64_t owners_last_turn(struct scheduler *scheduler, uid_t owner, enum turn turn)
{
    uint64_t last = 0;
    const struct tuning *tuning;
    TAILQ_FOREACH (tuning, &scheduler->admitted, link)
        if (tuning->order.owner == owner && tuning->last_turn[turn] > last)
            last = tuning->last_turn[turn];
    return last;
}

struct tuning *scheduler_pick(struct scheduler *scheduler, enum turn turn,
                              bool (*wants)(struct tuning *, void *context), void *context)
{
    struct tuning *tuning, *chosen = NULL;
    uint64_t chosen_owner = 0;
    if (scheduler->draining.code)
        return NULL;
    TAILQ_FOREACH (tuning, &scheduler->admitted, link) {
        if (tuning->phase == PHASE_ENDED || !wants(tuning, context))
            continue;
        uint64_t owner = owners_last_turn(scheduler, tuning->order.owner, turn);
        if (!chosen || owner < chosen_owner ||
            (owner == chosen_owner && tuning->last_turn[turn] < chosen->last_turn[turn])) {
            chosen = tuning;
            chosen_owner = owner;
        }
    }
    return chosen;
}

void scheduler_note_turn(struct scheduler *scheduler, struct tuning *tuning, enum turn turn)
{
    tuning->last_turn[turn] = ++scheduler->turns;
}

cJSON *scheduler_bare_setup(const struct scheduler *scheduler, const char *language)
{
    cJSON *setup = cJSON_CreateObject();
    json_set_string(setup, "type", "setup");
    json_set_string(setup, "language", language);
    json_set_string(setup, "state", scheduler->state->folder);
    return setup;
}

static bool ram_allows_a_compile(void)
{
    static const char FIELD[] = "MemAvailable:";
    FILE *file = fopen("/proc/meminfo", "re");
    char line[128];
    long long available_kib = COMPILE_RAM_KIB;
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, FIELD, strlen(FIELD))) {
            available_kib = strtoll(line + strlen(FIELD), NULL, 10);
            break;
        }
    if (file)
        fclose(file);
    return available_kib >= COMPILE_RAM_KIB;
}

static bool needs_compile(struct tuning *tuning, void *context)
{
    (void)context;
    return tuning_can_start_worker(tuning) && compile_next(tuning);
}

static void start_compiles(struct scheduler *scheduler)
{
    struct tuning *tuning;
    int stuck = supervisor_count_stuck(scheduler->supervisor, "compile");
    while (scheduler->compiling - stuck < scheduler->settings->compile_jobs &&
           (tuning = scheduler_pick(scheduler, TURN_COMPILE, needs_compile, NULL)) &&
           (scheduler->compiling == stuck || ram_allows_a_compile())) {
        scheduler_note_turn(scheduler, tuning, TURN_COMPILE);
        compile_start(compile_next(tuning));
    }
}

static bool fits(const struct tuning *tuning)
{
    for (size_t i = 0; i < tuning->site_count; i++)
        if (!lane_has_room(tuning->sites[i].lane, tuning))
            return false;
    return true;
}

static void admit(struct scheduler *scheduler)
{
    struct tuning *tuning, *next;
    for (tuning = TAILQ_FIRST(&scheduler->queued); tuning; tuning = next) {
        next = TAILQ_NEXT(tuning, link);
        if (tuning->phase != PHASE_ENDED && !fits(tuning))
            continue;
        TAILQ_REMOVE(&scheduler->queued, tuning, link);
        TAILQ_INSERT_TAIL(&scheduler->admitted, tuning, link);
        tuning->is_admitted = true;
        if (tuning->phase != PHASE_ENDED)
            tuning_begin(tuning);
        scheduler_poke(scheduler);
    }
}

static void collect_garbage(struct scheduler *scheduler, double now)
{
    struct err err;
    if (now - scheduler->collected_s < COLLECT_EVERY_S)
        return;
    scheduler->collected_s = now;
    struct gc_policy policy = {scheduler->settings->store_size, KEEP_FILES_S, NULL, NULL};
    cJSON_Delete(gc_run(scheduler->state, &policy));
    if (!db_check(scheduler->state->db, &err))
        log_warning("%s", err.msg);
}

static void bury(struct scheduler *scheduler, double now)
{
    struct tuning *tuning, *next;
    for (tuning = TAILQ_FIRST(&scheduler->admitted); tuning; tuning = next) {
        next = TAILQ_NEXT(tuning, link);
        if (tuning->phase != PHASE_ENDED)
            continue;
        tuning_answer_waiters(tuning);
        for (size_t i = 0; i < tuning->site_count && tuning_has_left_devices(tuning); i++)
            fd_list_clear(&tuning->sites[i].inputs);
        if (tuning_has_work_out(tuning))
            continue;
        TAILQ_REMOVE(&scheduler->admitted, tuning, link);
        tuning_free(tuning);
        collect_garbage(scheduler, now);
        scheduler_poke(scheduler);
    }
}

static void on_tick(uv_timer_t *timer)
{
    scheduler_poke(timer->data);
}

static void on_pass(uv_idle_t *idle)
{
    struct scheduler *scheduler = idle->data;
    double now = clock_monotonic_s();
    uv_idle_stop(idle);
    uv_timer_start(&scheduler->tick, on_tick, TICK_MS, 0);

    for (struct tuning *tuning = NULL; (tuning = scheduler_next(scheduler, tuning));) {
        if (tuning->clock_runs)
            tuning->row.seconds += now - scheduler->passed_s;
        if (!scheduler->draining.code)
            tuning_advance(tuning);
        else if (now >= scheduler->drain_until_s || !tuning_holds_slot(tuning))
            tuning_end(tuning, &scheduler->draining);
    }
    scheduler->passed_s = now;
    admit(scheduler);
    struct lane *lane;
    TAILQ_FOREACH (lane, &scheduler->lanes, link)
        lane_advance(lane);
    start_compiles(scheduler);
    for (struct tuning *tuning = NULL; (tuning = scheduler_next(scheduler, tuning));) {
        tuning->clock_runs = tuning_is_working(tuning);
        tuning_report(tuning, now);
    }
    bury(scheduler, now);
    if (!scheduler_is_idle(scheduler))
        return;
    uv_timer_stop(&scheduler->tick);
    if (scheduler->draining.code)
        preload_kill_all(scheduler);
}

void scheduler_poke(struct scheduler *scheduler)
{
    uv_idle_start(&scheduler->pass, on_pass);
}

void scheduler_poke_soon(struct scheduler *scheduler)
{
    uv_timer_start(&scheduler->tick, on_tick, SOON_MS, 0);
}

void scheduler_init(struct scheduler *scheduler, const struct settings *settings,
                    struct state *state, struct supervisor *supervisor)
{
    *scheduler = (struct scheduler){
        .loop = supervisor->loop, .settings = settings, .state = state, .supervisor = supervisor};
    TAILQ_INIT(&scheduler->queued);
    TAILQ_INIT(&scheduler->admitted);
    TAILQ_INIT(&scheduler->lanes);
    TAILQ_INIT(&scheduler->runners);
    TAILQ_INIT(&scheduler->preloads);
    uv_idle_init(scheduler->loop, &scheduler->pass);
    uv_timer_init(scheduler->loop, &scheduler->tick);
    scheduler->pass.data = scheduler->tick.data = scheduler;
}

void scheduler_close(struct scheduler *scheduler)
{
    uv_close((uv_handle_t *)&scheduler->pass, NULL);
    uv_close((uv_handle_t *)&scheduler->tick, NULL);
    for (struct lane *lane = TAILQ_FIRST(&scheduler->lanes), *next; lane; lane = next) {
        next = TAILQ_NEXT(lane, link);
        lane_free(lane);
    }
}

bool scheduler_is_idle(const struct scheduler *scheduler)
{
    return TAILQ_EMPTY(&scheduler->queued) && TAILQ_EMPTY(&scheduler->admitted);
}

void scheduler_drain(struct scheduler *scheduler, const struct err *why, double seconds)
{
    scheduler->draining = *why;
    scheduler->drain_until_s = clock_monotonic_s() + seconds;
    scheduler_poke(scheduler);
}
