#include "client/summary.h"

#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/print.h"
#include "client/workload/summary.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"

enum {
    LABEL_COLUMNS = 13,
    WINNER_LINES = 10,
    MAX_TIES_SHOWN = 3,
    MAX_CAUSES_SHOWN = 4, /* of one outcome */
    MAX_DETAIL_BYTES = 300
};

void summary_start_row(struct buf *out, const char *label)
{
    buf_printf(out, "\n  %-10s ", label);
}

static bool has_match(const cJSON *answer, const char *match)
{
    return strcmp(json_string(answer, "match", ""), match) == 0;
}

static const cJSON *config_of(const cJSON *answer, const char *member)
{
    return json_get(json_get(answer, member), "config");
}

void summary_note_default(cJSON *answer, const struct job *job)
{
    if (cJSON_IsObject(answer) && job->default_config)
        json_set(answer, "default_config", config_to_json(job, job->default_config));
}

const cJSON *summary_default(const cJSON *answer)
{
    const cJSON *measured = config_of(answer, "default");
    return measured ? measured : json_get(answer, "default_config");
}

/* Any config but the winner gets one line. */
static void write_config(struct buf *out, const cJSON *answer, const cJSON *config,
                         const char *tail)
{
    brief_write(
        out, config,
        (struct brief){summary_default(answer), config_of(answer, "best"), "the winner", 1, tail});
}

static void write_winner(struct buf *out, const cJSON *answer)
{
    const cJSON *config = config_of(answer, "best");
    bool measured = !has_match(answer, "default");
    struct brief brief = {.usual = measured ? summary_default(answer) : NULL,
                          .lines = WINNER_LINES};
    summary_start_row(out, measured ? "winner" : "default");
    if (!json_get(answer, "best")) {
        buf_puts(out, "none");
    } else if (brief_write(out, config, brief)) {
        char *remark = xasprintf(" (--json has all %d values)", cJSON_GetArraySize(config));
        brief_remark(out, remark, LABEL_COLUMNS);
        free(remark);
    }
}

void summary_write_name(struct buf *out, const cJSON *answer)
{
    const cJSON *problem = json_get(answer, "problem");
    buf_puts(out, json_string(answer, "name", ""));
    if (problem && problem->child) {
        buf_puts(out, " (");
        format_config(out, problem);
        buf_puts(out, ")");
    }
}

static void write_title(struct buf *out, const cJSON *answer)
{
    const char *device = json_string(json_get(answer, "device"), "name", NULL);
    summary_write_name(out, answer);
    if (device)
        buf_printf(out, " on %s", device);
    if (json_get(answer, "lock"))
        buf_printf(out, ", from %s", json_string(answer, "lock", ""));
    else if (json_flag(answer, "cached"))
        buf_puts(out, ", from the store");
}

static void write_time(struct buf *out, const cJSON *answer)
{
    const cJSON *best = json_get(answer, "best");
    if (!json_get(best, "time_ms"))
        return;
    summary_start_row(out, "time");
    buf_puts(out, format_time_ms(json_number(best, "time_ms", 0)).text);
    if (json_number(best, "spread_ms", 0) > 0)
        buf_printf(out, " (spread %s)", format_time_ms(json_number(best, "spread_ms", 0)).text);
    if (has_match(answer, "nearest")) {
        buf_puts(out, " at ");
        format_config(out, json_get(answer, "tuned_problem"));
        buf_puts(out, "; not measured at this size");
    }
}

static void write_speedup(struct buf *out, const cJSON *answer)
{
    const cJSON *usual = json_get(answer, "default"), *config = json_get(usual, "config");
    const char *outcome = json_string(usual, "outcome", "ok");
    if (!config || has_match(answer, "nearest"))
        return;
    summary_start_row(out, "speed-up");
    if (json_equal(config, config_of(answer, "best"))) {
        buf_puts(out, "none: the default is the winner");
        return;
    }
    struct buf values = {0};
    if (!brief_is_wide(config))
        format_config(&values, config);
    if (json_number(answer, "speedup", 0) == 1)
        buf_puts(out, "none: the default ties with the winner");
    else if (json_get(answer, "speedup"))
        buf_printf(out, "%.2fx over the default (%s%s%s)", json_number(answer, "speedup", 0),
                   buf_text(&values), values.len ? ", " : "",
                   format_time_ms(json_number(usual, "time_ms", 0)).text);
    else if (values.len)
        buf_printf(out, "unknown: the default (%s) ended as %s", values.data, outcome);
    else
        buf_printf(out, "unknown: the default ended as %s", outcome);
    buf_clear(&values);
}

static void write_ties(struct buf *out, const cJSON *answer)
{
    const cJSON *ties = json_get(answer, "ties"), *tie;
    int shown = 0;
    cJSON_ArrayForEach (tie, ties) {
        summary_start_row(out, shown ? "" : "ties with");
        if (shown++ == MAX_TIES_SHOWN) {
            buf_printf(out, "and %d more", cJSON_GetArraySize(ties) - MAX_TIES_SHOWN);
            break;
        }
        char *time = xasprintf(" (%s)", format_time_ms(json_number(tie, "time_ms", 0)).text);
        brief_write(out, json_get(tie, "config"),
                    (struct brief){NULL, config_of(answer, "best"), "the winner", 1, time});
        free(time);
    }
}

void summary_write_stop(struct buf *out, const cJSON *answer)
{
    if (strcmp(json_string(answer, "stopped_by", ""), "patience") == 0)
        buf_printf(out, "; stopped after %.0f in a row without a gain",
                   json_number(answer, "patience", 0));
}

static void write_counts(struct buf *out, const cJSON *answer)
{
    const cJSON *counts = json_get(answer, "counts"), *count;
    double tried = json_number(answer, "tried", 0);
    if (!counts || tried == 0)
        return;
    summary_start_row(out, "tried");
    buf_printf(out, "%s in %s: %.0f ok", format_count(tried, "config").text,
               format_duration(json_number(answer, "seconds", 0)).text,
               json_number(counts, "ok", 0));
    summary_write_stop(out, answer);
    const char *label = "failed";
    cJSON_ArrayForEach (count, counts) {
        if (!count->string || strcmp(count->string, "ok") == 0 || count->valuedouble == 0)
            continue;
        summary_start_row(out, label);
        buf_printf(out, "%.0f %s", count->valuedouble, count->string);
        label = "";
    }
}

static void write_reference_timing(struct buf *out, const cJSON *timing)
{
    double speedup = json_number(timing, "speedup", 0);
    buf_printf(out, "%s: %s", json_string(timing, "launcher", ""),
               format_time_ms(json_number(timing, "time_ms", 0)).text);
    if (speedup >= 1.005)
        buf_printf(out, "; the winner is %.2fx as fast", speedup);
    else if (speedup > 0)
        buf_printf(out, "; the winner reaches %.0f%% of its speed", 100 * speedup);
}

static void write_reference(struct buf *out, const cJSON *answer)
{
    const cJSON *reference = json_get(answer, "reference");
    const char *kind = json_string(reference, "kind", NULL);
    if (!kind)
        return;
    summary_start_row(out, "reference");
    if (strcmp(kind, "none") == 0 && json_get(reference, "checker"))
        buf_puts(out, "none");
    else if (strcmp(kind, "none") == 0)
        buf_puts(out, "none: isotune compared no outputs");
    else if (json_get(answer, "reference_timing") && !has_match(answer, "nearest"))
        write_reference_timing(out, json_get(answer, "reference_timing"));
    else if (strcmp(kind, "kernel") == 0)
        buf_puts(out, "the reference kernel");
    else if (strcmp(kind, "files") == 0)
        buf_puts(out, "the reference files");
    else
        write_config(out, answer, json_get(reference, "config"),
                     strcmp(kind, "first") == 0 ? " (the first config that ran)" : NULL);
    if (json_get(reference, "checker"))
        buf_printf(out, "; %s() decides", json_string(reference, "checker", ""));
}

static void write_search(struct buf *out, const cJSON *answer)
{
    if (!json_get(answer, "seed"))
        return;
    char *seed = json_print(json_get(answer, "seed"), JSON_COMPACT);
    summary_start_row(out, "search");
    buf_printf(out, "%s, seed %s, %s cache%s; job %.12s", json_string(answer, "strategy", "auto"),
               seed, json_string(answer, "timing", "cold"),
               json_get(answer, "load") ? ", steady load" : "", json_string(answer, "job", ""));
    if (!json_flag(answer, "complete"))
        buf_puts(out, " (not finished)");
    free(seed);
}

void summary_write(struct buf *out, const cJSON *answer)
{
    if (json_flag(answer, "detached")) {
        buf_printf(out, "%s: tuning in the background as job %.12s\n",
                   json_string(answer, "name", ""), json_string(answer, "job", ""));
        return;
    }
    write_title(out, answer);
    if (json_get(answer, "workload") || json_get(answer, "runs")) {
        workload_summary_write(out, answer);
        buf_puts(out, "\n");
        return;
    }
    write_winner(out, answer);
    write_time(out, answer);
    write_speedup(out, answer);
    write_ties(out, answer);
    write_counts(out, answer);
    write_reference(out, answer);
    write_search(out, answer);
    if (json_get(answer, "miss") && !json_flag(answer, "cached") && !has_match(answer, "default")) {
        summary_start_row(out, "retuned");
        buf_puts(out, json_string(answer, "miss", ""));
    }
    buf_puts(out, "\n");
}

static void write_cause(struct buf *out, const cJSON *answer, const cJSON *group)
{
    const char *detail = json_string(group, "detail", "");
    const cJSON *config = json_get(group, "config");
    int length = (int)text_cut(detail, strcspn(detail, "\n"), MAX_DETAIL_BYTES);
    buf_printf(out, "  %4.0f %s, such as ", json_number(group, "count", 0),
               json_string(group, "outcome", ""));
    write_config(out, answer, config, NULL);
    if (length)
        buf_printf(out, "%s%.*s", brief_is_wide(config) ? "\n       " : ": ", length, detail);
    buf_puts(out, "\n");
}

static void write_failures(struct buf *out, const cJSON *answer)
{
    const cJSON *count, *group;
    workload_summary_write_failure(out, answer);
    cJSON_ArrayForEach (count, json_get(answer, "counts")) {
        if (!count->string || strcmp(count->string, "ok") == 0)
            continue;
        double left = count->valuedouble;
        int shown = 0;
        cJSON_ArrayForEach (group, json_get(answer, "failures")) {
            if (strcmp(json_string(group, "outcome", ""), count->string) != 0 ||
                shown++ >= MAX_CAUSES_SHOWN)
                continue;
            write_cause(out, answer, group);
            left -= json_number(group, "count", 0);
        }
        if (left > 0)
            buf_printf(out, "  %4.0f %s%s; isotune results lists them\n", left, count->string,
                       shown ? " with other messages" : "");
    }
}

static void warn(const cJSON *answer)
{
    const char *name = json_string(answer, "name", "");
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(answer, "warnings")) {
        if (cJSON_IsString(warning))
            print_note("warning: %s: %s", name, warning->valuestring);
    }
    if (json_flag(answer, "suspect"))
        print_note("warning: %s: the timings are suspect; tune --force measures afresh", name);
    if (json_flag(answer, "cached") && (json_get(answer, "best") || json_get(answer, "loss")) &&
        !json_flag(answer, "complete"))
        print_note("warning: %s: the search is not finished; tune continues it", name);
    if (json_get(answer, "workload")) {
        workload_summary_warn(answer);
        return;
    }
    if (has_match(answer, "default"))
        print_note("warning: %s: using the default config, not measured: %s", name,
                   json_string(answer, "miss", ""));
    if (has_match(answer, "nearest")) {
        struct buf problem = {0};
        format_config(&problem, json_get(answer, "tuned_problem"));
        print_note("warning: %s: not measured at this size; this is the winner at %s", name,
                   buf_text(&problem));
        buf_clear(&problem);
    }
}

void summary_print(const struct options *options, const cJSON *answer)
{
    if (!options->value[OPTION_JSON]) {
        struct buf text = {0};
        summary_write(&text, answer);
        print_result(options, NULL, &text);
        (void)fflush(stdout);
    }
    warn(answer);
}

int summary_print_error(const struct options *options, const struct err *err, const cJSON *data)
{
    const cJSON *answer = err->code == ERR_NO_CONFIG ? data : NULL;
    int status = print_error(options, err, answer);
    struct buf causes = {0};
    write_failures(&causes, answer);
    print_text(stderr, "%s", buf_text(&causes));
    buf_clear(&causes);
    return status;
}
