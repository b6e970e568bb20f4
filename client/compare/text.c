/* A comparison for the terminal. */
#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/compare/comparison.h"
#include "client/print.h"
#include "common/base/mem.h"
#include "common/base/string_list.h"
#include "common/base/text.h"

enum {
    GAP = 2
};

static size_t width_of(const char *text)
{
    return text_count(text, strlen(text));
}

static size_t column_width(const struct string_list *cells)
{
    size_t width = 0;
    for (size_t i = 0; i < cells->count; i++)
        width = width_of(cells->items[i]) > width ? width_of(cells->items[i]) : width;
    return width;
}

static void add_head(struct string_list *cells, const cJSON *column)
{
    int64_t winner = json_integer(column, "winner", -1);
    string_list_add(cells, json_string(column, "label", ""));
    if (winner < 0) {
        string_list_add(cells, "none");
        string_list_add(cells, "-");
        return;
    }
    string_list_printf(cells, "#%lld%s", (long long)winner,
                       json_flag(column, "provisional") ? " so far" : "");
    string_list_add(cells, format_time_ms(json_number(column, "time_ms", 0)).text);
}

static void add_result(struct string_list *cells, const cJSON *result, bool is_winner)
{
    if (is_winner)
        string_list_add(cells, "wins");
    else if (json_get(result, "slowdown"))
        string_list_printf(cells, "%.2fx", json_number(result, "slowdown", 0));
    else
        string_list_add(cells, json_string(result, "outcome", "not run"));
}

/* The rows' titles, and then the cells of each column. */
static struct string_list *make_table(const cJSON *comparison, size_t count)
{
    struct string_list *table = xcalloc(count + 1, sizeof *table), *cells = table;
    const cJSON *columns = json_get(comparison, "columns"), *column, *winner, *result;
    int64_t number = 0;
    string_list_add(table, "");
    string_list_add(table, "winner");
    string_list_add(table, "time");
    cJSON_ArrayForEach (column, columns)
        add_head(++cells, column);
    cJSON_ArrayForEach (winner, json_get(comparison, "winners")) {
        string_list_printf(table, "#%lld", (long long)number);
        cells = table;
        column = columns->child;
        cJSON_ArrayForEach (result, json_get(winner, "results")) {
            add_result(++cells, result, json_integer(column, "winner", -1) == number);
            column = column->next;
        }
        number++;
    }
    return table;
}

static void write_block(struct buf *out, const struct string_list *table, const size_t *widths,
                        size_t first, size_t end)
{
    buf_puts(out, "\n");
    for (size_t row = 0; row < table->count; row++) {
        buf_printf(out, "%-*s", (int)widths[0], table->items[row]);
        for (size_t i = first; i < end; i++) {
            const char *cell = table[i].items[row];
            buf_printf(out, "%*s%s", (int)(GAP + widths[i] - width_of(cell)), "", cell);
        }
        buf_puts(out, "\n");
    }
}

static void write_table(struct buf *out, const cJSON *comparison, size_t width)
{
    size_t count = (size_t)cJSON_GetArraySize(json_get(comparison, "columns"));
    struct string_list *table = make_table(comparison, count);
    size_t *widths = xcalloc(count + 1, sizeof *widths);
    for (size_t i = 0; i <= count; i++)
        widths[i] = column_width(&table[i]);
    for (size_t first = 1, end = 1; first <= count; first = end) {
        size_t used = widths[0];
        while (end <= count && (end == first || used + GAP + widths[end] <= width))
            used += GAP + widths[end++];
        write_block(out, table, widths, first, end);
    }
    for (size_t i = 0; i <= count; i++)
        string_list_clear(&table[i]);
    free(table);
    free(widths);
}

static void write_title(struct buf *out, const cJSON *comparison)
{
    const cJSON *problem = json_get(comparison, "problem");
    buf_printf(out, "%s by %s", json_string(comparison, "name", ""),
               json_string(comparison, "by", ""));
    if (problem && problem->child) {
        buf_puts(out, ", at ");
        format_config(out, problem);
    }
    if (json_get(comparison, "device"))
        buf_printf(out, ", on %s", json_string(comparison, "device", ""));
    if (json_get(comparison, "job_hash"))
        buf_printf(out, ", version %.8s", json_string(comparison, "job_hash", ""));
    buf_puts(out, "\n");
}

void comparison_write_text(struct buf *out, const cJSON *comparison, size_t width)
{
    const cJSON *item;
    int number = 0;
    write_title(out, comparison);
    write_table(out, comparison, width);
    buf_puts(out, "\n");
    cJSON_ArrayForEach (item, json_get(comparison, "winners")) {
        const cJSON *first =
            number ? json_get(json_get(comparison, "winners")->child, "config") : NULL;
        buf_printf(out, "#%-2d ", number++);
        brief_write(out, json_get(item, "config"),
                    (struct brief){NULL, first, "#0", first ? 2 : 10, NULL});
        buf_puts(out, "\n");
    }
    if (cJSON_GetArraySize(json_get(comparison, "columns")) == 1)
        buf_printf(out, "No other %s has results to set beside this one.\n",
                   json_string(comparison, "by", ""));
    cJSON_ArrayForEach (item, json_get(comparison, "others"))
        buf_printf(out, "--by %s compares %s.\n", item->string,
                   format_count(item->valuedouble, item->string).text);
}
