#include "daemon/tune/compile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/key.h"
#include "daemon/tune/tuning.h"
#include "daemon/tune/unread.h"

enum {
    SHORT_DIGEST = 20,
    SCANNED_SOURCE_BYTES = 1 << 20
};

struct candidate *compile_next(const struct tuning *tuning)
{
    struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->state == CANDIDATE_NEW && !candidate->compiler)
            return candidate;
    return NULL;
}

static bool yields_code(const struct job *job)
{
    return job->language == LANGUAGE_CUDA || job->language == LANGUAGE_C;
}

/* Configs that differ only in what the source never reads share one binary. */
static char *macros_that_matter(const struct candidate *candidate)
{
    struct tuning *tuning = candidate->tuning;
    if (!tuning->unread) {
        char *path = xasprintf("%s/files/%s", tuning->folder, tuning->job->source);
        struct buf source = {0};
        struct err err;
        bool is_text = file_read(path, SCANNED_SOURCE_BYTES, &source, &err) &&
                       strlen(buf_text(&source)) == source.len;
        tuning->unread = is_text ? unread_find(tuning->job, buf_text(&source))
                                 : xcalloc(tuning->job->parameter_count + 1, sizeof(bool));
        buf_clear(&source);
        free(path);
    }
    return candidate->config ? unread_strip(candidate->plan, tuning->unread)
                             : xstrdup(candidate->plan->macros);
}

static struct digest cache_key(const struct candidate *candidate)
{
    const struct order *order = &candidate->tuning->order;
    const cJSON *toolchain = json_get(order->about, "toolchain");
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_field(&hasher, candidate->tuning->scheduler->supervisor->program_stamp);
    if (candidate->plan) {
        struct plan as_read = *candidate->plan;
        as_read.macros = macros_that_matter(candidate);
        hasher_field(&hasher, key_of_binary(order->job, &as_read, order->files, toolchain).hex);
        free(as_read.macros);
    } else {
        hasher_field(&hasher, order->job->device.arch);
        hasher_field(&hasher, json_string(toolchain, "compiler", ""));
    }
    return hasher_finish(&hasher);
}

static void finish_with(struct candidate *candidate, cJSON *result)
{
    candidate_finish(candidate, result, NULL);
    cJSON_Delete(result);
}

static bool refuse_if_over_limit(struct candidate *candidate)
{
    struct err why;
    if (!candidate->plan ||
        plan_fits(candidate->plan, json_get(candidate->binary, "kernels"), &why))
        return false;
    finish_with(candidate, result_new(OUTCOME_OVER_LIMIT, why.msg));
    return true;
}

static void set_short_digest(cJSON *record, const char *key, const char *hex)
{
    char *start = xstrndup(hex, SHORT_DIGEST);
    json_set_string(record, key, start);
    free(start);
}

static void note_compiled(struct candidate *candidate)
{
    const char *digest = json_string(candidate->binary, "digest", "");
    candidate->state = CANDIDATE_COMPILED;
    candidate->attempts = candidate->doubts = 0;
    scheduler_poke(candidate->tuning->scheduler);
    if (candidate->plan && digest_is_valid(digest) && !json_get(candidate->record, "excluded")) {
        set_short_digest(candidate->record, "binary", digest);
        set_short_digest(candidate->record, "launch", plan_launch_digest(candidate->plan).hex);
    }
    if (!refuse_if_over_limit(candidate) && candidate->purpose == PURPOSE_TRIAL)
        trials_reuse_twin(candidate);
}

static void note_time(struct candidate *candidate, bool succeeded)
{
    double seconds = clock_monotonic_s() - candidate->compile_started_s;
    json_set_number(candidate->record, "compile_ms", round(seconds * 1e4) / 10);
    candidate->tuning->compile_trouble.strikes = 0;
    if (candidate->counted)
        trials_note_compile(&candidate->tuning->trials, candidate->config, seconds, succeeded);
}

static void take_binary(struct candidate *candidate, const cJSON *message, struct fd_list *fds)
{
    struct tuning *tuning = candidate->tuning;
    candidate->binary = json_copy(message);
    if (fds->count) {
        struct digest key = cache_key(candidate);
        candidate->binary_fd = fds->fds[--fds->count];
        cache_put(tuning->scheduler->state->cache, tuning->order.owner, &key, message,
                  candidate->binary_fd);
    }
    note_compiled(candidate);
}

static void on_message(void *context, const cJSON *message, struct fd_list *fds)
{
    struct candidate *candidate = context;
    struct tuning *tuning = candidate->tuning;
    bool is_error = !strcmp(json_string(message, "type", ""), "error");
    cJSON *result = result_from_message(message);
    if (candidate->compile_settled || (!is_error && !result) ||
        (result_is_ok(result) && fds->count != yields_code(tuning->job))) {
        process_reject(candidate->compiler, "it is not a compile result");
        cJSON_Delete(result);
        return;
    }
    candidate->compile_settled = true;
    process_dismiss(candidate->compiler);
    if (is_error) {
        if (tuning_take_error(tuning, &tuning->compile_trouble, message) && !candidate->dropped)
            candidate_retry(candidate, json_string(message, "message", "a compile failed"));
    } else {
        note_time(candidate, result_is_ok(result));
        if (result_is_ok(result))
            take_binary(candidate, message, fds);
        else
            candidate_finish(candidate, result, NULL);
    }
    cJSON_Delete(result);
}

static bool compiler_crashed(const struct process_end *end)
{
    return !end->killed &&
           (end->signal == SIGSEGV || end->signal == SIGABRT || end->signal == SIGBUS ||
            end->signal == SIGILL || end->signal == SIGFPE);
}

static void judge_silence(struct candidate *candidate, const struct process_end *end)
{
    struct tuning *tuning = candidate->tuning;
    char *how = process_end_describe(end), *what = xasprintf("the compiler %s", how);
    if (end->deadline_hit) {
        char *detail = xasprintf("the compile took more than %g s", tuning->job->compile_seconds);
        cJSON *result = result_new(OUTCOME_COMPILE_TIMEOUT, detail);
        json_set_number(result, "limit_s", tuning->job->compile_seconds);
        free(detail);
        if (candidate->counted)
            searcher_charge(tuning->trials.searcher, candidate->config,
                            tuning->job->compile_seconds, true);
        finish_with(candidate, result);
    } else if (tuning->job->language == LANGUAGE_PYTHON && end->error.code != ERR_MACHINE) {
        note_compiled(candidate); /* it only warms a cache; the run will show what is wrong */
    } else if (compiler_crashed(end) && candidate->doubts++) {
        finish_with(candidate, result_new(OUTCOME_COMPILE_ERROR, what));
    } else if (compiler_crashed(end)) {
        candidate->state = CANDIDATE_NEW; /* once may be a lack of memory */
    } else {
        tuning_note_trouble(tuning, &tuning->compile_trouble, what);
        if (!candidate->dropped)
            candidate_retry(candidate, what);
    }
    free(how);
    free(what);
}

static void on_end(void *context, const struct process_end *end)
{
    struct candidate *candidate = context;
    struct tuning *tuning = candidate->tuning;
    bool was_silent = !candidate->compile_settled;
    /* With `compiler` still set, a drop leaves the freeing to us. */
    candidate->compile_settled = true;
    if (was_silent && !candidate->dropped)
        judge_silence(candidate, end);
    candidate->compiler = NULL;
    if (candidate->dropped)
        candidate_free(candidate);
    tuning->compiling--;
    tuning->scheduler->compiling--;
    scheduler_poke(tuning->scheduler);
}

static bool make_folder(struct candidate *candidate)
{
    struct tuning *tuning = candidate->tuning;
    struct err err;
    if (tuning->job->language != LANGUAGE_C && tuning->job->language != LANGUAGE_COMMAND)
        return true;
    state_free_work_folder(candidate->folder);
    candidate->folder = xasprintf("%s/scratch/%lu", tuning->folder, ++tuning->folder_count);
    if (file_make_folders(candidate->folder, 0700, &err))
        return true;
    tuning_note_trouble(tuning, &tuning->compile_trouble, err.msg);
    return false;
}

static bool take_from_cache(struct candidate *candidate)
{
    struct tuning *tuning = candidate->tuning;
    if (!yields_code(tuning->job))
        return false;
    struct digest key = cache_key(candidate);
    candidate->binary = cache_get(tuning->scheduler->state->cache, tuning->order.owner, &key,
                                  &candidate->binary_fd);
    if (!candidate->binary)
        return false;
    note_compiled(candidate);
    return true;
}

void compile_start(struct candidate *candidate)
{
    static const struct process_events EVENTS = {on_message, on_end, NULL};
    struct tuning *tuning = candidate->tuning;
    if (refuse_if_over_limit(candidate) || take_from_cache(candidate) || !make_folder(candidate))
        return;
    candidate->state = CANDIDATE_COMPILING;
    candidate->compile_settled = false;
    candidate->compile_started_s = clock_monotonic_s();
    candidate->compiler = tuning_start_worker(tuning, "compile", NULL, &EVENTS, candidate);
    tuning->compiling++;
    tuning->scheduler->compiling++;
    cJSON *request = candidate_request(candidate, "compile");
    process_send(candidate->compiler, request, NULL, 0);
    process_set_deadline(candidate->compiler,
                         candidate->plan
                             ? tuning->job->compile_seconds
                             : (double)tuning->scheduler->settings->worker_wait_seconds);
    cJSON_Delete(request);
}

void compile_watch(struct tuning *tuning)
{
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->state <= CANDIDATE_COMPILING && candidate->compiler &&
            candidate->compiler->stuck) {
            tuning_give_up(tuning, &tuning->compile_trouble, "a compiler cannot be killed");
            return;
        }
}
