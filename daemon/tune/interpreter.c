#include "daemon/tune/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "daemon/tune/preload.h"
#include "daemon/tune/tuning.h"

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct tuning *tuning = context;
    const char *type = json_string(message, "type", "");
    if (!strcmp(type, "ready") && !tuning->server_ready) {
        tuning->server_ready = true;
        process_set_deadline(tuning->server, 0);
    } else if (!strcmp(type, "attachments") && !tuning->server_ready) {
        const struct fd_list *attachments = &tuning->order.attachments;
        process_send(tuning->server, message, attachments->fds, attachments->count);
    } else if (!strcmp(type, "error")) {
        tuning_take_error(tuning, &tuning->compile_trouble, message);
        process_kill(tuning->server);
    } else {
        process_reject(tuning->server, "it is out of turn");
    }
    scheduler_poke(tuning->scheduler);
}

static void on_end(void *context, const struct process_end *end)
{
    struct tuning *tuning = context;
    char *how = process_end_describe(end);
    struct err err;
    bool importing = !tuning->server_ready && end->error.code != ERR_MACHINE &&
                     (end->killed ? end->deadline_hit : !process_end_is_from_outside(end));
    tuning->server = NULL;
    tuning->server_ready = false;
    if (importing) {
        err_set(&err, ERR_INPUT, "source: while importing %s, the interpreter %s",
                tuning->job->source, how);
        tuning_end(tuning, &err);
    } else {
        err_set(&err, ERR_MACHINE, "the interpreter %s", how);
        tuning_note_trouble(tuning, &tuning->compile_trouble, err.msg);
    }
    free(how);
    scheduler_poke(tuning->scheduler);
}

static void on_stuck(void *context)
{
    struct tuning *tuning = context;
    tuning_give_up(tuning, &tuning->compile_trouble, "the interpreter cannot be killed");
}

void interpreter_advance(struct tuning *tuning)
{
    static const struct process_events EVENTS = {on_message, on_end, on_stuck};
    const struct preload *preload = tuning->order.preload;
    bool is_preloading = preload && preload->process && !preload->ready;
    if (tuning->job->language != LANGUAGE_PYTHON || tuning->server || is_preloading ||
        clock_monotonic_s() < tuning->compile_trouble.retry_at_s)
        return;
    tuning->server = tuning_start_worker(tuning, "serve", NULL, &EVENTS, tuning);
    double least = (double)tuning->scheduler->settings->worker_wait_seconds;
    process_set_deadline(tuning->server, tuning->job->compile_seconds > least
                                             ? tuning->job->compile_seconds
                                             : least);
}
