#include "client/output/winner.h"

#include <stdlib.h>
#include <string.h>

#include "client/output/c_text.h"
#include "client/request.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/options.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named_value *)a)->name, ((const struct named_value *)b)->name);
}

static bool read_problem(const cJSON *problem, struct value_group *group, struct err *err)
{
    const cJSON *constant;
    group->items = xcalloc((size_t)cJSON_GetArraySize(problem) + 1, sizeof *group->items);
    cJSON_ArrayForEach (constant, problem) {
        group->items[group->count].name = constant->string;
        if (!value_from_json(constant, &group->items[group->count].value, err))
            return false;
        group->count++;
    }
    qsort(group->items, group->count, sizeof *group->items, compare_names);
    return true;
}

static bool read_config(const struct job *job, const uint32_t *config, struct value_group *group,
                        struct err *err)
{
    struct value *values = config_values(job, config);
    group->items = xcalloc(job->parameter_count + job->define_count + 1, sizeof *group->items);
    for (size_t i = 0; i < job->parameter_count; i++)
        group->items[group->count++] =
            (struct named_value){.name = job->parameters[i].name, .value = value_copy(&values[i])};
    bool ok = true;
    for (size_t i = 0; ok && i < job->define_count; i++) {
        group->items[group->count].name = job->defines[i].name;
        ok = expr_eval(job->defines[i].value, values, &group->items[group->count].value, err);
        group->count += ok;
    }
    qsort(group->items + job->parameter_count, group->count - job->parameter_count,
          sizeof *group->items, compare_names);
    free(values);
    return ok;
}

static void read_options(struct winner *winner, const uint32_t *config)
{
    const struct job *job = winner->job;
    for (size_t i = 0; i < job->options.count; i++) {
        char *option = option_expand(job, job->options.items[i], config);
        bool varies = strcmp(option, job->options.items[i]) != 0;
        winner->has_options |= varies;
        if (varies && *option)
            string_list_add(&winner->options, option);
        free(option);
    }
}

bool winner_init(struct winner *winner, const cJSON *spec, const cJSON *answer, struct err *err)
{
    *winner = (struct winner){.job = request_job_for(spec, answer, err)};
    const struct job *job = winner->job;
    uint32_t *config =
        job ? config_from_json(job, json_get(json_get(answer, "best"), "config"), err) : NULL;
    winner->plan = config ? plan_new(job, config, err) : NULL;
    bool ok = winner->plan && read_problem(job->problem, &winner->problem, err) &&
              read_config(job, config, &winner->config, err);
    for (size_t i = 0; ok && i < winner->plan->launch_count; i++) {
        const struct plan_launch *launch = &winner->plan->launches[i];
        if (launch->launch->is_layout)
            winner->layout = launch;
        else
            winner->launches[launch->launch - job->launches] = launch;
    }
    if (ok)
        read_options(winner, config);
    free(config);
    return ok;
}

void winner_write_options(const struct winner *winner, struct buf *out)
{
    for (size_t i = 0; i < winner->options.count; i++)
        c_write_option(out, winner->options.items[i]);
}

static void group_clear(struct value_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        value_clear(&group->items[i].value);
    free(group->items);
}

void winner_clear(struct winner *winner)
{
    group_clear(&winner->problem);
    group_clear(&winner->config);
    string_list_clear(&winner->options);
    cJSON_Delete(winner->kernels);
    plan_free(winner->plan);
    job_free(winner->job);
    *winner = (struct winner){0};
}
