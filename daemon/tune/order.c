#include "daemon/tune/order.h"

#include <stdlib.h>

#include "common/base/mem.h"

void order_clear(struct order *order)
{
    job_free(order->job);
    cJSON_Delete(order->files);
    cJSON_Delete(order->parts);
    cJSON_Delete(order->about);
    cJSON_Delete(order->environment);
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
        set_folder(setup, "scratch", work_folder, "scratch");
    }
    return setup;
}

cJSON *order_environment(const struct order *order, const char *work_folder)
{
    cJSON *variables = order->environment ? json_copy(order->environment) : cJSON_CreateObject();
    if (!json_get(variables, "HOME"))
        set_folder(variables, "HOME", work_folder, "scratch");
    set_folder(variables, "TMPDIR", work_folder, "scratch");
    /* One queue in place of eight halves the cost of a context; candidates use one stream. */
    if (order->job->language == LANGUAGE_CUDA)
        json_set_string(variables, "CUDA_DEVICE_MAX_CONNECTIONS", "1");
    return variables;
}
