#include "client/explain/explain.h"

#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/explain/explanation.h"
#include "client/explain/importance.h"
#include "client/explain/workload.h"
#include "client/print.h"
#include "client/repro/sanitize.h"
#include "client/request.h"
#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    MAX_INERT_LINES = 4
};

static const double LEAST_SHARE_SHOWN = 0.01;

static long long count_of(const cJSON *json, const char *key)
{
    return json_integer(json, key, 0);
}

static void write_headline(struct buf *out, const cJSON *group)
{
    long long count = count_of(group, "count"), others = count_of(group, "others");
    const char *rule = json_string(group, "rule", NULL);
    buf_printf(out, "\n%s: ", json_string(group, "outcome", ""));
    if (rule)
        buf_printf(out, "%lld of %lld with %s; %lld of %lld others\n", count_of(group, "matched"),
                   count, rule, count_of(group, "others_matched"), others);
    else if (others)
        buf_printf(out, "%lld, which no simple rule tells from the %lld others\n", count, others);
    else
        buf_printf(out, "all %lld, so no parameter is to blame\n", count);
}

static void write_constraint(struct buf *out, const cJSON *group)
{
    long long missed = count_of(group, "count") - count_of(group, "matched");
    long long strays = count_of(group, "others_matched");
    buf_puts(out, "  constraint:  ");
    json_write(out, json_get(group, "constraint"), JSON_COMPACT);
    buf_puts(out, "\n");
    if (missed)
        buf_printf(out, "               it lets %lld of these failures through\n", missed);
    if (strays)
        buf_printf(out, "               it also excludes %lld of the others%s\n", strays,
                   json_flag(group, "excludes_winner") ? ", the winner among them" : "");
}

static void write_outvote(struct buf *out, const cJSON *outvoted, struct brief brief)
{
    buf_printf(out,
               "The reference is outvoted, so these failures may be its fault: %lld configs, "
               "such as ",
               count_of(outvoted, "votes"));
    brief_write(out, json_get(outvoted, "config"), brief);
    buf_puts(out, ", agree on other outputs. Name a config that is right as the \"default\"\n");
}

static void write_group(struct buf *out, const cJSON *group, bool advises, struct brief brief)
{
    const char *detail = json_string(group, "detail", "");
    write_headline(out, group);
    buf_puts(out, "  for example: ");
    brief_write(out, json_get(group, "config"), brief);
    buf_puts(out, "\n");
    if (*detail)
        buf_printf(out, "               %.*s\n", (int)strcspn(detail, "\n"), detail);
    if (count_of(group, "messages"))
        buf_printf(out, "               (one of %lld rare messages)\n",
                   count_of(group, "messages"));
    if (advises && json_get(group, "constraint"))
        write_constraint(out, group);
}

/* A line for each, unless there are many. */
static void write_inert(struct buf *out, const cJSON *inert)
{
    int count = cJSON_GetArraySize(inert);
    const cJSON *item;
    buf_puts(out, count ? "\n" : "");
    if (count > MAX_INERT_LINES)
        buf_printf(out, "%d parameters never changed the binary or the launch:", count);
    cJSON_ArrayForEach (item, inert) {
        const char *name = json_string(item, "name", "");
        if (count <= MAX_INERT_LINES) {
            buf_printf(out, "%s never changed the binary or the launch, in %s\n", name,
                       format_count(json_number(item, "comparisons", 0), "comparison").text);
            continue;
        }
        char *remark = xasprintf(" %s%s", name, item->next ? "," : "");
        brief_remark(out, remark, 2);
        buf_puts(out, item->next ? "" : "\n");
        free(remark);
    }
}

static void write_importance(struct buf *out, const cJSON *importance)
{
    const cJSON *ranking = json_get(importance, "parameters"), *entry;
    long long results = count_of(importance, "results");
    double predicted = 100 * json_number(importance, "predicted", 0);
    int minor = 0;
    if (results < IMPORTANCE_MIN_RESULTS)
        buf_printf(out, "\nRanking the parameters takes %d configs that work, and there %s %lld\n",
                   IMPORTANCE_MIN_RESULTS, results == 1 ? "is" : "are", results);
    else if (!ranking->child)
        buf_printf(out,
                   "\nThe parameters are not ranked: a model of %lld results predicts only %.0f%% "
                   "of the variance in speed\n",
                   results, predicted);
    else
        buf_printf(out,
                   "\nWhat matters, by a model of %lld results that predicts %.0f%% of the "
                   "variance in speed:\n",
                   results, predicted);
    cJSON_ArrayForEach (entry, ranking) {
        double share = json_number(entry, "share", 0);
        if (share >= LEAST_SHARE_SHOWN)
            buf_printf(out, "  %3.0f%%  %s\n", 100 * share, json_string(entry, "name", ""));
        else
            minor++;
    }
    if (minor)
        buf_printf(out, "   <1%%  %s\n", format_count(minor, "other").text);
}

static void write_explanation(struct buf *out, const cJSON *json, const struct results *results)
{
    const struct job *job = results->job;
    cJSON *usual = job->default_config ? config_to_json(job, job->default_config) : NULL;
    struct brief brief = {usual, usual ? NULL : json_get(json_get(results->json, "best"), "config"),
                          "the winner", 2, NULL};
    long long tried = count_of(json, "tried"), failed = tried - count_of(json, "worked");
    bool running = strcmp(json_string(json, "state", ""), "running") == 0;
    const cJSON *item;
    buf_printf(out, "%s: %lld of %lld configs failed%s\n", json_string(json, "name", ""), failed,
               tried, running ? " so far" : "");
    if (json_string(json, "miss", NULL))
        buf_printf(out, "It was tuned anew because %s\n", json_string(json, "miss", ""));
    if (json_get(json, "outvoted"))
        write_outvote(out, json_get(json, "outvoted"), brief);
    cJSON_ArrayForEach (item, json_get(json, "groups"))
        write_group(out, item, !json_get(json, "outvoted"), brief);
    write_inert(out, json_get(json, "inert"));
    if (json_get(json, "importance"))
        write_importance(out, json_get(json, "importance"));
    cJSON_Delete(usual);
}

int command_explain(const struct options *options)
{
    struct results results = {0};
    struct err err;
    if (options->value[OPTION_SANITIZE])
        return sanitize_config(options);
    if (options->value[OPTION_CONFIG]) {
        err_set(&err, ERR_INPUT, "--config is for --sanitize");
        return print_error(options, &err, NULL);
    }
    bool ok = results_fetch(options, &results, &err);
    cJSON *json = ok ? explanation_new(results.job, results.json) : NULL;
    struct buf text = {0};
    if (ok) {
        json_set(json, "importance", importance_new(results.job, results.json));
        write_explanation(&text, json, &results);
    } else if (results.loaded && results.loaded->job->workload) {
        json = explain_workload(options, results.loaded, &text, &err);
    }
    int status = json ? print_result(options, json, &text) : print_error(options, &err, NULL);
    cJSON_Delete(json);
    results_clear(&results);
    return status;
}
