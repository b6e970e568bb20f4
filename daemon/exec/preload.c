#include "daemon/exec/preload.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/exec/message.h"
#include "daemon/exec/setup.h"

static void free_if_unused(struct preload *preload)
{
    if (preload->holders || preload->process)
        return;
    TAILQ_REMOVE(&preload->executor->preloads, preload, link);
    state_free_work_folder(preload->folder);
    order_clear(&preload->order);
    free(preload);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct preload *preload = context;
    if (message_is(message, "ready")) {
        preload->ready = true;
        process_set_deadline(preload->process, 0);
    } else {
        process_reject(preload->process, json_string(message, "message", "it is out of turn"));
    }
    executor_wake(preload->executor);
}

static void on_end(void *context, const struct process_end *end)
{
    struct preload *preload = context;
    preload->process = NULL;
    if (preload->holders && !preload->is_stopped) {
        char *how = process_end_describe(end);
        log_warning("%s: the preloaded interpreter %s", preload->order.job->name, how);
        free(how);
        executor_wake(preload->executor);
    }
    free_if_unused(preload);
}

static void start(struct preload *preload)
{
    static const struct process_events EVENTS = {on_message, on_end, NULL};
    struct setup setup = {preload->executor, &preload->order, preload->folder, NULL, false};
    struct process_options options = {.role = "serve", .events = &EVENTS, .context = preload};
    preload->ready = false;
    preload->process = setup_start(&setup, NULL, options);
    process_set_deadline(preload->process, preload->order.job->compile_seconds);
}

static bool have_same(const struct order *a, const struct order *b, const char *job_key)
{
    return json_equal(json_get(a->job->json, job_key), json_get(b->job->json, job_key));
}

static bool can_fork(const struct preload *preload, const struct order *order)
{
    const struct order *own = &preload->order;
    return (preload->process || preload->ready) && preload->holders && own->owner == order->owner &&
           order->job->language == own->job->language && have_same(own, order, "interpreter") &&
           have_same(own, order, "environment") &&
           json_equal(own->environment, order->environment) &&
           !strcmp(own->job->device.name, order->job->device.name);
}

struct preload *preload_hold_for(struct preload *preload, const struct order *order)
{
    if (!preload || !can_fork(preload, order))
        return NULL;
    preload->holders++;
    if (!preload->process)
        start(preload); /* it has died, but it worked before */
    return preload;
}

struct preload *preload_open(struct executor *executor, struct order *order, struct err *err)
{
    struct preload *preload;
    TAILQ_FOREACH (preload, &executor->preloads, link)
        if (json_equal(preload->order.parts, order->parts) && preload_hold_for(preload, order))
            return preload;
    char *folder = state_new_work_folder(executor->state, NULL, order->owner, order->files, err);
    if (!folder)
        return NULL;
    preload = xcalloc(1, sizeof *preload);
    *preload =
        (struct preload){.executor = executor, .order = *order, .folder = folder, .holders = 1};
    *order = (struct order){0};
    TAILQ_INSERT_HEAD(&executor->preloads, preload, link);
    start(preload);
    return preload;
}

void preload_release(struct preload *preload)
{
    if (!preload || --preload->holders)
        return;
    if (preload->process)
        process_kill(preload->process);
    free_if_unused(preload);
}

void preload_kill_all(struct executor *executor)
{
    struct preload *preload;
    TAILQ_FOREACH (preload, &executor->preloads, link) {
        preload->is_stopped = true;
        if (preload->process)
            process_kill(preload->process);
    }
}
