#include "client/report/grid_data.h"

#include "client/report/page_data.h"

enum {
    MAX_DETAIL_BYTES = 2 << 20 /* of all cells together */
};

/* Takes `json`. */
static void write_as_text(struct buf *out, cJSON *json)
{
    page_data_make_text(json);
    json_write(out, json, JSON_COMPACT);
    cJSON_Delete(json);
}

static cJSON *copy_without(const cJSON *object, const char *const *names)
{
    cJSON *copy = json_copy(object);
    for (; *names; names++)
        cJSON_DeleteItemFromObjectCaseSensitive(copy, *names);
    return copy;
}

static void write_cell(struct buf *out, const struct grid_cell *cell, size_t *detail_bytes)
{
    if (cell->outcome == OUTCOME_OK) {
        buf_printf(out, "[%zu,%.5g]", cell->config, cell->time_ms);
        return;
    }
    buf_printf(out, "[%zu,\"%s\"", cell->config, outcome_name(cell->outcome));
    if (cell->detail && *detail_bytes < MAX_DETAIL_BYTES) {
        size_t before = out->len;
        buf_puts(out, ",");
        write_as_text(out, cJSON_CreateString(cell->detail));
        *detail_bytes += out->len - before;
    }
    buf_puts(out, "]");
}

static void write_column(struct buf *out, const struct grid_column *column, size_t *detail_bytes)
{
    cJSON *about = copy_without(column->about, (const char *[]){"config", "best_config", NULL});
    if (column->chosen != GRID_NO_CONFIG)
        json_set_integer(about, "chosen", (int64_t)column->chosen);
    buf_puts(out, "{\"about\":");
    write_as_text(out, about);
    buf_puts(out, ",\"cells\":[");
    for (size_t i = 0; i < column->count; i++) {
        buf_puts(out, i ? "," : "");
        write_cell(out, &column->cells[i], detail_bytes);
    }
    buf_puts(out, "]}");
}

void grid_data_write(struct buf *out, const cJSON *answer, const struct grid *grid)
{
    size_t detail_bytes = 0;
    cJSON *head =
        copy_without(answer, (const char *[]){"workload", "configs", "columns", "winners", NULL});
    json_set_integer(head, "chosen", cJSON_GetArraySize(json_get(answer, "configs")));
    buf_puts(out, "{\"answer\":");
    write_as_text(out, head);
    buf_puts(out, ",\n\"configs\":[");
    for (size_t i = 0; i < grid->config_count; i++) {
        cJSON *row = cJSON_CreateObject();
        json_set(row, "config", json_copy(grid->configs[i]));
        buf_puts(out, i ? ",\n" : "\n");
        write_as_text(out, row);
    }
    buf_puts(out, "],\n\"columns\":[");
    for (size_t i = 0; i < grid->column_count; i++) {
        buf_puts(out, i ? ",\n" : "\n");
        write_column(out, &grid->columns[i], &detail_bytes);
    }
    buf_puts(out, "]}");
}
