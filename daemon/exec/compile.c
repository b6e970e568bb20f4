/* Binaries: from the cache, or from a `compile` process. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/job/key.h"
#include "daemon/exec/child.h"
#include "daemon/exec/message.h"
#include "daemon/exec/outside.h"
#include "daemon/exec/precompiled.h"
#include "daemon/store/dependencies.h"

struct compiler {
    struct child child;
    struct digest keys[MAX_BATCH_SIZE];
    size_t count;
    char *folder; /* passes to the first binary */
    bool has_header;
};

/* Configs that differ only in parameters that no code uses get one key. */
static struct recipe recipe_for_config(struct workspace *workspace, const struct plan *plan)
{
    const struct order *order = workspace->setup.order;
    char *before = usage_macros(plan, workspace_usages(workspace), USAGE_SOURCE);
    char *after = usage_macros(plan, workspace_usages(workspace), USAGE_NAMES);
    struct plan as_read = *plan;
    as_read.macros = xasprintf("%s\n%s", before, after);
    struct recipe recipe = {.key = key_of_binary(plan->job, &as_read, order->files,
                                                 json_get(order->about, "toolchain"))};
    if (plan->uses_nvcc) {
        struct hasher hasher;
        hasher_init(&hasher);
        hasher_field(&hasher, before);
        for (size_t i = 0; i < plan->options.count; i++)
            hasher_field(&hasher, plan->options.items[i]);
        recipe.frame = hasher_finish(&hasher);
    }
    free(as_read.macros);
    free(before);
    free(after);
    return recipe;
}

struct recipe recipe_for(struct workspace *workspace, const struct unit *unit)
{
    const struct order *order = workspace->setup.order;
    const struct job *job = unit->problem.job;
    const cJSON *toolchain = json_get(order->about, "toolchain");
    struct recipe recipe = {0};
    /* A checker is compiled once for each job, by a compiler that the key may not cover. */
    if (!job->language->has_binary || unit->kind == UNIT_CHECKER)
        return recipe;
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_field(&hasher, workspace->setup.executor->supervisor->program_stamp);
    if (unit->config) {
        recipe = recipe_for_config(workspace, unit->plan);
        hasher_field(&hasher, recipe.key.hex);
    } else if (unit->plan) {
        hasher_field(&hasher, key_of_binary(job, unit->plan, order->files, toolchain).hex);
    } else {
        hasher_field(&hasher, job->device.arch);
        hasher_field(&hasher, json_string(toolchain, "compiler", ""));
    }
    recipe.key = hasher_finish(&hasher);
    return recipe;
}

struct binary *binary_from_cache(struct workspace *workspace, const struct digest *key)
{
    const struct setup *setup = &workspace->setup;
    struct binary binary = {.fd = -1};
    binary.description =
        cache_get(setup->executor->state->cache, setup->order->owner, key, &binary.fd);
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

struct binary *binary_share(struct binary *binary)
{
    if (binary)
        binary->other_holders++;
    return binary;
}

void binary_free(struct binary *binary)
{
    if (!binary || binary->other_holders--)
        return;
    if (binary->fd >= 0)
        close(binary->fd);
    state_free_work_folder(binary->folder);
    cJSON_Delete(binary->description);
    free(binary);
}

/* Takes `fd`. */
static struct binary *make_binary(struct compiler *compiler, const cJSON *message, size_t place,
                                  int fd)
{
    const struct setup *setup = &compiler->child.workspace->setup;
    struct binary binary = {
        .description = message_for_unit(message, place), .fd = fd, .folder = compiler->folder};
    compiler->folder = NULL;
    if (*compiler->keys[place].hex) {
        cJSON *entry = json_copy(binary.description);
        json_set(entry, "dependencies", json_copy(compiler->child.dependencies));
        cache_put(setup->executor->state->cache, setup->order->owner, &compiler->keys[place], entry,
                  fd);
        cJSON_Delete(entry);
    }
    return xmemdup(&binary, sizeof binary);
}

/* All binaries of a batch have the same code. False if no descriptors are left for them. */
static bool take_binaries(struct compiler *compiler, const cJSON *message, struct fd_list *fds,
                          struct binary **binaries)
{
    for (int copy; fds->count && fds->count < compiler->count; fds->fds[fds->count++] = copy)
        if ((copy = fcntl(fds->fds[0], F_DUPFD_CLOEXEC, 0)) < 0)
            return false;
    for (size_t i = 0; i < compiler->count; i++)
        binaries[i] = make_binary(compiler, message, i, fds->count ? fds->fds[--fds->count] : -1);
    return true;
}

static const struct job *job_of(const struct child *child)
{
    return child->workspace->setup.order->job;
}

static void on_message(struct child *child, const cJSON *message, struct fd_list *fds)
{
    struct compiler *compiler = (struct compiler *)child;
    struct attempt attempt = {.compile_s = clock_monotonic_s() - child->process->started_s,
                              .peak_bytes = json_number(message, "peak_bytes", 0)};
    bool is_valid = message_read_result(message, false, &attempt.result);
    if (is_valid && attempt.result.outcome == OUTCOME_OK)
        is_valid = fds->count == job_of(child)->language->has_binary &&
                   message_has_units(message, compiler->count) &&
                   take_binaries(compiler, message, fds, attempt.binaries);
    if (!is_valid) {
        process_reject(child->process, "it is not a compile result");
        result_clear(&attempt.result);
        return;
    }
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
    const struct job *job = job_of(child);
    struct attempt attempt = child_lost("the compiler", end);
    /* So that a crash counts against a config only if it also happens in a plain compile. */
    if (((struct compiler *)child)->has_header && !end->deadline_hit)
        workspace_drop_header(child->workspace);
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

struct child *child_start_compiler(struct workspace *workspace, const struct unit *const *units,
                                   const struct digest *keys, size_t count,
                                   const struct child_events *events, void *context,
                                   struct err *err)
{
    static const struct child_role ROLE = {"compile", on_message, judge_death, clear};
    const struct unit *unit = units[0];
    const struct job *job = unit->problem.job;
    char *folder = NULL;
    if ((job->language->builds_in_folder || unit->kind == UNIT_CHECKER) &&
        !(folder = workspace_new_build_folder(workspace, err)))
        return NULL;
    struct compiler *compiler = xcalloc(1, sizeof *compiler);
    *compiler = (struct compiler){
        .child = {.role = &ROLE, .workspace = workspace, .events = events, .context = context},
        .count = count,
        .folder = folder};
    memcpy(compiler->keys, keys, count * sizeof *keys);
    struct child *child = &compiler->child;
    child_start(child, NULL, workspace->server);
    child_set_to_work(child, folder);
    outside_note_compiler(workspace->setup.executor, workspace->setup.order, child->dependencies);
    workspace_add_dependencies(workspace, child->dependencies);
    cJSON *request = message_for_compile(units, count, folder);
    int header_fd = unit->kind == UNIT_CONFIG ? precompiled_offer(child, request) : -1;
    compiler->has_header = header_fd >= 0;
    process_send(child->process, request, &header_fd, compiler->has_header);
    /* The units of a batch share most of their work. */
    double limit_s = job->compile_seconds * (double)(count + 1) / 2;
    process_set_deadline(child->process, unit->plan ? limit_s : child_patience_s(child));
    cJSON_Delete(request);
    return child;
}
