#include "client/repro/subject.h"

#include <stdlib.h>
#include <string.h>

#include "client/local/worker.h"
#include "client/print.h"
#include "client/repro/shell.h"
#include "common/job/config.h"
#include "common/job/plan.h"

enum {
    PROBE_SECONDS = 60
};

bool subject_find_gpu(const char *wanted, struct device *out)
{
    struct worker_task task = {
        .role = "probe", .language = LANGUAGE_CUDA, .seconds = PROBE_SECONDS};
    struct err err;
    cJSON *answer = worker_ask(&task, NULL, &err);
    const cJSON *chosen = cJSON_GetArrayItem(json_get(answer, "devices"), 0), *device;
    cJSON_ArrayForEach (device, json_get(answer, "devices")) {
        if (wanted && strcasestr(json_string(device, "name", ""), wanted)) {
            chosen = device;
            break;
        }
    }
    if (chosen)
        device_from_json(chosen, out);
    cJSON_Delete(answer);
    return chosen != NULL;
}

/* A repro can be made of a job that was never tuned, and with no daemon. */
static bool load(const struct options *options, struct subject *subject, struct err *err)
{
    struct results *results = &subject->results;
    if (!request_names_file(options))
        return err_set(err, ERR_INPUT, "'%s' is no job file, and only that leads to the sources",
                       options->operands[0]);
    bool stored = results_fetch(options, results, err);
    if (!results->loaded || (!stored && err->code == ERR_INPUT))
        return false;
    struct device device = stored ? results->job->device : results->loaded->job->device;
    if (!stored && results->loaded->job->language->has_device_code)
        subject_find_gpu(options->value[OPTION_DEVICE], &device);
    subject->job = subject->own_job = job_parse(results->loaded->json, &device, err);
    if (!subject->job)
        load_locate_error(results->loaded, err);
    return subject->job != NULL;
}

/* One of the largest group that got as far as running, or else of the largest. */
static const cJSON *typical_failure(const cJSON *results)
{
    const cJSON *groups = json_get(results, "failures"), *group;
    cJSON_ArrayForEach (group, groups) {
        const char *outcome = json_string(group, "outcome", "");
        if (strncmp(outcome, "compile_", 8) != 0 && strcmp(outcome, "over_limit") != 0)
            return json_get(group, "config");
    }
    return json_get(cJSON_GetArrayItem(groups, 0), "config");
}

static bool choose_config(const char *text, struct subject *subject, struct err *err)
{
    const cJSON *failure = typical_failure(subject->results.json), *record;
    if (!text && !failure)
        return err_set(err, ERR_INPUT, "no failure of %s is stored; name a config with --config",
                       subject->job->name);
    subject->config = text ? config_from_text(subject->job, text, err)
                           : config_from_json(subject->job, failure, err);
    if (!subject->config)
        return err_prefix(err, "--config");
    subject->config_json = config_to_json(subject->job, subject->config);
    cJSON_ArrayForEach (record, json_get(subject->results.json, "candidates"))
        if (json_equal(json_get(record, "config"), subject->config_json))
            subject->record = record;
    return true;
}

static void write_command(struct buf *out, const struct subject *subject,
                          const struct string_list *words)
{
    char **argv = plan_expand_argv(subject->job, words, subject->config);
    buf_puts(out, "\n ");
    for (char **word = argv + subject->results.loaded->added_words; *word; word++) {
        buf_puts(out, " ");
        shell_write_word(out, *word);
    }
    plan_free_argv(argv);
}

static bool refuse_program(const struct subject *subject, struct err *err)
{
    const struct job *job = subject->job;
    char *config = json_print(subject->config_json, JSON_COMPACT);
    char *problem = json_print(job->problem, JSON_COMPACT);
    struct buf advice = {0};
    if (job->language->has_server) {
        buf_printf(&advice,
                   "in Python, import %1$s and run\n"
                   "  config = json.loads(r'''%2$s''')\n"
                   "  problem = json.loads(r'''%3$s''')\n"
                   "  %4$s(config, problem)()  # or %4$s(config)(), if it takes no problem",
                   job->source, config, problem, job->launches[0].kernel);
    } else {
        buf_puts(&advice, "in the job's folder, run\n  export ISOTUNE_CONFIG=");
        shell_write_word(&advice, config);
        buf_puts(&advice, " ISOTUNE_PROBLEM=");
        shell_write_word(&advice, problem);
        if (job->build.count)
            write_command(&advice, subject, &job->build);
        write_command(&advice, subject, &job->command);
    }
    err_set(err, ERR_INPUT, "a %s job is its own repro; %s", job->language->name, advice.data);
    buf_clear(&advice);
    free(config);
    free(problem);
    return false;
}

static bool find_reference(struct subject *subject, struct err *err)
{
    const struct job *job = subject->job;
    const cJSON *first = json_get(json_get(subject->results.json, "reference"), "config");
    if (job->reference.kind == REFERENCE_CONFIG)
        subject->reference = config_copy(job, job->reference.config);
    else if (job->reference.kind == REFERENCE_FIRST && first)
        return (subject->reference = config_from_json(job, first, err)) != NULL;
    else if (job->reference.kind == REFERENCE_FIRST)
        print_note("warning: outputs will not be compared: the job names no reference or default, "
                   "and has not been tuned");
    return true;
}

static void move_to_failing_problem(struct subject *subject)
{
    const struct job *own = subject->own_job;
    for (size_t i = 0; i < own->validation_count; i++) {
        char *problem = config_describe(own->validations[i]->problem);
        if (strcmp(problem, json_string(subject->record, "failed_at", "")) == 0)
            subject->job = own->validations[i];
        free(problem);
    }
}

static void warn_of_missing_checks(const struct subject *subject)
{
    if (subject->job->checker.function)
        print_note("warning: a repro does not call the job's checker");
    if (subject->job->is_deterministic)
        print_note("warning: a repro does not compare one launch with another");
    if (json_get(subject->record, "failed_at") && subject->job == subject->own_job)
        print_note("warning: this config failed on a second set of inputs, and a repro has only "
                   "the first");
}

bool subject_find(const struct options *options, struct subject *subject, struct err *err)
{
    *subject = (struct subject){0};
    if (!load(options, subject, err) || !choose_config(options->value[OPTION_CONFIG], subject, err))
        return false;
    move_to_failing_problem(subject);
    if (!subject->job->language->has_binary)
        return refuse_program(subject, err);
    warn_of_missing_checks(subject);
    return find_reference(subject, err);
}

void subject_clear(struct subject *subject)
{
    free(subject->config);
    free(subject->reference);
    cJSON_Delete(subject->config_json);
    job_free(subject->own_job);
    results_clear(&subject->results);
}
