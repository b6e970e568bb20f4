#include "daemon/sched/strangers.h"

/* Above what a display or the making of contexts takes. */
static const double HIGH_PERCENT = 20;
/* The driver averages over up to a second, so a run shows in the readings for this long. */
static const double ECHO_S = 1.5;
/* And a load that has just begun takes about this long to show. */
static const double LAG_S = 0.35;
/* A shorter lull is taken for a gap between two steps of a program. */
static const double CALM_S = 1;
/* NVML takes tenths of a second to start. */
static const double FIRST_READING_S = 3;

void strangers_observe(struct strangers *strangers, const struct gpu_reading *reading, double now_s)
{
    bool is_high = reading->is_measured && reading->percent >= HIGH_PERCENT;
    strangers->is_measured = reading->is_measured;
    strangers->percent = reading->percent;
    if (!strangers->first_s)
        strangers->first_s = now_s;
    if (is_high)
        strangers->high_s = now_s;

    if (is_high && reading->rested_s >= ECHO_S) {
        strangers->verdict = STRANGERS_PRESENT;
    } else if (strangers->verdict == STRANGERS_PRESENT) {
        if (!reading->is_measured || now_s - strangers->high_s >= CALM_S)
            strangers->verdict = STRANGERS_ABSENT;
    } else if (!reading->is_measured || now_s - strangers->first_s > (is_high ? ECHO_S : LAG_S)) {
        /* Where isotune's own runs never stop, a high reading shows nothing. */
        strangers->verdict = STRANGERS_ABSENT;
    }
}

bool strangers_await_reading(const struct strangers *strangers, double now_s)
{
    return !strangers->first_s &&
           (!strangers->watched_s || now_s - strangers->watched_s < FIRST_READING_S);
}
