/*
 * These files run to hundreds of megabytes and may stop in mid-line, so they are not parsed whole:
 * the two outer levels are stepped through here, and each entry is parsed on its own.
 */
#include "client/replay/read_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static const char BLANKS[] = " \t\r\n";

struct reader {
    const char *text, *at;
    struct recording *recording;
    cJSON *names;   /* a cache's tune_params_keys */
    double unit_ms; /* of a T4 time that states none */
};

/* Past the string that opens at `at`, or NULL if the text ends first. */
static const char *string_end(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return *at ? at + 1 : NULL;
}

/* Past the value that starts at `at`, or NULL if the text ends first. */
static const char *value_end(const char *at)
{
    if (!strchr("\"{[", *at))
        return at + strcspn(at, ",]} \t\r\n");
    for (size_t depth = 0; at && *at;) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? string_end(at) : at + 1;
        if (depth == 0)
            return at;
    }
    return NULL;
}

/* Python writes NaN and Infinity bare. They become empty strings, so such a time is a failure. */
static void blank_non_numbers(char *text)
{
    static const char *const WORDS[] = {"NaN", "Infinity", "-Infinity"};
    for (const char *at = text; *(at += strcspn(at, "\"NI-"));) {
        for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
            if (strncmp(at, WORDS[i], strlen(WORDS[i])) != 0)
                continue;
            memset(text + (at - text), ' ', strlen(WORDS[i]));
            memset(text + (at - text), '"', 2);
        }
        at = *at == '"' ? string_end(at) : at + 1;
        if (!at)
            return;
    }
}

static bool blame(const struct reader *reader, struct err *err)
{
    return text_blame(reader->text, reader->at - reader->text, err);
}

static bool expected(const struct reader *reader, const char *what, struct err *err)
{
    err_set(err, ERR_INPUT, "expected %s%s", what, *reader->at ? "" : ", but the file ends");
    blame(reader, err);
    return false;
}

/* Steps over blanks, and over `mark` and more blanks if it is next. */
static bool take(struct reader *reader, char mark)
{
    reader->at += strspn(reader->at, BLANKS);
    if (*reader->at != mark)
        return false;
    reader->at += 1 + strspn(reader->at + 1, BLANKS);
    return true;
}

/* Parses the value that ends at `end`, without moving on. */
static cJSON *parse_here(const struct reader *reader, const char *end, struct err *err)
{
    cJSON *json = json_parse(reader->at, end - reader->at, err);
    if (!json) {
        err_prefix(err, "within the value that starts here");
        blame(reader, err);
    }
    return json;
}

static bool add_config(struct recording *recording, const cJSON *config, double time_ms,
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
    ok = ok && recording_add_row(recording, values, time_ms, err);
    while (count > 0)
        value_clear(&values[--count]);
    return ok;
}

static bool add_cache_entry(struct reader *reader, const cJSON *entry, struct err *err)
{
    if (!json_get(entry, "time") && !json_get(entry, "__error__"))
        return err_set(err, ERR_INPUT, "this entry has no \"time\"");
    double time_ms = json_get(entry, "__error__") ? INFINITY : json_number(entry, "time", INFINITY);
    return add_config(reader->recording, entry, time_ms, err);
}

static double unit_in_ms(const char *unit, double fallback)
{
    static const struct {
        const char *start;
        double ms;
    } UNITS[] = {{"s", 1e3},    {"ms", 1},    {"mil", 1},    {"us", 1e-3},
                 {"mic", 1e-3}, {"ns", 1e-6}, {"nano", 1e-6}};
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++)
        if (strncasecmp(unit, UNITS[i].start, strlen(UNITS[i].start)) == 0)
            return UNITS[i].ms;
    return fallback;
}

/* The measurement named "time" or "time_ms", or else the mean of the runtimes; NAN if neither. */
static double result_time_ms(const struct reader *reader, const cJSON *result)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(result, "measurements")) {
        const char *name = json_string(item, "name", "");
        if (strcmp(name, "time_ms") == 0)
            return json_number(item, "value", INFINITY);
        if (strcmp(name, "time") == 0)
            return json_number(item, "value", INFINITY) *
                   unit_in_ms(json_string(item, "unit", ""), reader->unit_ms);
    }
    double sum = 0, count = 0;
    cJSON_ArrayForEach (item, json_get(json_get(result, "times"), "runtimes")) {
        sum += cJSON_IsNumber(item) ? item->valuedouble : INFINITY;
        count++;
    }
    return count > 0 ? sum / count * reader->unit_ms : NAN;
}

static bool add_result(struct reader *reader, const cJSON *result, struct err *err)
{
    const cJSON *config = json_get(result, "configuration");
    if (!cJSON_IsObject(config))
        return err_set(err, ERR_INPUT, "this result has no \"configuration\" object");
    for (const cJSON *item = config->child; item && !reader->recording->row_count;
         item = item->next)
        if (!recording_add_parameter(reader->recording, item->string, err))
            return false;
    if ((size_t)cJSON_GetArraySize(config) > reader->recording->parameter_count)
        return err_set(err, ERR_INPUT, "this result has more parameters than the first");
    bool worked = strcmp(json_string(result, "invalidity", "correct"), "correct") == 0;
    double time_ms = worked ? result_time_ms(reader, result) : INFINITY;
    if (isnan(time_ms))
        return err_set(err, ERR_INPUT, "this result has neither a \"time\" nor runtimes");
    return add_config(reader->recording, config, time_ms, err);
}

static bool read_entry(struct reader *reader, const char *end,
                       bool (*add)(struct reader *, const cJSON *, struct err *), struct err *err)
{
    cJSON *entry = parse_here(reader, end, err);
    bool ok = entry && (add(reader, entry, err) || blame(reader, err));
    cJSON_Delete(entry);
    reader->at = end;
    return ok;
}

static bool read_results(struct reader *reader, struct err *err)
{
    if (!take(reader, '['))
        return expected(reader, "a list of results", err);
    while (!take(reader, ']')) {
        const char *end = value_end(reader->at);
        if (*reader->at != '{' || !end)
            return expected(reader, "a whole result", err);
        if (!read_entry(reader, end, add_result, err))
            return false;
        take(reader, ',');
    }
    return true;
}

/* An interrupted run leaves the cache open, perhaps with half an entry, which is dropped. */
static bool read_cache(struct reader *reader, struct err *err)
{
    if (!reader->names || !cJSON_IsArray(reader->names))
        return expected(reader, "a list \"tune_params_keys\" in a file with a \"cache\"", err);
    for (const cJSON *name = reader->names->child; name; name = name->next) {
        if (!cJSON_IsString(name))
            return expected(reader, "only names in \"tune_params_keys\"", err);
        if (!recording_add_parameter(reader->recording, name->valuestring, err))
            return false;
    }
    if (!take(reader, '{'))
        return expected(reader, "an object of entries", err);
    while (!take(reader, '}') && *reader->at) {
        if (*reader->at != '"')
            return expected(reader, "the key of an entry", err);
        const char *key_end = string_end(reader->at);
        if (!key_end)
            return true;
        reader->at = key_end;
        if (!take(reader, ':') && *reader->at)
            return expected(reader, "a colon", err);
        const char *end = value_end(reader->at);
        if (!end)
            return true;
        if (!read_entry(reader, end, add_cache_entry, err))
            return false;
        take(reader, ',');
    }
    return true;
}

static bool key_is(const char *key, const char *name)
{
    size_t len = strlen(name);
    return strncmp(key + 1, name, len) == 0 && key[len + 1] == '"';
}

/* Keeps what the entries will need from one member of the outermost object. */
static bool read_setting(struct reader *reader, const char *key, const char *end, struct err *err)
{
    if (!key_is(key, "tune_params_keys") && !key_is(key, "metadata"))
        return true;
    cJSON *json = parse_here(reader, end, err);
    if (!json)
        return false;
    if (key_is(key, "metadata")) {
        reader->unit_ms = unit_in_ms(json_string(json, "timeunit", ""), 1);
        cJSON_Delete(json);
    } else {
        cJSON_Delete(reader->names);
        reader->names = json;
    }
    return true;
}

/* Settings may follow the entries, so the entries are only located at first. */
static bool read_document(struct reader *reader, struct err *err)
{
    const char *cache = NULL, *results = NULL;
    if (!take(reader, '{'))
        return expected(reader, "a T4 file or a Kernel Tuner cache, which are objects", err);
    while (!take(reader, '}') && (*reader->at || !cache)) {
        const char *key = reader->at, *end = *key == '"' ? string_end(key) : NULL;
        if (!end)
            return expected(reader, "a key", err);
        reader->at = end;
        if (!take(reader, ':'))
            return expected(reader, "a colon", err);
        cache = key_is(key, "cache") ? reader->at : cache;
        results = key_is(key, "results") ? reader->at : results;
        end = value_end(reader->at);
        if (!end && cache)
            break;
        if (!end)
            return expected(reader, "a value that is closed before the file ends", err);
        if (!read_setting(reader, key, end, err))
            return false;
        reader->at = end;
        take(reader, ',');
    }
    if (!cache && !results)
        return err_set(err, ERR_INPUT,
                       "no \"results\" (T4) or \"cache\" (Kernel Tuner) in the file");
    reader->at = cache ? cache : results;
    return cache ? read_cache(reader, err) : read_results(reader, err);
}

bool read_json_rows(char *text, struct recording *recording, struct err *err)
{
    blank_non_numbers(text);
    struct reader reader = {.text = text, .at = text, .recording = recording, .unit_ms = 1};
    bool ok = read_document(&reader, err);
    cJSON_Delete(reader.names);
    return ok;
}
