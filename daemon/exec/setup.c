#include "daemon/exec/setup.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/python_setup.h"
#include "common/job/workload.h"

static void set_folder(cJSON *object, const char *key, const char *work_folder, const char *name)
{
    char *path = xasprintf("%s/%s", work_folder, name);
    json_set_string(object, key, path);
    free(path);
}

/* A preload's descendants are confined as it is, and can write only to its scratch folder. */
static void set_scratch(cJSON *object, const char *key, const struct setup *setup)
{
    set_folder(object, key, setup->preload_folder ? setup->preload_folder : setup->folder,
               "scratch");
}

cJSON *setup_bare_message(const struct executor *executor, const struct language *language)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "type", "setup");
    json_set_string(message, "language", language->name);
    json_set_string(message, "state", executor->state->folder);
    return message;
}

cJSON *setup_message(const struct setup *setup, const struct device *device)
{
    const struct job *job = setup->order->job;
    cJSON *message = setup_bare_message(setup->executor, job->language);
    /* A workload would cost every process time for all its problems, so requests bring theirs. */
    json_set(message, "job",
             job->workload ? workload_job_json(job->workload, job->json, 0) : json_copy(job->json));
    json_set(message, "device", device_to_json(device ? device : &job->device));
    set_folder(message, "files", setup->folder, "files");
    set_scratch(message, "scratch", setup);
    json_set_flag(message, "report_reads", setup->wants_reads);
    /* isotune-worker adds these for an interpreter that it executes, but this one is forked. */
    if (setup->preload_folder)
        python_setup_add(message, job);
    return message;
}

cJSON *setup_environment(const struct setup *setup)
{
    const struct order *order = setup->order;
    cJSON *variables = order->environment ? json_copy(order->environment) : cJSON_CreateObject();
    if (!json_get(variables, "HOME"))
        set_scratch(variables, "HOME", setup);
    set_scratch(variables, "TMPDIR", setup);
    /* One queue in place of eight halves the cost of a context; only launchers use several. */
    if (order->job->language->has_device_code && !job_has_launcher(order->job))
        json_set_string(variables, "CUDA_DEVICE_MAX_CONNECTIONS", "1");
    return variables;
}

struct process *setup_start(const struct setup *setup, const struct device *device,
                            struct process_options options)
{
    /* What the job's own interpreter forks knows the job already. */
    bool knows_job = options.server && strcmp(options.role, "serve") != 0;
    cJSON *message = knows_job ? NULL : setup_message(setup, device);
    cJSON *environment = setup_environment(setup);
    options.label = setup->order->job->name;
    options.owner = setup->order->owner;
    options.environment = environment;
    options.visible = device && device->gpu ? device->uuid : "";
    options.setup = message;
    struct process *process = process_start(setup->executor->supervisor, &options);
    cJSON_Delete(message);
    cJSON_Delete(environment);
    return process;
}
