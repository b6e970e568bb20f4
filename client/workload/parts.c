#include "client/workload/parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/print.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/key.h"
#include "common/job/workload.h"

/* The members that a workload's answer and a problem's have in common. */
static const char *const SHARED[] = {
    "name",      "job",      "cached", "state",           "device",
    "toolchain", "job_hash", "method", "predates_checks", "isolation",
    "timing",    "load",     "lock",   "warnings",        NULL};
/* Those that a problem's answer and its entry in a workload's have. */
static const char *const OF_PROBLEM[] = {"problem",       "job",  "match",        "measured",
                                         "tuned_problem", "miss", "best_time_ms", "best_config",
                                         "tried",         NULL};
/* Those of the entry that are in `best`. */
static const char *const OF_BEST[] = {"config", "time_ms", "spread_ms", NULL};

static void copy_members(cJSON *to, const cJSON *from, const char *const *names)
{
    for (; *names; names++)
        json_set(to, *names, json_copy(json_get(from, *names)));
}

bool parts_init(struct parts *parts, const struct loaded_job *loaded, struct err *err)
{
    const struct workload *workload = loaded->job->workload;
    *parts = (struct parts){workload, xcalloc(workload->problem_count, sizeof *parts->items), 0};
    for (; parts->count < workload->problem_count; parts->count++) {
        if (!(parts->items[parts->count].loaded = load_problem(loaded, parts->count, err)))
            return false;
    }
    return true;
}

void parts_clear(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        loaded_job_free(parts->items[i].loaded);
        cJSON_Delete(parts->items[i].answer);
    }
    free(parts->items);
    *parts = (struct parts){0};
}

static cJSON *answer_of_entry(const cJSON *whole, const cJSON *entry)
{
    cJSON *answer = cJSON_CreateObject();
    copy_members(answer, whole, SHARED);
    json_set_flag(answer, "complete", json_flag(whole, "complete"));
    json_set_flag(answer, "suspect", json_flag(whole, "suspect"));
    json_set_string(answer, "match", "exact");
    copy_members(answer, entry, OF_PROBLEM);
    copy_members(json_set(answer, "best", cJSON_CreateObject()), entry, OF_BEST);
    return answer;
}

bool parts_split(struct parts *parts, const cJSON *answer, struct err *err)
{
    const cJSON *entry = cJSON_GetArrayItem(json_get(answer, "workload"), 0);
    bool is_whole = true;
    for (size_t i = 0; i < parts->count; i++)
        is_whole &= !parts->items[i].answer;
    for (size_t i = 0; i < parts->workload->entry_count; i++) {
        struct part *part = &parts->items[parts->workload->entries[i].problem];
        if (!is_whole && !part->answer)
            continue;
        if (!entry || !json_get(entry, "config"))
            return err_set(err, ERR_MACHINE, "the daemon's answer has no config for workload[%zu]",
                           i);
        cJSON_Delete(part->answer);
        part->answer = answer_of_entry(answer, entry);
        /* The workload's hash covers the data files of the other problems too. */
        json_set_string(part->answer, "job_hash",
                        key_job_hash(part->loaded->job, part->loaded->snapshot.digests).hex);
        entry = entry->next;
    }
    return true;
}

cJSON *parts_configs(const struct parts *parts)
{
    cJSON *configs = cJSON_CreateArray();
    struct numbering seen = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const cJSON *config = json_get(json_get(parts->items[i].answer, "best"), "config");
        if (config && numbering_add_json(&seen, config, NULL))
            cJSON_AddItemToArray(configs, json_copy(config));
    }
    numbering_clear(&seen);
    return configs;
}

static bool has_match(const cJSON *answer, const char *match)
{
    return strcmp(json_string(answer, "match", ""), match) == 0;
}

static cJSON *entry_of_answer(const cJSON *answer, double weight)
{
    cJSON *entry = cJSON_CreateObject();
    copy_members(entry, answer, OF_PROBLEM);
    json_set_number(entry, "weight", weight);
    copy_members(entry, json_get(answer, "best"), OF_BEST);
    if (!has_match(answer, "exact")) {
        /* These would be another problem's. */
        static const char *const FOREIGN[] = {"job",       "tried",        "time_ms",
                                              "spread_ms", "best_time_ms", "best_config"};
        for (size_t i = 0; i < COUNT_OF(FOREIGN); i++)
            cJSON_DeleteItemFromObjectCaseSensitive(entry, FOREIGN[i]);
        return entry;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "match");
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "miss");
    if (!json_get(entry, "best_config")) {
        json_set(entry, "best_time_ms", json_copy(json_get(entry, "time_ms")));
        json_set(entry, "best_config", json_copy(json_get(entry, "config")));
    }
    return entry;
}

static void add_loss(cJSON *whole)
{
    double weights = 0, logs = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(whole, "workload")) {
        double weight = json_number(entry, "weight", 1), time = json_number(entry, "time_ms", 0);
        double best = json_number(entry, "best_time_ms", 0);
        weights += weight;
        logs += time > 0 && best > 0 ? weight * log(time / best) : 0;
    }
    cJSON *only = cJSON_CreateObject();
    json_set_number(whole, "loss", expm1(logs / weights));
    json_set_integer(only, "configs", cJSON_GetArraySize(json_get(whole, "configs")));
    json_set(only, "loss", json_copy(json_get(whole, "loss")));
    cJSON_AddItemToArray(json_set(whole, "losses", cJSON_CreateArray()), only);
}

cJSON *parts_join(const struct parts *parts)
{
    const struct workload *workload = parts->workload;
    const cJSON *first = NULL;
    const char *match = "exact";
    bool complete = true, suspect = false;
    for (size_t i = 0; i < parts->count; i++) {
        const cJSON *answer = parts->items[i].answer;
        if (!first || has_match(first, "default"))
            first = answer;
        if (!has_match(answer, "exact") && strcmp(match, "default") != 0)
            match = json_string(answer, "match", "");
        complete &= json_flag(answer, "complete");
        suspect |= json_flag(answer, "suspect");
    }
    cJSON *whole = cJSON_CreateObject();
    copy_members(whole, first, SHARED);
    json_set_flag(whole, "complete", complete);
    json_set_flag(whole, "suspect", suspect);
    json_set_string(whole, "match", match);
    if (workload->max_configs != UINT64_MAX)
        json_set(whole, "max_configs", json_new_unsigned(workload->max_configs));
    json_set(whole, "configs", parts_configs(parts));
    cJSON *entries = json_set(whole, "workload", cJSON_CreateArray());
    for (size_t i = 0; i < workload->entry_count; i++)
        cJSON_AddItemToArray(entries,
                             entry_of_answer(parts->items[workload->entries[i].problem].answer,
                                             workload->entries[i].weight));
    if (has_match(whole, "exact"))
        add_loss(whole);
    else
        json_set_flag(whole, "measured", false);
    return whole;
}

void parts_write_problem(struct buf *out, const struct parts *parts, size_t index)
{
    const struct string_list *varied = &parts->workload->varied;
    const cJSON *problem = parts->items[index].loaded->job->problem;
    cJSON *shown = cJSON_CreateObject();
    for (size_t i = 0; i < varied->count; i++)
        json_set(shown, varied->items[i], json_copy(json_get(problem, varied->items[i])));
    format_config(out, shown);
    cJSON_Delete(shown);
}
