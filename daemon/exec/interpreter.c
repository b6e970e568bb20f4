/* A `serve` process: it imports a job's files once, and forks the job's compilers and workers. */
#include <math.h>

#include "common/base/mem.h"
#include "daemon/exec/child.h"
#include "daemon/exec/message.h"
#include "daemon/exec/preload.h"

struct interpreter {
    struct child child;
    bool has_imported;
};

static void on_message(struct child *child, const cJSON *message, struct fd_list *fds)
{
    (void)fds;
    struct interpreter *interpreter = (struct interpreter *)child;
    const struct fd_list *attachments = &child->workspace->setup.order->attachments;
    if (!interpreter->has_imported && message_is(message, "ready")) {
        interpreter->has_imported = true;
        child_report_ready(child);
    } else if (!interpreter->has_imported && message_is(message, "attachments")) {
        process_send(child->process, message, attachments->fds, attachments->count);
    } else {
        process_reject(child->process, "it is out of turn");
    }
}

static struct attempt judge_death(struct child *child, const struct process_end *end)
{
    struct attempt attempt = child_lost("the interpreter", end);
    bool died_by_itself = end->error.code != ERR_MACHINE &&
                          (end->killed ? end->deadline_hit : !process_end_is_from_outside(end));
    if (died_by_itself && !((struct interpreter *)child)->has_imported) {
        struct err how = attempt.error;
        attempt.blame = BLAME_JOB;
        err_set(&attempt.error, ERR_INPUT, "source: while importing %s, %s",
                child->workspace->setup.order->job->source, how.msg);
    }
    return attempt;
}

static void clear(struct child *child)
{
    child->workspace->server = NULL;
}

struct child *child_start_interpreter(struct workspace *workspace,
                                      const struct child_events *events, void *context)
{
    static const struct child_role ROLE = {"serve", on_message, judge_death, clear};
    const struct preload *preload = workspace->preload;
    if (preload && preload->process && !preload->ready)
        return NULL;
    struct interpreter *interpreter = xcalloc(1, sizeof *interpreter);
    struct child *child = &interpreter->child;
    *child =
        (struct child){.role = &ROLE, .workspace = workspace, .events = events, .context = context};
    child_start(child, NULL, preload ? preload->process : NULL);
    workspace->server = child->process;
    process_set_deadline(child->process, fmax(workspace->setup.order->job->compile_seconds,
                                              child_patience_s(child)));
    return child;
}
