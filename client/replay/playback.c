#include "client/replay/playback.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/search/search.h"

enum {
    MAX_WARM_TRIES = 1000
};

static int compare_times(const void *left, const void *right, void *times)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double x = ((const double *)times)[a], y = ((const double *)times)[b];
    return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

/* Formats differ in whether they write 1, 1.0 or true, so numbers match by size. */
static size_t find_value(const struct parameter *parameter, const struct value *value)
{
    size_t equal = parameter->count;
    for (size_t i = 0; i < parameter->count; i++) {
        double a, b;
        if (value_same(&parameter->values[i], value))
            return i;
        if (value_as_double(&parameter->values[i], &a) && value_as_double(value, &b) && a == b)
            equal = i;
    }
    return equal;
}

/* For each parameter, its column in `earlier`. One with a single value may be missing there. */
static bool match_names(const struct recording *recording, const struct recording *earlier,
                        size_t *columns, struct err *err)
{
    for (size_t i = 0; i < recording->parameter_count; i++) {
        const struct parameter *parameter = &recording->parameters[i];
        columns[i] = 0;
        while (columns[i] < earlier->parameter_count &&
               strcmp(earlier->parameters[columns[i]].name, parameter->name) != 0)
            columns[i]++;
        if (columns[i] == earlier->parameter_count && parameter->count > 1)
            return err_set(err, ERR_INPUT, "the warm start has no parameter \"%s\"",
                           parameter->name);
    }
    return true;
}

static bool translate(const struct recording *recording, const struct recording *earlier,
                      const size_t *columns, const uint32_t *winner, uint32_t *config)
{
    for (size_t i = 0; i < recording->parameter_count; i++) {
        const struct parameter *parameter = &recording->parameters[i];
        size_t column = columns[i];
        config[i] =
            parameter->count == 1
                ? 0
                : find_value(parameter, &earlier->parameters[column].values[winner[column]]);
    }
    return space_contains(recording->space, config);
}

static bool suggest_winners(struct search *search, const struct recording *recording,
                            const struct recording *earlier, struct err *err)
{
    size_t columns[JOB_MAX_PARAMETERS] = {0}, working = 0;
    if (!match_names(recording, earlier, columns, err))
        return false;
    size_t *rows = xcalloc(earlier->row_count, sizeof *rows);
    for (size_t row = 0; row < earlier->row_count; row++)
        if (isfinite(earlier->costs[row]))
            rows[working++] = row;
    qsort_r(rows, working, sizeof *rows, compare_times, earlier->costs);
    for (size_t i = 0, found = 0;
         i < working && i < MAX_WARM_TRIES && found < SEARCH_MAX_SUGGESTIONS; i++) {
        uint32_t config[JOB_MAX_PARAMETERS];
        if (translate(recording, earlier, columns, recording_config(earlier, rows[i]), config)) {
            search_suggest(search, config);
            found++;
        }
    }
    free(rows);
    return true;
}

size_t *playback_run(const struct playback *playback, const struct recording *recording,
                     size_t *count, struct err *err)
{
    struct search *search = search_new(recording->space, &playback->search, playback->candidates);
    if (playback->warm_start && !suggest_winners(search, recording, playback->warm_start, err)) {
        search_free(search);
        return NULL;
    }
    size_t *rows = xcalloc(recording->row_count, sizeof *rows), asked = 0, told = 0;
    uint32_t config[JOB_MAX_PARAMETERS];
    while (asked < playback->candidates && search_ask(search, config)) {
        rows[asked++] = recording_row(recording, config);
        if (asked - told == playback->in_flight) {
            size_t oldest = rows[told++];
            search_tell(search, recording_config(recording, oldest), recording->costs[oldest]);
        }
    }
    search_free(search);
    *count = asked;
    return rows;
}
