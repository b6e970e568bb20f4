#include "client/workload/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/print.h"
#include "client/summary.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"

enum {
    CONFIG_LINES = 6, /* which wide configs share */
    MAX_LABEL_COLUMNS = 60
};

/* The most rows of each kind. Wide configs get fewer, so that all fits on 24 lines. */
static const struct limits {
    int configs, sizes;
    size_t problems;
    size_t costliest; /* of a longer workload */
} NARROW = {16, 10, 32, 12}, WIDE = {CONFIG_LINES, 2, 7, 6};

/* A distinct problem. */
struct row {
    const cJSON *entry;
    char *label;
    double weight; /* with that of its repeats */
    size_t place;
};

struct table {
    struct row *rows;
    size_t count;
    cJSON *common; /* the constants that all problems share */
};

static cJSON *common_constants(const cJSON *entries)
{
    cJSON *common = cJSON_CreateObject();
    const cJSON *constant, *entry;
    cJSON_ArrayForEach (constant, json_get(cJSON_GetArrayItem(entries, 0), "problem")) {
        for (entry = entries->child; entry; entry = entry->next) {
            if (!json_equal(constant, json_get(json_get(entry, "problem"), constant->string)))
                break;
        }
        if (!entry && constant->string)
            json_set(common, constant->string, json_copy(constant));
    }
    return common;
}

/* What tells it from the others; the only problem is given whole. */
static char *label_of(const cJSON *problem, const cJSON *common)
{
    cJSON *own = json_copy(problem);
    const cJSON *constant;
    struct buf label = {0};
    cJSON_ArrayForEach (constant, common)
        cJSON_DeleteItemFromObjectCaseSensitive(own, constant->string);
    format_config(&label, own && own->child ? own : problem);
    cJSON_Delete(own);
    return buf_take(&label);
}

static void table_init(struct table *table, const cJSON *answer)
{
    const cJSON *entries = json_get(answer, "workload"), *entry;
    struct numbering labels = {0};
    *table =
        (struct table){.rows = xcalloc((size_t)cJSON_GetArraySize(entries) + 1, sizeof(struct row)),
                       .common = common_constants(entries)};
    cJSON_ArrayForEach (entry, entries) {
        char *label = label_of(json_get(entry, "problem"), table->common);
        size_t i;
        if (numbering_add(&labels, label, &i))
            table->rows[table->count++] = (struct row){entry, label, 0, i};
        else
            free(label);
        table->rows[i].weight += json_number(entry, "weight", 1);
    }
    numbering_clear(&labels);
}

static void table_clear(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->rows[i].label);
    free(table->rows);
    cJSON_Delete(table->common);
}

static double loss_of(const struct row *row)
{
    double time = json_number(row->entry, "time_ms", 0),
           best = json_number(row->entry, "best_time_ms", 0);
    return time > 0 && best > 0 ? time / best - 1 : 0;
}

static int compare_costs(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    double more = b->weight * log1p(loss_of(b)) - a->weight * log1p(loss_of(a));
    if (more == 0)
        more = b->weight - a->weight;
    return more != 0 ? (more > 0) - (more < 0) : (a->place > b->place) - (a->place < b->place);
}

static void write_configs(struct buf *out, const cJSON *answer, const struct limits *limits)
{
    const cJSON *configs = json_get(answer, "configs"), *config;
    int index = 0, count = cJSON_GetArraySize(configs);
    cJSON_ArrayForEach (config, configs) {
        summary_start_row(out, index ? "" : "configs");
        if (index == limits->configs) {
            buf_printf(out, "and %d more; --json has all", count - index);
            break;
        }
        buf_printf(out, "#%-2d ", index);
        brief_write(out, config,
                    (struct brief){summary_default(answer), index ? configs->child : NULL, "#0",
                                   count < CONFIG_LINES ? CONFIG_LINES / count : 1, NULL});
        index++;
    }
}

static void write_problem(struct buf *out, const struct row *row, const cJSON *configs, int width)
{
    const char *match = json_string(row->entry, "match", "exact");
    int index = 0;
    for (const cJSON *config = cJSON_GetArrayItem(configs, 0);
         config && !json_equal(config, json_get(row->entry, "config")); config = config->next)
        index++;
    buf_printf(out, "\n    %-*s  %7.6g  #%-5d", width, row->label, row->weight, index);
    if (strcmp(match, "exact") != 0) {
        buf_printf(out, "  not measured: the %s", match);
        return;
    }
    buf_printf(out, "  %8s", format_time_ms(json_number(row->entry, "time_ms", 0)).text);
    if (loss_of(row) > 0)
        buf_printf(out, "  %5.1f%%", 100 * loss_of(row));
}

static void write_problems(struct buf *out, struct table *table, const cJSON *configs,
                           const struct limits *limits)
{
    size_t shown = table->count > limits->problems ? limits->costliest : table->count;
    size_t width = strlen("problem");
    summary_start_row(out, "problems");
    buf_printf(out, "%zu", table->count);
    if (table->count > 1 && table->common->child) {
        buf_puts(out, ", all with ");
        format_config(out, table->common);
    }
    if (shown < table->count) {
        buf_printf(out, "; these %zu weigh most,", shown);
        brief_remark(out, " and --json has all", strlen("  problems   "));
        qsort(table->rows, table->count, sizeof *table->rows, compare_costs);
    }
    for (size_t i = 0; i < shown; i++) {
        size_t length = strlen(table->rows[i].label);
        width = length > width && length <= MAX_LABEL_COLUMNS ? length : width;
    }
    buf_printf(out, "\n    %-*s   weight  config      time    loss", (int)width, "problem");
    for (size_t i = 0; i < shown; i++)
        write_problem(out, &table->rows[i], configs, (int)width);
}

/* The sizes up to a limit, and past it only the chosen one and the last. */
static void write_sizes(struct buf *out, const cJSON *answer, const struct limits *limits)
{
    const cJSON *sizes = json_get(answer, "losses"), *size;
    int64_t chosen = cJSON_GetArraySize(json_get(answer, "configs"));
    int shown = 0;
    if (cJSON_GetArraySize(sizes) < 2)
        return;
    cJSON_ArrayForEach (size, sizes) {
        int64_t count = json_integer(size, "configs", 0);
        if (shown >= limits->sizes && count != chosen && size->next)
            continue;
        summary_start_row(out, shown++ ? "" : "by size");
        buf_printf(out, "%-12s", format_count((double)count, "config").text);
        if (json_get(size, "loss"))
            buf_printf(out, "%5.1f%%", 100 * json_number(size, "loss", 0));
        else
            buf_puts(out, "cannot serve every problem");
        buf_puts(out, count == chosen ? "  (chosen)" : "");
    }
}

static void write_loss(struct buf *out, const cJSON *answer)
{
    if (!json_get(answer, "loss"))
        return;
    summary_start_row(out, "loss");
    buf_printf(out, "%.1f%% against each problem's own best, with %s",
               100 * json_number(answer, "loss", 0),
               format_count(cJSON_GetArraySize(json_get(answer, "configs")), "config").text);
    if (cJSON_IsFalse(json_get(answer, "proven")))
        buf_puts(out, "; not every set was compared");
}

static void write_effort(struct buf *out, const cJSON *answer)
{
    if (json_number(answer, "tried", 0) == 0)
        return;
    summary_start_row(out, "tried");
    buf_printf(out, "%s, %s in %s", format_count(json_number(answer, "tried", 0), "config").text,
               format_count(json_number(answer, "runs", 0), "run").text,
               format_duration(json_number(answer, "seconds", 0)).text);
    summary_write_stop(out, answer);
    if (!json_flag(answer, "complete"))
        buf_puts(out, " (not finished)");
}

void workload_summary_write(struct buf *out, const cJSON *answer)
{
    if (!json_get(answer, "workload")) { /* a shard, which chooses nothing */
        write_effort(out, answer);
        return;
    }
    const cJSON *configs = json_get(answer, "configs");
    const struct limits *limits = brief_is_wide(cJSON_GetArrayItem(configs, 0)) ? &WIDE : &NARROW;
    struct table table;
    table_init(&table, answer);
    write_configs(out, answer, limits);
    write_problems(out, &table, configs, limits);
    write_loss(out, answer);
    write_sizes(out, answer, limits);
    write_effort(out, answer);
    table_clear(&table);
}

void workload_summary_write_failure(struct buf *out, const cJSON *answer)
{
    const cJSON *size;
    if (!json_get(answer, "uncovered"))
        return;
    cJSON_ArrayForEach (size, json_get(answer, "losses")) {
        if (json_get(size, "loss")) {
            buf_printf(out,
                       "  --max-configs %.0f would serve every problem, with a loss of %.1f%%\n",
                       json_number(size, "configs", 0), 100 * json_number(size, "loss", 0));
            break;
        }
    }
    buf_puts(out, "  isotune explain says why configs failed at each problem\n");
}

void workload_summary_warn(const cJSON *answer)
{
    const char *name = json_string(answer, "name", ""), *miss = NULL;
    struct table table;
    size_t defaults = 0, nearest = 0;
    table_init(&table, answer);
    for (size_t i = 0; i < table.count; i++) {
        const char *match = json_string(table.rows[i].entry, "match", "");
        defaults += strcmp(match, "default") == 0;
        nearest += strcmp(match, "nearest") == 0;
        miss = miss ? miss : json_string(table.rows[i].entry, "miss", NULL);
    }
    if (defaults)
        print_note(
            "warning: %s: using the default config, not measured, for %zu of %zu problems: %s",
            name, defaults, table.count, miss ? miss : "");
    if (nearest)
        print_note("warning: %s: using the nearest problem's config, not measured, for %zu of %zu "
                   "problems",
                   name, nearest, table.count);
    int count = cJSON_GetArraySize(json_get(answer, "configs"));
    if (count > json_number(answer, "max_configs", INFINITY))
        print_note("warning: %s: that makes %d configs, more than max_configs", name, count);
    table_clear(&table);
}
