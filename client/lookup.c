#include "client/lookup.h"

#include <stdlib.h>
#include <string.h>

#include "client/fallback.h"
#include "client/neighbours.h"
#include "client/request.h"
#include "client/workload/parts.h"
#include "common/job/config.h"
#include "common/job/workload.h"

/* One look-up, as the job or some of its problems. */
struct asking {
    struct lookup *lookup;
    const struct options *options;
    struct err *err;
};

static cJSON *ask_daemon(const struct asking *asking, const struct loaded_job *loaded, bool nearest)
{
    const char *arch = asking->lookup->query.arch;
    cJSON *params = request_params(asking->options, loaded);
    if (nearest)
        json_set_flag(params, "nearest", true);
    cJSON *answer = session_call(asking->lookup->session, "best", params, loaded, asking->err);
    cJSON_Delete(params);
    const cJSON *device = json_get(answer, "device");
    if (!answer || !arch || device_has_arch(device, arch))
        return answer;
    err_set(asking->err, ERR_MISS, "nothing is stored for %s: the device here is %s", arch,
            json_string(device, "arch", "another"));
    cJSON_Delete(answer);
    return NULL;
}

/* Takes an answer that may be a stand-in. One that has failed at this very problem is a miss. */
static cJSON *unless_failed(const struct asking *asking, const struct loaded_job *loaded,
                            cJSON *answer)
{
    if (asking->lookup->lock || !cJSON_IsFalse(json_get(answer, "measured")))
        return answer;
    struct err ignored;
    cJSON *params = request_params(asking->options, loaded);
    cJSON *results = session_call_all(asking->lookup->session, "results", params, loaded,
                                      "candidates", &ignored);
    const cJSON *config = json_get(json_get(answer, "best"), "config"), *candidate;
    cJSON_ArrayForEach (candidate, json_get(results, "candidates"))
        if (json_equal(json_get(candidate, "config"), config))
            break;
    const char *outcome = json_string(candidate, "outcome", "ok");
    if (strcmp(outcome, "ok") != 0 && strcmp(outcome, "compile_timeout") != 0) {
        char *name = config_describe(config), *problem = config_describe(loaded->job->problem);
        err_set(asking->err, ERR_MISS,
                "%s has no winner at %.200s, and the %s config (%.200s) is stored there as %s",
                loaded->job->name, problem, json_string(answer, "match", ""), name, outcome);
        free(problem);
        free(name);
        cJSON_Delete(answer);
        answer = NULL;
    }
    cJSON_Delete(results);
    cJSON_Delete(params);
    return answer;
}

static cJSON *ask_for_default(const struct asking *asking, const struct loaded_job *loaded,
                              const cJSON *devices)
{
    return unless_failed(asking, loaded,
                         fallback_answer(asking->options, loaded, devices, asking->err));
}

static cJSON *ask(const struct asking *asking, const struct loaded_job *loaded, bool nearest)
{
    struct lock_query query = asking->lookup->query;
    query.nearest = nearest;
    return asking->lookup->lock
               ? lock_find(asking->lookup->lock, &query, loaded, asking->err)
               : unless_failed(asking, loaded, ask_daemon(asking, loaded, nearest));
}

/* The devices of the lock file, else the daemon's. The caller frees the array. */
static cJSON *known_devices(const struct lookup *lookup)
{
    if (lookup->lock)
        return lock_devices(lookup->lock, NULL);
    struct err ignored;
    cJSON *status = session_call(lookup->session, "status", NULL, NULL, &ignored);
    cJSON *devices = json_copy(json_get(status, "devices"));
    cJSON_Delete(status);
    return devices;
}

/* A miss only if no problem is found, and then with the first one's reason. */
static bool find_exact(const struct asking *asking, struct parts *parts)
{
    bool found = false;
    for (size_t i = parts->count; i-- > 0;) {
        parts->items[i].answer = ask(asking, parts->items[i].loaded, false);
        if (!parts->items[i].answer && asking->err->code != ERR_MISS)
            return false;
        found |= parts->items[i].answer != NULL;
    }
    return found;
}

/* The daemon can choose a set for the problems that it has, but a lock file's is as it is. */
static bool keep_to_limit(const struct asking *asking, const struct loaded_job *loaded,
                          struct parts *parts)
{
    cJSON *configs = parts_configs(parts);
    size_t count = (size_t)cJSON_GetArraySize(configs), index = 0;
    cJSON_Delete(configs);
    if (count <= parts->workload->max_configs)
        return true;
    if (asking->lookup->lock)
        return err_set(asking->err, ERR_MISS,
                       "%s serves the workload of %s with %zu configs, but max_configs is %zu; "
                       "renew it with isotune tune --lock",
                       asking->options->value[OPTION_LOCK], loaded->job->name, count,
                       (size_t)parts->workload->max_configs);
    cJSON *entries = cJSON_CreateArray();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(loaded->json, "workload"))
        if (parts->items[parts->workload->entries[index++].problem].answer)
            cJSON_AddItemToArray(entries, json_copy(entry));
    struct loaded_job *stored = load_entries(loaded, entries, asking->err);
    if (!stored)
        return err_set(asking->err, ERR_MISS, "only problems of weight 0 are stored");
    cJSON *answer = ask(asking, stored, false);
    bool ok = answer && parts_split(parts, answer, asking->err);
    cJSON_Delete(answer);
    loaded_job_free(stored);
    return ok;
}

/* The workload's own configs come first, since any other would be one more to ship. */
static cJSON *find_stand_in(const struct asking *asking, const struct loaded_job *loaded,
                            const struct neighbours *tuned)
{
    const cJSON *first = neighbours_first(tuned);
    bool nearest = asking->lookup->query.nearest;
    struct job *job = nearest ? request_job_for(loaded->json, first, asking->err) : NULL;
    cJSON *answer = job ? unless_failed(asking, loaded, neighbours_answer(tuned, job)) : NULL;
    job_free(job);
    if (!answer)
        answer = ask(asking, loaded, nearest);
    if (answer || asking->err->code != ERR_MISS || !asking->options->value[OPTION_FALLBACK])
        return answer;
    if (!first)
        return NULL;
    cJSON *devices = cJSON_CreateArray();
    cJSON_AddItemToArray(devices, json_copy(json_get(first, "device")));
    answer = ask_for_default(asking, loaded, devices);
    cJSON_Delete(devices);
    return answer;
}

static bool fill_gaps(const struct asking *asking, struct parts *parts)
{
    cJSON *answers = cJSON_CreateArray();
    size_t missing = 0;
    for (size_t i = 0; i < parts->count; i++) {
        missing += !parts->items[i].answer;
        cJSON_AddItemToArray(answers, json_copy(parts->items[i].answer));
    }
    struct neighbours *tuned = neighbours_new(answers);
    bool ok = true;
    for (struct part *part = parts->items; ok && part < parts->items + parts->count; part++)
        ok = part->answer || (part->answer = find_stand_in(asking, part->loaded, tuned));
    neighbours_free(tuned);
    if (!ok && asking->err->code == ERR_MISS)
        err_prefix(asking->err, "%zu of the workload's %zu problems %s not tuned", missing,
                   parts->count, missing == 1 ? "is" : "are");
    return ok;
}

static cJSON *ask_by_parts(const struct asking *asking, const struct loaded_job *loaded)
{
    struct parts parts;
    bool ok = parts_init(&parts, loaded, asking->err) &&
              (find_exact(asking, &parts) ||
               (asking->err->code == ERR_MISS && asking->lookup->query.nearest)) &&
              keep_to_limit(asking, loaded, &parts) && fill_gaps(asking, &parts);
    cJSON *answer = ok ? parts_join(&parts) : NULL;
    parts_clear(&parts);
    return answer;
}

static cJSON *look_up(void *context, const struct options *options, const struct loaded_job *loaded,
                      struct err *err)
{
    struct asking asking = {context, options, err};
    bool nearest = asking.lookup->query.nearest;
    if (!loaded->job->workload)
        return ask(&asking, loaded, nearest);
    if (asking.lookup->lock)
        return ask_by_parts(&asking, loaded);
    cJSON *answer = ask(&asking, loaded, false);
    bool may_have_gaps = nearest || options->value[OPTION_FALLBACK];
    return answer || err->code != ERR_MISS || !may_have_gaps ? answer
                                                             : ask_by_parts(&asking, loaded);
}

static cJSON *defaults_for_all(const struct asking *asking, const struct loaded_job *loaded,
                               const cJSON *devices)
{
    struct err *err = asking->err;
    const struct err miss = *err;
    struct parts parts;
    bool ok = parts_init(&parts, loaded, err);
    for (struct part *part = parts.items; ok && part < parts.items + parts.count; part++) {
        *err = miss;
        ok = (part->answer = ask_for_default(asking, part->loaded, devices));
    }
    cJSON *answer = ok ? parts_join(&parts) : NULL;
    parts_clear(&parts);
    return answer;
}

/* --arch picks among devices. The job may also have been tuned with it, so that is tried next. */
cJSON *lookup_best(struct lookup *lookup, const struct options *point, struct loaded_job **loaded,
                   struct err *err)
{
    struct options as_written = *point;
    as_written.value[OPTION_ARCH] = NULL;
    cJSON *answer = request_find(&as_written, look_up, lookup, loaded, err);
    if (!answer && err->code == ERR_MISS && point->value[OPTION_ARCH] &&
        (*loaded)->job->language->has_device_code) {
        struct err first = *err;
        loaded_job_free(*loaded);
        if (!(*loaded = request_load(point, REQUEST_SNAPSHOT, err)))
            return NULL;
        if (!(answer = request_find(point, look_up, lookup, loaded, err)))
            *err = first;
    }
    if (!answer && err->code == ERR_MISS && point->value[OPTION_FALLBACK]) {
        cJSON *devices = known_devices(lookup);
        struct asking asking = {lookup, point, err};
        answer = (*loaded)->job->workload ? defaults_for_all(&asking, *loaded, devices)
                                          : ask_for_default(&asking, *loaded, devices);
        cJSON_Delete(devices);
    }
    return answer;
}
