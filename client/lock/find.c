/* Answers from a lock file. */
#include <string.h>
#include <unistd.h>

#include "client/lock/lock.h"
#include "client/print.h"
#include "client/request.h"
#include "common/job/key.h"
#include "common/job/nearest.h"

static const char *device_name(const cJSON *entry)
{
    return json_string(json_get(entry, "device"), "name", "");
}

bool device_has_arch(const cJSON *device, const char *arch)
{
    const char *own = json_string(device, "arch", "");
    size_t length = strlen(own);
    return strncmp(own, arch, length) == 0 &&
           (!arch[length] || (strchr("af", arch[length]) && !arch[length + 1]));
}

cJSON *lock_configs(const cJSON *entries, const struct job *job)
{
    cJSON *configs = cJSON_CreateObject();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        if (strcmp(json_string(entry, "name", ""), job->name) == 0 &&
            json_equal(json_get(entry, "problem"), job->problem))
            json_set(configs, device_name(entry), json_copy(json_get(entry, "config")));
    return configs;
}

static bool is_wanted(const cJSON *entry, const struct lock_query *query, const char *name)
{
    return strcmp(json_string(entry, "name", ""), name) == 0 &&
           (!query->device || strcasestr(device_name(entry), query->device)) &&
           (!query->arch || device_has_arch(json_get(entry, "device"), query->arch));
}

/* A whole name beats a part of one: "NVIDIA H200" does not also mean "NVIDIA H200 NVL". */
static const char *choose_device(const cJSON *entries, const struct lock_query *query,
                                 const char *name, struct err *err)
{
    const char *chosen = NULL, *other = NULL;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        if (!is_wanted(entry, query, name))
            continue;
        if (query->device && strcasecmp(device_name(entry), query->device) == 0)
            return device_name(entry);
        if (!chosen)
            chosen = device_name(entry);
        else if (strcmp(chosen, device_name(entry)) != 0)
            other = device_name(entry);
    }
    if (other)
        err_set(err, ERR_INPUT,
                "%s has %s for several devices, such as '%s' and '%s'; choose one with --device",
                query->path, name, chosen, other);
    else if (!entries->child && access(query->path, F_OK) != 0)
        err_set(err, ERR_MISS, "there is no lock file %s", query->path);
    else if (!chosen)
        err_set(err, ERR_MISS, "%s has no entry for %s%s%s%s%s", query->path, name,
                query->device ? " on " : "", query->device ? query->device : "",
                query->arch ? " with " : "", query->arch ? query->arch : "");
    return other ? NULL : chosen;
}

static cJSON *answer_from_entry(const cJSON *entry, const char *path)
{
    cJSON *answer = json_copy(entry), *best = json_set(answer, "best", cJSON_CreateObject());
    json_set(best, "config", cJSON_DetachItemFromObjectCaseSensitive(answer, "config"));
    json_set(best, "time_ms", cJSON_DetachItemFromObjectCaseSensitive(answer, "time_ms"));
    json_set_flag(answer, "cached", true);
    json_set_flag(answer, "complete", true);
    json_set_string(answer, "match", "exact");
    json_set(answer, "ties", cJSON_CreateArray());
    json_set_flag(answer, "suspect", false);
    json_set(answer, "counts", cJSON_CreateObject());
    json_set_string(answer, "lock", path);
    key_mark_earlier_method(answer);
    return answer;
}

static bool report_stale(const struct lock_query *query, const char *name, struct err *err)
{
    return err_set(err, ERR_MISS,
                   "the entry for %s in %s is stale: the job or one of its files has changed, "
                   "or another job has its name; renew it with isotune tune --lock",
                   name, query->path);
}

cJSON *lock_answers(const cJSON *entries, const struct lock_query *query,
                    const struct loaded_job *loaded, struct err *err)
{
    const char *name = loaded->job->name, *device = choose_device(entries, query, name, err);
    if (!device)
        return NULL;
    struct digest hash = key_job_hash(loaded->job, loaded->snapshot.digests);
    cJSON *answers = cJSON_CreateArray();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        if (is_wanted(entry, query, name) && strcmp(device_name(entry), device) == 0 &&
            strcmp(json_string(entry, "job_hash", ""), hash.hex) == 0)
            cJSON_AddItemToArray(answers, answer_from_entry(entry, query->path));
    }
    if (answers->child)
        return answers;
    cJSON_Delete(answers);
    report_stale(query, name, err);
    return NULL;
}

static const cJSON *find_problem(const cJSON *list, const struct job *job)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (strcmp(json_string(item, "name", ""), job->name) == 0 &&
            strcmp(device_name(item), job->device.name) == 0 &&
            json_equal(json_get(item, "problem"), job->problem))
            return item;
    }
    return NULL;
}

static void report_miss(const cJSON *entries, const struct lock_query *query, const struct job *job,
                        struct err *err)
{
    if (find_problem(entries, job)) {
        report_stale(query, job->name, err);
        return;
    }
    struct buf problem = {0};
    format_config(&problem, job->problem);
    err_set(err, ERR_MISS, "%s has no entry for %s at %s on %s%s", query->path, job->name,
            buf_text(&problem), job->device.name,
            query->nearest ? ", and no other problem's winner is valid there" : "");
    buf_clear(&problem);
}

cJSON *lock_find(const cJSON *entries, const struct lock_query *query,
                 const struct loaded_job *loaded, struct err *err)
{
    cJSON *answers = lock_answers(entries, query, loaded, err), *answer = NULL;
    struct job *job = answers ? request_job_for(loaded->json, answers->child, err) : NULL;
    if (job) {
        answer = json_copy(find_problem(answers, job));
        if (!answer && query->nearest)
            answer = nearest_answer(job, answers);
        if (!answer)
            report_miss(entries, query, job, err);
    } else if (answers) {
        load_locate_error(loaded, err);
    }
    job_free(job);
    cJSON_Delete(answers);
    return answer;
}
