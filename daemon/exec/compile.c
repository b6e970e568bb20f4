/* Binaries: from the cache, or from a `compile` process. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/key.h"
#include "daemon/exec/child.h"
#include "daemon/exec/message.h"
#include "daemon/exec/outside.h"
#include "daemon/store/dependencies.h"

struct compiler {
    struct child child;
    const struct unit *unit;
    char *folder; /* passes to the binary */
};

static char *macros_as_read(struct workspace *workspace, const struct unit *unit)
{
    if (!unit->config)
        return xstrdup(unit->plan->macros);
    char *before = usage_macros(unit->plan, workspace_usages(workspace), USAGE_SOURCE);
    char *after = usage_macros(unit->plan, workspace_usages(workspace), USAGE_NAMES);
    char *both = xasprintf("%s\n%s", before, after);
    free(before);
    free(after);
    return both;
}

static struct digest cache_key(struct workspace *workspace, const struct unit *unit)
{
    const struct order *order = workspace->setup.order;
    const struct job *job = unit->problem.job;
    const cJSON *toolchain = json_get(order->about, "toolchain");
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_field(&hasher, workspace->setup.executor->supervisor->program_stamp);
    if (unit->plan) {
        /* Configs that differ only in parameters that the source never uses share one binary. */
        struct plan as_read = *unit->plan;
        as_read.macros = macros_as_read(workspace, unit);
        hasher_field(&hasher, key_of_binary(job, &as_read, order->files, toolchain).hex);
        free(as_read.macros);
    } else {
        hasher_field(&hasher, job->device.arch);
        hasher_field(&hasher, json_string(toolchain, "compiler", ""));
    }
    return hasher_finish(&hasher);
}

/* A checker is compiled once for each job, by a compiler that the key may not cover. */
static bool is_cached(const struct unit *unit)
{
    return unit->problem.job->language->has_binary && unit->kind != UNIT_CHECKER;
}

struct binary *binary_from_cache(struct workspace *workspace, const struct unit *unit)
{
    const struct setup *setup = &workspace->setup;
    if (!is_cached(unit))
        return NULL;
    struct digest key = cache_key(workspace, unit);
    struct binary binary = {.fd = -1};
    binary.description =
        cache_get(setup->executor->state->cache, setup->order->owner, &key, &binary.fd);
    if (!binary.description)
        return NULL;
    struct binary *cached = xmemdup(&binary, sizeof binary);
    cJSON *dependencies =
        cJSON_DetachItemFromObjectCaseSensitive(binary.description, "dependencies");
    bool is_sound = dependencies && dependencies_are_valid(dependencies);
    char *changes = is_sound ? outside_changes(setup->executor, setup->order, dependencies) : NULL;
    if (is_sound && !changes) {
        workspace_add_dependencies(workspace, dependencies);
    } else {
        binary_free(cached);
        cached = NULL;
    }
    free(changes);
    cJSON_Delete(dependencies);
    return cached;
}

struct fingerprint binary_fingerprint(const struct binary *binary, const struct plan *plan)
{
    struct fingerprint print = {0};
    const char *digest = binary ? json_string(binary->description, "digest", "") : "";
    if (digest_is_valid(digest)) {
        snprintf(print.binary, sizeof print.binary, "%.20s", digest);
        snprintf(print.launch, sizeof print.launch, "%.20s", plan_launch_digest(plan).hex);
    }
    return print;
}

bool binary_fits(const struct binary *binary, const struct plan *plan, struct err *why)
{
    return plan_fits(plan, binary ? json_get(binary->description, "kernels") : NULL, why);
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    if (binary->fd >= 0)
        close(binary->fd);
    state_free_work_folder(binary->folder);
    cJSON_Delete(binary->description);
    free(binary);
}

static struct binary *take_binary(struct compiler *compiler, const cJSON *message,
                                  struct fd_list *fds)
{
    struct workspace *workspace = compiler->child.workspace;
    struct binary binary = {json_copy(message), -1, compiler->folder};
    compiler->folder = NULL;
    if (fds->count)
        binary.fd = fds->fds[--fds->count];
    if (is_cached(compiler->unit)) {
        struct digest key = cache_key(workspace, compiler->unit);
        cJSON *entry = json_copy(message);
        json_set(entry, "dependencies", json_copy(compiler->child.dependencies));
        cache_put(workspace->setup.executor->state->cache, workspace->setup.order->owner, &key,
                  entry, binary.fd);
        cJSON_Delete(entry);
    }
    return xmemdup(&binary, sizeof binary);
}

static void on_message(struct child *child, const cJSON *message, struct fd_list *fds)
{
    struct compiler *compiler = (struct compiler *)child;
    struct attempt attempt = {.compile_s = clock_monotonic_s() - child->process->started_s};
    bool is_result = message_read_result(message, false, &attempt.result);
    bool is_ok = is_result && attempt.result.outcome == OUTCOME_OK;
    if (!is_result || (is_ok && fds->count != compiler->unit->problem.job->language->has_binary)) {
        process_reject(child->process, "it is not a compile result");
        result_clear(&attempt.result);
        return;
    }
    if (is_ok)
        attempt.binary = take_binary(compiler, message, fds);
    child_dismiss(child);
    child_report(child, attempt);
}

static bool has_crashed(const struct process_end *end)
{
    return !end->killed &&
           (end->signal == SIGSEGV || end->signal == SIGABRT || end->signal == SIGBUS ||
            end->signal == SIGILL || end->signal == SIGFPE);
}

static struct attempt judge_death(struct child *child, const struct process_end *end)
{
    const struct job *job = ((struct compiler *)child)->unit->problem.job;
    struct attempt attempt = child_lost("the compiler", end);
    if (end->deadline_hit) {
        char *detail = xasprintf("the compile took more than %g s", job->compile_seconds);
        attempt = (struct attempt){.result = result_of(OUTCOME_COMPILE_TIMEOUT, detail)};
        attempt.result.limit_s = job->compile_seconds;
        free(detail);
    } else if (job->language->has_server && end->error.code != ERR_MACHINE) {
        /* It only warms a cache, so the config goes on, and its run shows what is wrong. */
        attempt = (struct attempt){.result = {.outcome = OUTCOME_OK}};
    } else if (has_crashed(end)) {
        attempt.blame = BLAME_UNCLEAR; /* once may be a lack of memory */
        attempt.result = result_of(OUTCOME_COMPILE_ERROR, attempt.error.msg);
    }
    return attempt;
}

static void clear(struct child *child)
{
    state_free_work_folder(((struct compiler *)child)->folder);
}

struct child *child_start_compiler(struct workspace *workspace, const struct unit *unit,
                                   const struct child_events *events, void *context,
                                   struct err *err)
{
    static const struct child_role ROLE = {"compile", on_message, judge_death, clear};
    const struct job *job = unit->problem.job;
    char *folder = NULL;
    if ((job->language->builds_in_folder || unit->kind == UNIT_CHECKER) &&
        !(folder = workspace_new_build_folder(workspace, err)))
        return NULL;
    struct compiler *compiler = xcalloc(1, sizeof *compiler);
    *compiler = (struct compiler){
        .child = {.role = &ROLE, .workspace = workspace, .events = events, .context = context},
        .unit = unit,
        .folder = folder};
    struct child *child = &compiler->child;
    child_start(child, NULL, workspace->server);
    outside_note_compiler(workspace->setup.executor, workspace->setup.order, child->dependencies);
    workspace_add_dependencies(workspace, child->dependencies);
    cJSON *request = message_for_compile(unit, folder);
    process_send(child->process, request, NULL, 0);
    process_set_deadline(child->process,
                         unit->plan ? job->compile_seconds : child_patience_s(child));
    cJSON_Delete(request);
    return child;
}
