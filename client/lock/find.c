/* Answers from a lock file. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lock/lock.h"
#include "client/lock/order.h"
#include "client/neighbours.h"
#include "client/print.h"
#include "client/request.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/key.h"

struct lock {
    const char *path;
    cJSON *answers; /* one for each entry */
    struct keyed *sorted;
    size_t count;
    cJSON *models; /* references to one answer for each job name, device and job hash */
    /* The answers of the model that the last search for the nearest was on. */
    const cJSON *searched;
    struct neighbours *neighbours;
};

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

static void turn_into_answer(cJSON *answer, const char *path)
{
    cJSON *best = json_set(answer, "best", cJSON_CreateObject());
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
}

static bool add_model(struct numbering *models, const cJSON *entry)
{
    static const char *const members[] = {"name", "job_hash", "device"};
    struct buf key = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_write(&key, json_get(entry, members[i]), JSON_CANONICAL);
    bool is_new = numbering_add(models, buf_text(&key), NULL);
    buf_clear(&key);
    return is_new;
}

static void add_reference(cJSON *array, const cJSON *object)
{
    cJSON_AddItemToArray(array, cJSON_CreateObjectReference(object->child));
}

struct lock *lock_open(const char *path, struct err *err)
{
    cJSON *answers = lock_read(path, err), *answer;
    if (!answers)
        return NULL;
    struct lock *lock = xcalloc(1, sizeof *lock);
    *lock = (struct lock){.path = path, .answers = answers, .models = cJSON_CreateArray()};
    cJSON_ArrayForEach (answer, answers)
        turn_into_answer(answer, path);
    lock->sorted = lock_sort(answers, &lock->count);
    struct numbering models = {0};
    for (size_t i = 0; i < lock->count; i++) {
        if (add_model(&models, lock->sorted[i].entry))
            add_reference(lock->models, lock->sorted[i].entry);
    }
    numbering_clear(&models);
    return lock;
}

void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    for (size_t i = 0; i < lock->count; i++)
        free(lock->sorted[i].key);
    free(lock->sorted);
    neighbours_free(lock->neighbours);
    cJSON_Delete(lock->models);
    cJSON_Delete(lock->answers);
    free(lock);
}

static bool has_hash(const cJSON *entry, const struct digest *hash)
{
    return strcmp(json_string(entry, "job_hash", ""), hash->hex) == 0;
}

/* A NULL `hash` is any. */
static const cJSON *find_entry(const struct lock *lock, const struct job *job, const char *device,
                               const struct digest *hash)
{
    char *key = lock_key(job->name, device, job->problem);
    const cJSON *found = NULL;
    for (size_t i = lock_first_from(lock->sorted, lock->count, key);
         !found && i < lock->count && strcmp(lock->sorted[i].key, key) == 0; i++) {
        if (!hash || has_hash(lock->sorted[i].entry, hash))
            found = lock->sorted[i].entry;
    }
    free(key);
    return found;
}

static bool is_wanted(const cJSON *entry, const struct lock_query *query, const char *name)
{
    return strcmp(json_string(entry, "name", ""), name) == 0 &&
           (!query->device || strcasestr(device_name(entry), query->device)) &&
           (!query->arch || device_has_arch(json_get(entry, "device"), query->arch));
}

/* A whole name beats a part of one: "NVIDIA H200" does not also mean "NVIDIA H200 NVL". */
const char *lock_choose_device(const struct lock *lock, const struct lock_query *query,
                               const char *name, struct err *err)
{
    const char *chosen = NULL, *other = NULL;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, lock->models) {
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
                lock->path, name, chosen, other);
    else if (!lock->count && access(lock->path, F_OK) != 0)
        err_set(err, ERR_MISS, "there is no lock file %s", lock->path);
    else if (!chosen)
        err_set(err, ERR_MISS, "%s has no entry for %s%s%s%s%s", lock->path, name,
                query->device ? " on " : "", query->device ? query->device : "",
                query->arch ? " with " : "", query->arch ? query->arch : "");
    return other ? NULL : chosen;
}

cJSON *lock_configs(const struct lock *lock, const struct job *job)
{
    cJSON *configs = cJSON_CreateObject();
    const cJSON *model;
    cJSON_ArrayForEach (model, lock->models) {
        const cJSON *entry = is_wanted(model, &(struct lock_query){0}, job->name)
                                 ? find_entry(lock, job, device_name(model), NULL)
                                 : NULL;
        json_set(configs, device_name(model),
                 json_copy(json_get(json_get(entry, "best"), "config")));
    }
    return configs;
}

cJSON *lock_devices(const struct lock *lock, const char *name)
{
    cJSON *devices = cJSON_CreateArray();
    struct string_list seen = {0};
    const cJSON *model;
    cJSON_ArrayForEach (model, lock->models) {
        if ((name && !is_wanted(model, &(struct lock_query){0}, name)) ||
            string_list_has(&seen, device_name(model)))
            continue;
        string_list_add(&seen, device_name(model));
        cJSON_AddItemToArray(devices, json_copy(json_get(model, "device")));
    }
    string_list_clear(&seen);
    return devices;
}

static void report_stale(const struct lock *lock, const char *name, struct err *err)
{
    err_set(err, ERR_MISS,
            "the entry for %s in %s is stale: the job or one of its files has changed, "
            "or another job has its name; renew it with isotune tune --lock",
            name, lock->path);
}

static bool is_current(const cJSON *entry, const struct lock_query *query, const char *name,
                       const char *device, const struct digest *hash)
{
    return has_hash(entry, hash) && is_wanted(entry, query, name) &&
           strcmp(device_name(entry), device) == 0;
}

/* Some entry of the job as it is now, on the model that the query leaves. */
static const cJSON *find_model(const struct lock *lock, const struct lock_query *query,
                               const char *name, const struct digest *hash, struct err *err)
{
    const char *device = lock_choose_device(lock, query, name, err);
    if (!device)
        return NULL;
    const cJSON *model;
    cJSON_ArrayForEach (model, lock->models)
        if (is_current(model, query, name, device, hash))
            return model;
    report_stale(lock, name, err);
    return NULL;
}

cJSON *lock_answers(const struct lock *lock, const struct lock_query *query,
                    const struct loaded_job *loaded, struct err *err)
{
    struct digest hash = key_job_hash(loaded->job, loaded->snapshot.digests);
    const cJSON *model = find_model(lock, query, loaded->job->name, &hash, err), *answer;
    if (!model)
        return NULL;
    cJSON *answers = cJSON_CreateArray();
    cJSON_ArrayForEach (answer, lock->answers)
        if (is_current(answer, query, loaded->job->name, device_name(model), &hash))
            add_reference(answers, answer);
    return answers;
}

static void report_miss(const struct lock *lock, const struct lock_query *query,
                        const struct job *job, struct err *err)
{
    if (find_entry(lock, job, job->device.name, NULL)) {
        report_stale(lock, job->name, err);
        return;
    }
    struct buf problem = {0};
    format_config(&problem, job->problem);
    err_set(err, ERR_MISS, "%s has no entry for %s at %s on %s%s", lock->path, job->name,
            buf_text(&problem), job->device.name,
            query->nearest ? ", and no other problem's winner is valid there" : "");
    buf_clear(&problem);
}

cJSON *lock_find(struct lock *lock, const struct lock_query *query, const struct loaded_job *loaded,
                 struct err *err)
{
    struct digest hash = key_job_hash(loaded->job, loaded->snapshot.digests);
    const cJSON *model = find_model(lock, query, loaded->job->name, &hash, err);
    if (!model)
        return NULL;
    struct job *job = request_job_for(loaded->json, model, err);
    if (!job) {
        load_locate_error(loaded, err);
        return NULL;
    }
    cJSON *answer = json_copy(find_entry(lock, job, device_name(model), &hash));
    if (!answer && query->nearest) {
        if (lock->searched != model) {
            neighbours_free(lock->neighbours);
            lock->neighbours = neighbours_new(lock_answers(lock, query, loaded, err));
            lock->searched = model;
        }
        answer = neighbours_answer(lock->neighbours, job);
    }
    if (!answer)
        report_miss(lock, query, job, err);
    job_free(job);
    return answer;
}
