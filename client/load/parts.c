#include "client/load/parts.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/problem_files.h"
#include "common/job/workload.h"

/* Takes the job's data files out of a copy of `digests`. NULL if a problem does not parse. */
static cJSON *without_problem_files(const struct job *job, const cJSON *digests, struct err *err)
{
    cJSON *rest = json_copy(digests);
    size_t count = job->workload && problem_files_exist(job) ? job->workload->problem_count : 1;
    problem_files_drop(job, rest);
    for (size_t i = 1; i < count; i++) {
        struct job *other = workload_job(job, i, err);
        if (!other) {
            cJSON_Delete(rest);
            return NULL;
        }
        problem_files_drop(other, rest);
        job_free(other);
    }
    return rest;
}

bool parts_mark_files(struct loaded_job *loaded, struct err *err)
{
    struct snapshot *snapshot = &loaded->snapshot;
    if (!loaded->job->workload)
        return true;
    cJSON *rest = without_problem_files(loaded->job, snapshot->digests, err);
    if (!rest)
        return false;
    for (size_t i = 0; i < snapshot->count; i++)
        snapshot->files[i].follows_problem = !json_get(rest, snapshot->files[i].name);
    cJSON_Delete(rest);
    return true;
}

static bool copy_snapshot(struct loaded_job *part, const struct snapshot *whole, struct err *err)
{
    cJSON *rest = without_problem_files(part->job, whole->digests, err);
    if (!rest)
        return false;
    struct snapshot *snapshot = &part->snapshot;
    snapshot->files = xcalloc(whole->count + 1, sizeof *snapshot->files);
    snapshot->digests = cJSON_CreateObject();
    for (size_t i = 0; i < whole->count; i++) {
        struct snapshot_file file = whole->files[i];
        if (file.follows_problem && json_get(rest, file.name))
            continue;
        file.name = xstrdup(file.name);
        file.path = file.path ? xstrdup(file.path) : NULL;
        snapshot->files[snapshot->count++] = file;
        cJSON_AddStringToObject(snapshot->digests, file.name, file.digest.hex);
    }
    cJSON_Delete(rest);
    return true;
}

static void copy_list(struct string_list *to, const struct string_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        string_list_add(to, from->items[i]);
}

/* Takes `job`, which is NULL after an error. */
static struct loaded_job *derive(const struct loaded_job *loaded, struct job *job, struct err *err)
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
    buf_add(&part->text, buf_text(&loaded->text), loaded->text.len);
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
        return derive(loaded, workload_job(job, problem, err), err);
    cJSON *json = workload_job_json(job->workload, job->json, problem);
    struct job *space = job_parse_space(json, &job->device, err);
    cJSON_Delete(json);
    return derive(loaded, space, err);
}

struct loaded_job *load_entries(const struct loaded_job *loaded, cJSON *entries, struct err *err)
{
    cJSON *json = json_copy(loaded->json);
    json_set(json, "workload", entries);
    struct job *job = job_parse(json, &loaded->job->device, err);
    cJSON_Delete(json);
    return derive(loaded, job, err);
}
