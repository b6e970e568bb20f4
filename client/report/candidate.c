#include "client/report/candidate.h"

#include <time.h>

#include "common/job/outcome.h"

struct outcome_words candidate_outcome_words(const cJSON *candidate)
{
    enum outcome outcome = OUTCOME_CRASH;
    outcome_from_name(json_string(candidate, "outcome", NULL), &outcome);
    switch (outcome) {
    case OUTCOME_OK:
        return (struct outcome_words){"correct", NULL};
    case OUTCOME_COMPILE_ERROR:
        return (struct outcome_words){"compile", "CompilationFailedConfig"};
    case OUTCOME_COMPILE_TIMEOUT:
        return (struct outcome_words){"timeout", "CompilationFailedConfig"};
    case OUTCOME_OVER_LIMIT:
        return (struct outcome_words){"constraints", "InvalidConfig"};
    case OUTCOME_TIMEOUT:
        return (struct outcome_words){"timeout", "RuntimeFailedConfig"};
    case OUTCOME_WRONG_RESULT:
        return (struct outcome_words){"correctness", "RuntimeFailedConfig"};
    default:
        return (struct outcome_words){"runtime", "RuntimeFailedConfig"};
    }
}

double candidate_time_ms(const cJSON *candidate)
{
    return json_number(candidate, "final_ms", json_number(candidate, "time_ms", 0));
}

cJSON *candidate_samples(const cJSON *candidate)
{
    if (candidate_outcome_words(candidate).error)
        return cJSON_CreateArray();
    if (cJSON_GetArraySize(json_get(candidate, "samples_ms")) > 0)
        return json_copy(json_get(candidate, "samples_ms"));
    cJSON *samples = cJSON_CreateArray();
    cJSON_AddItemToArray(samples, json_new_number(candidate_time_ms(candidate)));
    return samples;
}

void candidate_set_timestamp(cJSON *target, const cJSON *candidate, const cJSON *results)
{
    const cJSON *end = cJSON_GetArrayItem(json_get(candidate, "slot"), 1);
    double seconds = cJSON_IsNumber(end) ? end->valuedouble : json_number(results, "updated", 0);
    time_t whole = seconds > 0 && seconds < 1e11 ? (time_t)seconds : 0;
    struct tm parts;
    char text[40];
    if (gmtime_r(&whole, &parts) && strftime(text, sizeof text, "%F %T+00:00", &parts))
        json_set_string(target, "timestamp", text);
}
