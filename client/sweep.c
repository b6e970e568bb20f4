#include "client/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "client/load/overrides.h"
#include "common/base/mem.h"

static size_t value_length(const char *text)
{
    size_t length = 0;
    int depth = 0;
    char quote = 0;
    for (; text[length] && (text[length] != ',' || depth > 0 || quote); length++) {
        char c = text[length];
        if (quote && c == '\\' && text[length + 1])
            length++;
        else if (quote)
            quote = c == quote ? 0 : quote;
        else if (c == '\'' || c == '"')
            quote = c;
        else if (strchr("([{", c))
            depth++;
        else if (strchr(")]}", c))
            depth--;
    }
    return length;
}

static bool read_axis(const char *set, struct string_list *axis, struct err *err)
{
    int name_length = (int)strcspn(set, "=");
    if (name_length == 0 || !set[name_length])
        return err_set(err, ERR_INPUT, "--set needs NAME=VALUE, not '%s'", set);
    for (const char *at = set + name_length; *at && axis->count <= SWEEP_MAX_POINTS;) {
        size_t length = value_length(++at);
        if (length == 0)
            return err_set(err, ERR_INPUT, "--set %s: a value is empty", set);
        char *one = xasprintf("%.*s=%.*s", name_length, set, (int)length, at);
        if (!string_list_has(axis, one))
            string_list_add(axis, one);
        free(one);
        at += length;
    }
    return true;
}

static bool is_set_again(const struct options *options, size_t index)
{
    const char *set = options->sets[index];
    for (size_t later = index + 1; later < options->set_count; later++) {
        if (strncmp(set, options->sets[later], strcspn(set, "=") + 1) == 0)
            return true;
    }
    return false;
}

/* Moves the axes that have several values into `points`. */
static void gather_points(struct sweep *sweep)
{
    sweep->points = cJSON_CreateArray();
    for (size_t index = 0; index < sweep->count; index++) {
        cJSON *point = cJSON_CreateObject();
        sweep_point(sweep, &(struct options){0}, index);
        for (size_t i = 0; i < sweep->axis_count; i++) {
            const char *set = sweep->chosen[i];
            char *name = xstrndup(set, strcspn(set, "="));
            if (sweep->axes[i].count > 1)
                json_set(point, name, overrides_value(set + strlen(name) + 1));
            free(name);
        }
        cJSON_AddItemToArray(sweep->points, point);
    }
    size_t kept = 0;
    for (size_t i = 0; i < sweep->axis_count; i++) {
        if (sweep->axes[i].count > 1)
            string_list_clear(&sweep->axes[i]);
        else
            sweep->axes[kept++] = sweep->axes[i];
    }
    sweep->axis_count = kept;
    sweep->count = 1;
}

bool sweep_init(struct sweep *sweep, const struct options *options, struct err *err)
{
    *sweep = (struct sweep){
        .axes = xcalloc(options->set_count + 1, sizeof *sweep->axes),
        .chosen = xcalloc(options->set_count + 1, sizeof *sweep->chosen),
        .count = 1,
    };
    for (size_t i = 0; i < options->set_count; i++) {
        if (is_set_again(options, i))
            continue;
        struct string_list *axis = &sweep->axes[sweep->axis_count++];
        if (!read_axis(options->sets[i], axis, err))
            return false;
        sweep->count *= axis->count;
        if (sweep->count > SWEEP_MAX_POINTS)
            return err_set(err, ERR_INPUT, "a sweep may have %d problems at most",
                           SWEEP_MAX_POINTS);
    }
    if (options->value[OPTION_MAX_CONFIGS] && sweep->count > 1)
        gather_points(sweep);
    return true;
}

bool sweep_refuse(const struct options *options, struct err *err)
{
    for (size_t i = 0; i < options->set_count; i++) {
        const char *equals = strchr(options->sets[i], '=');
        if (equals && equals[1 + value_length(equals + 1)])
            return err_set(
                err, ERR_INPUT,
                "--set %s: only tune, best and verify take a sweep, and watch and cancel "
                "follow one; give one value",
                options->sets[i]);
    }
    return true;
}

void sweep_clear(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->axis_count; i++)
        string_list_clear(&sweep->axes[i]);
    cJSON_Delete(sweep->points);
    free(sweep->axes);
    free(sweep->chosen);
    *sweep = (struct sweep){0};
}

struct options sweep_point(struct sweep *sweep, const struct options *options, size_t index)
{
    for (size_t i = sweep->axis_count; i-- > 0;) {
        sweep->chosen[i] = sweep->axes[i].items[index % sweep->axes[i].count];
        index /= sweep->axes[i].count;
    }
    struct options point = *options;
    point.sets = sweep->chosen;
    point.set_count = sweep->axis_count;
    point.sweep = sweep->points;
    return point;
}

void sweep_locate_error(const struct sweep *sweep, struct err *err)
{
    for (size_t i = sweep->axis_count; i-- > 0;) {
        if (sweep->axes[i].count > 1)
            err_prefix(err, "%s", sweep->chosen[i]);
    }
}

cJSON *sweep_gather(cJSON *answers, const char *member)
{
    cJSON *all = cJSON_CreateObject();
    json_set_string(all, "name", json_string(answers->child, "name", NULL));
    json_set(all, member, answers);
    return all;
}
