/* `stop`, `pause`, `resume`, `reload` and `gc`. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/link/session.h"
#include "client/print.h"
#include "client/process.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

/* The name is checked too, since in another container that number is another process. */
static bool daemon_lives(int64_t pid)
{
    char *path = xasprintf("/proc/%lld/stat", (long long)pid), line[64] = "";
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return false;
    bool lives = fgets(line, sizeof line, file) && strstr(line, "(isotuned) ") &&
                 !strstr(line, "(isotuned) Z");
    (void)fclose(file);
    return lives;
}

static bool await_exit(struct connection *connection, int64_t pid, struct err *err)
{
    double deadline = clock_monotonic_s() + connection->patience_s;
    bool gone = connection_await_end(connection);
    while (gone && connection->route != ROUTE_VIA && daemon_lives(pid)) {
        gone = clock_monotonic_s() < deadline;
        process_sleep(0.005);
    }
    return gone || err_set(err, ERR_MACHINE, "the daemon (pid %lld) is still there after %g s",
                           (long long)pid, connection->patience_s);
}

static enum reply ask_to_stop(struct connection *connection, cJSON **result, struct err *err)
{
    enum reply reply = connection_open(connection, err);
    return reply == REPLY_RESULT ? connection_ask(connection, "stop", NULL, result, err) : reply;
}

int command_stop(const struct options *options)
{
    struct connection connection;
    struct err err, own_err;
    struct buf text = {0};
    cJSON *result = NULL;
    connection_init(&connection, options);
    connection.may_start = false;
    enum reply reply = ask_to_stop(&connection, &result, &err);
    /* A user who may not stop the system service must mean their own daemon, so that is tried. */
    if (reply == REPLY_ERROR && err.code == ERR_DENIED && connection.route == ROUTE_SYSTEM) {
        connection_close(&connection);
        connection.route = ROUTE_OWN;
        reply = ask_to_stop(&connection, &result, &own_err) == REPLY_RESULT ? REPLY_RESULT : reply;
    }
    bool ok =
        reply == REPLY_ABSENT ||
        (reply == REPLY_RESULT && await_exit(&connection, json_integer(result, "pid", 0), &err));
    connection_clear(&connection);
    if (result)
        buf_printf(&text, "stopped the daemon (pid %.0f)\n", json_number(result, "pid", 0));
    else
        buf_puts(&text, "no daemon is running\n");
    result = result ? result : cJSON_CreateObject();
    json_set_flag(result, "stopped", reply == REPLY_RESULT);
    int status = ok ? print_result(options, result, &text) : print_error(options, &err, NULL);
    buf_clear(&text);
    cJSON_Delete(result);
    return status;
}

static int set_paused(const struct options *options, const char *method)
{
    struct err err;
    struct buf text = {0};
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "gpu", options->operands[0]);
    cJSON *result = session_call_once(options, method, params, &err);
    if (!result)
        return print_error(options, &err, NULL);
    const char *named = json_string(result, "gpu", NULL);
    const cJSON *gpu;
    buf_printf(&text, "%sd %s\n", method, named ? named : "the daemon");
    if (named && json_flag(result, "paused"))
        buf_puts(&text, "still paused: the daemon\n");
    cJSON_ArrayForEach (gpu, json_get(result, "paused_gpus"))
        if (cJSON_IsString(gpu) && (!named || strcmp(named, gpu->valuestring) != 0))
            buf_printf(&text, "still paused: %s\n", gpu->valuestring);
    print_result(options, result, &text);
    cJSON_Delete(result);
    return 0;
}

int command_pause(const struct options *options)
{
    return set_paused(options, "pause");
}

int command_resume(const struct options *options)
{
    return set_paused(options, "resume");
}

int command_reload(const struct options *options)
{
    struct err err;
    struct buf text = {0};
    cJSON *result = session_call_once(options, "reload", NULL, &err);
    if (!result)
        return print_error(options, &err, NULL);
    const cJSON *changed = json_get(result, "changed"), *key;
    buf_printf(&text, "reloaded %s; changed: %s", json_string(result, "file", ""),
               cJSON_GetArraySize(changed) ? "" : "none");
    cJSON_ArrayForEach (key, changed)
        if (cJSON_IsString(key))
            buf_printf(&text, "%s%s", key->valuestring, key->next ? ", " : "");
    buf_puts(&text, "\n");
    print_result(options, result, &text);
    cJSON_Delete(result);
    return 0;
}

static bool read_size(const char *text, int64_t *bytes, struct err *err)
{
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end && end != text ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += strcmp(end + 1, "iB") == 0 ? 3 : strcmp(end + 1, "B") == 0 ? 2 : 1;
    }
    if (*end || !(size >= 0 && size < 0x1p63))
        return err_set(err, ERR_INPUT, "--max-bytes needs a size such as 500M, not '%s'", text);
    *bytes = (int64_t)size;
    return true;
}

int command_gc(const struct options *options)
{
    struct err err;
    struct buf text = {0};
    const char *limit = options->value[OPTION_MAX_BYTES];
    int64_t max_bytes = 0;
    if (limit && !read_size(limit, &max_bytes, &err))
        return print_error(options, &err, NULL);
    cJSON *params = cJSON_CreateObject();
    if (limit)
        json_set_integer(params, "max_bytes", max_bytes);
    cJSON *result = session_call_once(options, "gc", params, &err);
    if (!result)
        return print_error(options, &err, NULL);
    buf_printf(&text, "removed %s, %s and %s; the store went from %s to %s\n",
               format_count(json_number(result, "removed_jobs", 0), "job").text,
               format_count(json_number(result, "removed_files", 0), "file").text,
               format_count(json_number(result, "removed_binaries", 0), "binary").text,
               format_bytes(json_number(result, "bytes_before", 0)).text,
               format_bytes(json_number(result, "bytes", 0)).text);
    print_result(options, result, &text);
    cJSON_Delete(result);
    return 0;
}
