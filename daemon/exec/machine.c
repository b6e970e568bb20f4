#include "daemon/exec/machine.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "daemon/exec/memory.h"

struct offload {
    uv_work_t request;
    struct executor *executor;
    void (*work)(void *context), (*on_done)(void *context);
    void *context;
};

void executor_init(struct executor *executor, const struct settings *settings, struct state *state,
                   struct supervisor *supervisor, void (*on_pass)(void *context, double now_s),
                   void *context)
{
    *executor = (struct executor){.loop = supervisor->loop,
                                  .settings = settings,
                                  .state = state,
                                  .supervisor = supervisor,
                                  .on_pass = on_pass,
                                  .context = context};
    TAILQ_INIT(&executor->preloads);
    limits_init(&executor->limits, executor->loop, settings);
    uv_idle_init(executor->loop, &executor->wake);
    uv_timer_init(executor->loop, &executor->alarm);
    executor->wake.data = executor->alarm.data = executor;
}

void executor_close(struct executor *executor)
{
    limits_close(&executor->limits);
    uv_close((uv_handle_t *)&executor->wake, NULL);
    uv_close((uv_handle_t *)&executor->alarm, NULL);
}

double executor_now_s(const struct executor *executor)
{
    (void)executor;
    return clock_monotonic_s();
}

static void on_wake(uv_idle_t *wake)
{
    struct executor *executor = wake->data;
    uv_idle_stop(wake);
    uv_timer_stop(&executor->alarm);
    executor->on_pass(executor->context, clock_monotonic_s());
}

void executor_wake(struct executor *executor)
{
    if (!uv_is_closing((uv_handle_t *)&executor->wake))
        uv_idle_start(&executor->wake, on_wake);
}

static void on_alarm(uv_timer_t *alarm)
{
    executor_wake(alarm->data);
}

void executor_wake_within(struct executor *executor, double seconds)
{
    uv_timer_t *alarm = &executor->alarm;
    uint64_t ms = (uint64_t)(seconds * 1000);
    if (!uv_is_active((uv_handle_t *)alarm) || uv_timer_get_due_in(alarm) > ms)
        uv_timer_start(alarm, on_alarm, ms, 0);
}

static void on_thread(uv_work_t *request)
{
    const struct offload *offload = (struct offload *)request;
    offload->work(offload->context);
}

static void on_thread_done(uv_work_t *request, int status)
{
    (void)status;
    struct offload *offload = (struct offload *)request;
    offload->on_done(offload->context);
    executor_wake(offload->executor);
    free(offload);
}

void executor_offload(struct executor *executor, void (*work)(void *context),
                      void (*on_done)(void *context), void *context)
{
    struct offload *offload = xcalloc(1, sizeof *offload);
    *offload = (struct offload){
        .executor = executor, .work = work, .on_done = on_done, .context = context};
    uv_queue_work(executor->loop, &offload->request, on_thread, on_thread_done);
}

double executor_available_bytes(const struct executor *executor)
{
    (void)executor;
    return memory_available_bytes("");
}
