#include "client/output/prometheus.h"

#include <math.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/outcome.h"

static void describe(struct buf *out, const char *name, const char *help)
{
    buf_printf(out, "# HELP isotune_%s %s\n# TYPE isotune_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

static void write_label(struct buf *out, const char *label, const char *value)
{
    buf_printf(out, "%s=\"", label);
    for (const char *at = value; *at; at++) {
        if (strchr("\\\"\n", *at))
            buf_puts(out, "\\");
        buf_add(out, *at == '\n' ? "n" : at, 1);
    }
    buf_puts(out, "\"");
}

static void write_sample(struct buf *out, const char *name, const char *label, const char *value,
                         double number)
{
    buf_printf(out, "isotune_%s{", name);
    write_label(out, label, value);
    buf_printf(out, "} %.15g\n", number);
}

static void write_gauge(struct buf *out, const char *name, const char *help, double number)
{
    describe(out, name, help);
    buf_printf(out, "isotune_%s %.15g\n", name, number);
}

/* Every series is there even at zero, so that none comes and goes. */
static void write_tally(struct buf *out, const char *name, const cJSON *items, const char *label,
                        const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const cJSON *item;
        int found = 0;
        cJSON_ArrayForEach (item, items)
            found += strcmp(json_string(item, label, ""), values[i]) == 0;
        write_sample(out, name, label, values[i], found);
    }
}

/* `outcome` may be NULL. */
static void write_device_sample(struct buf *out, const char *name, const cJSON *device,
                                const char *outcome, double number)
{
    buf_printf(out, "isotune_%s{", name);
    write_label(out, "name", json_string(device, "name", ""));
    buf_puts(out, ",");
    write_label(out, "uuid", json_string(device, "uuid", ""));
    if (outcome)
        buf_printf(out, ",outcome=\"%s\"", outcome);
    buf_printf(out, "} %.15g\n", number);
}

static void write_devices(struct buf *out, const cJSON *devices)
{
    static const struct {
        const char *name, *member, *help;
    } series[] = {
        {"device_busy", "busy", "Whether a worker holds the device's slot."},
        {"device_paused", "paused", "Whether an operator has paused the device."},
        {"device_used_by_others", "used_by_others", "Whether another program is seen to use it."},
        {"device_slot_seconds_total", "slot_seconds", "Time for which workers held its slot."},
        {"device_jobs_total", "admitted_jobs", "Jobs admitted to it."},
        {"device_queue_seconds_total", "queued_seconds", "Time for which those jobs were queued."},
    };
    const cJSON *device;
    for (size_t i = 0; i < COUNT_OF(series); i++) {
        describe(out, series[i].name, series[i].help);
        cJSON_ArrayForEach (device, devices)
            write_device_sample(
                out, series[i].name, device, NULL,
                json_number(device, series[i].member, json_flag(device, series[i].member)));
    }
    describe(out, "device_candidates_total", "Candidates that ran on it.");
    cJSON_ArrayForEach (device, devices)
        for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            write_device_sample(
                out, "device_candidates_total", device, outcome_name(outcome),
                json_number(json_get(device, "candidates"), outcome_name(outcome), 0));
}

static double longest_queued_s(const cJSON *jobs)
{
    double longest_s = 0;
    const cJSON *job;
    cJSON_ArrayForEach (job, jobs)
        if (strcmp(json_string(job, "phase", ""), "queued") == 0)
            longest_s = fmax(longest_s, json_number(job, "queued_seconds", 0));
    return longest_s;
}

void prometheus_write(struct buf *out, const cJSON *status)
{
    static const char *const phases[] = {"queued", "prepare", "search", "final"};
    static const char *const roles[] = {"probe", "hold", "meter", "compile", "run", "serve"};
    const cJSON *store = json_get(status, "store");
    describe(out, "info", "The daemon's version.");
    write_sample(out, "info", "version", json_string(status, "version", ""), 1);
    write_gauge(out, "uptime_seconds", "Time since the daemon started.",
                json_number(status, "uptime_s", 0));
    write_gauge(out, "connections", "Connected clients.", json_number(status, "connections", 0));
    write_gauge(out, "paused", "Whether an operator has paused the daemon.",
                json_flag(status, "paused"));
    write_gauge(out, "longest_queued_seconds", "The wait so far of the oldest queued job.",
                longest_queued_s(json_get(status, "jobs")));
    describe(out, "jobs", "Jobs under way.");
    write_tally(out, "jobs", json_get(status, "jobs"), "phase", phases, COUNT_OF(phases));
    describe(out, "workers", "Worker processes.");
    write_tally(out, "workers", json_get(status, "workers"), "role", roles, COUNT_OF(roles));
    write_devices(out, json_get(status, "devices"));
    write_gauge(out, "store_bytes", "Size of the store.", json_number(store, "bytes", 0));
    write_gauge(out, "store_max_bytes", "Its limit.", json_number(store, "max_bytes", 0));
    write_gauge(out, "store_jobs", "Jobs in the store.", json_number(store, "jobs", 0));
    write_gauge(out, "cache_bytes", "Size of the binary cache.",
                json_number(store, "cache_bytes", 0));
    describe(out, "candidates_total", "Candidates since the daemon started.");
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        write_sample(out, "candidates_total", "outcome", outcome_name(outcome),
                     json_number(json_get(status, "candidates"), outcome_name(outcome), 0));
}
