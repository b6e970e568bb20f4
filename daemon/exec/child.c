#include "daemon/exec/child.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "daemon/exec/message.h"
#include "daemon/exec/outside.h"
#include "daemon/store/dependencies.h"

void child_set_to_work(struct child *child, const char *folder)
{
    const struct workspace *workspace = child->workspace;
    bool holds_snapshot = workspace->setup.order->job->language->has_command;
    child->has_had_task = true;
    meter_start(&child->meter, folder, holds_snapshot ? workspace->snapshot_bytes : 0);
}

void child_report_ready(struct child *child)
{
    meter_stop(&child->meter);
    process_set_deadline(child->process, 0);
    child->events->on_ready(child->context);
}

void child_report(struct child *child, struct attempt attempt)
{
    struct err err;
    meter_stop(&child->meter);
    if ((attempt.blame != BLAME_CONFIG || attempt.result.outcome != OUTCOME_OK) &&
        !workspace_is_intact(child->workspace, true, &err)) {
        result_clear(&attempt.result);
        attempt = (struct attempt){.blame = BLAME_JOB, .error = err};
    }
    child->events->on_attempt(child->context, &attempt);
}

static void on_read(struct child *child, const cJSON *names)
{
    const struct setup *setup = &child->workspace->setup;
    child->names_reported += (size_t)cJSON_GetArraySize(names) + !cJSON_GetArraySize(names);
    if (child->names_reported > MAX_DEPENDENCIES) {
        process_reject(child->process, "it names too many files");
        return;
    }
    cJSON *list = cJSON_CreateArray();
    const cJSON *name;
    cache_begin(setup->executor->state->cache);
    cJSON_ArrayForEach (name, names)
        if (cJSON_IsString(name))
            outside_note(setup->executor, setup->order, name->valuestring, child->started_unix_s,
                         list);
    cache_end(setup->executor->state->cache);
    workspace_add_dependencies(child->workspace, list);
    while (list->child)
        cJSON_AddItemToArray(child->dependencies, cJSON_DetachItemViaPointer(list, list->child));
    cJSON_Delete(list);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    struct child *child = context;
    struct attempt lost = {.blame = BLAME_JOB};
    /* A new phase changes nothing that a pass would look at, and there are many of them. */
    if (!message_is(message, "phase"))
        executor_wake(child->workspace->setup.executor);
    if (message_is(message, "read")) {
        on_read(child, json_get(message, "names"));
    } else if (child->was_told_to_go) {
        process_reject(child->process, "it is out of turn");
    } else if (meter_holds_back(&child->meter,
                                message_is(message, "result") || message_is(message, "error"))) {
        return;
    } else if (message_is(message, "error")) {
        child_kill(child);
        child_report(child, message_read_error(message));
    } else if (message_is(message, "result") &&
               !workspace_is_intact(child->workspace, false, &lost.error)) {
        child_kill(child);
        child_report(child, lost);
    } else {
        child->role->on_message(child, message, fds);
    }
}

static struct attempt judge_death(struct child *child, const struct process_end *end)
{
    struct meter *meter = &child->meter;
    meter_note_death(meter);
    struct attempt attempt = child->role->judge_death(child, end);
    if (!meter->trouble.code && !meter->excess.outcome)
        return attempt;
    struct run_facts run = attempt.result.run;
    result_clear(&attempt.result);
    if (meter->trouble.code)
        return (struct attempt){.blame = BLAME_MACHINE, .error = meter->trouble};
    if (!child->has_had_task) {
        attempt.blame = BLAME_MACHINE;
        err_set(&attempt.error, ERR_MACHINE, "a worker was killed as it started: %s",
                meter->excess.detail);
        return attempt;
    }
    attempt = (struct attempt){.blame = BLAME_CONFIG, .result = result_copy(&meter->excess)};
    attempt.result.run = run;
    return attempt;
}

static void on_end(void *context, const struct process_end *end)
{
    struct child *child = context;
    executor_wake(child->workspace->setup.executor);
    if (!child->was_told_to_go)
        child_report(child, judge_death(child, end));
    meter_clear(&child->meter);
    if (child->role->clear)
        child->role->clear(child);
    child->events->on_gone(child->context);
    cJSON_Delete(child->dependencies);
    free(child);
}

static void on_stuck(void *context)
{
    struct child *child = context;
    executor_wake(child->workspace->setup.executor);
    child->events->on_stuck(child->context);
}

void child_start(struct child *child, const struct device *device, struct process *server)
{
    static const struct process_events EVENTS = {on_message, on_end, on_stuck};
    struct process_options options = {
        .role = child->role->name, .server = server, .events = &EVENTS, .context = child};
    child->started_unix_s = clock_unix_s();
    child->dependencies = cJSON_CreateArray();
    child->process = setup_start(&child->workspace->setup, device, options);
    struct workspace *workspace = child->workspace;
    child->meter = (struct meter){.limits = &workspace->setup.executor->limits,
                                  .process = child->process,
                                  .snapshot = workspace->snapshot,
                                  .scratch = workspace->scratch};
    meter_start(&child->meter, NULL, 0);
}

void child_dismiss(struct child *child)
{
    child->was_told_to_go = true;
    process_dismiss(child->process);
}

void child_kill(struct child *child)
{
    child->was_told_to_go = true;
    process_kill(child->process);
}

double child_patience_s(const struct child *child)
{
    return (double)child->workspace->setup.executor->settings->worker_wait_seconds;
}

struct attempt child_lost(const char *name, const struct process_end *end)
{
    struct attempt attempt = {.blame = BLAME_MACHINE};
    char *how = process_end_describe(end);
    err_set(&attempt.error, ERR_MACHINE, "%s %s", name, how);
    free(how);
    return attempt;
}
