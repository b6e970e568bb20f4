#include "daemon/tune/order.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/python_setup.h"
#include "daemon/tune/preload.h"

void order_clear(struct order *order)
{
    job_free(order->job);
    cJSON_Delete(order->files);
    cJSON_Delete(order->parts);
    cJSON_Delete(order->about);
    cJSON_Delete(order->environment);
    fd_list_clear(&order->attachments);
    preload_release(order->preload);
    free(order->devices);
    free(order->verify);
    free(order->miss);
    *order = (struct order){0};
}

bool order_covers(const struct order *running, const struct order *order)
{
    const struct job *has = running->job, *wants = order->job;
    return (running->force || !order->force) && running->shard_index == order->shard_index &&
           running->shard_count == order->shard_count && has->run_seconds >= wants->run_seconds &&
           has->compile_seconds >= wants->compile_seconds;
}

static void set_folder(cJSON *object, const char *key, const char *work_folder, const char *name)
{
    char *path = xasprintf("%s/%s", work_folder, name);
    json_set_string(object, key, path);
    free(path);
}

/* A preload's descendants are confined as it is, and can write only to its scratch folder. */
static void set_scratch(cJSON *object, const char *key, const struct order *order,
                        const char *work_folder)
{
    set_folder(object, key, order->preload ? order->preload->folder : work_folder, "scratch");
}

cJSON *order_setup(const struct order *order, const char *state_folder, const char *work_folder,
                   const struct device *device)
{
    cJSON *setup = cJSON_CreateObject();
    json_set_string(setup, "type", "setup");
    json_set_string(setup, "language", language_name(order->job->language));
    json_set_string(setup, "state", state_folder);
    json_set(setup, "job", json_copy(order->job->json));
    json_set(setup, "device", device_to_json(device ? device : &order->job->device));
    if (work_folder) {
        set_folder(setup, "files", work_folder, "files");
        set_scratch(setup, "scratch", order, work_folder);
    }
    /* No isotune-worker stands between the daemon and an interpreter that is forked. */
    if (order->preload)
        python_setup_add(setup, order->job);
    return setup;
}

cJSON *order_environment(const struct order *order, const char *work_folder)
{
    cJSON *variables = order->environment ? json_copy(order->environment) : cJSON_CreateObject();
    if (!json_get(variables, "HOME"))
        set_scratch(variables, "HOME", order, work_folder);
    set_scratch(variables, "TMPDIR", order, work_folder);
    /* One queue in place of eight halves the cost of a context; candidates use one stream. */
    if (order->job->language == LANGUAGE_CUDA)
        json_set_string(variables, "CUDA_DEVICE_MAX_CONNECTIONS", "1");
    return variables;
}
