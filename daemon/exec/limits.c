#include "daemon/exec/limits.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/mem.h"
#include "daemon/exec/footprint.h"

enum {
    TICK_MS = 100,
    FREE_TICKS = 1 /* most candidates end before a second one, and are never measured */
};
static const double PAUSE_PER_SURVEY_S = 30, LONGEST_PAUSE_S = 1;
static const double LOW_DISK_BYTES = 1 << 30, MIB = 1 << 20;
static const double LEAST_FLOOD_BYTES = 16 << 20; /* a disk that less fills is itself at fault */
static const double LARGE_SHARE = 0.25;

/* A copy of what a meter knows, since its process may go during the survey; and the findings. */
struct reading {
    uint64_t shift_id;
    pid_t pid;
    struct shift shift;
    char *snapshot, *scratch, *folder;
    double given_bytes;
    bool is_held;
    struct family family;
    double memory_bytes, scratch_bytes, free_bytes;
    double large_bytes; /* for scratch_clear, if what it wrote must go; else 0 */
};

struct survey {
    uv_work_t request;
    struct limits *limits;
    double most_memory, most_scratch, took_s;
    struct reading *readings;
    size_t count;
};

/*
 * Nothing says who wrote a file in the shared folder. A process answers for those that were made
 * while it alone was at work, or else for no more of what changed than it has written in all.
 */
static double shared_bytes(const struct reading *reading, double most)
{
    double written = footprint_written_bytes(&reading->family);
    if (written <= most && reading->shift.alone_from_s >= reading->shift.alone_to_s)
        return 0;
    struct scratch_use use = scratch_measure(reading->scratch, &reading->shift);
    return fmax(use.own, written > most ? fmin(use.changed, written) : 0);
}

static void take_reading(struct reading *reading, const struct survey *survey)
{
    double own = reading->folder ? scratch_measure(reading->folder, &reading->shift).all : 0;
    reading->memory_bytes = footprint_memory_bytes(&reading->family, survey->most_memory);
    reading->free_bytes = disk_free_bytes(reading->scratch);
    reading->scratch_bytes =
        fmax(own - reading->given_bytes, 0) +
        shared_bytes(reading, fmin(survey->most_scratch, reading->free_bytes)) +
        footprint_open_bytes(&reading->family, reading->snapshot);
}

static void on_thread(uv_work_t *request)
{
    struct survey *survey = (struct survey *)request;
    double began_s = clock_monotonic_s();
    struct family all = family_of_all();
    for (size_t i = 0; i < survey->count; i++) {
        survey->readings[i].family = family_of(&all, survey->readings[i].pid);
        take_reading(&survey->readings[i], survey);
    }
    free(all.members);
    survey->took_s = clock_monotonic_s() - began_s;
}

static struct result excess_of(enum outcome outcome, const char *what, double limit)
{
    char *detail = xasprintf("it took more than %.0f MiB of %s", limit / MIB, what);
    struct result excess = result_of(outcome, detail);
    excess.limit_bytes = (int64_t)limit;
    free(detail);
    return excess;
}

static bool are_neighbours(const struct meter *a, const struct meter *b)
{
    return a != b && !strcmp(a->scratch, b->scratch);
}

static bool is_alone(const struct meter *meter)
{
    const struct meter *other;
    LIST_FOREACH (other, &meter->limits->at_work, link)
        if (are_neighbours(meter, other))
            return false;
    return true;
}

static bool is_condemned(const struct meter *meter)
{
    return meter->excess.outcome || meter->trouble.code;
}

/* Any worker at work may have failed for it, also one that reports when there is room again. */
static void note_free_space(struct limits *limits, double free_bytes)
{
    struct meter *meter;
    LIST_FOREACH (meter, &limits->at_work, link)
        meter->met_full_disk |= free_bytes < DISK_FULL_BYTES;
}

static void blame_full_disk(struct meter *meter)
{
    err_set(&meter->trouble, ERR_MACHINE, "the state folder's disk is full");
}

static void judge_low_disk(struct meter *meter, const struct reading *reading,
                           const struct survey *survey)
{
    double room = reading->free_bytes;
    for (size_t i = 0; i < survey->count; i++)
        room += survey->readings[i].scratch_bytes;
    /* What would also pass half of the room if it were alone. */
    if (reading->scratch_bytes > fmax(room / 2, LEAST_FLOOD_BYTES))
        meter->excess =
            excess_of(OUTCOME_OVER_LIMIT,
                      "scratch space, half of the room on the state folder's disk", room / 2);
    else
        err_set(&meter->trouble, ERR_MACHINE,
                "the state folder's disk is nearly full: a worker took %.0f MiB of scratch space, "
                "and %.0f MiB are left",
                reading->scratch_bytes / MIB, reading->free_bytes / MIB);
}

static void judge(struct meter *meter, struct reading *reading, const struct survey *survey)
{
    if (reading->memory_bytes > survey->most_memory)
        meter->excess = excess_of(OUTCOME_OUT_OF_MEMORY, "memory, the daemon's worker_memory",
                                  survey->most_memory);
    else if (reading->scratch_bytes > survey->most_scratch)
        meter->excess = excess_of(OUTCOME_OVER_LIMIT, "scratch space, the daemon's worker_scratch",
                                  survey->most_scratch);
    else if (reading->scratch_bytes > fmax(reading->free_bytes, DISK_FULL_BYTES) &&
             reading->free_bytes < LOW_DISK_BYTES)
        judge_low_disk(meter, reading, survey);
    else if (reading->is_held)
        blame_full_disk(meter);
    else
        return;
    double flood_bytes = fmin(reading->scratch_bytes, survey->most_scratch);
    if (meter->excess.outcome != OUTCOME_OUT_OF_MEMORY &&
        flood_bytes >= fmin(DISK_FULL_BYTES, survey->most_scratch))
        reading->large_bytes = LARGE_SHARE * flood_bytes;
    /* Its end lets the job go on, so it is only stopped until what it wrote has been removed. */
    kill(-reading->pid, SIGSTOP);
    kill(reading->pid, SIGSTOP);
    for (size_t i = 1; i < reading->family.count; i++)
        kill(reading->family.members[i].pid, SIGKILL); /* some may have left its group */
    if (is_alone(meter) && reading->shift.alone_from_s == meter->shift.alone_from_s)
        reading->shift.alone_to_s = clock_unix_s();
}

/* NULL if that shift is over. */
static struct meter *meter_of(struct limits *limits, const struct reading *reading)
{
    struct meter *meter;
    LIST_FOREACH (meter, &limits->at_work, link)
        if (meter->shift_id == reading->shift_id && !meter->process->end.killed &&
            !meter->process->exited)
            return meter;
    return NULL;
}

static void clear_on_thread(uv_work_t *request)
{
    const struct survey *survey = (struct survey *)request;
    for (size_t i = 0; i < survey->count; i++) {
        const struct reading *reading = &survey->readings[i];
        struct shift whole = {reading->shift.began_s, reading->shift.began_s, INFINITY};
        if (reading->large_bytes && reading->folder)
            scratch_clear(reading->folder, &whole, reading->large_bytes);
        if (reading->large_bytes)
            scratch_clear(reading->scratch, &reading->shift, reading->large_bytes);
    }
}

static void on_cleared(uv_work_t *request, int status)
{
    (void)status;
    struct survey *survey = (struct survey *)request;
    for (size_t i = 0; i < survey->count; i++) {
        struct reading *reading = &survey->readings[i];
        struct meter *meter = meter_of(survey->limits, reading);
        if (meter && is_condemned(meter))
            process_kill(meter->process);
        free(reading->family.members);
        free(reading->snapshot);
        free(reading->scratch);
        free(reading->folder);
    }
    free(survey->readings);
    free(survey);
}

static void on_surveyed(uv_work_t *request, int status)
{
    (void)status;
    struct survey *survey = (struct survey *)request;
    for (size_t i = 0; i < survey->count; i++) {
        struct reading *reading = &survey->readings[i];
        struct meter *meter = meter_of(survey->limits, reading);
        note_free_space(survey->limits, reading->free_bytes);
        if (meter && !is_condemned(meter))
            judge(meter, reading, survey);
    }
    survey->limits->next_survey_s =
        clock_monotonic_s() + fmin(PAUSE_PER_SURVEY_S * survey->took_s, LONGEST_PAUSE_S);
    uv_queue_work(request->loop, request, clear_on_thread, on_cleared);
}

static void add_reading(struct survey *survey, const struct meter *meter)
{
    survey->readings = xreallocarray(survey->readings, survey->count + 1, sizeof(struct reading));
    struct reading *reading = &survey->readings[survey->count++];
    *reading = (struct reading){.shift_id = meter->shift_id,
                                .pid = meter->process->pid,
                                .shift = meter->shift,
                                .snapshot = xasprintf("%s/", meter->snapshot),
                                .scratch = xstrdup(meter->scratch),
                                .folder = meter->folder ? xstrdup(meter->folder) : NULL,
                                .given_bytes = meter->given_bytes,
                                .is_held = meter->is_held};
    if (is_alone(meter))
        reading->shift.alone_to_s = clock_unix_s();
}

static void on_tick(uv_timer_t *timer)
{
    struct limits *limits = timer->data;
    struct survey survey = {.limits = limits,
                            .most_memory = (double)limits->settings->worker_memory,
                            .most_scratch = (double)limits->settings->worker_scratch};
    bool is_due = false;
    struct meter *meter;
    LIST_FOREACH (meter, &limits->at_work, link)
        is_due |= ++meter->ticks > FREE_TICKS && clock_monotonic_s() >= limits->next_survey_s;
    /* All of them, since a worker's share of the disk is judged against the others'. */
    LIST_FOREACH (meter, &limits->at_work, link)
        if (is_due && !meter->process->end.killed)
            add_reading(&survey, meter);
    if (survey.count) {
        limits->next_survey_s = INFINITY;
        uv_queue_work(timer->loop, xmemdup(&survey, sizeof survey), on_thread, on_surveyed);
    }
    if (LIST_EMPTY(&limits->at_work))
        uv_timer_stop(timer);
}

void limits_init(struct limits *limits, uv_loop_t *loop, const struct settings *settings)
{
    *limits = (struct limits){.settings = settings};
    uv_timer_init(loop, &limits->timer);
    limits->timer.data = limits;
}

void limits_close(struct limits *limits)
{
    uv_close((uv_handle_t *)&limits->timer, NULL);
}

void meter_start(struct meter *meter, const char *folder, double given_bytes)
{
    struct limits *limits = meter->limits;
    meter_stop(meter);
    double now_s = clock_unix_s();
    meter->shift_id = ++limits->last_shift;
    meter->shift = (struct shift){.began_s = now_s, .alone_from_s = now_s};
    meter->folder = folder ? xstrdup(folder) : NULL;
    meter->given_bytes = given_bytes;
    meter->met_full_disk = false;
    LIST_INSERT_HEAD(&limits->at_work, meter, link);
    if (!uv_is_active((uv_handle_t *)&limits->timer))
        uv_timer_start(&limits->timer, on_tick, TICK_MS, TICK_MS);
}

static bool has_met_full_disk(struct meter *meter)
{
    if (meter->shift_id)
        note_free_space(meter->limits, disk_free_bytes(meter->scratch));
    return meter->shift_id && meter->met_full_disk;
}

bool meter_holds_back(struct meter *meter, bool is_report)
{
    if (is_report && has_met_full_disk(meter)) {
        meter->is_held = true;
        process_set_deadline(meter->process, 0);
    }
    return meter->is_held || is_condemned(meter);
}

void meter_note_death(struct meter *meter)
{
    if (!is_condemned(meter) && has_met_full_disk(meter))
        blame_full_disk(meter);
}

void meter_stop(struct meter *meter)
{
    if (!meter->shift_id)
        return;
    meter->shift_id = 0;
    LIST_REMOVE(meter, link);
    free(meter->folder);
    struct meter *other;
    LIST_FOREACH (other, &meter->limits->at_work, link)
        if (are_neighbours(meter, other))
            other->shift.alone_from_s = clock_unix_s();
}

void meter_clear(struct meter *meter)
{
    meter_stop(meter);
    result_clear(&meter->excess);
}
