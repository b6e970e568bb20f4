/*
 * Runs the strategies for a benchmark that makes up the results. Each line of input is a JSON
 * array:
 *
 *     ["space", [VALUES...], [ROW...]]  each parameter's values, and the valid positions among
 *                                       those of the first few parameters
 *     ["start", STRATEGY, SEED, BUDGET]
 *     ["ask"]                           prints the processor seconds taken, and a config's
 * positions
 *     ["tell", POSITIONS, TIME_MS]      null for a failure
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/mem.h"
#include "common/search/search.h"

struct driver {
    struct parameter parameters[JOB_MAX_PARAMETERS];
    size_t parameter_count;
    struct space *space;
    struct search *search;
};

static size_t read_positions(const cJSON *list, uint32_t *config)
{
    size_t count = 0;
    for (const cJSON *item = list->child; item; item = item->next)
        config[count++] = (uint32_t)item->valuedouble;
    return count;
}

static bool open_space(struct driver *driver, const cJSON *lists, struct err *err)
{
    for (const cJSON *list = lists->child; list; list = list->next) {
        struct value values;
        if (!value_from_json(list, &values, err))
            return false;
        driver->parameters[driver->parameter_count++] =
            (struct parameter){.values = values.items, .count = values.count};
    }
    struct buf rows = {0};
    size_t width = 0, count = 0;
    for (const cJSON *row = lists->next->child; row; row = row->next, count++) {
        uint32_t config[JOB_MAX_PARAMETERS];
        width = read_positions(row, config);
        buf_add(&rows, config, width * sizeof *config);
    }
    driver->space = space_of_rows(driver->parameters, driver->parameter_count,
                                  (const void *)rows.data, width, count);
    buf_clear(&rows);
    return true;
}

static bool start(struct driver *driver, const cJSON *strategy, struct err *err)
{
    struct search_settings settings = search_settings_default();
    if (!strategy_from_name(strategy->valuestring, &settings.strategy))
        return err_set(err, ERR_INPUT, "there is no strategy '%s'", strategy->valuestring);
    settings.seed = (uint64_t)strategy->next->valuedouble;
    search_free(driver->search);
    driver->search =
        search_new(driver->space, &settings, (uint64_t)strategy->next->next->valuedouble);
    return true;
}

static bool ask(struct driver *driver, struct err *err)
{
    uint32_t config[JOB_MAX_PARAMETERS];
    clock_t began = clock();
    if (!search_ask(driver->search, config))
        return err_set(err, ERR_INPUT, "the space is used up");
    printf("%f", (double)(clock() - began) / CLOCKS_PER_SEC);
    for (size_t i = 0; i < driver->parameter_count; i++)
        printf(" %u", config[i]);
    putchar('\n');
    fflush(stdout);
    return true;
}

static bool obey(struct driver *driver, const cJSON *verb, struct err *err)
{
    if (strcmp(verb->valuestring, "space") == 0)
        return open_space(driver, verb->next, err);
    if (strcmp(verb->valuestring, "start") == 0)
        return start(driver, verb->next, err);
    if (strcmp(verb->valuestring, "ask") == 0)
        return ask(driver, err);
    uint32_t config[JOB_MAX_PARAMETERS];
    const cJSON *time_ms = verb->next->next;
    read_positions(verb->next, config);
    search_tell(driver->search, config, cJSON_IsNull(time_ms) ? INFINITY : time_ms->valuedouble);
    return true;
}

int main(void)
{
    static struct driver driver;
    struct err err;
    char *line = NULL;
    size_t capacity = 0;
    bool obeyed = true;
    for (ssize_t len; obeyed && (len = getline(&line, &capacity, stdin)) > 0;) {
        cJSON *command = json_parse(line, len, &err);
        obeyed = command && obey(&driver, command->child, &err);
        cJSON_Delete(command);
    }
    free(line);
    if (!obeyed)
        fprintf(stderr, "search-driver: %s\n", err.msg);
    return !obeyed;
}
