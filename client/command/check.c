/* `space` and `check`: what can be learnt about a job with no daemon and no GPU. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/local/worker.h"
#include "client/print.h"
#include "client/request.h"
#include "client/sweep.h"
#include "client/workload/parts.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/fill.h"
#include "common/job/plan.h"
#include "common/space/space.h"

struct survey {
    struct loaded_job *loaded;
    struct space *space;
    cJSON *report;
    struct buf text;
    char *log; /* of a failed compile */
};

static void add_count(struct survey *survey, const char *key, double count)
{
    bool fits = count < 0x1p63;
    json_set(survey->report, key,
             fits ? json_new_integer((int64_t)(count + 0.5)) : json_new_number(count));
    buf_printf(&survey->text, fits ? "%.0f" : "%.3g", count);
}

static bool count_space(struct survey *survey, struct err *err)
{
    const struct job *job = survey->loaded->job;
    survey->space = space_of_job(job, err);
    if (!survey->space) {
        load_locate_error(survey->loaded, err);
        return false;
    }
    struct space_size size = space_size(survey->space);
    json_set_string(survey->report, "name", job->name);
    buf_printf(&survey->text, "%s: %s", job->name, size.exact ? "" : "about ");
    add_count(survey, "valid", size.valid);
    buf_puts(&survey->text, " of ");
    add_count(survey, "raw", job->configs_are_space ? (double)job->config_count : size.raw);
    buf_puts(&survey->text, " configs meet the constraints\n");
    json_set_flag(survey->report, "exact", size.exact);
    return true;
}

/* Frees all but the job. */
static void survey_clear(struct survey *survey)
{
    free(survey->log);
    buf_clear(&survey->text);
    cJSON_Delete(survey->report);
    space_free(survey->space);
}

static int finish(struct survey *survey, const struct options *options, const struct err *failure)
{
    int status = failure ? print_error(options, failure, survey->log ? survey->report : NULL)
                         : print_result(options, survey->report, &survey->text);
    if (survey->log && *survey->log)
        print_text(stderr, "%s%s", survey->log,
                   survey->log[strlen(survey->log) - 1] == '\n' ? "" : "\n");
    survey_clear(survey);
    loaded_job_free(survey->loaded);
    return status;
}

static uint32_t *choose_config(const struct survey *survey, const char *named, struct err *err)
{
    const struct job *job = survey->loaded->job;
    if (named) {
        uint32_t *config = config_from_text(job, named, err);
        if (!config)
            err_prefix(err, "--config");
        return config;
    }
    if (job->default_config)
        return config_copy(job, job->default_config);
    for (size_t i = 0; i < job->config_count; i++) {
        if (space_contains(survey->space, config_listed(job, i)))
            return config_copy(job, config_listed(job, i));
    }
    uint32_t *config = xcalloc(job->parameter_count + 1, sizeof *config);
    if (space_first(survey->space, config))
        return config;
    if (space_error(survey->space))
        *err = *space_error(survey->space);
    else
        err_set(err, ERR_INPUT, "constraints: no config was found that meets them");
    load_locate_error(survey->loaded, err);
    free(config);
    return NULL;
}

/* Returns the result of a compile that worked. A NULL `config` is the reference kernel. */
static cJSON *compile(struct survey *survey, const cJSON *config, struct err *err)
{
    const struct job *job = survey->loaded->job;
    cJSON *result = worker_compile(survey->loaded, job, config, NULL, err);
    if (!result)
        return NULL;
    const char *outcome = json_string(result, "outcome", "");
    char *what = config ? config_describe(config)
                        : xasprintf("the reference %s",
                                    job->reference.launch.is_launcher ? "launcher" : "kernel");
    json_set_string(survey->report, "outcome", outcome);
    if (strcmp(outcome, "ok") == 0) {
        buf_printf(&survey->text, "%s: %s %s\n", job->name, what,
                   !job->language->has_command ? "compiles"
                   : job->build.count          ? "builds"
                                               : "has a program to run");
    } else {
        err_set(err, ERR_INPUT, "%s: %s: %s: %s", survey->loaded->path, what, outcome,
                json_string(result, "detail", ""));
        survey->log = xstrdup(json_string(result, "log", ""));
        json_set_string(survey->report, "log", survey->log);
        cJSON_Delete(result);
        result = NULL;
    }
    free(what);
    return result;
}

/* A framework compiles only when it has a GPU, so all that can be tried is the import. */
static bool import_file(struct survey *survey, struct err *err)
{
    const struct job *job = survey->loaded->job;
    struct worker_task task = {"serve", job->language,       job, &survey->loaded->snapshot,
                               NULL,    job->compile_seconds};
    cJSON *ready = worker_ask(&task, NULL, err);
    if (!ready) {
        if (err->code == ERR_NO_CONFIG)
            err->code = ERR_INPUT;
        return err_prefix(err, "%s: importing %s", survey->loaded->path, job->source);
    }
    cJSON_Delete(ready);
    json_set_string(survey->report, "outcome", "ok");
    buf_printf(&survey->text, "%s: %s imports\n", job->name, job->source);
    return true;
}

static bool check_parameters(const struct plan *plan, const cJSON *kernels, struct err *err)
{
    for (size_t i = 0; i < plan->launch_count; i++)
        if (!plan_check_compiled_parameters(plan, i, kernels, err))
            return false;
    return true;
}

static bool check_reference(struct survey *survey, struct err *err)
{
    struct plan *plan = plan_new_reference(survey->loaded->job, err);
    cJSON *result = plan ? compile(survey, NULL, err) : NULL;
    bool ok = result && check_parameters(plan, json_get(result, "kernels"), err);
    if (!plan || (result && !ok))
        load_locate_error(survey->loaded, err);
    cJSON_Delete(result);
    plan_free(plan);
    return ok;
}

static bool check_checker(const struct survey *survey, const cJSON *config, struct err *err)
{
    cJSON *result = worker_compile_checker(survey->loaded, config, err);
    bool ok = result && (strcmp(json_string(result, "outcome", ""), "ok") == 0 ||
                         err_set(err, ERR_INPUT, "%s: checker: it does not compile: %s",
                                 survey->loaded->path, json_string(result, "detail", "")));
    cJSON_Delete(result);
    return ok;
}

static bool compile_all(struct survey *survey, const struct plan *plan, const cJSON *config,
                        struct err *err)
{
    cJSON *result = compile(survey, config, err);
    if (!result)
        return false;
    struct err why;
    if (!plan_fits(plan, json_get(result, "kernels"), &why))
        print_note("warning: %s: an H100 could not launch this config: %s", plan->job->name,
                   why.msg);
    json_set(survey->report, "kernels", json_copy(json_get(result, "kernels")));
    cJSON_Delete(result);
    if (!check_parameters(plan, json_get(survey->report, "kernels"), err)) {
        load_locate_error(survey->loaded, err);
        return false;
    }
    return (plan->job->reference.kind != REFERENCE_KERNEL || check_reference(survey, err)) &&
           (!job_compiles_checker(plan->job) || check_checker(survey, config, err));
}

static bool check_data_file(const struct survey *survey, const struct plan *plan, size_t index,
                            const char *name, struct err *err)
{
    const struct snapshot_file *file = name ? snapshot_find(&survey->loaded->snapshot, name) : NULL;
    if (!file || !file->path)
        return true;
    struct fill fill = {.kind = FILL_FILE, .file = file->path};
    struct filler filler;
    bool ok = filler_open(&filler, &plan->job->arguments[index], &fill,
                          plan->arguments[index].count, "", err);
    filler_close(&filler);
    return ok;
}

static bool check_data_files(const struct survey *survey, const struct plan *plan, struct err *err)
{
    for (size_t i = 0; i < plan->job->argument_count; i++) {
        const struct argument *argument = &plan->job->arguments[i];
        if (!check_data_file(survey, plan, i, argument->fill.file, err) ||
            !check_data_file(survey, plan, i, argument->expected.file, err))
            return err_prefix(err, "arguments[%zu]", i);
    }
    return true;
}

static bool check_other_problems(const struct survey *survey, const uint32_t *config,
                                 struct err *err)
{
    const struct job *job = survey->loaded->job;
    for (size_t i = 0; i < job->validation_count; i++) {
        if (config_broken_constraint(job->validations[i], config))
            continue;
        struct plan *plan = plan_new(job->validations[i], config, err);
        bool ok = plan && check_data_files(survey, plan, err);
        plan_free(plan);
        if (!ok)
            return err_prefix(err, "validate[%zu]", i);
    }
    return true;
}

/* Evaluates all that a config needs at this problem, and if `builds` compiles it too. */
static bool try_config(struct survey *survey, const char *named, bool builds, struct err *err)
{
    const struct job *job = survey->loaded->job;
    uint32_t *config = choose_config(survey, named, err);
    if (!config)
        return false;
    const cJSON *json = json_set(survey->report, "config", config_to_json(job, config));
    /* A config need not suit every problem of a workload. */
    bool applies = builds || !config_broken_constraint(job, config);
    struct plan *plan = applies ? plan_new(job, config, err) : NULL;
    bool ok = !applies || (plan && check_data_files(survey, plan, err) &&
                           check_other_problems(survey, config, err));
    if (!ok)
        load_locate_error(survey->loaded, err);
    if (ok && builds)
        ok = job->language->has_server ? import_file(survey, err)
                                       : compile_all(survey, plan, json, err);
    plan_free(plan);
    free(config);
    return ok;
}

/* Adds the problem's counts to `list`. */
static bool survey_problem(const struct parts *parts, size_t index, bool checks, cJSON *list,
                           struct err *err)
{
    struct survey one = {.loaded = parts->items[index].loaded, .report = cJSON_CreateObject()};
    json_set(one.report, "problem", json_copy(one.loaded->job->problem));
    bool ok = count_space(&one, err) && (!checks || try_config(&one, NULL, false, err));
    if (!ok) {
        struct buf problem = {0};
        parts_write_problem(&problem, parts, index);
        err_prefix(err, "at %s", buf_text(&problem));
        buf_clear(&problem);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(one.report, "name");
    cJSON_DeleteItemFromObjectCaseSensitive(one.report, "config");
    cJSON_AddItemToArray(list, json_copy(one.report));
    survey_clear(&one);
    return ok;
}

static bool survey_workload(struct survey *survey, bool checks, struct err *err)
{
    struct parts parts;
    cJSON *list = json_set(survey->report, "workload", cJSON_CreateArray());
    bool ok = parts_init(&parts, survey->loaded, err);
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = survey_problem(&parts, i, checks, list, err);
    double least = INFINITY, most = 0;
    const cJSON *counts;
    cJSON_ArrayForEach (counts, list) {
        least = fmin(least, json_number(counts, "valid", 0));
        most = fmax(most, json_number(counts, "valid", 0));
    }
    buf_printf(&survey->text, "%s: the workload has %s, with ", survey->loaded->job->name,
               format_count((double)parts.count, "problem").text);
    if (least < most)
        buf_printf(&survey->text, "%.15g to ", least);
    buf_printf(&survey->text, "%.15g such configs each\n", most);
    parts_clear(&parts);
    return ok;
}

static int run_survey(const struct options *options, bool checks)
{
    struct survey survey = {.report = cJSON_CreateObject()};
    struct err err;
    unsigned flags = REQUEST_WARN | (checks ? REQUEST_SNAPSHOT : 0);
    bool ok = sweep_refuse(options, &err) && (survey.loaded = request_load(options, flags, &err)) &&
              count_space(&survey, &err) &&
              (!survey.loaded->job->workload || survey_workload(&survey, checks, &err)) &&
              (!checks || try_config(&survey, options->value[OPTION_CONFIG], true, &err));
    return finish(&survey, options, ok ? NULL : &err);
}

int command_space(const struct options *options)
{
    return run_survey(options, false);
}

int command_check(const struct options *options)
{
    return run_survey(options, true);
}
