#include "client/replay/replay.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/print.h"
#include "client/replay/playback.h"
#include "common/base/clock.h"

#define TAKEN                                                                                      \
    (TAKES(CANDIDATES) | TAKES(SEED) | TAKES(STRATEGY) | TAKES(IN_FLIGHT) | TAKES(WARM_START))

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
    json_set_number(json, "time_ms", recording->times_ms[row]);
    json_set_integer(json, "row", (int64_t)row);
    return json;
}

static double optimum_ms(const struct recording *recording)
{
    double optimum = INFINITY;
    for (size_t row = 0; row < recording->row_count; row++)
        if (recording->times_ms[row] < optimum &&
            recording_row(recording, recording_config(recording, row)) == row)
            optimum = recording->times_ms[row];
    return optimum;
}

static int report(const struct options *options, const struct playback *playback,
                  const struct recording *recording, const size_t *rows, size_t count)
{
    cJSON *json = cJSON_CreateObject(), *tried = cJSON_CreateArray();
    size_t best = 0, failed = 0;
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(tried, json_new_integer((int64_t)rows[i]));
        failed += isinf(recording->times_ms[rows[i]]) != 0;
        best = recording->times_ms[rows[i]] < recording->times_ms[rows[best]] ? i : best;
    }
    struct value seed = value_of_int(playback->search.seed);
    const char *strategy = strategy_name(playback->search.strategy);
    double time_ms = recording->times_ms[rows[best]], optimum = optimum_ms(recording);
    json_set(json, "best",
             failed < count ? row_to_json(recording, rows[best]) : cJSON_CreateNull());
    json_set_number(json, "optimum_ms", optimum);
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
        buf_printf(&text, "\ntime: %s, %.1f%% of the optimum's speed, found at candidate %zu\n",
                   format_time_ms(time_ms).text, time_ms > 0 ? 100 * optimum / time_ms : 100,
                   best + 1);
        buf_printf(&text, "tried: %zu of %.0f configs, %zu failed (%s, seed %llu)\n", count,
                   space_size(recording->space).valid, failed, strategy,
                   (unsigned long long)playback->search.seed);
        status = print_result(options, json, &text);
    }
    cJSON_Delete(json);
    return status;
}

static int replay(const struct options *options)
{
    const char *warm_path = options->value[OPTION_WARM_START];
    struct playback playback = {0};
    struct recording *recording = NULL, *earlier = NULL;
    size_t *rows = NULL, count = 0;
    struct err err;
    if (read_settings(options, &playback, &err))
        recording = recording_load(options->operands[0], &err);
    if (recording && warm_path)
        playback.warm_start = earlier = recording_load(warm_path, &err);
    if (recording && (earlier || !warm_path))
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
             "Run a search strategy against a recorded space: CSV, T4 or a Kernel Tuner cache.\n\n"
             "Options:");
        options_print_help(TAKEN);
    } else {
        status = parsed ? replay(&options) : print_error(&options, &err, NULL);
    }
    options_clear(&options);
    return status;
}
