#include "daemon/api/probes.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/mem.h"
#include "daemon/api/devices.h"

enum {
    MAX_KEPT = 64,
    TRIES = 3
};
/* Nothing on disk changes when a missing GPU or compiler turns up. */
static const double DOUBT_S = 2;
/* A probe keeps the driver loaded until the job that asked has a worker of its own. */
static const double LINGER_S = 0.3;

struct probe {
    TAILQ_ENTRY(probe) link;
    struct probes *probes;
    const struct language *language;
    struct digest key, stamp;
    TAILQ_HEAD(, probe_wait) waits;
    cJSON *setup, *environment, *answer;
    char *folder;
    char *instances; /* the MIG instances that it names to the driver, or NULL */
    struct process *process;
    struct err error;
    int tries;
    bool outdated; /* its process lingers after an answer that no longer holds */
    double answered_s;
    uint64_t machine_errors;
};

void probes_init(struct probes *probes, struct tuner *tuner)
{
    *probes = (struct probes){.tuner = tuner};
    TAILQ_INIT(&probes->list);
}

static void probe_free(struct probe *probe)
{
    TAILQ_REMOVE(&probe->probes->list, probe, link);
    probe->probes->count--;
    cJSON_Delete(probe->setup);
    cJSON_Delete(probe->environment);
    cJSON_Delete(probe->answer);
    state_free_work_folder(probe->folder);
    free(probe->instances);
    free(probe);
}

static void keep_at_most(struct probes *probes, size_t count)
{
    struct probe *probe = TAILQ_LAST(&probes->list, probe_list), *previous;
    for (; probe && probes->count > count; probe = previous) {
        previous = TAILQ_PREV(probe, probe_list, link);
        if (!probe->process && TAILQ_EMPTY(&probe->waits))
            probe_free(probe);
    }
}

void probes_clear(struct probes *probes)
{
    keep_at_most(probes, 0);
}

void probes_stop(struct probes *probes)
{
    struct probe *probe;
    TAILQ_FOREACH (probe, &probes->list, link)
        if (probe->process) {
            probe->error = probes->tuner->draining;
            process_kill(probe->process);
        }
}

static struct digest stamp_of(const cJSON *answer)
{
    struct hasher hasher;
    const cJSON *path;
    hasher_init(&hasher);
    cJSON_ArrayForEach (path, json_get(answer, "watch")) {
        struct stat about = {0};
        if (cJSON_IsString(path))
            stat(path->valuestring, &about);
        int64_t facts[] = {(int64_t)about.st_ino, about.st_size, about.st_ctim.tv_sec,
                           about.st_ctim.tv_nsec};
        hasher_add(&hasher, facts, sizeof facts);
    }
    return hasher_finish(&hasher);
}

static bool is_current(const struct probe *probe)
{
    const cJSON *devices = json_get(probe->answer, "devices");
    bool lacking = probe->language->has_binary &&
                   (!cJSON_GetArraySize(devices) ||
                    !json_get(json_get(probe->answer, "toolchain"), "compiler"));
    return probe->answer && probe->machine_errors == probe->probes->tuner->tally.machine_errors &&
           !(lacking && clock_monotonic_s() - probe->answered_s > DOUBT_S) &&
           !strcmp(probe->stamp.hex, stamp_of(probe->answer).hex);
}

static void tell_waiters(struct probe *probe)
{
    /* A waiter may ask again, so the probe is not touched once the first has been told. */
    cJSON *answer = json_copy(probe->answer);
    struct err error = probe->error;
    struct probe told = {0};
    struct probe_wait *wait;
    TAILQ_INIT(&told.waits);
    TAILQ_CONCAT(&told.waits, &probe->waits, link);
    TAILQ_FOREACH (wait, &told.waits, link)
        wait->probe = &told;
    while ((wait = TAILQ_FIRST(&told.waits))) {
        probes_forget(wait);
        wait->on_done(wait->context, answer, &error);
    }
    cJSON_Delete(answer);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct probe *probe = context;
    if (probe->answer) {
        process_kill(probe->process);
    } else if (!strcmp(json_string(message, "type", ""), "probe")) {
        probe->answer = json_copy(message);
        probe->stamp = stamp_of(message);
        probe->answered_s = clock_monotonic_s();
        probe->machine_errors = probe->probes->tuner->tally.machine_errors;
        process_set_deadline(probe->process, LINGER_S);
        tell_waiters(probe);
    } else {
        err_set(&probe->error,
                strcmp(json_string(message, "kind", ""), "job") ? ERR_MACHINE : ERR_INPUT, "%s",
                json_string(message, "message", "a probe sent a bad message"));
        process_kill(probe->process);
    }
}

static void launch(struct probe *probe);

static void explain_silence(struct probe *probe, const struct process_end *end)
{
    char *how = process_end_describe(end);
    bool by_itself = !end->error.code && !end->killed && !process_end_is_from_outside(end);
    if (probe->language->has_server)
        err_set(
            &probe->error, by_itself ? ERR_INPUT : ERR_MACHINE,
            "interpreter: while importing the job, %.300s %s",
            json_string(json_get(probe->setup, "job"), "interpreter", probe->language->interpreter),
            how);
    else
        err_set(&probe->error, ERR_MACHINE,
                "cannot look at the devices and compilers: the worker %s", how);
    free(how);
}

static void on_end(void *context, const struct process_end *end)
{
    struct probe *probe = context;
    probe->process = NULL;
    if (probe->outdated && !probe->probes->tuner->draining.code) {
        probe->tries = 0;
        launch(probe);
        return;
    }
    if (!probe->answer && !probe->error.code)
        explain_silence(probe, end);
    if (probe->error.code == ERR_MACHINE && !end->deadline_hit && probe->tries < TRIES) {
        launch(probe);
        return;
    }
    state_free_work_folder(probe->folder);
    probe->folder = NULL;
    tell_waiters(probe);
}

/* A driver that hangs can keep its caller from dying. Another probe would only join it. */
static void on_stuck(void *context)
{
    struct probe *probe = context;
    if (!probe->answer && !probe->error.code)
        err_set(&probe->error, ERR_MACHINE,
                "cannot look at the devices and compilers: the worker does not answer and cannot "
                "be killed");
    tell_waiters(probe);
}

static void launch(struct probe *probe)
{
    static const struct process_events EVENTS = {on_message, on_end, on_stuck};
    struct executor *executor = probe->probes->tuner->executor;
    struct process_options options = {.role = "probe",
                                      .label = probe->language->name,
                                      .environment = probe->environment,
                                      .visible = probe->instances,
                                      .setup = probe->setup,
                                      .events = &EVENTS,
                                      .context = probe};
    probe->error.code = ERR_NONE;
    probe->outdated = false;
    probe->tries++;
    probe->process = process_start(executor->supervisor, &options);
    process_set_deadline(probe->process, (double)executor->settings->worker_wait_seconds);
}

/* A probe reads only these, so jobs that differ in their data share one. */
static cJSON *code_files(const struct order *order)
{
    cJSON *code = cJSON_CreateObject();
    const cJSON *file;
    cJSON_ArrayForEach (file, order->files) {
        const char *ending = strrchr(file->string, '.');
        if (!strcmp(file->string, order->job->source) ||
            (ending && !strcmp(ending, order->job->language->suffixes[0])))
            cJSON_AddItemToObject(code, file->string, json_copy(file));
    }
    return code;
}

/* The caller's choice of a compiler, or NULL. */
static const cJSON *compiler_variables(const struct language *language, const struct order *order)
{
    return language->has_binary && language->has_host_code ? order->environment : NULL;
}

/* MIG instances show only when they are named. All else is listed whole, and filtered later. */
static const char *instances_for(const struct probes *probes, const struct language *language,
                                 const char *visible)
{
    const char *allowed = probes->tuner->executor->settings->devices;
    if (language != LANGUAGE_CUDA)
        return NULL;
    return devices_name_mig(visible) ? visible : devices_name_mig(allowed) ? allowed : NULL;
}

static struct digest key_for(const struct language *language, const struct order *order,
                             const char *instances)
{
    struct buf text = {0};
    buf_printf(&text, "%s %s", language->name, instances ? instances : "");
    if (language->has_server) {
        cJSON *code = code_files(order);
        buf_printf(&text, " %u\n%s\n%s\n", (unsigned)order->owner, order->job->interpreter,
                   order->job->source);
        json_write(&text, code, JSON_CANONICAL);
        json_write(&text, order->environment, JSON_CANONICAL);
        cJSON_Delete(code);
    }
    if (compiler_variables(language, order))
        json_write(&text, order->environment, JSON_CANONICAL);
    struct digest key = digest_of(text.data, text.len);
    buf_clear(&text);
    return key;
}

static struct probe *probe_for(struct probes *probes, struct digest key)
{
    struct probe *probe;
    TAILQ_FOREACH (probe, &probes->list, link)
        if (!strcmp(probe->key.hex, key.hex))
            break;
    if (probe) {
        TAILQ_REMOVE(&probes->list, probe, link);
    } else {
        keep_at_most(probes, MAX_KEPT);
        probe = xcalloc(1, sizeof *probe);
        *probe = (struct probe){.probes = probes, .key = key};
        TAILQ_INIT(&probe->waits);
        probes->count++;
    }
    TAILQ_INSERT_HEAD(&probes->list, probe, link);
    return probe;
}

static bool set_up(struct probe *probe, const struct order *order)
{
    struct executor *executor = probe->probes->tuner->executor;
    cJSON_Delete(probe->answer);
    cJSON_Delete(probe->setup);
    cJSON_Delete(probe->environment);
    probe->answer = probe->setup = probe->environment = NULL;
    probe->tries = 0;
    if (!probe->language->has_server) {
        probe->setup = setup_bare_message(executor, probe->language);
        json_set_flag(probe->setup, "linger", true);
        probe->environment = json_copy(compiler_variables(probe->language, order));
        return true;
    }
    probe->folder =
        state_new_work_folder(executor->state, NULL, order->owner, order->files, &probe->error);
    if (!probe->folder)
        return false;
    struct setup setup = {executor, order, probe->folder, NULL, false};
    probe->setup = setup_message(&setup, NULL);
    probe->environment = setup_environment(&setup);
    return true;
}

static void wait_for_process(struct probe *probe)
{
    if (probe->answer) {
        cJSON_Delete(probe->answer);
        probe->answer = NULL;
        probe->outdated = true;
        process_kill(probe->process);
    }
    if (probe->process->stuck)
        on_stuck(probe);
}

void probes_ask(struct probes *probes, const struct language *language, const struct order *order,
                struct probe_wait *wait)
{
    const char *instances = instances_for(probes, language, wait->visible);
    struct probe *probe = probe_for(probes, key_for(language, order, instances));
    if (instances && !probe->instances)
        probe->instances = xstrdup(instances);
    probe->language = language;
    wait->probe = probe;
    TAILQ_INSERT_TAIL(&probe->waits, wait, link);
    if (is_current(probe) || (!probe->process && !set_up(probe, order)))
        tell_waiters(probe);
    else if (!probe->process)
        launch(probe);
    else
        wait_for_process(probe);
}

void probes_follow(const struct probe_wait *ahead, struct probe_wait *wait)
{
    wait->probe = ahead->probe;
    TAILQ_INSERT_TAIL(&wait->probe->waits, wait, link);
}

void probes_forget(struct probe_wait *wait)
{
    if (wait->probe)
        TAILQ_REMOVE(&wait->probe->waits, wait, link);
    wait->probe = NULL;
}
