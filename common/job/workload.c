#include "common/job/workload.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/reader.h"

/* A constant that the job lacks is the workload's own, if no entry leaves it undefined. */
static bool check_name(struct reader *reader, const cJSON *list, const cJSON *constant)
{
    const cJSON *own = json_get(reader->root, "problem"), *other;
    if (json_get(own, constant->string))
        return true;
    if ((other = cJSON_GetObjectItem(own, constant->string)))
        return reader_fail(reader, constant,
                           "the job's problem has no such constant; did you mean %s?",
                           other->string);
    cJSON_ArrayForEach (other, list)
        if (!json_get(json_get(other, "problem"), constant->string))
            return reader_fail(reader, constant,
                               "neither the job's problem nor every entry has this constant");
    return reader_check_name(reader, constant);
}

static bool read_entry(struct reader *reader, const cJSON *list, const cJSON *node,
                       struct workload *workload, struct numbering *known)
{
    static const char *const KEYS[] = {"problem", "weight", NULL};
    const cJSON *changes = json_get(node, "problem"), *own = json_get(reader->root, "problem"),
                *constant;
    struct workload_entry *entry = &workload->entries[workload->entry_count++];
    entry->weight = 1;
    if (!reader_check_keys(reader, node, KEYS) || !reader_require(reader, node, "problem") ||
        !reader_check_map(reader, changes, JOB_MAX_CONSTANTS) ||
        !reader_number(reader, json_get(node, "weight"), 0, DBL_MAX / WORKLOAD_MAX_ENTRIES,
                       &entry->weight))
        return false;
    cJSON_ArrayForEach (constant, changes) {
        if (string_list_has(&workload->varied, constant->string))
            continue;
        if (!check_name(reader, list, constant))
            return false;
        string_list_add(&workload->varied, constant->string);
    }
    cJSON *problem = own ? json_copy(own) : cJSON_CreateObject();
    json_set_all(problem, changes);
    if (numbering_add_json(known, problem, &entry->problem))
        workload->problems[workload->problem_count++] = problem;
    else
        cJSON_Delete(problem);
    return true;
}

static bool read_workload(struct reader *reader, struct workload *workload)
{
    const cJSON *list = json_get(reader->root, "workload"), *item;
    size_t count;
    if (!cJSON_IsArray(list) || !list->child)
        return reader_fail(
            reader, list,
            "must be a list of entries such as {\"problem\": {\"M\": 16}, \"weight\": 3}");
    if (!reader_check_map(reader, json_get(reader->root, "problem"), JOB_MAX_CONSTANTS) ||
        !reader_items(reader, list, WORKLOAD_MAX_ENTRIES, &item, &count) ||
        !reader_integer(reader, json_get(reader->root, "max_configs"), 1, INT64_MAX,
                        &workload->max_configs))
        return false;
    workload->entries = xcalloc(count, sizeof *workload->entries);
    workload->problems = xcalloc(count, sizeof(cJSON *));
    double total = 0;
    struct numbering known = {0};
    for (; item && read_entry(reader, list, item, workload, &known); item = item->next)
        total += workload->entries[workload->entry_count - 1].weight;
    numbering_clear(&known);
    return !item && (total > 0 || reader_fail(reader, list, "every weight is 0"));
}

struct workload *workload_parse(const cJSON *json, struct err *err)
{
    struct workload *workload = xcalloc(1, sizeof *workload);
    struct reader reader = {.root = json, .scope = scope_new(), .err = err};
    workload->max_configs = UINT64_MAX;
    bool ok = read_workload(&reader, workload);
    scope_free(reader.scope);
    if (ok)
        return workload;
    workload_free(workload);
    return NULL;
}

void workload_free(struct workload *workload)
{
    if (!workload)
        return;
    for (size_t i = 0; i < workload->problem_count; i++)
        cJSON_Delete(workload->problems[i]);
    string_list_clear(&workload->varied);
    free(workload->problems);
    free(workload->entries);
    free(workload);
}

cJSON *workload_job_json(const struct workload *workload, const cJSON *json, size_t problem)
{
    cJSON *one = cJSON_CreateObject();
    const cJSON *member;
    cJSON_ArrayForEach (member, json)
        if (strcmp(member->string, "workload") != 0 && strcmp(member->string, "max_configs") != 0)
            cJSON_AddItemToObject(one, member->string, json_copy(member));
    json_set(one, "problem", json_copy(workload->problems[problem]));
    return one;
}

struct job *workload_job(const struct job *job, size_t problem, struct err *err)
{
    cJSON *json = workload_job_json(job->workload, job->json, problem);
    struct job *one = job_parse(json, &job->device, err);
    cJSON_Delete(json);
    if (one)
        return one;
    size_t entry = 0;
    while (job->workload->entries[entry].problem != problem)
        entry++;
    err_prefix(err, "workload[%zu]", entry);
    return NULL;
}

/* `places` has each problem's new index. Those that keep one are in order. */
static void merge_problems(struct workload *workload, const size_t *places)
{
    size_t count = 0;
    for (size_t i = 0; i < workload->problem_count; i++)
        if (places[i] == count)
            workload->problems[count++] = workload->problems[i];
        else
            cJSON_Delete(workload->problems[i]);
    workload->problem_count = count;
    for (size_t i = 0; i < workload->entry_count; i++)
        workload->entries[i].problem = places[workload->entries[i].problem];
}

struct job **workload_jobs(struct job *job, struct err *err)
{
    struct workload *workload = job->workload;
    struct job **jobs = xcalloc(workload->problem_count, sizeof(struct job *));
    size_t *places = xcalloc(workload->problem_count, sizeof *places), count = 0, done = 0;
    struct numbering known = {0};
    for (struct job *one; done < workload->problem_count && (one = workload_job(job, done, err));
         done++) {
        if (numbering_add_json(&known, one->problem, &places[done]))
            jobs[count++] = one;
        else
            job_free(one);
    }
    numbering_clear(&known);
    if (done == workload->problem_count) {
        merge_problems(workload, places);
    } else {
        while (count)
            job_free(jobs[--count]);
        free(jobs);
        jobs = NULL;
    }
    free(places);
    return jobs;
}
