/* A `run` process: one context on one device, which takes one request at a time. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "daemon/exec/blame.h"
#include "daemon/exec/child.h"
#include "daemon/exec/message.h"

enum {
    /* Under steady load, a host that refills 16 MiB between launches may send 10,000 a second. */
    MAX_PHASE_MESSAGES = 50000
};
/* Blocks that wait for one another can hang on a few SMs. */
static const double NARROW_LIMIT_S = 1;

struct runner {
    struct child child;
    bool is_ready, is_busy;
    int runs;
    struct run_facts facts;
    /* Of the last request. */
    enum run_mode mode;
    enum run_phase phase;
    bool reached_config; /* the config's own code has begun */
    int phase_messages;
    double narrow_since_s; /* from the phase `narrow` until the next `work`; else 0 */
    double narrow_s;
    struct result cause; /* of a death that it has announced; else OUTCOME_OK */
};

static double limit_s(const struct runner *runner, enum run_phase phase)
{
    const struct job *job = runner->child.workspace->setup.order->job;
    if (phase == RUN_LAUNCH && runner->narrow_since_s)
        return fmin(job->run_seconds, NARROW_LIMIT_S);
    return phase == RUN_LAUNCH    ? job->run_seconds
           : phase == RUN_COMPILE ? job->compile_seconds
                                  : child_patience_s(&runner->child);
}

static double narrow_s_until_now(const struct runner *runner)
{
    return runner->narrow_since_s ? clock_monotonic_s() - runner->narrow_since_s : runner->narrow_s;
}

static void add_facts(const struct runner *runner, struct attempt *attempt)
{
    struct run_facts facts = runner->facts;
    facts.pid = runner->child.process->pid;
    facts.is_first_run = runner->runs == 1;
    facts.context_s = facts.is_first_run ? facts.context_s : 0;
    facts.slot_end_s = clock_unix_s();
    attempt->result.run = facts;
    attempt->ended_narrow = runner->narrow_since_s && attempt->result.outcome != OUTCOME_OK;
    attempt->narrow_s = narrow_s_until_now(runner);
}

static void on_phase(struct runner *runner, const char *phase)
{
    bool is_narrow = !strcmp(phase, "narrow");
    runner->phase = is_narrow || !strcmp(phase, "launch") ? RUN_LAUNCH
                    : !strcmp(phase, "compile")           ? RUN_COMPILE
                                                          : RUN_WORK;
    runner->narrow_s = narrow_s_until_now(runner);
    if (is_narrow || runner->phase == RUN_WORK)
        runner->narrow_since_s = is_narrow ? clock_monotonic_s() : 0;
    runner->reached_config |= runner->phase != RUN_WORK;
    if (++runner->phase_messages > MAX_PHASE_MESSAGES)
        process_reject(runner->child.process, "it is one of too many");
    process_set_deadline(runner->child.process, limit_s(runner, runner->phase));
}

static void on_result(struct runner *runner, const cJSON *message, struct fd_list *fds)
{
    struct attempt attempt = {0};
    if (!message_read_result(message, runner->mode == MODE_QUICK || runner->mode == MODE_CAREFUL,
                             &attempt.result)) {
        process_reject(runner->child.process, "it is not a valid result");
        return;
    }
    bool is_ok = attempt.result.outcome == OUTCOME_OK;
    add_facts(runner, &attempt);
    attempt.needs_diagnosis = !is_ok && json_flag(message, "recheck");
    if (is_ok && runner->mode == MODE_PREPARE)
        attempt.inputs = message_read_inputs(message, fds);
    runner->is_busy = false;
    /* A finalist's process runs nothing else, so a death between its rounds is its own too. */
    runner->reached_config &= runner->mode == MODE_CAREFUL;
    process_set_deadline(runner->child.process, 0);
    child_report(&runner->child, attempt);
}

static void on_cause(struct runner *runner, const cJSON *message)
{
    enum outcome outcome;
    if (runner->cause.outcome ||
        !outcome_from_name(json_string(message, "outcome", NULL), &outcome) || !outcome)
        process_reject(runner->child.process, "it is not a valid cause");
    else
        runner->cause = result_of(outcome, json_string(message, "detail", NULL));
}

static void on_message(struct child *child, const cJSON *message, struct fd_list *fds)
{
    struct runner *runner = (struct runner *)child;
    if (!runner->is_ready && message_is(message, "ready")) {
        runner->is_ready = true;
        runner->facts.context_s = clock_monotonic_s() - child->process->started_s;
        child_report_ready(child);
    } else if (!runner->is_busy) {
        process_reject(child->process, "it is out of turn");
    } else if (message_is(message, "phase")) {
        on_phase(runner, json_string(message, "phase", ""));
    } else if (message_is(message, "cause")) {
        on_cause(runner, message);
    } else {
        on_result(runner, message, fds);
    }
}

static struct attempt judge_death(struct child *child, const struct process_end *end)
{
    const struct runner *runner = (struct runner *)child;
    struct death death = blame_death(end, runner->reached_config, runner->phase);
    struct attempt attempt = child_lost("the worker", end);
    if (death.blame == BLAME_MACHINE)
        return attempt;
    double limit = limit_s(runner, death.outcome == OUTCOME_TIMEOUT ? RUN_LAUNCH : RUN_COMPILE);
    char *late = xasprintf("it did not finish within %g s", limit);
    enum outcome cause = end->deadline_hit ? OUTCOME_OK : runner->cause.outcome;
    char *detail = cause
                       ? xasprintf("%s; then %s", result_detail(&runner->cause), attempt.error.msg)
                       : xstrdup(end->deadline_hit ? late : attempt.error.msg);
    attempt.blame = death.blame;
    attempt.needs_diagnosis = cause == OUTCOME_ILLEGAL_ADDRESS;
    attempt.result = result_of(cause ? cause : death.outcome, detail);
    attempt.result.limit_s = end->deadline_hit ? limit : 0;
    attempt.result.log = *end->output ? xstrdup(end->output) : NULL;
    add_facts(runner, &attempt);
    free(detail);
    free(late);
    return attempt;
}

static void clear(struct child *child)
{
    result_clear(&((struct runner *)child)->cause);
}

struct child *child_start_worker(struct workspace *workspace, const struct device *device,
                                 const struct child_events *events, void *context)
{
    static const struct child_role ROLE = {"run", on_message, judge_death, clear};
    struct runner *runner = xcalloc(1, sizeof *runner);
    struct child *child = &runner->child;
    *child =
        (struct child){.role = &ROLE, .workspace = workspace, .events = events, .context = context};
    snprintf(runner->facts.device, sizeof runner->facts.device, "%s", device->uuid);
    child_start(child, device, workspace->server);
    process_set_deadline(child->process, limit_s(runner, RUN_WORK));
    return child;
}

void child_run(struct child *worker, const struct run_request *request)
{
    struct runner *runner = (struct runner *)worker;
    runner->is_busy = true;
    runner->runs++;
    runner->facts.slot_start_s = clock_unix_s();
    runner->mode = request->mode;
    runner->phase = RUN_WORK;
    runner->phase_messages = 0;
    runner->narrow_since_s = runner->narrow_s = 0;
    child_set_to_work(worker, request->unit->binary ? request->unit->binary->folder : NULL);
    int fds[CHANNEL_MAX_FDS + 3];
    size_t count = 0;
    cJSON *message = message_for_run(request, fds, &count);
    process_send(worker->process, message, fds, count);
    process_set_deadline(worker->process, limit_s(runner, RUN_WORK));
    cJSON_Delete(message);
}
