#include "client/earlier.h"

#include <stdlib.h>
#include <string.h>

#include "client/request.h"
#include "common/base/mem.h"
#include "common/job/key.h"

static char *key_at(const cJSON *answer, const cJSON *problem)
{
    struct buf key = {0};
    json_write(&key, json_get(answer, "device"), JSON_CANONICAL);
    json_write(&key, problem, JSON_CANONICAL);
    return buf_take(&key);
}

static void index_winners(struct earlier *earlier, const char *device)
{
    const cJSON *jobs = json_get(earlier->list, "jobs"), *answer;
    struct numbering devices = {0};
    earlier->devices = cJSON_CreateArray();
    earlier->newest = xcalloc((size_t)cJSON_GetArraySize(jobs), sizeof(cJSON *));
    cJSON_ArrayForEach (answer, jobs) {
        const cJSON *own = json_get(answer, "device");
        if (!json_get(answer, "best") || !json_flag(answer, "complete") ||
            (device && !strcasestr(json_string(own, "name", ""), device)))
            continue;
        if (numbering_add_json(&devices, own, NULL))
            cJSON_AddItemToArray(earlier->devices, cJSON_CreateObjectReference(answer->child));
        char *key = key_at(answer, json_get(answer, "problem"));
        size_t number;
        if (numbering_add(&earlier->keys, key, &number))
            earlier->newest[number] = answer;
        free(key);
    }
    numbering_clear(&devices);
}

static bool fetch(struct earlier *earlier, struct session *session, struct digest hash,
                  const char *device, struct err *err)
{
    const struct err miss = *err;
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "job_hash", hash.hex);
    earlier_clear(earlier);
    earlier->list = session_call_all(session, "list", params, NULL, "jobs", err);
    cJSON_Delete(params);
    if (!earlier->list)
        return false;
    *err = miss;
    earlier->hash = hash;
    index_winners(earlier, device);
    return true;
}

cJSON *earlier_find(struct earlier *earlier, struct session *session,
                    const struct loaded_job *loaded, const char *device, struct err *err)
{
    struct digest hash = key_job_hash(loaded->job, loaded->snapshot.digests);
    if (strcmp(earlier->hash.hex, hash.hex) != 0 && !fetch(earlier, session, hash, device, err))
        return NULL;
    size_t first = NUMBERING_ABSENT;
    const cJSON *example;
    /* A constant may follow the device. */
    cJSON_ArrayForEach (example, earlier->devices) {
        struct err ignored;
        struct job *job = request_job_for(loaded->json, example, &ignored);
        char *key = job ? key_at(example, job->problem) : NULL;
        size_t number = key ? numbering_find(&earlier->keys, key) : NUMBERING_ABSENT;
        first = number < first ? number : first;
        free(key);
        job_free(job);
    }
    return first == NUMBERING_ABSENT ? NULL : json_copy(earlier->newest[first]);
}

void earlier_clear(struct earlier *earlier)
{
    cJSON_Delete(earlier->devices);
    cJSON_Delete(earlier->list);
    numbering_clear(&earlier->keys);
    free(earlier->newest);
    *earlier = (struct earlier){0};
}
