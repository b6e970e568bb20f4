#include "client/replay/entries.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/mem.h"

static const struct measure FAILED = {INFINITY, INFINITY};

static bool add_config(struct recording *recording, const cJSON *config, struct measure measure,
                       struct err *err)
{
    struct value values[JOB_MAX_PARAMETERS];
    size_t count = 0;
    bool ok = true;
    while (ok && count < recording->parameter_count) {
        const char *name = recording->parameters[count].name;
        const cJSON *item = json_get(config, name);
        ok = item ? value_from_json(item, &values[count], err)
                  : err_set(err, ERR_INPUT, "this entry lacks the parameter \"%s\"", name);
        count += ok;
    }
    ok = ok && recording_add_row(recording, values, measure, err);
    while (count > 0)
        value_clear(&values[--count]);
    return ok;
}

/* For a `config` that holds nothing but the parameters. */
static bool add_result(struct recording *recording, const cJSON *config, struct measure measure,
                       struct err *err)
{
    for (const cJSON *item = config->child; item && !recording->row_count; item = item->next)
        if (!recording_add_parameter(recording, item->string, err))
            return false;
    if ((size_t)cJSON_GetArraySize(config) > recording->parameter_count)
        return err_set(err, ERR_INPUT, "this result has more parameters than the first");
    return add_config(recording, config, measure, err);
}

/* 0 unless it is a unit of time. "miliseconds" is how the public recordings spell it. */
static double unit_in_ms(const char *unit)
{
    static const struct {
        const char *prefix;
        double ms;
    } PREFIXES[] = {{"", 1e3},   {"m", 1},    {"milli", 1},    {"mili", 1}, {"u", 1e-3},
                    {"µ", 1e-3}, {"μ", 1e-3}, {"micro", 1e-3}, {"n", 1e-6}, {"nano", 1e-6}};
    static const char *const ENDS[] = {"s", "sec", "secs", "second", "seconds"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        size_t len = strlen(PREFIXES[i].prefix);
        for (size_t j = 0; j < COUNT_OF(ENDS) && !strncasecmp(unit, PREFIXES[i].prefix, len); j++)
            if (!strcasecmp(unit + len, ENDS[j]) || (len > 3 && !unit[len]))
                return PREFIXES[i].ms;
    }
    return 0;
}

static bool convert_to_ms(const struct entry_context *context, const char *unit, double *time,
                          struct err *err)
{
    unit = *unit ? unit : *context->time_unit ? context->time_unit : "ms";
    *time *= unit_in_ms(unit);
    return unit_in_ms(unit) > 0 ||
           err_set(err, ERR_INPUT, "\"%.60s\" is not a unit of time such as \"ms\"", unit);
}

static bool is_time(const char *name)
{
    return !strcasecmp(name, "time") || !strcmp(name, "time_ms") ||
           !strcasecmp(name, "TotalDuration");
}

/* A failure is a word where the number would be. */
static double read_number(struct recording *recording, const cJSON *item)
{
    if (cJSON_IsString(item))
        recording_status_worked(recording, item->valuestring);
    return cJSON_IsNumber(item) ? item->valuedouble : INFINITY;
}

bool entry_add_cached(const struct entry_context *context, const cJSON *entry, struct err *err)
{
    struct recording *recording = context->recording;
    const cJSON *time = json_get(entry, "time"), *score = json_get(entry, context->objective);
    bool is_timed = is_time(context->objective);
    if (json_get(entry, "__error__"))
        return add_config(recording, entry, FAILED, err);
    struct measure measure = {time ? read_number(recording, time) : NAN, INFINITY};
    if (!isinf(measure.time_ms) && !(is_timed ? time : score))
        return err_set(err, ERR_INPUT, "this entry has no \"%s\"", context->objective);
    if (!isinf(measure.time_ms))
        measure.score = is_timed ? measure.time_ms : read_number(recording, score);
    return (is_timed || recording_set_objective(recording, context->objective, err)) &&
           add_config(recording, entry, measure, err);
}

/* By its name, or with NULL the one that is the time. */
static const cJSON *find_measurement(const cJSON *result, const char *name)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(result, "measurements")) {
        const char *own = json_string(item, "name", "");
        if (name ? !strcmp(own, name) : is_time(own))
            return item;
    }
    return NULL;
}

/* From `measurement` or, if that is NULL, the mean of the runtimes; NAN if there are none. */
static bool read_t4_time(const struct entry_context *context, const cJSON *result,
                         const cJSON *measurement, double *time_ms, struct err *err)
{
    const cJSON *runtimes = json_get(json_get(result, "times"), "runtimes"), *item;
    double sum = 0, count = 0;
    cJSON_ArrayForEach (item, runtimes) {
        sum += cJSON_IsNumber(item) ? item->valuedouble : INFINITY;
        count++;
    }
    *time_ms = measurement ? read_number(context->recording, json_get(measurement, "value"))
               : count > 0 ? sum / count
                           : NAN;
    bool is_in_ms = !strcmp(json_string(measurement, "name", ""), "time_ms");
    return is_in_ms || convert_to_ms(context, json_string(measurement, "unit", ""), time_ms, err);
}

static bool measure_t4(const struct entry_context *context, const cJSON *result,
                       struct measure *measure, struct err *err)
{
    struct recording *recording = context->recording;
    const cJSON *objectives = json_get(result, "objectives");
    const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(objectives, 0));
    const cJSON *named = find_measurement(result, name), *time = find_measurement(result, NULL);
    if (name && cJSON_GetArraySize(objectives) > 1)
        recording_warn(recording, "of the objectives, only the first, \"%.60s\", is used", name);
    if (!name || is_time(name) || unit_in_ms(json_string(named, "unit", "")) > 0) {
        if (!read_t4_time(context, result, named ? named : time, &measure->time_ms, err))
            return false;
        measure->score = measure->time_ms;
        if (isnan(measure->time_ms))
            return err_set(err, ERR_INPUT, "this result has neither a \"time\" nor runtimes");
        return recording_set_objective(recording, NULL, err);
    }
    if (!named)
        return err_set(err, ERR_INPUT, "this result has no measurement of its objective \"%.60s\"",
                       name);
    *measure = (struct measure){NAN, read_number(recording, json_get(named, "value"))};
    return (!time || read_t4_time(context, result, time, &measure->time_ms, err)) &&
           recording_set_objective(recording, name, err);
}

bool entry_add_t4(const struct entry_context *context, const cJSON *entry, struct err *err)
{
    const cJSON *config = json_get(entry, "configuration");
    if (!cJSON_IsObject(config))
        return err_set(err, ERR_INPUT, "this result has no \"configuration\" object");
    struct measure measure = FAILED;
    if (recording_status_worked(context->recording, json_string(entry, "invalidity", "correct")) &&
        !measure_t4(context, entry, &measure, err))
        return false;
    return add_result(context->recording, config, measure, err);
}

bool entry_add_ktt(const struct entry_context *context, const cJSON *entry, struct err *err)
{
    const cJSON *pairs = json_get(entry, "Configuration"), *pair;
    bool worked = recording_status_worked(context->recording, json_string(entry, "Status", "Ok"));
    double time = worked ? json_number(entry, "TotalDuration", NAN) : INFINITY;
    if (!cJSON_IsArray(pairs) || isnan(time))
        return err_set(err, ERR_INPUT, "this result lacks \"Configuration\" or \"TotalDuration\"");
    cJSON *config = cJSON_CreateObject();
    bool ok = convert_to_ms(context, "", &time, err);
    for (pair = pairs->child; ok && pair; pair = pair->next) {
        const char *name = json_string(pair, "Name", NULL);
        if (name && json_get(pair, "Value"))
            cJSON_AddItemToObject(config, name, json_copy(json_get(pair, "Value")));
        else
            ok = err_set(err, ERR_INPUT, "a parameter of this result lacks \"Name\" or \"Value\"");
    }
    ok = ok && add_result(context->recording, config, (struct measure){time, time}, err);
    cJSON_Delete(config);
    return ok;
}
