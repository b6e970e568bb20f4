#include "daemon/exec/workspace.h"

#include <libgen.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/source/overrides.h"
#include "daemon/exec/outside.h"
#include "daemon/exec/preload.h"
#include "daemon/store/gc.h"

static const double COLLECT_EVERY_S = 60, KEEP_FILES_S = 600;

/* Differs once one of the paths is deleted, replaced or written, or the scratch folder is gone. */
static uint64_t stamp_of(const struct workspace *workspace, const struct string_list *paths,
                         double *bytes)
{
    struct stat about;
    uint64_t stamp = stat(workspace->scratch, &about) == 0 ? about.st_ino : 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (stat(paths->items[i], &about) != 0)
            about = (struct stat){0};
        int64_t facts[] = {(int64_t)about.st_ino, about.st_size, about.st_mtim.tv_sec,
                           about.st_mtim.tv_nsec};
        for (size_t j = 0; j < COUNT_OF(facts); j++)
            stamp = rng_mix(stamp + (uint64_t)facts[j]);
        if (bytes)
            *bytes += scratch_cost((uint64_t)about.st_size / 512 + 1);
    }
    return stamp;
}

static void take_stock(struct workspace *workspace)
{
    struct string_list *files = &workspace->files.paths, *folders = &workspace->folders.paths;
    string_list_add(folders, workspace->snapshot);
    const cJSON *file;
    cJSON_ArrayForEach (file, workspace->setup.order->files) {
        string_list_printf(files, "%s/%s", workspace->snapshot, file->string);
        char *path = xstrdup(files->items[files->count - 1]);
        if (strcmp(dirname(path), folders->items[folders->count - 1]) != 0)
            string_list_add(folders, path);
        free(path);
    }
    workspace->files.stamp = stamp_of(workspace, files, &workspace->snapshot_bytes);
    workspace->folders.stamp = stamp_of(workspace, folders, NULL);
}

bool workspace_is_intact(struct workspace *workspace, bool is_thorough, struct err *err)
{
    uint64_t folders = stamp_of(workspace, &workspace->folders.paths, NULL);
    if ((is_thorough || folders != workspace->folders.stamp) &&
        stamp_of(workspace, &workspace->files.paths, NULL) != workspace->files.stamp)
        return err_set(err, ERR_MACHINE,
                       "the job's files in %s were deleted or changed while it ran",
                       workspace->folder);
    workspace->folders.stamp = folders; /* unconfined code may add files of its own */
    return true;
}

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
    *workspace = (struct workspace){.setup = {executor, order, folder, parent, true},
                                    .folder = folder,
                                    .snapshot = xasprintf("%s/files", folder),
                                    .scratch = xasprintf("%s/scratch", parent ? parent : folder),
                                    .preload = preload};
    take_stock(workspace);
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

void workspace_drop_header(struct workspace *workspace)
{
    struct header *header = &workspace->header;
    if (header->state == HEADER_MAKING || header->state == HEADER_READY)
        workspace->setup.executor->header_count--;
    if (header->state == HEADER_READY)
        close(header->fd);
    cJSON_Delete(header->dependencies);
    *header = (struct header){.state = HEADER_GONE};
}

void workspace_free(struct workspace *workspace)
{
    workspace_drop_header(workspace);
    state_free_work_folder(workspace->folder);
    preload_release(workspace->preload);
    collect_garbage(workspace->setup.executor);
    string_list_clear(&workspace->files.paths);
    string_list_clear(&workspace->folders.paths);
    free(workspace->snapshot);
    free(workspace->scratch);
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
    const char *files = workspace->snapshot;
    if (job->language->has_binary)
        source_warn_of_overrides(job, files, warnings);
    if (job->uses_nvcc)
        usage_warn_of_constants(job, workspace_usages(workspace), files, warnings);
}

char *workspace_new_build_folder(struct workspace *workspace, struct err *err)
{
    if (!workspace_is_intact(workspace, false, err))
        return NULL;
    char *folder = xasprintf("%s/scratch/" SCRATCH_BUILDS "/%lu", workspace->folder,
                             ++workspace->build_folder_count);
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
    const char *files = workspace->snapshot;
    /* A wrapper, or an option in CC, can make the compiler read any macro. */
    bool reads_all = !order->job->uses_nvcc && json_flag(order->probed, "customised");
    workspace->usages = reads_all ? xcalloc(order->job->parameter_count + 1, sizeof(enum usage))
                                  : usage_of_parameters(order->job, order->job->uses_nvcc, files);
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
