/* Kernel Tuner's cache file. */

#include "client/report/candidate.h"
#include "client/report/formats.h"

/* Kernel Tuner insists on the order of its own script, which is most likely the job file's. */
static cJSON *describe_parameters(const struct results *results)
{
    const struct job *job = results->job;
    const cJSON *spec = results->loaded ? results->loaded->json : job->json, *member;
    cJSON *parameters = cJSON_CreateObject();
    const cJSON *names = json_get(spec, job->configs_are_space ? "configs" : "parameters");
    if (cJSON_IsArray(names))
        names = names->child;
    cJSON_ArrayForEach (member, names) {
        size_t index = job_find_parameter(job, member->string);
        cJSON *values = json_set(parameters, member->string, cJSON_CreateArray());
        for (size_t i = 0; index < job->parameter_count && i < job->parameters[index].count; i++)
            cJSON_AddItemToArray(values, value_to_json(&job->parameters[index].values[i]));
    }
    return parameters;
}

static cJSON *describe_header(const struct results *results)
{
    const struct job *job = results->job;
    const cJSON *parameter;
    cJSON *header = cJSON_CreateObject(), *parameters = describe_parameters(results);
    json_set_string(header, "device_name", job->device.name);
    json_set_string(header, "kernel_name", job->launch_count ? job->launches[0].kernel : job->name);
    /* Where this is absent, Kernel Tuner takes the file for any size. */
    json_set(header, "problem_size", json_copy(json_get(job->problem, "ProblemSize")));
    cJSON *keys = json_set(header, "tune_params_keys", cJSON_CreateArray());
    cJSON_ArrayForEach (parameter, parameters)
        cJSON_AddItemToArray(keys, cJSON_CreateString(parameter->string));
    json_set(header, "tune_params", parameters);
    json_set_string(header, "objective", "time");
    return header;
}

/* Python's str() of each value, joined by commas. */
static void write_key(struct buf *out, const cJSON *config, const cJSON *parameters)
{
    struct buf key = {0};
    const cJSON *parameter;
    cJSON_ArrayForEach (parameter, parameters) {
        const cJSON *node = json_get(config, parameter->string);
        struct value value = {0};
        struct err err;
        buf_puts(&key, parameter == parameters->child ? "" : ",");
        if (cJSON_IsString(node))
            buf_puts(&key, node->valuestring);
        else if (node && value_from_json(node, &value, &err))
            value_write(&key, &value);
        value_clear(&value);
    }
    cJSON *text = cJSON_CreateString(buf_text(&key));
    json_write(out, text, JSON_COMPACT);
    cJSON_Delete(text);
    buf_clear(&key);
}

static cJSON *describe_measurements(const cJSON *candidate, const cJSON *results)
{
    const char *error = candidate_outcome_words(candidate).error;
    cJSON *json = cJSON_CreateObject();
    json_set(json, "time",
             error ? cJSON_CreateString(error) : json_new_number(candidate_time_ms(candidate)));
    json_set_string(json, "__error__", error);
    json_set(json, "times", candidate_samples(candidate));
    json_set_number(json, "compile_time", json_number(candidate, "compile_ms", 0));
    json_set_number(json, "verification_time", 0);
    json_set_number(json, "benchmark_time", json_number(candidate, "run_ms", 0));
    json_set_number(json, "strategy_time", 0);
    json_set_number(json, "framework_time", json_number(candidate, "context_ms", 0));
    candidate_set_timestamp(json, candidate, results);
    return json;
}

static bool write_entry(struct buf *out, const cJSON *candidate, const cJSON *results,
                        const cJSON *parameters, struct err *err)
{
    const cJSON *config = json_get(candidate, "config"), *member;
    cJSON *entry = describe_measurements(candidate, results);
    bool ok = true;
    cJSON_ArrayForEach (member, config) {
        if (json_get(entry, member->string))
            ok = err_set(err, ERR_INPUT, "a Kernel Tuner cache cannot hold a parameter named '%s'",
                         member->string);
        json_set(entry, member->string, json_copy(member));
    }
    write_key(out, config, parameters);
    buf_puts(out, ":");
    json_write(out, entry, JSON_COMPACT);
    cJSON_Delete(entry);
    return ok;
}

bool report_write_kt_cache(struct buf *out, const struct results *results, struct err *err)
{
    const cJSON *candidates = json_get(results->json, "candidates"), *item;
    cJSON *header = describe_header(results);
    bool ok = true;
    buf_puts(out, "{\n");
    cJSON_ArrayForEach (item, header) {
        buf_printf(out, "\"%s\":", item->string);
        json_write(out, item, JSON_COMPACT);
        buf_puts(out, ",\n");
    }
    buf_puts(out, "\"cache\":{");
    cJSON_ArrayForEach (item, candidates) {
        buf_puts(out, item == candidates->child ? "\n" : ",\n");
        ok = ok && write_entry(out, item, results->json, json_get(header, "tune_params"), err);
    }
    /* Kernel Tuner appends by cutting off exactly these three characters. */
    buf_puts(out, "}\n}\n");
    cJSON_Delete(header);
    return ok;
}
