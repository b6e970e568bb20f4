#include "daemon/tune/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/base/stats.h"
#include "daemon/tune/health.h"

enum {
    MAX_PHASE_MESSAGES = 5000,
    MAX_SAMPLES = 1000,
    MAX_REUSES = 1000,
    UNCLEAR_TRIES = 2
};
/* After a fault, a worker that holds more of the device than this is reaped before the next turn.
 */
static const double SMALL_SHARE = 0.125;

static double machine_deadline_s(const struct runner *runner)
{
    return (double)runner->site->tuning->scheduler->settings->worker_wait_seconds;
}

bool runner_is_spare(const struct runner *runner)
{
    return runner->state <= RUNNER_READY && !runner->runs && !runner->candidate;
}

static struct candidate *part(struct runner *runner)
{
    struct candidate *candidate = runner->candidate;
    if (candidate)
        candidate->runner = NULL;
    runner->candidate = NULL;
    return candidate;
}

void runner_let_go(struct runner *runner)
{
    part(runner);
    if (runner->state == RUNNER_READY)
        process_dismiss(runner->process);
    else if (runner->state != RUNNER_LEAVING)
        process_kill(runner->process);
    runner->state = RUNNER_LEAVING;
}

void runner_end_all(struct tuning *tuning)
{
    struct runner *runner;
    TAILQ_FOREACH (runner, &tuning->scheduler->runners, link)
        if (runner->site->tuning == tuning) {
            runner_let_go(runner);
            process_kill(runner->process);
        }
}

static void add_facts(const struct runner *runner, cJSON *result)
{
    double now = clock_unix_s();
    json_set_integer(result, "pid", runner->process->pid);
    json_set_string(result, "device", runner->site->lane->device.uuid);
    json_set_number(result, "context_ms",
                    runner->runs > 1 ? 0 : round(runner->context_s * 1e4) / 10);
    json_set_number(result, "run_ms", round((now - runner->slot_taken_s) * 1e5) / 100);
    cJSON *slot = json_set(result, "slot", cJSON_CreateArray());
    cJSON_AddItemToArray(slot, json_new_number(runner->slot_taken_s));
    cJSON_AddItemToArray(slot, json_new_number(now));
}

/* Passes the result on, unless a run in a fresh process should have the last word. */
static void deliver(struct runner *runner, struct candidate *candidate, const cJSON *result,
                    bool unclear, bool recheck)
{
    candidate->state = CANDIDATE_COMPILED;
    cJSON *first_fault = candidate->first_fault;
    candidate->first_fault = NULL;
    if (first_fault) {
        candidate_finish(candidate,
                         result_has_outcome(result, OUTCOME_OUT_OF_BOUNDS) ? result : first_fault,
                         runner->site);
        cJSON_Delete(first_fault);
        return;
    }
    bool was_reused = runner->runs > 1 && candidate->purpose == PURPOSE_TRIAL;
    unclear = unclear || result_has_outcome(result, OUTCOME_OUT_OF_MEMORY);
    if (result_is_ok(result) || !(was_reused || (unclear && candidate->doubts++ < UNCLEAR_TRIES))) {
        if (!recheck || candidate->purpose == PURPOSE_CANARY ||
            candidate->purpose == PURPOSE_FINALIST) {
            candidate_finish(candidate, result, runner->site);
            return;
        }
        candidate->first_fault = json_copy(result);
    }
    candidate->needs_fresh = true;
}

static bool add_samples(const cJSON *message, cJSON *result)
{
    const cJSON *samples = json_get(message, "samples_ms"), *sample;
    double times[MAX_SAMPLES];
    size_t count = 0;
    if (!cJSON_IsArray(samples))
        return false;
    cJSON_ArrayForEach (sample, samples) {
        if (count == MAX_SAMPLES || !cJSON_IsNumber(sample) || !isfinite(sample->valuedouble) ||
            sample->valuedouble < 0)
            return false;
        times[count++] = sample->valuedouble;
    }
    if (!count)
        return false;
    json_set_number(result, "time_ms", stats_median(times, count));
    json_set(result, "samples_ms", json_copy(samples));
    return true;
}

static bool should_stay(const struct runner *runner, const struct candidate *candidate)
{
    const struct site *site = runner->site;
    return candidate->purpose == PURPOSE_FINALIST ||
           (candidate->purpose == PURPOSE_TRIAL && site_reuses(site) && !candidate->first_fault &&
            runner->runs < MAX_REUSES && !site_used_runner(site));
}

static bool must_be_reaped_first(const struct runner *runner)
{
    const struct tuning *tuning = runner->site->tuning;
    return tuning->job->language != LANGUAGE_CUDA ||
           tuning->memory_bytes > SMALL_SHARE * (double)runner->site->lane->device.memory_bytes;
}

static bool is_prepare(const struct candidate *candidate)
{
    return candidate->purpose == PURPOSE_REFERENCE || candidate->repeats_prepare;
}

static void take_warnings(struct tuning *tuning, const cJSON *message)
{
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(message, "warnings"))
        if (cJSON_IsString(warning))
            tuning_warn(tuning, warning->valuestring);
}

static void on_result(struct runner *runner, const cJSON *message, struct fd_list *fds)
{
    struct candidate *candidate = runner->candidate;
    cJSON *result = result_from_message(message);
    bool ok = result_is_ok(result);
    if (!result || (ok && !is_prepare(candidate) && !add_samples(message, result))) {
        process_reject(runner->process, "it is not a valid result");
        cJSON_Delete(result);
        return;
    }
    add_facts(runner, result);
    runner->site->tuning->run_trouble.strikes = 0;
    /* A diagnosis has room for the access that faulted, so its `ok` vouches for nothing. */
    bool works = ok && !candidate->first_fault;
    if (works && candidate->purpose == PURPOSE_REFERENCE)
        site_take_inputs(runner->site, message, fds);
    if (works) {
        take_warnings(runner->site->tuning, message);
        health_note_success(runner->site, candidate);
    }
    bool stays = ok && should_stay(runner, candidate);
    runner->state = RUNNER_READY;
    process_set_deadline(runner->process, 0);
    if (!stays)
        runner_let_go(runner);
    else if (candidate->purpose != PURPOSE_FINALIST)
        part(runner);
    if (ok || !must_be_reaped_first(runner))
        lane_release(runner->site->lane, runner);
    deliver(runner, candidate, result, false, !ok && json_flag(message, "recheck"));
    cJSON_Delete(result);
}

static void on_phase(struct runner *runner, const char *phase)
{
    const struct job *job = runner->site->tuning->job;
    runner->phase = !strcmp(phase, "launch")    ? RUN_LAUNCH
                    : !strcmp(phase, "compile") ? RUN_COMPILE
                                                : RUN_WORK;
    runner->reached |= runner->phase != RUN_WORK;
    if (++runner->phase_messages > MAX_PHASE_MESSAGES)
        process_reject(runner->process, "it is one of too many");
    process_set_deadline(runner->process, runner->phase == RUN_LAUNCH ? job->run_seconds
                                          : runner->phase == RUN_COMPILE
                                              ? job->compile_seconds
                                              : machine_deadline_s(runner));
}

/* Gives the candidate, if there is one, back to the queue. */
static void step_back(struct runner *runner, const char *why)
{
    struct candidate *candidate = runner->candidate;
    runner_let_go(runner);
    if (candidate)
        candidate_retry(candidate, why);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    struct runner *runner = context;
    struct tuning *tuning = runner->site->tuning;
    const char *type = json_string(message, "type", "");
    if (runner->state == RUNNER_BUSY && !strcmp(type, "phase")) {
        on_phase(runner, json_string(message, "phase", ""));
        return;
    }
    if (runner->state != RUNNER_LEAVING && !strcmp(type, "error")) {
        if (tuning_take_error(tuning, &tuning->run_trouble, message))
            step_back(runner, json_string(message, "message", "a worker failed"));
    } else if (runner->state == RUNNER_STARTING && !strcmp(type, "ready")) {
        runner->state = RUNNER_READY;
        runner->context_s = clock_monotonic_s() - runner->process->started_s;
        process_set_deadline(runner->process, 0);
    } else if (runner->state == RUNNER_BUSY) {
        on_result(runner, message, fds);
    } else {
        process_reject(runner->process, "it is out of turn");
    }
    scheduler_poke(tuning->scheduler);
}

static cJSON *result_of_death(const struct runner *runner, const struct process_end *end,
                              enum outcome outcome, const char *what)
{
    const struct job *job = runner->site->tuning->job;
    double limit_s = outcome == OUTCOME_TIMEOUT ? job->run_seconds : job->compile_seconds;
    char *late = xasprintf("it did not finish within %g s", limit_s);
    cJSON *result = result_new(outcome, end->deadline_hit ? late : what);
    free(late);
    if (end->deadline_hit)
        json_set_number(result, "limit_s", limit_s);
    if (*end->output)
        json_set_string(result, "log", end->output);
    add_facts(runner, result);
    return result;
}

static void judge_death(struct runner *runner, const struct process_end *end)
{
    struct tuning *tuning = runner->site->tuning;
    struct verdict verdict = verdict_of(end, runner->candidate && runner->reached, runner->phase);
    char *how = process_end_describe(end), *what = xasprintf("the worker %s", how);
    runner->state = RUNNER_LEAVING;
    if (verdict.blame == BLAME_MACHINE) {
        tuning_note_trouble(tuning, &tuning->run_trouble, what);
        step_back(runner, what);
    } else {
        cJSON *result = result_of_death(runner, end, verdict.outcome, what);
        tuning->run_trouble.strikes = 0;
        deliver(runner, part(runner), result, verdict.blame == BLAME_UNCLEAR, false);
        cJSON_Delete(result);
    }
    free(how);
    free(what);
}

static void on_end(void *context, const struct process_end *end)
{
    struct runner *runner = context;
    struct tuning *tuning = runner->site->tuning;
    TAILQ_REMOVE(&tuning->scheduler->runners, runner, link);
    if (runner->state != RUNNER_LEAVING)
        judge_death(runner, end);
    lane_release(runner->site->lane, runner);
    tuning->runners--;
    scheduler_poke(tuning->scheduler);
    free(runner);
}

void runner_start(struct site *site)
{
    static const struct process_events EVENTS = {on_message, on_end, NULL};
    struct runner *runner = xcalloc(1, sizeof *runner);
    runner->site = site;
    runner->process = tuning_start_worker(site->tuning, "run", site, &EVENTS, runner);
    process_set_deadline(runner->process, machine_deadline_s(runner));
    TAILQ_INSERT_TAIL(&site->tuning->scheduler->runners, runner, link);
    site->tuning->runners++;
}

static void attach_binary(cJSON *request, const char *key, const struct candidate *candidate,
                          int *fds, size_t *count)
{
    cJSON *binary = json_set(request, key, json_copy(candidate->binary));
    if (candidate->binary_fd < 0)
        return;
    json_set_integer(binary, "fd", (int64_t)*count);
    fds[(*count)++] = candidate->binary_fd;
}

void runner_run(struct runner *runner, struct candidate *candidate)
{
    const struct site *site = runner->site;
    const struct tuning *tuning = site->tuning;
    bool prepares = is_prepare(candidate);
    cJSON *request = candidate_request(candidate, prepares ? "prepare" : "run");
    int fds[CHANNEL_MAX_FDS + 2];
    size_t count = prepares ? 0 : site->inputs.count;
    memcpy(fds, site->inputs.fds, count * sizeof *fds);
    attach_binary(request, "binary", candidate, fds, &count);
    if (tuning->support)
        attach_binary(request, "support", tuning->support, fds, &count);
    if (!prepares) {
        json_set(request, "shared", json_copy(site->shared));
        json_set_string(request, "mode",
                        candidate->purpose == PURPOSE_FINALIST ? "careful" : "quick");
    }
    json_set_flag(request, "diagnose", candidate->first_fault != NULL);
    if (!prepares && candidate->purpose != PURPOSE_FINALIST && tuning->trials.best)
        json_set_number(request, "best_ms", json_number(tuning->trials.best, "time_ms", 0));

    runner->state = RUNNER_BUSY;
    runner->candidate = candidate;
    runner->runs++;
    runner->phase = RUN_WORK;
    /* A finalist's process runs nothing else, so a death between its rounds is its own too. */
    runner->reached &= candidate->purpose == PURPOSE_FINALIST;
    runner->phase_messages = 0;
    runner->slot_taken_s = clock_unix_s();
    candidate->runner = runner;
    candidate->state = CANDIDATE_RUNNING;
    process_send(runner->process, request, fds, count);
    process_set_deadline(runner->process, machine_deadline_s(runner));
    cJSON_Delete(request);
}
