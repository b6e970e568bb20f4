#include "client/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/print.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    BAR_WIDTH = 20,
    ECHO_COLUMNS = 3, /* left free for the ^C that a terminal shows */
    LOG_MIN_GAP_S = 5,
    LOG_MAX_GAP_S = 60
};

void progress_init(struct progress *progress, const struct options *options)
{
    const char *terminal = getenv("TERM");

    *progress = (struct progress){
        .quiet = options->value[OPTION_QUIET] != NULL,
        .on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .told_s = clock_monotonic_s(),
    };
}

void progress_erase(struct progress *progress)
{
    if (progress->bar_is_drawn)
        (void)fputs("\r\033[K", stderr);
    progress->bar_is_drawn = false;
}

static bool is_in_phase(const cJSON *notice, const char *phase)
{
    return strcmp(json_string(notice, "phase", ""), phase) == 0;
}

/* By configs or by time, whichever budget ends first. */
static double fraction_done(const cJSON *notice)
{
    double total = json_number(notice, "total", 0), spent = json_number(notice, "seconds", 0);
    double left = json_number(notice, "seconds_left", -1);
    double by_count = total > 0 ? json_number(notice, "tried", 0) / total : 0;
    double by_time = left >= 0 && spent > 0 ? spent / (spent + left) : 0;
    return is_in_phase(notice, "final") ? 1 : fmax(0, fmin(1, fmax(by_count, by_time)));
}

void progress_describe_delay(struct buf *out, const cJSON *waiting)
{
    if (strcmp(json_string(waiting, "for", ""), "idle_gpu") == 0)
        buf_printf(out, "waiting up to %s for an idle GPU: another program keeps it %.0f%% busy",
                   format_duration(json_number(waiting, "seconds_left", 0)).text,
                   json_number(waiting, "utilisation", 0));
    else
        buf_puts(out, "waiting: an operator has paused its device or the daemon");
}

static void describe(struct buf *out, const cJSON *notice)
{
    if (json_get(notice, "waiting")) {
        progress_describe_delay(out, json_get(notice, "waiting"));
        return;
    }
    if (is_in_phase(notice, "queued") || is_in_phase(notice, "prepare")) {
        buf_puts(out, is_in_phase(notice, "queued") ? "queued" : "making inputs and reference");
        return;
    }
    buf_printf(out, "%.0f", json_number(notice, "tried", 0));
    if (json_number(notice, "total", 0) > 0)
        buf_printf(out, "/%.0f", json_number(notice, "total", 0));
    double best_ms = json_number(json_get(notice, "best"), "time_ms", -1);
    if (best_ms >= 0)
        buf_printf(out, ", best %s", format_time_ms(best_ms).text);
    buf_printf(out, ", %.0f failed", json_number(notice, "failed", 0));
    if (json_number(notice, "closed", 0) > 0 ||
        (is_in_phase(notice, "final") && json_get(notice, "problems")))
        buf_printf(out, ", finals %.0f/%.0f", json_number(notice, "closed", 0),
                   json_number(notice, "problems", 0));
    else if (is_in_phase(notice, "final"))
        buf_puts(out, ", final round");
    else if (json_number(notice, "seconds_left", -1) >= 0)
        buf_printf(out, ", %s left", format_duration(json_number(notice, "seconds_left", 0)).text);
}

static void write_bar(struct buf *out, double fraction)
{
    buf_puts(out, "[");
    for (int cell = 0; cell < BAR_WIDTH; cell++)
        buf_puts(out, cell < (int)(fraction * BAR_WIDTH) ? "#" : "-");
    buf_puts(out, "] ");
}

static void draw_bar(struct progress *progress, const cJSON *notice)
{
    struct winsize size;
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    struct buf line = {0}, numbers = {0};
    describe(&numbers, notice);
    /* A line that wraps could not be drawn over. The name gives way first, and then the bar. */
    size_t width = columns > ECHO_COLUMNS ? columns - ECHO_COLUMNS : 1;
    const char *name = json_string(notice, "name", "");
    size_t bar_columns = BAR_WIDTH + strlen("[] ");
    if (numbers.len + bar_columns + strlen(name) < width)
        buf_printf(&line, "%s ", name);
    if (numbers.len + bar_columns <= width)
        write_bar(&line, fraction_done(notice));
    buf_puts(&line, numbers.data);
    buf_clear(&numbers);
    char *clean = text_clean(line.data, line.len, width);
    (void)fprintf(stderr, "\r%s\033[K", clean);
    progress->bar_is_drawn = true;
    free(clean);
    buf_clear(&line);
}

static void log_line(struct progress *progress, const cJSON *notice)
{
    double now = clock_monotonic_s(), gap = now - progress->told_s;
    int quarter = (int)(fraction_done(notice) * 4);
    bool waiting = is_in_phase(notice, "queued") && !progress->told_queue;
    bool due = gap >= LOG_MIN_GAP_S && (waiting || quarter > progress->told_quarter);
    due |= json_get(notice, "waiting") && !progress->told_delay;
    progress->told_delay = json_get(notice, "waiting") != NULL;
    if (!due && gap < LOG_MAX_GAP_S)
        return;
    struct buf line = {0};
    describe(&line, notice);
    print_note("%s: %s", json_string(notice, "name", ""), line.data);
    buf_clear(&line);
    progress->told_queue |= waiting;
    progress->told_quarter = quarter;
    progress->told_s = now;
}

static void tell_start(struct progress *progress, const cJSON *notice)
{
    const char *name = json_string(notice, "name", ""), *miss = json_string(notice, "miss", NULL);
    if (miss && !progress->told_miss) {
        progress_erase(progress);
        print_note("%s: no stored result: %s", name, miss);
        progress->told_miss = true;
    }
    if (progress->told_start || !json_get(notice, "seed"))
        return;
    char *seed = json_print(json_get(notice, "seed"), JSON_COMPACT);
    progress_erase(progress);
    double problems = json_number(notice, "problems", 0);
    print_note("%s: tuning%s%s on %s (%s, seed %s)", name, problems > 0 ? " " : "",
               problems > 0 ? format_count(problems, "problem").text : "",
               json_string(notice, "device", "the device"), json_string(notice, "strategy", "auto"),
               seed);
    progress->told_start = true;
    free(seed);
}

void progress_update(struct progress *progress, const cJSON *notice)
{
    progress->has_begun |= !is_in_phase(notice, "queued");
    progress->tried = json_integer(notice, "tried", progress->tried);
    if (progress->quiet)
        return;
    tell_start(progress, notice);
    if (progress->on_terminal)
        draw_bar(progress, notice);
    else
        log_line(progress, notice);
}
