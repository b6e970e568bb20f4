#include "client/explain/explain.h"

#include <string.h>

#include "client/explain/explanation.h"
#include "client/explain/workload.h"
#include "client/print.h"
#include "client/repro/sanitize.h"
#include "client/request.h"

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

static void write_outvote(struct buf *out, const cJSON *outvoted)
{
    buf_printf(out,
               "The reference is outvoted, so these failures may be its fault: %lld configs, "
               "such as ",
               count_of(outvoted, "votes"));
    format_config(out, json_get(outvoted, "config"));
    buf_puts(out, ", agree on other outputs. Name a config that is right as the \"default\"\n");
}

static void write_group(struct buf *out, const cJSON *group, bool advises)
{
    const char *detail = json_string(group, "detail", "");
    write_headline(out, group);
    buf_puts(out, "  for example: ");
    format_config(out, json_get(group, "config"));
    buf_puts(out, "\n");
    if (*detail)
        buf_printf(out, "               %.*s\n", (int)strcspn(detail, "\n"), detail);
    if (count_of(group, "messages"))
        buf_printf(out, "               (one of %lld rare messages)\n",
                   count_of(group, "messages"));
    if (advises && json_get(group, "constraint"))
        write_constraint(out, group);
}

static void write_explanation(struct buf *out, const cJSON *json)
{
    long long tried = count_of(json, "tried"), failed = tried - count_of(json, "worked");
    bool running = strcmp(json_string(json, "state", ""), "running") == 0;
    const cJSON *item;
    buf_printf(out, "%s: %lld of %lld configs failed%s\n", json_string(json, "name", ""), failed,
               tried, running ? " so far" : "");
    if (json_string(json, "miss", NULL))
        buf_printf(out, "It was tuned anew because %s\n", json_string(json, "miss", ""));
    if (json_get(json, "outvoted"))
        write_outvote(out, json_get(json, "outvoted"));
    cJSON_ArrayForEach (item, json_get(json, "groups"))
        write_group(out, item, !json_get(json, "outvoted"));
    cJSON_ArrayForEach (item, json_get(json, "inert"))
        buf_printf(out, "%s%s never changed the binary or the launch, in %lld comparison%s\n",
                   item == json_get(json, "inert")->child ? "\n" : "",
                   json_string(item, "name", ""), count_of(item, "comparisons"),
                   count_of(item, "comparisons") == 1 ? "" : "s");
}

int command_explain(const struct options *options)
{
    struct results results = {0};
    struct err err;
    if (options->value[OPTION_SANITIZE])
        return sanitize_config(options);
    bool ok = options->value[OPTION_CONFIG] ? err_set(&err, ERR_INPUT, "--config is for --sanitize")
                                            : results_fetch(options, &results, &err);
    cJSON *json = ok ? explanation_new(results.job, results.json) : NULL;
    struct buf text = {0};
    if (ok)
        write_explanation(&text, json);
    else if (results.loaded && results.loaded->job->workload)
        json = explain_workload(options, results.loaded, &text, &err);
    int status = json ? print_result(options, json, &text) : print_error(options, &err, NULL);
    cJSON_Delete(json);
    results_clear(&results);
    return status;
}
