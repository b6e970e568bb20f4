#include "daemon/service.h"

#include <math.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/api/methods.h"
#include "daemon/exec/preload.h"

enum {
    CALM_TICK_MS = 1000,
    LEAVING_TICK_MS = 5
};
static const double DRAIN_S = 5, GIVE_UP_S = 15, REAP_S = 30;
static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

struct service {
    struct settings *settings; /* which all the others borrow */
    const char *config;
    struct state state;
    struct supervisor supervisor;
    struct executor executor;
    struct tuner tuner;
    struct server server;
    uv_signal_t signals[COUNT_OF(SIGNALS)];
    uv_timer_t tick;
    double idle_s, leaving_since_s;
};

static void on_tick(uv_timer_t *timer);

static void leave(struct service *service, enum err_code code, const char *why, double drain_s)
{
    struct err err;
    err_set(&err, code, "the daemon is stopping (%s); results so far are kept", why);
    tuner_drain(&service->tuner, &err, drain_s);
    if (service->leaving_since_s)
        return;
    log_info("stopping: %s", why);
    sd_notify(0, "STOPPING=1");
    service->leaving_since_s = clock_monotonic_s();
    server_stop_listening(&service->server);
    uv_timer_start(&service->tick, on_tick, 0, LEAVING_TICK_MS);
}

static double reap_s(const struct settings *settings)
{
    return fmin(REAP_S, (double)settings->worker_wait_seconds);
}

/* Most settings are read where they are used, so only the copies need a word. */
static void take_settings(struct service *service, struct settings *fresh, cJSON *changed)
{
    struct settings old = *service->settings;
    struct string_list keys = {0};
    struct buf names = {0};
    settings_compare(&old, fresh, &keys);
    *service->settings = *fresh;
    *fresh = old;
    service->supervisor.reap_s = reap_s(service->settings);
    service->state.cache_limit = service->settings->cache_size;
    cache_resize(service->state.cache, service->state.cache_limit);
    /* A probe lists only the MIG instances that are named. */
    service->tuner.tally.machine_errors += string_list_has(&keys, "devices");
    executor_wake(&service->executor);
    for (size_t i = 0; i < keys.count; i++) {
        cJSON_AddItemToArray(changed, cJSON_CreateString(keys.items[i]));
        buf_printf(&names, "%s%s", i ? ", " : "", keys.items[i]);
    }
    log_info("reloaded the settings; changed: %s", keys.count ? names.data : "none");
    buf_clear(&names);
    string_list_clear(&keys);
}

static cJSON *reload(void *context, struct err *err)
{
    struct service *service = context;
    struct settings fresh;
    cJSON *result = NULL;
    if (settings_load(&fresh, service->config, err)) {
        char *path = settings_path(service->config);
        result = cJSON_CreateObject();
        json_set_string(result, "file", path);
        take_settings(service, &fresh, json_set(result, "changed", cJSON_CreateArray()));
        free(path);
    } else {
        err_prefix(err, "the settings stay as they were");
        log_error("%s", err->msg);
    }
    settings_clear(&fresh);
    return result;
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct service *service = handle->data;
    bool drains = signal == SIGTERM && !service->leaving_since_s;
    leave(service, ERR_STOPPING, "it got a signal", drains ? DRAIN_S : 0);
}

static void on_stop(void *context)
{
    leave(context, ERR_CANCELLED, "it was told to stop", 0);
}

static void close_all(struct service *service)
{
    server_close(&service->server);
    tuner_clear(&service->tuner);
    executor_close(&service->executor);
    supervisor_close(&service->supervisor);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        uv_close((uv_handle_t *)&service->signals[i], NULL);
    uv_close((uv_handle_t *)&service->tick, NULL);
}

static void on_tick(uv_timer_t *timer)
{
    struct service *service = timer->data;
    struct server *server = &service->server;
    double now = clock_monotonic_s();
    bool has_jobs = !tuner_is_idle(&service->tuner);
    bool at_rest = !has_jobs && supervisor_is_idle(&service->supervisor);
    if (service->leaving_since_s && !has_jobs)
        preload_kill_all(&service->executor);
    if (service->leaving_since_s && at_rest) {
        close_all(service);
    } else if (service->leaving_since_s && now - service->leaving_since_s > GIVE_UP_S) {
        log_error("leaving workers behind that cannot be killed");
        _exit(ERR_MACHINE);
    } else if (!service->leaving_since_s) {
        struct err err;
        sd_notify(0, "WATCHDOG=1");
        if (!state_keep(&service->state, &err) && service->state.must_stop)
            leave(service, ERR_STOPPING, "it has lost its state folder", 0);
        /* The next daemon would know nothing of a pause. */
        if (!at_rest || server->connection_count || scheduler_has_pause(&service->tuner.scheduler))
            server->active_s = now;
        if (service->idle_s && now - server->active_s > service->idle_s)
            leave(service, ERR_STOPPING, "it is idle", 0);
    }
}

static void start_ticking(struct service *service)
{
    uint64_t watchdog_us = 0, every_ms = CALM_TICK_MS;
    if (sd_watchdog_enabled(0, &watchdog_us) > 0 && watchdog_us / 3000 < every_ms)
        every_ms = watchdog_us / 3000 + 1;
    uv_timer_start(&service->tick, on_tick, every_ms, every_ms);
}

static bool runs_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void on_pass(void *tuner, double now_s)
{
    tuner_pass(tuner, now_s);
}

static void set_up(struct service *service, uv_loop_t *loop, const struct settings *settings)
{
    supervisor_init(&service->supervisor, loop, reap_s(settings));
    executor_init(&service->executor, settings, &service->state, &service->supervisor, on_pass,
                  &service->tuner);
    tuner_init(&service->tuner, &service->executor, service->state.db, settings);
    server_init(&service->server, &service->tuner);
    service->server.on_line = methods_receive;
    service->server.on_stop = on_stop;
    service->server.on_reload = reload;
    service->server.context = service;
    uv_timer_init(loop, &service->tick);
    service->tick.data = service;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        uv_signal_init(loop, &service->signals[i]);
        service->signals[i].data = service;
        if (SIGNALS[i] != SIGHUP || !runs_under_nohup())
            uv_signal_start(&service->signals[i], on_signal, SIGNALS[i]);
    }
}

bool service_run(struct settings *settings, const char *config, const char *socket,
                 const char *state_folder, double idle_s, struct err *err)
{
    struct service service = {.settings = settings, .config = config, .idle_s = idle_s};
    uv_loop_t *loop = uv_default_loop(); /* on which state.c removes large folders */
    bool ok = state_init(&service.state, state_folder, settings->cache_size, err) &&
              (loop || err_set(err, ERR_MACHINE, "cannot make an event loop"));
    if (!ok)
        goto done;
    set_up(&service, loop, settings);
    ok = server_listen(&service.server, socket, err);
    if (ok) {
        log_info("version %s, listening on %s, state in %s", ISOTUNE_VERSION, service.server.path,
                 service.state.folder);
        sd_notify(0, "READY=1");
        start_ticking(&service);
        methods_resume(&service.server);
    } else {
        close_all(&service);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    server_clear(&service.server);
    uv_loop_close(loop);
done:
    state_clear(&service.state);
    return ok;
}
