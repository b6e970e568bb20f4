/* The T4 results format, version 1.0.0. */
#include "client/report/candidate.h"
#include "client/report/formats.h"

static cJSON *describe_times(const cJSON *candidate)
{
    cJSON *times = cJSON_CreateObject();
    /* The schema has the first name, and Kernel Tuner's files the second. */
    json_set_number(times, "compilation_time", json_number(candidate, "compile_ms", 0));
    json_set_number(times, "compilation", json_number(candidate, "compile_ms", 0));
    json_set_number(times, "benchmark", json_number(candidate, "run_ms", 0));
    json_set_number(times, "framework", json_number(candidate, "context_ms", 0));
    json_set_number(times, "search_algorithm", 0);
    json_set_number(times, "validation", 0);
    json_set(times, "runtimes", candidate_samples(candidate));
    return times;
}

static cJSON *describe_result(const cJSON *candidate, const cJSON *results)
{
    struct outcome_words words = candidate_outcome_words(candidate);
    cJSON *json = cJSON_CreateObject(), *time = cJSON_CreateObject();
    candidate_set_timestamp(json, candidate, results);
    json_set(json, "configuration", json_copy(json_get(candidate, "config")));
    json_set(json, "times", describe_times(candidate));
    json_set_string(json, "invalidity", words.invalidity);
    json_set_integer(json, "correctness", !words.error);
    json_set_string(time, "name", "time");
    json_set(time, "value",
             words.error ? cJSON_CreateString(words.error)
                         : json_new_number(candidate_time_ms(candidate)));
    json_set_string(time, "unit", "ms");
    cJSON_AddItemToArray(json_set(json, "measurements", cJSON_CreateArray()), time);
    json_set(json, "objectives", cJSON_CreateStringArray((const char *[]){"time"}, 1));
    json_set_string(json, "outcome", json_string(candidate, "outcome", NULL));
    json_set_string(json, "detail", json_string(candidate, "detail", NULL));
    return json;
}

bool report_write_t4(struct buf *out, const struct results *results, struct err *err)
{
    const cJSON *candidates = json_get(results->json, "candidates"), *candidate;
    (void)err;
    buf_puts(out, "{\"schema_version\":\"1.0.0\",\n\"metadata\":{\"timeunit\":\"milliseconds\"},\n"
                  "\"results\":[");
    cJSON_ArrayForEach (candidate, candidates) {
        cJSON *json = describe_result(candidate, results->json);
        buf_puts(out, candidate == candidates->child ? "\n" : ",\n");
        json_write(out, json, JSON_COMPACT);
        cJSON_Delete(json);
    }
    buf_puts(out, "\n]}\n");
    return true;
}
