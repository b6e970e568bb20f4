#include "client/load/parts.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/problem_files.h"
#include "common/job/workload.h"

/* Calls `visit` with the job at each problem that may have data files of its own. */
static bool visit_problems(const struct job *job, void (*visit)(const struct job *, void *context),
                           void *context, struct err *err)
{
    size_t count = job->workload && problem_files_exist(job) ? job->workload->problem_count : 1;
    visit(job, context);
    for (size_t i = 1; i < count; i++) {
        struct job *other = workload_job(job, i, err);
        if (!other)
            return false;
        visit(other, context);
        job_free(other);
    }
    return true;
}

static void drop_files(const struct job *job, void *digests)
{
    problem_files_drop(job, digests);
}

bool parts_mark_files(struct loaded_job *loaded, struct err *err)
{
    struct snapshot *snapshot = &loaded->snapshot;
    if (!loaded->job->workload)
        return true;
    cJSON *rest = json_copy(snapshot->digests);
    bool ok = visit_problems(loaded->job, drop_files, rest, err);
    for (size_t i = 0; ok && i < snapshot->count; i++)
        snapshot->files[i].follows_problem = !json_get(rest, snapshot->files[i].name);
    cJSON_Delete(rest);
    return ok;
}

struct needs {
    const struct snapshot *whole;
    bool *is_needed; /* for each of its files */
};

static void need_file(struct needs *needs, const char *name)
{
    const struct snapshot_file *file = name ? snapshot_find(needs->whole, name) : NULL;
    if (file)
        needs->is_needed[file - needs->whole->files] = true;
}

static void need_data_files(const struct job *job, void *needs)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        need_file(needs, job->arguments[i].fill.file);
        need_file(needs, job->arguments[i].expected.file);
    }
    for (size_t i = 0; i < job->validation_count; i++)
        need_data_files(job->validations[i], needs);
}

static bool copy_snapshot(struct loaded_job *part, const struct snapshot *whole, struct err *err)
{
    struct needs needs = {whole, xcalloc(whole->count, sizeof(bool))};
    bool ok = visit_problems(part->job, need_data_files, &needs, err);
    struct snapshot *snapshot = &part->snapshot;
    snapshot->digests = cJSON_CreateObject();
    for (size_t i = 0; ok && i < whole->count; i++) {
        if (whole->files[i].follows_problem && !needs.is_needed[i])
            continue;
        struct snapshot_file file = whole->files[i];
        file.name = xstrdup(file.name);
        file.path = file.path ? xstrdup(file.path) : NULL;
        snapshot->files = xreallocarray(snapshot->files, snapshot->count + 1, sizeof file);
        snapshot->files[snapshot->count++] = file;
        cJSON_AddStringToObject(snapshot->digests, file.name, file.digest.hex);
    }
    free(needs.is_needed);
    return ok;
}

static void copy_list(struct string_list *to, const struct string_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        string_list_add(to, from->items[i]);
}

/* Takes `job`, which is NULL after an error. */
static struct loaded_job *derive(const struct loaded_job *loaded, struct job *job, size_t problem,
                                 struct err *err)
{
    struct loaded_job *part = xcalloc(1, sizeof *part);
    part->job = job;
    if (!job || (loaded->snapshot.digests && !copy_snapshot(part, &loaded->snapshot, err))) {
        load_locate_error(loaded, err);
        loaded_job_free(part);
        return NULL;
    }
    part->json = json_copy(job->json);
    part->path = xstrdup(loaded->path);
    part->text = loaded->text;
    part->whole = loaded;
    part->problem = problem;
    part->is_t1 = loaded->is_t1;
    part->added_words = loaded->added_words;
    part->places = loaded->is_t1 ? json_copy(loaded->places) : cJSON_CreateObject();
    copy_list(&part->unfound, &loaded->unfound);
    copy_list(&part->listed, &loaded->listed);
    copy_list(&part->outputs, &loaded->outputs);
    return part;
}

struct loaded_job *load_problem(const struct loaded_job *loaded, size_t problem, struct err *err)
{
    const struct job *job = loaded->job;
    if (!loaded->is_space_only)
        return derive(loaded, workload_job(job, problem, err), problem, err);
    cJSON *json = workload_job_json(job->workload, job->json, problem);
    struct job *space = job_parse_space(json, &job->device, err);
    cJSON_Delete(json);
    return derive(loaded, space, problem, err);
}

struct loaded_job *load_entries(const struct loaded_job *loaded, cJSON *entries, struct err *err)
{
    cJSON *json = json_copy(loaded->json);
    json_set(json, "workload", entries);
    struct job *job = job_parse(json, &loaded->job->device, err);
    cJSON_Delete(json);
    return derive(loaded, job, 0, err);
}
