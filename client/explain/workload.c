#include "client/explain/workload.h"

#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/explain/explanation.h"
#include "client/print.h"
#include "client/request.h"
#include "client/workload/parts.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/config.h"

enum {
    MAX_PROBLEMS_NAMED = 4, /* for one cause */
    MAX_CAUSES_SHOWN = 20
};

/* The groups that have one outcome and one rule, at any problem. */
struct cause {
    char *title;
    const cJSON *example;
    struct buf problems;
    size_t problem_count, last_problem;
    int64_t runs;
};

struct causes {
    struct cause *items;
    struct numbering titles;
    size_t count;
};

/* Gives each part its explanation as its answer. */
static bool explain_parts(const struct options *options, struct parts *parts, struct err *err)
{
    struct session session;
    bool ok = true, found = false;
    session_init(&session, options);
    for (size_t i = parts->count; ok && i-- > 0;) {
        struct part *part = &parts->items[i];
        struct results results = {.loaded = part->loaded};
        bool stored = results_of_loaded(&session, options, &results, err);
        ok = stored || err->code == ERR_MISS;
        found |= stored;
        part->loaded = results.loaded;
        part->answer = stored ? explanation_new(results.job, results.json) : cJSON_CreateObject();
        json_set(part->answer, "problem",
                 json_copy((stored ? results.job : part->loaded->job)->problem));
        json_set_string(part->answer, "miss", stored ? NULL : err->msg);
        results.loaded = NULL;
        results_clear(&results);
    }
    session_clear(&session);
    return ok && found;
}

static void add_problem(struct cause *cause, const struct parts *parts, size_t problem)
{
    if (cause->problem_count && cause->last_problem == problem)
        return;
    cause->last_problem = problem;
    if (cause->problem_count++ >= MAX_PROBLEMS_NAMED)
        return;
    buf_puts(&cause->problems, cause->problems.len ? "; " : "");
    parts_write_problem(&cause->problems, parts, problem);
}

static struct cause *cause_of(struct causes *causes, const cJSON *group)
{
    const char *rule = json_string(group, "rule", NULL);
    const char *rest = json_integer(group, "others", 0) ? "by no simple rule" : "every config";
    char *title = xasprintf("%s: %s%s", json_string(group, "outcome", ""),
                            !rule                       ? ""
                            : json_flag(group, "exact") ? "with "
                                                        : "mostly with ",
                            rule ? rule : rest);
    size_t known;
    if (!numbering_add(&causes->titles, title, &known)) {
        free(title);
        return &causes->items[known];
    }
    causes->items = xreallocarray(causes->items, causes->count + 1, sizeof *causes->items);
    causes->items[causes->count] = (struct cause){.title = title, .example = group};
    return &causes->items[causes->count++];
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->runs != b->runs ? (a->runs < b->runs) - (a->runs > b->runs)
                              : strcmp(a->title, b->title);
}

static void write_problems(struct buf *out, const struct cause *cause, size_t total)
{
    if (cause->problem_count == total)
        buf_puts(out, "every problem");
    else
        buf_puts(out, buf_text(&cause->problems));
    if (cause->problem_count < total && cause->problem_count > MAX_PROBLEMS_NAMED)
        buf_printf(out, " and %zu more", cause->problem_count - MAX_PROBLEMS_NAMED);
    buf_puts(out, "\n");
}

static void write_cause(struct buf *out, const struct cause *cause, size_t total,
                        const cJSON *usual)
{
    const char *detail = json_string(cause->example, "detail", "");
    buf_printf(out, "\n%s; %s\n  at:          ", cause->title,
               format_count((double)cause->runs, "run").text);
    write_problems(out, cause, total);
    buf_puts(out, "  for example: ");
    brief_write(out, json_get(cause->example, "config"),
                (struct brief){.usual = usual, .lines = 2});
    buf_puts(out, "\n");
    if (*detail)
        buf_printf(out, "               %.*s\n", (int)strcspn(detail, "\n"), detail);
}

static void write_remark(struct buf *out, const char *remark, struct cause *where, size_t total)
{
    if (where->problem_count) {
        buf_puts(out, remark);
        write_problems(out, where, total);
    }
    buf_clear(&where->problems);
}

static void write_text(struct buf *out, const struct job *job, const struct parts *parts)
{
    cJSON *usual = job->default_config ? config_to_json(job, job->default_config) : NULL;
    struct causes causes = {0};
    struct cause absent = {0}, outvoted = {0};
    long long tried = 0, worked = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const cJSON *json = parts->items[i].answer, *group;
        tried += json_integer(json, "tried", 0);
        worked += json_integer(json, "worked", 0);
        if (!json_get(json, "groups"))
            add_problem(&absent, parts, i);
        if (json_get(json, "outvoted"))
            add_problem(&outvoted, parts, i);
        cJSON_ArrayForEach (group, json_get(json, "groups")) {
            struct cause *cause = cause_of(&causes, group);
            cause->runs += json_integer(group, "count", 0);
            add_problem(cause, parts, i);
        }
    }
    buf_printf(out, "%s: %lld of %lld runs failed, over %s\n", job->name, tried - worked, tried,
               format_count((double)parts->count, "problem").text);
    write_remark(out, "Nothing is stored for ", &absent, parts->count);
    write_remark(out, "The reference is outvoted at ", &outvoted, parts->count);
    if (causes.count > 0)
        qsort(causes.items, causes.count, sizeof *causes.items, compare_causes);
    for (size_t i = 0; i < causes.count; i++) {
        if (i < MAX_CAUSES_SHOWN)
            write_cause(out, &causes.items[i], parts->count, usual);
        buf_clear(&causes.items[i].problems);
        free(causes.items[i].title);
    }
    if (causes.count > MAX_CAUSES_SHOWN)
        buf_printf(out, "\n%zu rarer causes are left out\n", causes.count - MAX_CAUSES_SHOWN);
    if (causes.count > 0)
        buf_puts(
            out,
            "\n--set picks one problem, and gives the constraints that would avoid its failures\n");
    numbering_clear(&causes.titles);
    free(causes.items);
    cJSON_Delete(usual);
}

cJSON *explain_workload(const struct options *options, const struct loaded_job *loaded,
                        struct buf *text, struct err *err)
{
    struct parts parts;
    cJSON *json = NULL;
    if (parts_init(&parts, loaded, err) && explain_parts(options, &parts, err)) {
        write_text(text, loaded->job, &parts);
        json = cJSON_CreateObject();
        json_set_string(json, "name", loaded->job->name);
        cJSON *all = json_set(json, "workload", cJSON_CreateArray());
        for (size_t i = 0; i < parts.count; i++)
            cJSON_AddItemToArray(all, json_copy(parts.items[i].answer));
    }
    parts_clear(&parts);
    return json;
}
