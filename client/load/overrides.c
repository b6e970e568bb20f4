#include "client/load/overrides.h"

#include <stdlib.h>
#include <string.h>

#include "client/load/workload_file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/workload.h"

static cJSON *text_value(const char *text)
{
    char *clean = text_clean(text, strlen(text), LOAD_MAX_BYTES);
    cJSON *value = cJSON_CreateString(clean);
    free(clean);
    return value;
}

cJSON *overrides_value(const char *text)
{
    if (!text)
        return NULL;
    struct err ignored;
    cJSON *value = json_parse(text, strlen(text), &ignored);
    return value ? value : text_value(text);
}

/* Takes `value`, which may be NULL. A section that is no object is left for job_parse. */
static void override(struct loaded_job *loaded, const char *section, const char *key, cJSON *value,
                     const char *flag)
{
    if (!value)
        return;
    cJSON *object = section ? json_get(loaded->json, section) : loaded->json;
    if (!object)
        object = json_set(loaded->json, section, cJSON_CreateObject());
    if (!cJSON_IsObject(object)) {
        cJSON_Delete(value);
        return;
    }
    json_set(object, key, value);
    char *place = xasprintf("%s%s%s", section ? section : "", section ? "." : "", key);
    json_set_string(loaded->places, place, flag);
    free(place);
}

static bool read_sets(const struct load_options *options, cJSON *sets, struct err *err)
{
    for (size_t i = 0; i < options->set_count; i++) {
        const char *setting = options->sets[i], *equals = strchr(setting, '=');
        if (!equals || !equals[1])
            return err_set(err, ERR_INPUT, "--set: expected NAME=VALUE, not \"%.100s\"", setting);
        char *name = xstrndup(setting, (size_t)(equals - setting));
        json_set(sets, name, overrides_value(equals + 1));
        free(name);
    }
    return true;
}

/* `known` has a member for each constant of the job or of its workload. */
static bool check_names(const cJSON *known, const cJSON *changes, struct err *err)
{
    const cJSON *change = changes ? changes->child : NULL, *item;
    while (change && json_get(known, change->string))
        change = change->next;
    if (!change)
        return true;
    struct buf names = {0};
    cJSON_ArrayForEach (item, known)
        buf_printf(&names, "%s%s", names.len ? ", " : "", item->string);
    err_set(err, ERR_INPUT, "--set: the problem has no constant named \"%.100s\"; it has %s",
            change->string, names.len ? names.data : "none");
    buf_clear(&names);
    return false;
}

static void set_constants(struct loaded_job *loaded, const cJSON *sets)
{
    const cJSON *set;
    cJSON_ArrayForEach (set, sets) {
        char *flag = xasprintf("--set %s", set->string);
        override(loaded, "problem", set->string, json_copy(set), flag);
        free(flag);
    }
}

static bool names_varied(const struct workload *workload, const cJSON *changes)
{
    const cJSON *change;
    cJSON_ArrayForEach (change, changes)
        if (string_list_has(&workload->varied, change->string))
            return true;
    return false;
}

static bool has_values(const struct workload *workload, const cJSON *problem, const cJSON *changes)
{
    const cJSON *change;
    cJSON_ArrayForEach (change, changes)
        if (string_list_has(&workload->varied, change->string) &&
            !json_equal(change, json_get(problem, change->string)))
            return false;
    return true;
}

/*
 * Adds to `changes` the varied constants that they and `sets` leave open, if just one problem of
 * the workload has their values. Otherwise those keep the job's own values, so it must have them.
 */
static bool complete(const struct loaded_job *loaded, const struct workload *workload,
                     const cJSON *sets, cJSON *changes, struct err *err)
{
    const cJSON *own = json_get(loaded->json, "problem"), *match = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < workload->problem_count; i++) {
        if (has_values(workload, workload->problems[i], sets) &&
            has_values(workload, workload->problems[i], changes)) {
            match = workload->problems[i];
            matches++;
        }
    }
    for (size_t i = 0; i < workload->varied.count; i++) {
        const char *name = workload->varied.items[i];
        if (json_get(sets, name) || json_get(changes, name))
            continue;
        if (matches == 1)
            json_set(changes, name, json_copy(json_get(match, name)));
        else if (!json_get(own, name))
            return err_set(err, ERR_INPUT,
                           "--set: %zu problems of the workload match, so set %s too", matches,
                           name);
    }
    return true;
}

static void drop_workload(struct loaded_job *loaded)
{
    if (json_get(loaded->json, "workload"))
        cJSON_DeleteItemFromObjectCaseSensitive(loaded->json, "max_configs");
    cJSON_DeleteItemFromObjectCaseSensitive(loaded->json, "workload");
}

/* Takes `entries`, which are not where the job file has its own. */
static void set_workload(struct loaded_job *loaded, cJSON *entries)
{
    for (cJSON *place = loaded->places->child, *next; place; place = next) {
        next = place->next;
        if (strncmp(place->string, "workload[", strlen("workload[")) == 0)
            cJSON_Delete(cJSON_DetachItemViaPointer(loaded->places, place));
    }
    override(loaded, NULL, "workload", entries, "--set");
}

/* Each entry of the job's workload, at each point of a sweep of other constants. */
static void multiply_workload(struct loaded_job *loaded, const cJSON *sweep)
{
    cJSON *entries = cJSON_CreateArray();
    const cJSON *point, *entry;
    size_t count = 0;
    cJSON_ArrayForEach (point, sweep) {
        cJSON_ArrayForEach (entry, json_get(loaded->json, "workload")) {
            if (count++ > WORKLOAD_MAX_ENTRIES)
                break;
            cJSON *copy = json_copy(entry);
            json_set_all(json_get(copy, "problem"), point);
            cJSON_AddItemToArray(entries, copy);
        }
    }
    set_workload(loaded, entries);
}

/* `workload` is the one that is replaced, or NULL. */
static bool replace_workload(struct loaded_job *loaded, const struct workload *workload,
                             const cJSON *sets, const cJSON *sweep, struct err *err)
{
    cJSON *entries = cJSON_CreateArray();
    bool ok = true;
    for (const cJSON *point = sweep ? sweep->child : sets; ok && point; point = point->next) {
        cJSON *entry = cJSON_CreateObject(),
              *changes = json_set(entry, "problem", json_copy(point));
        cJSON_AddItemToArray(entries, entry);
        ok = !workload || complete(loaded, workload, sets, changes, err);
    }
    set_workload(loaded, entries);
    return ok;
}

static bool pick_problem(struct loaded_job *loaded, const struct workload *workload,
                         const cJSON *sets, struct err *err)
{
    cJSON *rest = cJSON_CreateObject();
    bool ok = complete(loaded, workload, sets, rest, err);
    set_constants(loaded, rest);
    drop_workload(loaded);
    cJSON_Delete(rest);
    return ok;
}

static bool change_problems(struct loaded_job *loaded, const struct load_options *options,
                            const struct workload *workload, const cJSON *sets, struct err *err)
{
    const cJSON *own = json_get(loaded->json, "problem");
    const cJSON *known = workload ? workload->problems[0] : cJSON_IsObject(own) ? own : NULL;
    const cJSON *point = options->sweep ? options->sweep->child : NULL;
    if (!check_names(known, sets, err) || !check_names(known, point, err))
        return false;
    set_constants(loaded, sets);
    if (workload && !names_varied(workload, sets) && !names_varied(workload, point)) {
        if (point)
            multiply_workload(loaded, options->sweep);
        return true;
    }
    if (point || options->max_configs)
        return replace_workload(loaded, workload, sets, options->sweep, err);
    return !workload || pick_problem(loaded, workload, sets, err);
}

static bool choose_problems(struct loaded_job *loaded, const struct load_options *options,
                            struct err *err)
{
    if (options->problem) {
        json_set(loaded->json, "problem", json_copy(options->problem));
        drop_workload(loaded);
        return true;
    }
    cJSON *sets = cJSON_CreateObject();
    struct workload *workload = NULL;
    bool ok = read_sets(options, sets, err);
    if (ok && (sets->child || options->sweep))
        ok = (!json_get(loaded->json, "workload") ||
              (workload = workload_parse(loaded->json, err))) &&
             change_problems(loaded, options, workload, sets, err);
    override(loaded, NULL, "max_configs", overrides_value(options->max_configs), "--max-configs");
    workload_free(workload);
    cJSON_Delete(sets);
    return ok;
}

bool overrides_apply(struct loaded_job *loaded, const struct load_options *options, struct err *err)
{
    if (!cJSON_IsObject(loaded->json))
        return err_set(err, ERR_INPUT, "a job file must hold one JSON object");
    if (!workload_file_load(loaded, err) || !choose_problems(loaded, options, err))
        return false;
    override(loaded, "budget", "candidates", overrides_value(options->candidates), "--candidates");
    override(loaded, "budget", "seconds", overrides_value(options->seconds), "--seconds");
    override(loaded, "budget", "patience", overrides_value(options->patience), "--patience");
    override(loaded, "timeouts", "wait_seconds", overrides_value(options->wait), "--wait");
    override(loaded, "search", "strategy", overrides_value(options->strategy), "--strategy");
    override(loaded, "search", "seed", overrides_value(options->seed), "--seed");
    override(loaded, NULL, "arch", options->arch ? text_value(options->arch) : NULL, "--arch");
    json_set(loaded->json, "validate", json_copy(options->validate));
    return true;
}
