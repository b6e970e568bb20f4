#include "daemon/exec/workspace.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/source/overrides.h"
#include "daemon/exec/outside.h"
#include "daemon/exec/preload.h"
#include "daemon/store/gc.h"

static const double COLLECT_EVERY_S = 60, KEEP_FILES_S = 600;

struct workspace *workspace_new(struct executor *executor, const struct order *order,
                                struct preload *preload, struct err *err)
{
    preload = preload_hold_for(preload, order);
    const char *parent = preload ? preload->folder : NULL;
    char *folder = state_new_work_folder(executor->state, parent, order->owner, order->files, err);
    if (!folder) {
        preload_release(preload);
        return NULL;
    }
    struct workspace *workspace = xcalloc(1, sizeof *workspace);
    *workspace = (struct workspace){
        .setup = {executor, order, folder, parent, true}, .folder = folder, .preload = preload};
    cJSON *compiler = cJSON_CreateArray();
    outside_note_compiler(executor, order, compiler);
    workspace_add_dependencies(workspace, compiler);
    cJSON_Delete(compiler);
    return workspace;
}

/* Files and binaries are what jobs leave behind, so the end of one is the time to trim them. */
static void collect_garbage(struct executor *executor)
{
    struct err err;
    double now = clock_monotonic_s();
    if (now - executor->collected_s < COLLECT_EVERY_S)
        return;
    executor->collected_s = now;
    struct gc_policy policy = {executor->settings->store_size, KEEP_FILES_S, NULL, NULL};
    cJSON_Delete(gc_run(executor->state, &policy));
    if (!db_check(executor->state->db, &err))
        log_warning("%s", err.msg);
}

void workspace_free(struct workspace *workspace)
{
    state_free_work_folder(workspace->folder);
    preload_release(workspace->preload);
    collect_garbage(workspace->setup.executor);
    free(workspace->usages);
    tdestroy(workspace->known_dependencies, free);
    cJSON_Delete(workspace->new_dependencies);
    free(workspace);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

void workspace_add_dependencies(struct workspace *workspace, const cJSON *list)
{
    const cJSON *pair;
    cJSON_ArrayForEach (pair, list) {
        char *text = xasprintf("%s %s", pair->child->next->valuestring, pair->child->valuestring);
        char **known = tsearch(text, &workspace->known_dependencies, compare_texts);
        if (!known)
            abort(); /* out of memory */
        if (*known != text) {
            free(text);
            continue;
        }
        if (!workspace->new_dependencies)
            workspace->new_dependencies = cJSON_CreateArray();
        cJSON_AddItemToArray(workspace->new_dependencies, json_copy(pair));
    }
}

cJSON *workspace_take_dependencies(struct workspace *workspace)
{
    cJSON *taken = workspace->new_dependencies;
    workspace->new_dependencies = NULL;
    return taken;
}

void workspace_review(struct workspace *workspace, struct string_list *warnings)
{
    const struct job *job = workspace->setup.order->job;
    char *files = xasprintf("%s/files", workspace->folder);
    if (job->language->has_binary)
        source_warn_of_overrides(job, files, warnings);
    if (job->uses_nvcc)
        usage_warn_of_constants(job, workspace_usages(workspace), files, warnings);
    free(files);
}

char *workspace_new_build_folder(struct workspace *workspace, struct err *err)
{
    char *folder = xasprintf("%s/scratch/%lu", workspace->folder, ++workspace->build_folder_count);
    if (file_make_folders(folder, 0700, err))
        return folder;
    free(folder);
    return NULL;
}

const enum usage *workspace_usages(struct workspace *workspace)
{
    const struct order *order = workspace->setup.order;
    if (workspace->usages)
        return workspace->usages;
    char *files = xasprintf("%s/files", workspace->folder);
    /* A wrapper, or an option in CC, can make the compiler read any macro. */
    bool reads_all = !order->job->uses_nvcc && json_flag(order->probed, "customised");
    workspace->usages = reads_all ? xcalloc(order->job->parameter_count + 1, sizeof(enum usage))
                                  : usage_of_parameters(order->job, order->job->uses_nvcc, files);
    free(files);
    return workspace->usages;
}

bool workspace_has_batches(struct workspace *workspace)
{
    const struct job *job = workspace->setup.order->job;
    for (size_t i = 0; job->uses_nvcc && i < job->parameter_count; i++)
        if (workspace_usages(workspace)[i] == USAGE_NAMES && job->parameters[i].count > 1)
            return true;
    return false;
}
