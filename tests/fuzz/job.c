/* A job that parses must give keys, plans and command lines, and its configs must read back. */
#include <stdlib.h>
#include <string.h>

#include "common/job/config.h"
#include "common/job/key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes `plan`. */
static void check_plan(struct plan *plan, struct err *err)
{
    if (!plan && err->code != ERR_INPUT)
        abort();
    if (!plan)
        return;
    plan_fits(plan, NULL, err);
    plan_launch_digest(plan);
    key_of_binary(plan->job, plan, NULL, NULL);
    for (const char *line = plan->macros; *line; line = strchr(line, '\n') + 1) {
        if (strncmp(line, "#define ", 8) != 0 && strncmp(line, "#undef ", 7) != 0 &&
            strncmp(line, "[[maybe_unused]] ", 17) != 0)
            abort();
    }
    plan_free(plan);
}

static void check_config(const struct job *job, const uint32_t *config)
{
    struct err err;
    cJSON *json = config_to_json(job, config);
    char *text = config_describe(json);
    uint32_t *from_json = config_from_json(job, json, &err);
    uint32_t *from_text = config_from_text(job, text, &err);
    if (!from_json || !from_text || !config_same(job, config, from_json) ||
        !config_same(job, config, from_text))
        abort();
    check_plan(plan_new(job, config, &err), &err);
    plan_free_argv(plan_expand_argv(job, &job->command, config));
    free(from_text);
    free(from_json);
    free(text);
    cJSON_Delete(json);
}

static void check_job(const struct job *job)
{
    struct err err;
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    check_config(job, config);
    for (size_t i = 0; i < job->parameter_count; i++)
        config[i] = (uint32_t)job->parameters[i].total - 1;
    check_config(job, config);
    if (job->config_count)
        check_config(job, config_listed(job, job->config_count - 1));
    check_plan(plan_new_reference(job, &err), &err);
    cJSON *parts = key_parts(job, NULL, "process", &job->device, NULL);
    free(key_difference(job->json, parts));
    key_job_hash(job, NULL);
    key_check_files(job, NULL, &err);
    cJSON_Delete(parts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err = {0};
    cJSON *json = json_parse_file_text((const char *)data, size, &err);
    struct job *job = json ? job_parse(json, NULL, &err) : NULL;
    if (json && !job && (err.code != ERR_INPUT || !strstr(err.msg, ": ")))
        abort();
    if (job)
        check_job(job);
    job_free(job);
    cJSON_Delete(json);
    return 0;
}
