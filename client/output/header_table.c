/* The table of a sweep's header, and the functions that pick an entry by size. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/output/c_text.h"
#include "client/output/header.h"
#include "common/base/mem.h"

/* A column has the widest type that any of its values needs. */
enum column_type {
    COLUMN_INTEGER,
    COLUMN_UNSIGNED,
    COLUMN_REAL,
    COLUMN_TEXT
};

static const char *const type_names[] = {"long long ", "unsigned long long ", "double ",
                                         "const char *"};

struct column {
    char *member;
    enum column_type type;
    bool swept;
};

enum part {
    PART_PROBLEM,
    PART_CONFIG,
    PART_COUNT
};

struct table {
    struct buf *out;
    const char *stem;
    const struct winner *winners;
    size_t count, launch_count;
    bool has_layout, has_attributes;
    bool lacks_shared_bytes; /* only C++ that sees the source could compute them */
    struct column *columns[PART_COUNT];
    size_t column_count[PART_COUNT];
};

static const struct value_group *part_of(const struct winner *winner, enum part part)
{
    return part == PART_PROBLEM ? &winner->problem : &winner->config;
}

static enum column_type type_of(const struct value *value)
{
    if (value->kind == VALUE_INT || value->kind == VALUE_BOOL)
        return value->integer > INT64_MAX ? COLUMN_UNSIGNED : COLUMN_INTEGER;
    return value->kind == VALUE_FLOAT ? COLUMN_REAL : COLUMN_TEXT;
}

/* A constant that only follows a swept one varies too, but is written the same in every job. */
static bool is_set_apart(const struct winner *a, const struct winner *b, const char *constant)
{
    return !json_equal(json_get(json_get(a->job->json, "problem"), constant),
                       json_get(json_get(b->job->json, "problem"), constant));
}

static void find_columns(struct table *table, enum part part)
{
    const struct value_group *first = part_of(table->winners, part);
    table->column_count[part] = first->count;
    table->columns[part] = xcalloc(first->count + 1, sizeof(struct column));
    for (size_t k = 0; k < first->count; k++) {
        struct column *column = &table->columns[part][k];
        struct buf member = {0};
        c_write_member(&member, first->items[k].name);
        column->member = buf_take(&member);
        for (size_t i = 0; i < table->count; i++) {
            const struct value *value = &part_of(&table->winners[i], part)->items[k].value;
            if (type_of(value) > column->type)
                column->type = type_of(value);
            column->swept |= part == PART_PROBLEM && !value_same(value, &first->items[k].value) &&
                             is_set_apart(table->winners, &table->winners[i], first->items[k].name);
        }
    }
}

static void write_struct(const struct table *table)
{
    buf_printf(table->out, "struct %s_entry {\n    int index;\n", table->stem);
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (table->column_count[part] == 0)
            continue;
        buf_puts(table->out, "    struct {\n");
        for (size_t k = 0; k < table->column_count[part]; k++)
            buf_printf(table->out, "        %s%s;\n", type_names[table->columns[part][k].type],
                       table->columns[part][k].member);
        buf_printf(table->out, "    } %s;\n", part == PART_PROBLEM ? "problem" : "config");
    }
    if (table->launch_count > 0)
        buf_printf(table->out,
                   "    struct {\n        int enabled;\n"
                   "        unsigned grid[3], block[3], cluster[3]%s;\n%s"
                   "    } launch[%zu]%s;\n",
                   table->lacks_shared_bytes ? "" : ", shared_bytes",
                   table->has_attributes ? "        int cooperative, programmatic;\n" : "",
                   table->launch_count, table->has_layout ? ", layout" : "");
    buf_puts(table->out, "};\n\n");
}

static void write_cell(struct buf *out, enum column_type type, const struct value *value)
{
    if (type == COLUMN_TEXT) {
        c_write_quoted(out, value);
        return;
    }
    /* C++ refuses a narrowing initializer without a cast. */
    if (type != type_of(value))
        buf_puts(out, type == COLUMN_REAL ? "(double)" : "(unsigned long long)");
    plan_write_macro_value(out, value);
}

static void write_launch(const struct table *table, const struct plan_launch *launch)
{
    static const struct plan_launch left_out;
    struct buf *out = table->out;
    buf_printf(out, "{%d", launch != NULL);
    if (!launch)
        launch = &left_out;
    const int64_t *const sizes[] = {launch->grid, launch->block, launch->cluster};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        buf_printf(out, ", {%" PRId64 ", %" PRId64 ", %" PRId64 "}", sizes[i][0], sizes[i][1],
                   sizes[i][2]);
    if (!table->lacks_shared_bytes)
        buf_printf(out, ", %" PRId64, launch->shared_bytes);
    if (table->has_attributes)
        buf_printf(out, ", %d, %d", launch->cooperative, launch->programmatic);
    buf_puts(out, "}");
}

static void write_row(const struct table *table, size_t index)
{
    const struct winner *winner = &table->winners[index];
    buf_printf(table->out, "    {%zu", index);
    for (enum part part = 0; part < PART_COUNT; part++) {
        for (size_t k = 0; k < table->column_count[part]; k++) {
            buf_puts(table->out, k ? ", " : ", {");
            write_cell(table->out, table->columns[part][k].type,
                       &part_of(winner, part)->items[k].value);
        }
        buf_puts(table->out, table->column_count[part] ? "}" : "");
    }
    for (size_t k = 0; k < table->launch_count; k++) {
        buf_puts(table->out, k ? ", " : ", {");
        write_launch(table, winner->launches[k]);
    }
    buf_puts(table->out, table->launch_count ? "}" : "");
    if (table->has_layout) {
        buf_puts(table->out, ", ");
        write_launch(table, winner->layout);
    }
    buf_puts(table->out, "},\n");
}

static void write_function_start(const struct table *table, const char *verb)
{
    size_t written = 0;
    buf_printf(table->out, "static inline const struct %s_entry *%s_%s(", table->stem, table->stem,
               verb);
    for (size_t k = 0; k < table->column_count[PART_PROBLEM]; k++) {
        const struct column *column = &table->columns[PART_PROBLEM][k];
        if (column->swept)
            buf_printf(table->out, "%s%sfor_%s", written++ ? ", " : "", type_names[column->type],
                       column->member);
    }
    buf_puts(table->out, written ? ")\n{\n" : "void)\n{\n");
}

/* Opens a loop over the entries, and passes over those that differ in text or, if `exact`, at all.
 */
static void write_loop_start(const struct table *table, bool exact)
{
    buf_printf(table->out,
               "    for (int i = 0; i < %zu; i++) {\n"
               "        const struct %s_entry *entry = &%s_table[i];\n",
               table->count, table->stem, table->stem);
    for (size_t k = 0; k < table->column_count[PART_PROBLEM]; k++) {
        const struct column *column = &table->columns[PART_PROBLEM][k];
        if (column->swept && (exact || column->type == COLUMN_TEXT))
            buf_printf(table->out,
                       column->type == COLUMN_TEXT
                           ? "        if (strcmp(entry->problem.%s, for_%s) != 0)\n%s"
                           : "        if (entry->problem.%s != for_%s)\n%s",
                       column->member, column->member, "            continue;\n");
    }
}

static void write_find(const struct table *table)
{
    buf_puts(table->out, "/* The entry that was tuned for just this problem, or NULL. */\n");
    write_function_start(table, "find");
    write_loop_start(table, true);
    buf_puts(table->out, "        return entry;\n    }\n    return NULL;\n}\n\n");
}

static void write_pick(const struct table *table)
{
    buf_printf(table->out,
               "static inline double %s_ratio(double a, double b)\n{\n"
               "    double low = a < b ? a : b, high = a < b ? b : a;\n"
               "    return low > 0 ? high / low : 1 + high - low;\n}\n\n"
               "/* The entry nearest in size. Its config was checked only at its own size. */\n",
               table->stem);
    write_function_start(table, "pick");
    buf_printf(table->out, "    const struct %s_entry *nearest = NULL;\n    double least = 0;\n",
               table->stem);
    write_loop_start(table, false);
    buf_puts(table->out, "        double away = 1;\n");
    for (size_t k = 0; k < table->column_count[PART_PROBLEM]; k++) {
        const struct column *column = &table->columns[PART_PROBLEM][k];
        if (column->swept && column->type != COLUMN_TEXT)
            buf_printf(table->out,
                       "        away *= %s_ratio((double)entry->problem.%s, (double)for_%s);\n",
                       table->stem, column->member, column->member);
    }
    buf_puts(table->out, "        if (!nearest || away < least) {\n"
                         "            nearest = entry;\n            least = away;\n        }\n"
                         "    }\n    return nearest;\n}\n");
}

static void note_launch(struct table *table, const struct launch *launch)
{
    table->has_attributes |= launch->cooperative || launch->programmatic;
    table->lacks_shared_bytes |= launch->shared_source != NULL;
}

void header_write_table(struct buf *out, const struct winner *winners, size_t count,
                        const char *stem)
{
    const struct job *job = winners->job;
    struct table table = {.out = out, .stem = stem, .winners = winners, .count = count};
    table.launch_count = job->launches->grid[0] ? job->launch_count : 0;
    table.has_layout = job->layout.grid[0];
    note_launch(&table, &job->layout);
    for (size_t i = 0; i < table.launch_count; i++)
        note_launch(&table, &job->launches[i]);
    for (enum part part = 0; part < PART_COUNT; part++)
        find_columns(&table, part);
    buf_puts(out, "\n#ifndef __CUDACC_RTC__\n#include <string.h>\n\n");
    write_struct(&table);
    buf_printf(out, "static const struct %s_entry %s_table[%zu] = {\n", stem, stem, count);
    for (size_t i = 0; i < count; i++)
        write_row(&table, i);
    buf_puts(out, "};\n\n");
    write_find(&table);
    write_pick(&table);
    buf_puts(out, "#endif\n");
    for (enum part part = 0; part < PART_COUNT; part++) {
        for (size_t k = 0; k < table.column_count[part]; k++)
            free(table.columns[part][k].member);
        free(table.columns[part]);
    }
}
