#include "daemon/exec/precompiled.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/job/workload.h"
#include "common/source/preamble.h"
#include "common/space/space.h"
#include "daemon/exec/message.h"
#include "daemon/exec/outside.h"

enum {
    MAX_HEADERS = 4, /* of all jobs together */
    /* Configs wait for it, for longer than a compile takes. So all cores must have more to do. */
    LEAST_SPARE_BINARIES = 2
};
static const double LEAST_AVAILABLE_BYTES = 2e9;

/* The most that the job may compile, or 0 if a header would not help with them. */
static double count_binaries(struct workspace *workspace, const struct plan *plan)
{
    const struct order *order = workspace->setup.order;
    const struct job *job = order->job;
    if (!job->language->has_device_code || plan->uses_nvcc || order->verify)
        return 0;
    char *files = xasprintf("%s/files", workspace->folder);
    struct preamble preamble;
    preamble_init(&preamble, plan, files);
    struct err err;
    struct space *space = preamble.is_slow ? space_of_job(job, &err) : NULL;
    double configs = space ? space_size(space).valid / fmax(order->shard_count, 1) : 0;
    space_free(space);
    preamble_clear(&preamble);
    free(files);
    double binaries = 1;
    for (size_t i = 0; i < job->parameter_count; i++)
        if (workspace_usages(workspace)[i] != USAGE_RUN_TIME)
            binaries *= (double)job->parameters[i].count;
    /* Defines may follow the problem. */
    double problems = job->workload && job->define_count ? (double)job->workload->problem_count : 1;
    return problems * fmin(fmin(configs, binaries), (double)job->budget_candidates);
}

bool workspace_wants_header(struct workspace *workspace, const struct unit *unit)
{
    const struct executor *executor = workspace->setup.executor;
    struct header *header = &workspace->header;
    if (header->state == HEADER_UNKNOWN) {
        header->state = HEADER_POSSIBLE;
        header->binaries = count_binaries(workspace, unit->plan);
    }
    return header->state == HEADER_POSSIBLE &&
           header->binaries - (double)header->compiles >=
               (double)(executor->settings->compile_jobs + LEAST_SPARE_BINARIES) &&
           executor->header_count < MAX_HEADERS &&
           executor_available_bytes(executor) > LEAST_AVAILABLE_BYTES;
}

static void on_message(struct child *child, const cJSON *message, struct fd_list *fds)
{
    struct workspace *workspace = child->workspace;
    const char *key = json_string(message, "header", "");
    if (message_is(message, "result") && fds->count == 1 && digest_is_valid(key)) {
        workspace->header.state = HEADER_READY;
        workspace->header.fd = fds->fds[--fds->count];
        workspace->header.dependencies = json_copy(child->dependencies);
        memcpy(workspace->header.key.hex, key, sizeof workspace->header.key.hex);
    }
    log_info("%s: %s", workspace->setup.order->job->name,
             workspace->header.state == HEADER_READY ? "its headers are precompiled"
                                                     : "its headers cannot be precompiled");
    child_dismiss(child);
    child_report(child, (struct attempt){0});
}

static struct attempt judge_death(struct child *child, const struct process_end *end)
{
    (void)child;
    return child_lost("the compiler of headers", end);
}

static void clear(struct child *child)
{
    if (child->workspace->header.state == HEADER_MAKING)
        workspace_drop_header(child->workspace);
}

struct child *child_start_precompiler(struct workspace *workspace, const struct unit *unit,
                                      const struct child_events *events, void *context)
{
    static const struct child_role ROLE = {"compile", on_message, judge_death, clear};
    struct child *child = xcalloc(1, sizeof *child);
    *child =
        (struct child){.role = &ROLE, .workspace = workspace, .events = events, .context = context};
    workspace->header.state = HEADER_MAKING;
    workspace->setup.executor->header_count++;
    child_start(child, NULL, NULL);
    cJSON *request = message_for_compile(&unit, 1, NULL);
    json_set_flag(request, "precompile", true);
    process_send(child->process, request, NULL, 0);
    process_set_deadline(child->process, unit->problem.job->compile_seconds);
    cJSON_Delete(request);
    return child;
}

int precompiled_offer(struct child *compiler, cJSON *request)
{
    struct workspace *workspace = compiler->workspace;
    struct header *header = &workspace->header;
    header->compiles++;
    if (header->state != HEADER_READY)
        return -1;
    /* NVRTC does not notice such changes. */
    char *changes =
        outside_changes(workspace->setup.executor, workspace->setup.order, header->dependencies);
    if (changes) {
        log_info("%s: its precompiled header is dropped: %s", workspace->setup.order->job->name,
                 changes);
        free(changes);
        workspace_drop_header(workspace);
        return -1;
    }
    const cJSON *pair;
    cJSON_ArrayForEach (pair, header->dependencies)
        cJSON_AddItemToArray(compiler->dependencies, json_copy(pair));
    json_set_string(request, "header", header->key.hex);
    return header->fd;
}
