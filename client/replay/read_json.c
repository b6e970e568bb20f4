/*
 * These files run to hundreds of megabytes and may stop in mid-line, so they are not parsed whole:
 * the two outer levels are stepped through here, and each entry is parsed on its own.
 */
#include "client/replay/read_json.h"

#include <string.h>

#include "client/replay/entries.h"
#include "common/base/mem.h"
#include "common/base/text.h"

static const char BLANKS[] = " \t\r\n";

struct reader {
    const char *text, *at;
    struct entry_context context;
    cJSON *settings; /* the members of the outermost object that entries need */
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

static bool read_entry(struct reader *reader, const char *end, entry_reader *add, struct err *err)
{
    cJSON *entry = parse_here(reader, end, err);
    bool ok = entry && (add(&reader->context, entry, err) || blame(reader, err));
    cJSON_Delete(entry);
    reader->at = end;
    return ok;
}

static bool read_results(struct reader *reader, entry_reader *add, struct err *err)
{
    if (!take(reader, '['))
        return expected(reader, "a list of results", err);
    while (!take(reader, ']')) {
        const char *end = value_end(reader->at);
        if (*reader->at != '{' || !end)
            return expected(reader, "a whole result", err);
        if (!read_entry(reader, end, add, err))
            return false;
        take(reader, ',');
    }
    return true;
}

/* An interrupted run leaves the cache open, perhaps with half an entry, which is dropped. */
static bool read_cache(struct reader *reader, struct err *err)
{
    const cJSON *names = json_get(reader->settings, "tune_params_keys");
    if (!names || !cJSON_IsArray(names))
        return expected(reader, "a list \"tune_params_keys\" in a file with a \"cache\"", err);
    for (const cJSON *name = names->child; name; name = name->next) {
        if (!cJSON_IsString(name))
            return expected(reader, "only names in \"tune_params_keys\"", err);
        if (!recording_add_parameter(reader->context.recording, name->valuestring, err))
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
        if (!read_entry(reader, end, entry_add_cached, err))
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
    static const char *const SETTINGS[] = {"tune_params_keys", "objective", "metadata", "Metadata"};
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        if (!key_is(key, SETTINGS[i]))
            continue;
        cJSON *json = parse_here(reader, end, err);
        if (!json)
            return false;
        json_set(reader->settings, SETTINGS[i], json);
    }
    return true;
}

/* Settings may follow the entries, so the entries are only located at first. */
static bool read_document(struct reader *reader, struct err *err)
{
    const char *cache = NULL, *results = NULL, *ktt = NULL;
    if (!take(reader, '{'))
        return expected(reader,
                        "a T4 file, a Kernel Tuner cache or KTT's output, which are objects", err);
    while (!take(reader, '}') && (*reader->at || !cache)) {
        const char *key = reader->at, *end = *key == '"' ? string_end(key) : NULL;
        if (!end)
            return expected(reader, "a key", err);
        reader->at = end;
        if (!take(reader, ':'))
            return expected(reader, "a colon", err);
        cache = key_is(key, "cache") ? reader->at : cache;
        results = key_is(key, "results") ? reader->at : results;
        ktt = key_is(key, "Results") ? reader->at : ktt;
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
    if (!cache && !results && !ktt)
        return err_set(
            err, ERR_INPUT,
            "no \"results\" (T4), \"cache\" (Kernel Tuner) or \"Results\" (KTT) in the file");
    const cJSON *settings = reader->settings;
    reader->context.objective = json_string(settings, "objective", "time");
    reader->context.time_unit = results
                                    ? json_string(json_get(settings, "metadata"), "timeunit", "")
                                    : json_string(json_get(settings, "Metadata"), "TimeUnit", "");
    reader->at = cache ? cache : results ? results : ktt;
    return cache ? read_cache(reader, err)
                 : read_results(reader, results ? entry_add_t4 : entry_add_ktt, err);
}

bool read_json_rows(char *text, struct recording *recording, struct err *err)
{
    blank_non_numbers(text);
    struct reader reader = {text, text, {.recording = recording}, cJSON_CreateObject()};
    bool ok = read_document(&reader, err);
    cJSON_Delete(reader.settings);
    return ok;
}
