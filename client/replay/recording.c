#include "client/replay/recording.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/replay/gzip.h"
#include "client/replay/read_csv.h"
#include "client/replay/read_json.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/outcome.h"

enum {
    MAX_WARNINGS = 10
};

void recording_warn(struct recording *recording, const char *format, const char *word)
{
    char *clean = text_clean(word, strlen(word), 60), *warning = xasprintf(format, clean);
    if (recording->warnings.count < MAX_WARNINGS && !string_list_has(&recording->warnings, warning))
        string_list_add(&recording->warnings, warning);
    free(warning);
    free(clean);
}

bool recording_status_worked(struct recording *recording, const char *status)
{
    /* Of T4, Kernel Tuner and KTT, and plain words. NaN and Infinity have become the empty one. */
    static const char *const FAILURES[] = {"compile",
                                           "runtime",
                                           "runtime_error",
                                           "correctness",
                                           "constraints",
                                           "InvalidConfig",
                                           "ErrorConfig",
                                           "CompilationFailedConfig",
                                           "RuntimeFailedConfig",
                                           "CompilationFailed",
                                           "ComputationFailed",
                                           "ValidationFailed",
                                           "DeviceLimitsExceeded",
                                           "failed",
                                           "error",
                                           "invalid",
                                           "nan",
                                           "inf",
                                           ""};
    if (!strcasecmp(status, "ok") || !strcasecmp(status, "correct"))
        return true;
    enum outcome outcome;
    bool is_known = outcome_from_name(status, &outcome);
    for (size_t i = 0; !is_known && i < COUNT_OF(FAILURES); i++)
        is_known = !strcasecmp(status, FAILURES[i]);
    if (!is_known)
        recording_warn(recording,
                       "the status \"%s\" is not known, so its configs count as failed; those that "
                       "worked must have \"ok\" or \"correct\"",
                       status);
    return false;
}

bool recording_set_objective(struct recording *recording, const char *name, struct err *err)
{
    if (!recording->has_objective)
        recording->objective = name ? xstrdup(name) : NULL;
    recording->has_objective = true;
    const char *first = recording->objective ? recording->objective : "time";
    return !strcmp(name ? name : "time", first) ||
           err_set(err, ERR_INPUT, "this result has another objective than \"%.60s\"", first);
}

bool recording_add_parameter(struct recording *recording, const char *name, struct err *err)
{
    if (recording->parameter_count == JOB_MAX_PARAMETERS)
        return err_set(err, ERR_INPUT, "more parameters than the limit of %d", JOB_MAX_PARAMETERS);
    for (size_t i = 0; i < recording->parameter_count; i++)
        if (strcmp(recording->parameters[i].name, name) == 0)
            return err_set(err, ERR_INPUT, "the parameter \"%s\" appears twice", name);
    recording->parameters[recording->parameter_count++].name = xstrdup(name);
    return true;
}

/* Doubles an array whenever its count reaches a power of two. */
static void *with_room(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : xreallocarray(array, count ? 2 * count : 1, size);
}

static uint64_t hash_of(const struct value *value, uint64_t hash)
{
    hash = rng_mix(hash + value->kind + 1);
    if (value->kind == VALUE_INT)
        return rng_mix(hash + (uint64_t)value->integer);
    struct buf text = {0};
    value_write(&text, value);
    for (size_t i = 0; i < text.len; i++)
        hash = rng_mix(hash + (unsigned char)text.data[i]);
    buf_clear(&text);
    return hash;
}

static uint32_t index_of(struct recording *recording, size_t column, const struct value *value)
{
    struct parameter *parameter = &recording->parameters[column];
    uint64_t hash = hash_of(value, rng_mix(column));
    for (uint32_t known; (known = word_map_get(&recording->value_by_hash, hash)); hash++)
        if (known <= parameter->count && value_same(&parameter->values[known - 1], value))
            return known - 1;
    parameter->values = with_room(parameter->values, parameter->count, sizeof *parameter->values);
    parameter->values[parameter->count] = value_copy(value);
    parameter->total = ++parameter->count;
    word_map_put(&recording->value_by_hash, hash, parameter->count);
    return parameter->count - 1;
}

bool recording_add_row(struct recording *recording, const struct value *values,
                       struct measure measure, struct err *err)
{
    size_t row = recording->row_count, width = recording->parameter_count;
    if (measure.time_ms < 0)
        return err_set(err, ERR_INPUT, "the time is negative");
    if ((row + 1) * width > RECORDING_MAX_CELLS)
        return err_set(err, ERR_INPUT, "more values than the limit of %d", RECORDING_MAX_CELLS);
    recording->configs = with_room(recording->configs, row, width * sizeof *recording->configs);
    recording->measures = with_room(recording->measures, row, sizeof measure);
    for (size_t i = 0; i < width; i++)
        recording->configs[row * width + i] = index_of(recording, i, &values[i]);
    bool worked = isfinite(measure.score) && !isinf(measure.time_ms);
    recording->measures[recording->row_count++] =
        worked ? measure : (struct measure){INFINITY, INFINITY};
    return true;
}

/* Numbers ascend; anything else follows them in the order of the file. */
static int compare_values(const void *left, const void *right, void *values)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    double x, y;
    if (!value_as_double((const struct value *)values + a, &x))
        x = INFINITY;
    if (!value_as_double((const struct value *)values + b, &y))
        y = INFINITY;
    return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

static void sort_values(struct recording *recording, size_t column)
{
    struct parameter *parameter = &recording->parameters[column];
    uint32_t *order = xcalloc(parameter->count, 2 * sizeof *order);
    uint32_t *new_index = order + parameter->count;
    struct value *sorted = xcalloc(parameter->count, sizeof *sorted);
    for (size_t i = 0; i < parameter->count; i++)
        order[i] = i;
    qsort_r(order, parameter->count, sizeof *order, compare_values, parameter->values);
    for (size_t i = 0; i < parameter->count; i++) {
        sorted[i] = parameter->values[order[i]];
        new_index[order[i]] = i;
    }
    for (size_t row = 0; row < recording->row_count; row++) {
        uint32_t *index = &recording->configs[row * recording->parameter_count + column];
        *index = new_index[*index];
    }
    free(parameter->values);
    parameter->values = sorted;
    free(order);
}

static void sort_parameters(struct recording *recording)
{
    size_t width = recording->parameter_count, place[JOB_MAX_PARAMETERS] = {0};
    struct parameter *sorted = xcalloc(width, sizeof *sorted);
    for (size_t i = 0; i < width; i++) {
        for (size_t other = 0; other < width; other++)
            place[i] +=
                strcmp(recording->parameters[other].name, recording->parameters[i].name) < 0;
        sorted[place[i]] = recording->parameters[i];
    }
    for (size_t row = 0; row < recording->row_count; row++) {
        uint32_t *config = recording->configs + row * width, moved[JOB_MAX_PARAMETERS];
        for (size_t i = 0; i < width; i++)
            moved[place[i]] = config[i];
        memcpy(config, moved, width * sizeof *config);
    }
    free(recording->parameters);
    recording->parameters = sorted;
}

/* No format says which way is better. */
static enum direction direction_of(struct recording *recording)
{
    static const char *const LESS[] = {"time",  "duration", "latency", "cycles", "energy",
                                       "power", "cost",     "loss",    "error"};
    static const char *const MORE[] = {"score", "fitness",    "flop",
                                       "/s",    "throughput", "bandwidth",
                                       "speed", "efficiency", "accuracy"};
    for (size_t i = 0; i < COUNT_OF(MORE); i++)
        if (strcasestr(recording->objective, MORE[i]))
            return DIRECTION_MAXIMIZE;
    for (size_t i = 0; i < COUNT_OF(LESS); i++)
        if (strcasestr(recording->objective, LESS[i]))
            return DIRECTION_MINIMIZE;
    recording_warn(recording, "less \"%s\" is taken to be better; give --maximize or --minimize",
                   recording->objective);
    return DIRECTION_MINIMIZE;
}

/* Strategies go by ratios, which positive scores keep. Others are only kept in their order. */
static void set_costs(struct recording *recording, enum direction direction)
{
    bool has_ratios = true;
    for (size_t row = 0; recording->objective && row < recording->row_count; row++)
        has_ratios &= recording->measures[row].score > 0;
    recording->maximizes = recording->objective &&
                           (direction ? direction : direction_of(recording)) == DIRECTION_MAXIMIZE;
    recording->costs = xcalloc(recording->row_count, sizeof *recording->costs);
    for (size_t row = 0; row < recording->row_count; row++) {
        double score = recording->measures[row].score;
        double size = has_ratios ? score : exp(asinh(score));
        recording->costs[row] =
            isinf(score) ? INFINITY : fmin(recording->maximizes ? 1 / size : size, DBL_MAX);
    }
}

static bool finish(struct recording *recording, struct err *err)
{
    if (recording->row_count == 0)
        return err_set(err, ERR_INPUT, "the file holds no configs");
    if (recording->parameter_count == 0)
        return err_set(err, ERR_INPUT, "the file names no parameters");
    word_map_clear(&recording->value_by_hash);
    for (size_t i = 0; i < recording->parameter_count; i++)
        sort_values(recording, i);
    sort_parameters(recording);
    recording->space =
        space_of_rows(recording->parameters, recording->parameter_count, recording->configs,
                      recording->parameter_count, recording->row_count);
    for (size_t row = recording->row_count; row > 0; row--)
        word_map_put(&recording->row_by_key,
                     space_key(recording->space, recording_config(recording, row - 1)), row);
    return true;
}

static bool read_rows(struct buf *text, struct recording *recording, struct err *err)
{
    if (memchr(buf_text(text), '\0', text->len) || !text_is_utf8(buf_text(text), text->len))
        return err_set(err, ERR_INPUT, "the file is not text in UTF-8 or UTF-16");
    size_t start = strspn(buf_text(text), " \t\r\n");
    if (start == text->len)
        return err_set(err, ERR_INPUT, "the file is empty");
    return strchr("{[", text->data[start]) ? read_json_rows(text->data, recording, err)
                                           : read_csv_rows(text->data, recording, err);
}

struct recording *recording_parse(const char *text, size_t len, enum direction direction,
                                  struct err *err)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    struct buf unpacked = {0}, decoded = {0};
    recording->parameters = xcalloc(JOB_MAX_PARAMETERS, sizeof *recording->parameters);
    bool is_packed = gzip_is_packed(text, len);
    bool ok = (!is_packed || gzip_unpack(text, len, RECORDING_MAX_BYTES, &unpacked, err)) &&
              text_decode_file(is_packed ? buf_text(&unpacked) : text,
                               is_packed ? unpacked.len : len, &decoded, err);
    buf_clear(&unpacked);
    ok = ok && read_rows(&decoded, recording, err) && finish(recording, err);
    buf_clear(&decoded);
    if (ok) {
        set_costs(recording, direction);
        return recording;
    }
    recording_free(recording);
    return NULL;
}

struct recording *recording_load(const char *path, enum direction direction, struct err *err)
{
    struct buf text = {0};
    struct recording *recording = NULL;
    if (file_read(path, RECORDING_MAX_BYTES, &text, err)) {
        recording = recording_parse(buf_text(&text), text.len, direction, err);
        if (!recording) {
            struct err cause = *err;
            err_set(err, cause.code, "%s:%s%s", path, isdigit((unsigned char)*cause.msg) ? "" : " ",
                    cause.msg);
        }
    }
    buf_clear(&text);
    return recording;
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    space_free(recording->space);
    for (size_t i = 0; i < recording->parameter_count; i++) {
        struct parameter *parameter = &recording->parameters[i];
        for (size_t v = 0; v < parameter->count; v++)
            value_clear(&parameter->values[v]);
        free(parameter->values);
        free(parameter->name);
    }
    word_map_clear(&recording->value_by_hash);
    word_map_clear(&recording->row_by_key);
    free(recording->parameters);
    free(recording->configs);
    free(recording->measures);
    free(recording->costs);
    free(recording->objective);
    string_list_clear(&recording->warnings);
    free(recording);
}

const uint32_t *recording_config(const struct recording *recording, size_t row)
{
    return recording->configs + row * recording->parameter_count;
}

size_t recording_row(const struct recording *recording, const uint32_t *config)
{
    return word_map_get(&recording->row_by_key, space_key(recording->space, config)) - 1;
}
