#include "client/explain/explanation.h"

#include <stdlib.h>
#include <string.h>

#include "client/explain/inert.h"
#include "client/explain/learn.h"
#include "common/base/mem.h"

enum {
    MAX_COMPILE_GROUPS = 16
};

struct failure {
    const char *outcome, *line; /* a compile error's, or the inputs that it failed on, or "" */
    uint32_t row;
};

struct group {
    struct rows rows;
    const char *outcome;
    size_t lines; /* more than 1 for the pool of rare compile errors */
};

struct study {
    const cJSON **records;
    size_t count, winner; /* the winner's row, or `count` */
    struct rows worked;
    struct group *groups;
    size_t group_count;
    struct traits traits;
};

static void rows_add(struct rows *rows, uint32_t row)
{
    if ((rows->count & (rows->count + 1)) == 0)
        rows->items = xreallocarray(rows->items, 2 * rows->count + 1, sizeof *rows->items);
    rows->items[rows->count++] = row;
}

static int compare_causes(const struct failure *a, const struct failure *b)
{
    int order = strcmp(a->outcome, b->outcome);
    return order ? order : strcmp(a->line, b->line);
}

static int compare_failures(const void *left, const void *right)
{
    const struct failure *a = left, *b = right;
    int order = compare_causes(a, b);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->rows.count != b->rows.count)
        return a->rows.count > b->rows.count ? -1 : 1;
    int order = strcmp(a->outcome, b->outcome);
    return order ? order : (int)a->rows.items[0] - (int)b->rows.items[0];
}

static bool is_compile_error(const char *outcome)
{
    return strcmp(outcome, "compile_error") == 0;
}

/* A message that quotes a value would otherwise make a group of each config. */
static void pool_rare_compile_errors(struct study *study)
{
    struct group *pool = NULL;
    size_t kept = 0, compile_groups = 0;
    for (size_t i = 0; i < study->group_count; i++) {
        struct group group = study->groups[i];
        if (!pool || !is_compile_error(group.outcome)) {
            study->groups[kept++] = group;
            if (is_compile_error(group.outcome) && ++compile_groups == MAX_COMPILE_GROUPS)
                pool = &study->groups[kept - 1];
            continue;
        }
        for (size_t j = 0; j < group.rows.count; j++)
            rows_add(&pool->rows, group.rows.items[j]);
        pool->lines++;
        free(group.rows.items);
    }
    study->group_count = kept;
}

static void make_groups(struct study *study)
{
    struct failure *failures = xcalloc(study->count + 1, sizeof *failures);
    size_t count = 0;
    for (uint32_t row = 0; row < study->count; row++) {
        const char *outcome = json_string(study->records[row], "outcome", "");
        const char *detail = json_string(study->records[row], "detail", "");
        const char *place = json_string(study->records[row], "failed_at", "");
        if (strcmp(outcome, "ok") == 0)
            rows_add(&study->worked, row);
        else
            failures[count++] =
                (struct failure){outcome, is_compile_error(outcome) ? detail : place, row};
    }
    qsort(failures, count, sizeof *failures, compare_failures);
    study->groups = xcalloc(count + 1, sizeof *study->groups);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_causes(&failures[i - 1], &failures[i]) != 0)
            study->groups[study->group_count++] =
                (struct group){.outcome = failures[i].outcome, .lines = 1};
        rows_add(&study->groups[study->group_count - 1].rows, failures[i].row);
    }
    free(failures);
    qsort(study->groups, study->group_count, sizeof *study->groups, compare_groups);
    pool_rare_compile_errors(study);
    qsort(study->groups, study->group_count, sizeof *study->groups, compare_groups);
}

static void describe_rule(const struct study *study, const struct lesson *lesson, cJSON *json)
{
    struct rule rule = learn_rule(lesson);
    if (rule.count == 0)
        return;
    size_t hits = rule_count(&rule, lesson->failed), strays = rule_count(&rule, lesson->others);
    char *text = rule_text(&rule, false), *constraint = rule_text(&rule, true);
    json_set_string(json, "rule", text);
    json_set_string(json, "constraint", constraint);
    json_set_integer(json, "matched", (int64_t)hits);
    json_set_integer(json, "others_matched", (int64_t)strays);
    json_set_flag(json, "exact", hits == lesson->failed.count && strays == 0);
    json_set_flag(json, "excludes_winner",
                  study->winner < study->count && rule_holds(&rule, study->winner));
    free(text);
    free(constraint);
}

static cJSON *describe_group(const struct study *study, const struct group *group)
{
    struct rows rest = {0};
    for (const struct group *other = study->groups; other < study->groups + study->group_count;
         other++)
        for (size_t i = 0; other != group && i < other->rows.count; i++)
            rows_add(&rest, other->rows.items[i]);
    struct lesson lesson = {&study->traits, group->rows, study->worked, rest};
    if (study->worked.count == 0)
        lesson = (struct lesson){&study->traits, group->rows, rest, {0}};
    const cJSON *example = study->records[group->rows.items[0]];
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "outcome", group->outcome);
    json_set_integer(json, "count", (int64_t)group->rows.count);
    json_set_string(json, "detail", json_string(example, "detail", NULL));
    json_set(json, "config", json_copy(json_get(example, "config")));
    if (group->lines > 1)
        json_set_integer(json, "messages", (int64_t)group->lines);
    json_set_integer(json, "others", (int64_t)lesson.others.count);
    if (lesson.others.count > 0)
        describe_rule(study, &lesson, json);
    free(rest.items);
    return json;
}

static void read_records(struct study *study, const cJSON *results)
{
    const cJSON *candidates = json_get(results, "candidates"), *record;
    const cJSON *best = json_get(json_get(results, "best"), "config");
    study->winner = (size_t)cJSON_GetArraySize(candidates);
    study->records = xcalloc(study->winner + 1, sizeof *study->records);
    cJSON_ArrayForEach (record, candidates) {
        if (best && json_equal(best, json_get(record, "config"))) {
            study->winner = study->count;
            best = NULL;
        }
        study->records[study->count++] = record;
    }
}

cJSON *explanation_new(const struct job *job, const cJSON *results)
{
    struct study study = {0};
    read_records(&study, results);
    traits_init(&study.traits, job, study.records, study.count);
    make_groups(&study);
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", job->name);
    json_set_string(json, "job", json_string(results, "job", NULL));
    json_set_string(json, "state", json_string(results, "state", NULL));
    json_set_string(json, "miss", json_string(results, "miss", NULL));
    json_set_integer(json, "tried", (int64_t)study.count);
    json_set_integer(json, "worked", (int64_t)study.worked.count);
    json_set(json, "outvoted", json_copy(json_get(results, "outvoted")));
    cJSON *groups = json_set(json, "groups", cJSON_CreateArray());
    for (size_t i = 0; i < study.group_count; i++)
        cJSON_AddItemToArray(groups, describe_group(&study, &study.groups[i]));
    json_set(json, "inert", inert_parameters(job, &study.traits, study.records));
    for (size_t i = 0; i < study.group_count; i++)
        free(study.groups[i].rows.items);
    traits_clear(&study.traits);
    free(study.groups);
    free(study.worked.items);
    free(study.records);
    return json;
}
