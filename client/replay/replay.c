#include "client/replay/replay.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/print.h"
#include "client/replay/playback.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define TAKEN                                                                                      \
    (TAKES(CANDIDATES) | TAKES(SEED) | TAKES(STRATEGY) | TAKES(IN_FLIGHT) | TAKES(WARM_START) |    \
     TAKES(MAXIMIZE) | TAKES(MINIMIZE))

static bool read_count(const struct options *options, enum option option, uint64_t least,
                       uint64_t *out, struct err *err)
{
    const char *text = options->value[option];
    if (!text)
        return true;
    errno = 0;
    *out = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || errno || *out < least)
        return err_set(err, ERR_INPUT, "%s needs a whole number from %d up, not '%s'",
                       option_name(option), (int)least, text);
    return true;
}

/* What is not given is as in a job file. */
static bool read_settings(const struct options *options, struct playback *playback, struct err *err)
{
    const char *strategy = options->value[OPTION_STRATEGY];
    if (options->operand_count != 1)
        return err_set(err, ERR_INPUT, "usage: isotune replay SPACE [OPTION...]");
    if (options->value[OPTION_MAXIMIZE] && options->value[OPTION_MINIMIZE])
        return err_set(err, ERR_INPUT, "--maximize and --minimize exclude each other");
    playback->search = search_settings_default();
    if (strategy && !strategy_from_name(strategy, &playback->search.strategy))
        return err_set(err, ERR_INPUT,
                       "--strategy is auto, evolution, random or exhaustive, not '%s'", strategy);
    playback->search.seed = rng_mix((uint64_t)(clock_unix_s() * 1e6) + getpid()) >> 32;
    playback->candidates = search_settings_budget(&playback->search);
    playback->in_flight = 1;
    return read_count(options, OPTION_SEED, 0, &playback->search.seed, err) &&
           read_count(options, OPTION_CANDIDATES, 1, &playback->candidates, err) &&
           read_count(options, OPTION_IN_FLIGHT, 1, &playback->in_flight, err);
}

static cJSON *row_to_json(const struct recording *recording, size_t row)
{
    cJSON *json = cJSON_CreateObject(), *config = json_set(json, "config", cJSON_CreateObject());
    for (size_t i = 0; i < recording->parameter_count; i++) {
        const struct parameter *parameter = &recording->parameters[i];
        json_set(config, parameter->name,
                 value_to_json(&parameter->values[recording_config(recording, row)[i]]));
    }
    json_set_number(json, "time_ms", recording->measures[row].time_ms);
    if (recording->objective)
        json_set_number(json, "score", recording->measures[row].score);
    json_set_integer(json, "row", (int64_t)row);
    return json;
}

static struct measure optimum_of(const struct recording *recording)
{
    size_t best = 0;
    for (size_t row = 0; row < recording->row_count; row++)
        if (recording->costs[row] < recording->costs[best] &&
            recording_row(recording, recording_config(recording, row)) == row)
            best = row;
    return recording->measures[best];
}

static void describe_best(struct buf *text, const struct recording *recording, struct measure best,
                          struct measure optimum)
{
    if (recording->objective) {
        char *name = text_clean(recording->objective, strlen(recording->objective), 60);
        buf_printf(text, "%s: %g, where the %s is %g", name, best.score,
                   recording->maximizes ? "highest" : "lowest", optimum.score);
        free(name);
    } else {
        buf_printf(text, "time: %s, %.1f%% of the optimum's speed",
                   format_time_ms(best.time_ms).text,
                   best.time_ms > 0 ? 100 * optimum.time_ms / best.time_ms : 100);
    }
}

static int report(const struct options *options, const struct playback *playback,
                  const struct recording *recording, const size_t *rows, size_t count)
{
    cJSON *json = cJSON_CreateObject(), *tried = cJSON_CreateArray();
    size_t best = 0, failed = 0;
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(tried, json_new_integer((int64_t)rows[i]));
        failed += isinf(recording->costs[rows[i]]) != 0;
        best = recording->costs[rows[i]] < recording->costs[rows[best]] ? i : best;
    }
    struct value seed = value_of_int(playback->search.seed);
    const char *strategy = strategy_name(playback->search.strategy);
    struct measure optimum = optimum_of(recording);
    json_set(json, "best",
             failed < count ? row_to_json(recording, rows[best]) : cJSON_CreateNull());
    json_set_number(json, "optimum_ms", optimum.time_ms);
    if (recording->objective) {
        cJSON *objective = json_set(json, "objective", cJSON_CreateObject());
        json_set_string(objective, "name", recording->objective);
        json_set(objective, "maximize", cJSON_CreateBool(recording->maximizes));
        json_set_number(objective, "optimum", optimum.score);
    }
    json_set_string(json, "strategy", strategy);
    json_set(json, "seed", value_to_json(&seed));
    json_set_integer(json, "failed", (int64_t)failed);
    json_set(json, "tried", tried);

    int status;
    if (failed == count) {
        struct err err;
        err_set(&err, ERR_NO_CONFIG, "none of the %zu configs that were tried works", count);
        status = print_error(options, &err, json);
    } else {
        struct buf text = {0};
        buf_puts(&text, "best: ");
        format_config(&text, json_get(json_get(json, "best"), "config"));
        buf_puts(&text, "\n");
        describe_best(&text, recording, recording->measures[rows[best]], optimum);
        buf_printf(&text, ", found at candidate %zu\n", best + 1);
        buf_printf(&text, "tried: %zu of %.0f configs, %zu failed (%s, seed %llu)\n", count,
                   space_size(recording->space).valid, failed, strategy,
                   (unsigned long long)playback->search.seed);
        status = print_result(options, json, &text);
    }
    cJSON_Delete(json);
    return status;
}

static struct recording *load(const struct options *options, const char *path, struct err *err)
{
    enum direction direction = options->value[OPTION_MAXIMIZE]   ? DIRECTION_MAXIMIZE
                               : options->value[OPTION_MINIMIZE] ? DIRECTION_MINIMIZE
                                                                 : DIRECTION_BY_NAME;
    struct recording *recording = recording_load(path, direction, err);
    for (size_t i = 0; recording && i < recording->warnings.count; i++)
        print_note("warning: %s: %s", path, recording->warnings.items[i]);
    return recording;
}

static int replay(const struct options *options)
{
    const char *warm_path = options->value[OPTION_WARM_START];
    struct playback playback = {0};
    struct recording *recording = NULL, *earlier = NULL;
    size_t *rows = NULL, count = 0;
    struct err err;
    if (read_settings(options, &playback, &err))
        recording = load(options, options->operands[0], &err);
    if (recording && warm_path)
        playback.warm_start = earlier = load(options, warm_path, &err);
    if (recording && !recording->objective && options->value[OPTION_MAXIMIZE])
        err_set(&err, ERR_INPUT, "--maximize is for a score, but %s records times",
                options->operands[0]);
    else if (recording && (earlier || !warm_path))
        rows = playback_run(&playback, recording, &count, &err);
    if (rows && space_size(recording->space).valid < (double)recording->row_count)
        print_note("warning: some configs have several rows; the first of each is used");
    int status = rows ? report(options, &playback, recording, rows, count)
                      : print_error(options, &err, NULL);
    free(rows);
    recording_free(earlier);
    recording_free(recording);
    return status;
}

int command_replay(int argc, char **argv)
{
    struct options options;
    struct err err;
    bool parsed = options_parse(argc - 1, argv + 1, TAKEN, &options, &err);
    int status = 0;
    if (options.value[OPTION_HELP]) {
        puts("Usage: isotune replay SPACE [OPTION...]\n\n"
             "Run a search strategy against a recorded space: CSV, T4, a Kernel Tuner cache or\n"
             "KTT's JSON, which may be packed by gzip.\n\n"
             "Options:");
        options_print_help(TAKEN);
    } else {
        status = parsed ? replay(&options) : print_error(&options, &err, NULL);
    }
    options_clear(&options);
    return status;
}
