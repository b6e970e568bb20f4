/* `status` and `list`: what the daemon is doing, and what it has stored. */
#include <string.h>

#include "client/brief.h"
#include "client/command/commands.h"
#include "client/link/session.h"
#include "client/output/prometheus.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/summary.h"
#include "common/base/clock.h"

static void write_jobs(struct buf *out, const cJSON *jobs)
{
    const cJSON *job;
    if (cJSON_GetArraySize(jobs) == 0)
        buf_puts(out, "jobs     none\n");
    cJSON_ArrayForEach (job, jobs) {
        buf_printf(out, "%-8s ", job == jobs->child ? "jobs" : "");
        if (json_get(job, "name"))
            buf_printf(out, "%.12s %s: ", json_string(job, "job", ""),
                       json_string(job, "name", ""));
        else
            buf_printf(out, "a job of user %.0f: ", json_number(job, "uid", 0));
        buf_puts(out, json_string(job, "phase", ""));
        if (json_get(job, "tried"))
            buf_printf(out, ", %.0f tried, %.0f failed", json_number(job, "tried", 0),
                       json_number(job, "failed", 0));
        if (json_get(job, "seconds_left"))
            buf_printf(out, ", %s left", format_duration(json_number(job, "seconds_left", 0)).text);
        if (json_get(job, "waiting")) {
            buf_puts(out, ", ");
            progress_describe_delay(out, json_get(job, "waiting"));
        }
        if (json_get(job, "name"))
            buf_printf(out, ", uid %.0f", json_number(job, "uid", 0));
        buf_puts(out, json_flag(job, "detached") ? ", detached\n" : "\n");
    }
}

static void write_devices(struct buf *out, const cJSON *devices)
{
    const cJSON *device;
    if (cJSON_GetArraySize(devices) == 0)
        buf_puts(out, "devices  none\n");
    cJSON_ArrayForEach (device, devices)
        buf_printf(out, "%-8s %s (%s): %s%s%s%s%s\n", device == devices->child ? "devices" : "",
                   json_string(device, "name", ""), json_string(device, "uuid", ""),
                   json_flag(device, "busy") ? "busy" : "idle",
                   json_flag(device, "paused") ? ", paused" : "",
                   json_flag(device, "used_by_others") ? ", in use by another program" : "",
                   json_flag(device, "exclusive") ? ", exclusive mode" : "",
                   json_flag(device, "mps") ? ", under MPS" : "");
}

static void write_workers(struct buf *out, const cJSON *workers)
{
    const cJSON *worker;
    if (cJSON_GetArraySize(workers) == 0)
        buf_puts(out, "workers  none\n");
    cJSON_ArrayForEach (worker, workers)
        buf_printf(out, "%-8s pid %.0f: %s %s, for %s\n", worker == workers->child ? "workers" : "",
                   json_number(worker, "pid", 0), json_string(worker, "role", ""),
                   json_string(worker, "job", ""),
                   format_duration(json_number(worker, "seconds", 0)).text);
}

static void write_status(struct buf *out, const cJSON *status)
{
    const cJSON *store = json_get(status, "store");
    buf_printf(out, "daemon   isotuned %s, pid %.0f, up %s%s\nsocket   %s\n",
               json_string(status, "version", ""), json_number(status, "pid", 0),
               format_duration(json_number(status, "uptime_s", 0)).text,
               json_flag(status, "paused") ? ", paused" : "", json_string(status, "socket", ""));
    buf_printf(out, "store    %s: %s, %s of %s, and %s of binaries\n",
               json_string(status, "state", ""),
               format_count(json_number(store, "jobs", 0), "job").text,
               format_bytes(json_number(store, "bytes", 0)).text,
               format_bytes(json_number(store, "max_bytes", 0)).text,
               format_bytes(json_number(store, "cache_bytes", 0)).text);
    write_devices(out, json_get(status, "devices"));
    write_jobs(out, json_get(status, "jobs"));
    write_workers(out, json_get(status, "workers"));
}

static void write_json(struct buf *out, const cJSON *status)
{
    json_write(out, status, JSON_COMPACT);
    buf_puts(out, "\n");
}

typedef void status_writer(struct buf *out, const cJSON *status);

static status_writer *find_writer(const struct options *options, struct err *err)
{
    const char *format = options->value[OPTION_FORMAT];
    if (!format)
        return options->value[OPTION_JSON] ? write_json : write_status;
    if (strcmp(format, "text") == 0)
        return write_status;
    if (strcmp(format, "json") == 0)
        return write_json;
    if (strcmp(format, "prometheus") == 0)
        return prometheus_write;
    err_set(err, ERR_INPUT, "unknown format '%s'; there are: text, json, prometheus", format);
    return NULL;
}

int command_status(const struct options *options)
{
    struct err err;
    struct buf text = {0};
    const char *path = options->value[OPTION_OUTPUT];
    status_writer *write = find_writer(options, &err);
    cJSON *status = write ? session_call_once(options, "status", NULL, &err) : NULL;
    if (!status)
        return print_error(options, &err, NULL);
    write(&text, status);
    bool ok = true;
    if (write == write_status && !path)
        print_text(stdout, "%s", buf_text(&text));
    else
        ok = output_write(path, &text, &err);
    buf_clear(&text);
    cJSON_Delete(status);
    return ok ? 0 : print_error(options, &err, NULL);
}

enum {
    LIST_COLUMNS = 8
};

static void add_cell(cJSON *cells, struct buf *text)
{
    cJSON_AddItemToArray(cells, cJSON_CreateString(text->len ? text->data : "-"));
    buf_clear(text);
}

static void add_row(cJSON *cells, const cJSON *job)
{
    const cJSON *best = json_get(job, "best");
    struct buf text = {0};
    buf_printf(&text, "%.12s", json_string(job, "job", ""));
    add_cell(cells, &text);
    buf_puts(&text, json_string(job, "name", ""));
    add_cell(cells, &text);
    format_config(&text, json_get(job, "problem"));
    add_cell(cells, &text);
    buf_puts(&text, json_string(json_get(job, "device"), "name", ""));
    add_cell(cells, &text);
    buf_puts(&text, json_string(job, "state", ""));
    add_cell(cells, &text);
    buf_puts(&text, format_duration(clock_unix_s() - json_number(job, "updated", 0)).text);
    add_cell(cells, &text);
    buf_puts(&text, best ? format_time_ms(json_number(best, "time_ms", 0)).text : "");
    add_cell(cells, &text);
    brief_write(&text, json_get(best, "config"),
                (struct brief){.usual = summary_default(job), .lines = 1});
    if (best && json_flag(job, "predates_checks"))
        buf_puts(&text, " (predates the stricter checks)");
    add_cell(cells, &text);
}

static void write_list(struct buf *out, const cJSON *jobs)
{
    static const char *const titles[LIST_COLUMNS] = {"JOB",   "NAME", "PROBLEM", "DEVICE",
                                                     "STATE", "AGE",  "TIME",    "WINNER"};
    cJSON *cells = cJSON_CreateStringArray(titles, LIST_COLUMNS);
    const cJSON *item;
    size_t widths[LIST_COLUMNS] = {0}, at = 0;
    cJSON_ArrayForEach (item, jobs)
        add_row(cells, item);
    cJSON_ArrayForEach (item, cells) {
        size_t *width = &widths[at++ % LIST_COLUMNS];
        if (strlen(item->valuestring) > *width)
            *width = strlen(item->valuestring);
    }
    cJSON_ArrayForEach (item, cells) {
        size_t column = at++ % LIST_COLUMNS;
        if (column + 1 < LIST_COLUMNS)
            buf_printf(out, "%-*s  ", (int)widths[column], item->valuestring);
        else
            buf_printf(out, "%s\n", item->valuestring);
    }
    cJSON_Delete(cells);
}

int command_list(const struct options *options)
{
    struct err err;
    struct session session;
    struct buf text = {0};
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "name", options->operands[0]);
    session_init(&session, options);
    cJSON *list = session_call_all(&session, "list", params, NULL, "jobs", &err);
    session_clear(&session);
    cJSON_Delete(params);
    if (!list)
        return print_error(options, &err, NULL);
    if (json_get(list, "jobs")->child)
        write_list(&text, json_get(list, "jobs"));
    else
        buf_puts(&text, "nothing is stored\n");
    print_result(options, list, &text);
    cJSON_Delete(list);
    return 0;
}
