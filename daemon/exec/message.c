#include "daemon/exec/message.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/stats.h"
#include "common/base/text.h"
#include "common/job/config.h"

enum {
    MAX_SAMPLES = 1000,
    REMARK_BYTES = 500,
    LOG_BYTES = 4000,
    ERROR_BYTES = 824 /* leaves room in a struct err for what the daemon adds */
};

bool message_is(const cJSON *message, const char *type)
{
    return !strcmp(json_string(message, "type", ""), type);
}

static cJSON *request_for(const char *type, const struct unit *unit, const char *folder)
{
    static const char *const KINDS[] = {[UNIT_CONFIG] = "candidate",
                                        [UNIT_REFERENCE] = "reference",
                                        [UNIT_SUPPORT] = "support",
                                        [UNIT_CHECKER] = "checker"};
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "type", type);
    json_set_string(request, "unit", KINDS[unit->kind]);
    if (unit->config)
        json_set(request, "config", config_to_json(unit->problem.job, unit->config));
    json_set_string(request, "folder", folder);
    const struct job *job = unit->problem.job;
    for (size_t i = 0; job->base && i < job->base->validation_count; i++)
        if (job->base->validations[i] == job)
            json_set_integer(request, "validation", (int64_t)i);
    if (unit->problem.member) {
        json_set_integer(request, "member", (int64_t)unit->problem.member - 1);
        json_set(request, "member_problem",
                 json_copy(json_get((job->base ? job->base : job)->json, "problem")));
    }
    if (job->base || unit->problem.member)
        json_set(request, "problem", json_copy(job->problem));
    if (unit->problem.data_seed)
        json_set_integer(request, "data_seed", (int64_t)unit->problem.data_seed);
    return request;
}

cJSON *message_for_compile(const struct unit *const *units, size_t count, const char *folder)
{
    cJSON *request = request_for("compile", units[0], folder);
    cJSON *more = count > 1 ? json_set(request, "more", cJSON_CreateArray()) : NULL;
    for (size_t i = 1; i < count; i++)
        cJSON_AddItemToArray(more, config_to_json(units[i]->problem.job, units[i]->config));
    return request;
}

static void attach(cJSON *message, const char *key, const struct binary *binary, int *fds,
                   size_t *count)
{
    if (!binary)
        return;
    cJSON *description = json_set(message, key, json_copy(binary->description));
    if (binary->fd < 0)
        return;
    json_set_integer(description, "fd", (int64_t)*count);
    fds[(*count)++] = binary->fd;
}

cJSON *message_for_run(const struct run_request *request, int *fds, size_t *count)
{
    static const char *const MODES[] = {
        [MODE_QUICK] = "quick", [MODE_CAREFUL] = "careful", [MODE_CHECK] = "check"};
    const struct inputs *inputs = request->inputs;
    const struct binary *binary = request->unit->binary;
    cJSON *message =
        request_for(inputs ? "run" : "prepare", request->unit, binary ? binary->folder : NULL);
    *count = 0;
    if (inputs) {
        *count = inputs->fds.count;
        memcpy(fds, inputs->fds.fds, *count * sizeof *fds);
        json_set(message, "shared", json_copy(inputs->description));
        json_set_string(message, "mode", MODES[request->mode]);
    }
    attach(message, "binary", binary, fds, count);
    attach(message, "support", request->support, fds, count);
    attach(message, "checker", request->checker, fds, count);
    json_set_flag(message, "diagnose", request->is_diagnosis);
    if (request->narrow_sms)
        json_set_integer(message, "narrow_sms", request->narrow_sms);
    if (isfinite(request->best_ms))
        json_set_number(message, "best_ms", request->best_ms);
    return message;
}

static char *read_text(const cJSON *message, const char *key, size_t max_bytes)
{
    const char *text = json_string(message, key, "");
    return *text ? text_clean(text, strlen(text), max_bytes) : NULL;
}

static bool read_samples(const cJSON *samples, struct result *result)
{
    double times[MAX_SAMPLES];
    size_t count = 0;
    const cJSON *sample;
    if (!cJSON_IsArray(samples) || !samples->child)
        return false;
    cJSON_ArrayForEach (sample, samples) {
        if (count == MAX_SAMPLES || !cJSON_IsNumber(sample) || !isfinite(sample->valuedouble) ||
            sample->valuedouble < 0)
            return false;
        times[count++] = sample->valuedouble;
    }
    result->samples_ms = xmemdup(times, count * sizeof *times);
    result->sample_count = count;
    result->time_ms = stats_median(times, count);
    return true;
}

bool message_read_result(const cJSON *message, bool is_timed, struct result *result)
{
    enum outcome outcome;
    if (!message_is(message, "result") ||
        !outcome_from_name(json_string(message, "outcome", NULL), &outcome))
        return false;
    *result = result_of(outcome, json_string(message, "detail", NULL));
    result->suspect = read_text(message, "suspect", REMARK_BYTES);
    result->log = read_text(message, "log", LOG_BYTES);
    if (outcome != OUTCOME_OK) {
        result->is_general = json_flag(message, "general");
        result->fills_gaps = json_flag(message, "fills_gaps");
        result->is_poisoned = json_flag(message, "poisoned");
        return true;
    }
    result->has_gaps = json_flag(message, "gaps");
    result->varies = read_text(message, "varies", REMARK_BYTES);
    result->unvaried = read_text(message, "unvaried", REMARK_BYTES);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(message, "warnings"))
        if (cJSON_IsString(warning))
            string_list_add(&result->warnings, warning->valuestring);
    if (!is_timed || read_samples(json_get(message, "samples_ms"), result))
        return true;
    result_clear(result);
    return false;
}

bool message_has_units(const cJSON *message, size_t count)
{
    const cJSON *unit;
    cJSON_ArrayForEach (unit, json_get(message, "more"))
        if (!cJSON_IsObject(unit) || !--count)
            return false;
    return count == 1;
}

cJSON *message_for_unit(const cJSON *message, size_t place)
{
    static const char *const OWN[] = {"digest", "kernels", "symbols"};
    cJSON *result = json_copy(message);
    cJSON *more = cJSON_DetachItemFromObjectCaseSensitive(result, "more");
    for (size_t i = 0; place && i < COUNT_OF(OWN); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(result, OWN[i]);
    if (place)
        json_set_all(result, cJSON_GetArrayItem(more, (int)place - 1));
    cJSON_Delete(more);
    return result;
}

struct attempt message_read_error(const cJSON *message)
{
    bool is_job = !strcmp(json_string(message, "kind", ""), "job");
    struct attempt attempt = {.blame = is_job ? BLAME_JOB : BLAME_MACHINE};
    char *text = read_text(message, "message", ERROR_BYTES);
    err_set(&attempt.error, is_job ? ERR_INPUT : ERR_MACHINE, "%s",
            text ? text : "a worker failed");
    free(text);
    return attempt;
}

struct inputs *message_read_inputs(const cJSON *message, struct fd_list *fds)
{
    const cJSON *shared = json_get(message, "shared");
    struct inputs *inputs = xcalloc(1, sizeof *inputs);
    *inputs = (struct inputs){shared ? json_copy(shared) : cJSON_CreateObject(), *fds};
    fds->count = 0;
    return inputs;
}

void inputs_free(struct inputs *inputs)
{
    if (!inputs)
        return;
    cJSON_Delete(inputs->description);
    fd_list_clear(&inputs->fds);
    free(inputs);
}
