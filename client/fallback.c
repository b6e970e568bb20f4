#include "client/fallback.h"

#include <string.h>

#include "client/lock/lock.h"
#include "client/request.h"
#include "common/job/config.h"

static bool could_run(const cJSON *device, const struct job *job, const struct options *options)
{
    const char *name = options->value[OPTION_DEVICE], *arch = options->value[OPTION_ARCH];
    bool on_host = job->gpu == GPU_UNUSED;
    return json_flag(device, "gpu") != on_host &&
           (!name || strcasestr(json_string(device, "name", ""), name)) &&
           (!arch || device_has_arch(device, arch));
}

static const cJSON *only_model(const cJSON *devices, const struct job *job,
                               const struct options *options)
{
    const cJSON *device, *found = NULL;
    const char *name = options->value[OPTION_DEVICE];
    cJSON_ArrayForEach (device, devices)
        if (name && could_run(device, job, options) &&
            strcasecmp(json_string(device, "name", ""), name) == 0)
            return device;
    cJSON_ArrayForEach (device, devices) {
        if (!could_run(device, job, options))
            continue;
        if (found && !json_equal(json_get(found, "name"), json_get(device, "name")))
            return NULL;
        found = device;
    }
    return found;
}

cJSON *fallback_answer(const struct options *options, const struct loaded_job *loaded,
                       const cJSON *devices, struct err *err)
{
    if (!loaded->job->default_config) {
        err_prefix(err, "the job has no default to fall back on");
        return NULL;
    }
    cJSON *answer = cJSON_CreateObject();
    json_set_string(answer, "name", loaded->job->name);
    json_set_flag(answer, "cached", false);
    json_set_flag(answer, "complete", false);
    json_set_string(answer, "match", "default");
    json_set_flag(answer, "measured", false);
    json_set(answer, "ties", cJSON_CreateArray());
    json_set_flag(answer, "suspect", false);
    json_set(answer, "counts", cJSON_CreateObject());
    json_set_string(answer, "miss", err->msg);
    json_set(answer, "device", json_copy(only_model(devices, loaded->job, options)));
    struct job *job = request_job_for(loaded->json, answer, err);
    if (!job) {
        load_locate_error(loaded, err);
        cJSON_Delete(answer);
        return NULL;
    }
    const struct expr *broken = config_broken_constraint(job, job->default_config);
    if (broken) {
        err_prefix(err, "the default breaks \"%.200s\", so it is no fallback", expr_text(broken));
        job_free(job);
        cJSON_Delete(answer);
        return NULL;
    }
    json_set(answer, "problem", json_copy(job->problem));
    json_set(json_set(answer, "best", cJSON_CreateObject()), "config",
             config_to_json(job, job->default_config));
    job_free(job);
    return answer;
}
