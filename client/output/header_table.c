#include "client/output/header_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/output/c_text.h"

const char *header_type_name(enum column_type type)
{
    static const char *const names[] = {"long long ", "unsigned long long ", "double ",
                                        "const char *"};
    return names[type];
}

/* C has no empty struct, so one without columns is left out wherever it would stand. */
static void write_struct(const struct header_table *table, const char *name,
                         const struct columns *columns)
{
    if (columns->count == 0)
        return;
    buf_printf(table->out, "struct %s_%s {\n", table->stem, name);
    for (size_t k = 0; k < columns->count; k++)
        buf_printf(table->out, "    %s%s;\n", header_type_name(columns->items[k].type),
                   columns->items[k].member);
    buf_puts(table->out, "};\n\n");
}

static void write_launch_struct(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    if (dispatch->launch_count == 0)
        return;
    buf_printf(table->out, "struct %s_entry_launch {\n", table->stem);
    for (size_t k = 0; k < dispatch->field_count; k++)
        buf_printf(table->out, "    %s %s%s;\n", dispatch->fields[k].is_flag ? "int" : "unsigned",
                   dispatch->fields[k].name, dispatch->fields[k].count > 1 ? "[3]" : "");
    buf_puts(table->out, "};\n\n");
}

static void write_plan_members(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    if (dispatch->launch_count)
        buf_printf(table->out, "    struct %s_entry_launch launch[%zu]%s;\n", table->stem,
                   dispatch->launch_count, dispatch->has_layout ? ", layout" : "");
    if (dispatch->scratch.count)
        buf_printf(table->out, "    struct %s_entry_scratch scratch_bytes;\n", table->stem);
    buf_puts(table->out, "    int config_index;\n");
}

/* The structs of members have long names, since a program may well have a NAME_config of its own.
 */
static void write_structs(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    const char *stem = table->stem;
    write_struct(table, "entry_problem", &dispatch->problem);
    write_struct(table, "entry_config", &dispatch->config);
    write_struct(table, "entry_scratch", &dispatch->scratch);
    write_launch_struct(table);
    buf_printf(table->out, "struct %s_entry {\n    int index;\n", stem);
    if (dispatch->problem.count)
        buf_printf(table->out, "    struct %s_entry_problem problem;\n", stem);
    if (dispatch->config.count)
        buf_printf(table->out, "    struct %s_entry_config config;\n", stem);
    write_plan_members(table);
    buf_printf(table->out, "    int rules;\n};\n\nstruct %s_entry_plan {\n", stem);
    write_plan_members(table);
    buf_printf(table->out,
               "};\n\nstruct %s_gpu_model {\n    const char *name;\n"
               "    int compute_capability, count;\n    const struct %s_entry *entries;\n};\n\n",
               stem, stem);
}

static void write_cell(struct buf *out, enum column_type type, const struct value *value)
{
    if (type == COLUMN_TEXT) {
        c_write_quoted(out, value);
        return;
    }
    /* C++ refuses a narrowing initializer without a cast. */
    if (type != column_type_of(value))
        buf_puts(out, type == COLUMN_REAL ? "(double)" : "(unsigned long long)");
    plan_write_macro_value(out, value);
}

static void write_cells(struct buf *out, const struct columns *columns,
                        const struct value_group *group)
{
    for (size_t k = 0; k < columns->count; k++) {
        buf_puts(out, k ? ", " : "{");
        write_cell(out, columns->items[k].type, &group->items[k].value);
    }
    buf_puts(out, columns->count ? "}, " : "");
}

static void write_number(struct buf *out, const char *type, const int64_t *numbers, size_t at)
{
    if (numbers)
        buf_printf(out, "%" PRId64, numbers[at]);
    else
        buf_printf(out, "(%s)numbers[%zu]", type, at);
}

static void write_launch(const struct header_table *table, const int64_t *numbers, size_t *at)
{
    for (size_t k = 0; k < table->dispatch->field_count; k++) {
        const struct launch_field *field = &table->dispatch->fields[k];
        buf_printf(table->out, "%s%s", k ? ", " : "{", field->count > 1 ? "{" : "");
        for (size_t axis = 0; axis < field->count; axis++) {
            buf_puts(table->out, axis ? ", " : "");
            write_number(table->out, field->is_flag ? "int" : "unsigned", numbers, (*at)++);
        }
        buf_puts(table->out, field->count > 1 ? "}" : "");
    }
    buf_puts(table->out, "}");
}

void header_write_plan(const struct header_table *table, const int64_t *numbers)
{
    const struct dispatch *dispatch = table->dispatch;
    size_t at = 0;
    for (size_t i = 0; i < dispatch->launch_count; i++) {
        buf_puts(table->out, i ? ", " : "{");
        write_launch(table, numbers, &at);
    }
    buf_puts(table->out, dispatch->launch_count ? "}, " : "");
    if (dispatch->has_layout) {
        write_launch(table, numbers, &at);
        buf_puts(table->out, ", ");
    }
    for (size_t k = 0; k < dispatch->scratch.count; k++) {
        buf_puts(table->out, k ? ", " : "{");
        write_number(table->out, "long long", numbers, at++);
    }
    buf_puts(table->out, dispatch->scratch.count ? "}, " : "");
}

static void write_configs(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    if (dispatch->config.count == 0)
        return;
    buf_printf(table->out,
               "/* Each distinct config, at the place that an entry's config_index gives. */\n"
               "#if defined __cplusplus && __cplusplus >= 201103L\nconstexpr\n#else\nstatic const\n"
               "#endif\nstruct %s_entry_config %s_configs[%zu] = {",
               table->stem, table->stem, dispatch->config_count);
    for (size_t i = 0; i < dispatch->config_count; i++) {
        buf_puts(table->out, "\n    ");
        write_cells(table->out, &dispatch->config, &dispatch->configs[i]->config);
        table->out->data[--table->out->len] = 0; /* no line ends in a blank */
    }
    buf_puts(table->out, "\n};\n\n");
}

static void write_table_name(const struct header_table *table, size_t model)
{
    buf_printf(table->out, "%s_table", table->stem);
    if (model > 0)
        buf_printf(table->out, "_%zu", model);
}

static void write_entries(const struct header_table *table, size_t index)
{
    const struct dispatch *dispatch = table->dispatch;
    const struct dispatch_model *model = &dispatch->models[index];
    buf_printf(table->out, "static const struct %s_entry ", table->stem);
    write_table_name(table, index);
    buf_printf(table->out, "[%zu] = {\n", model->count);
    for (size_t i = 0; i < model->count; i++) {
        const struct dispatch_entry *entry = &model->entries[i];
        int64_t *numbers = dispatch_own_plan(dispatch, entry->winner);
        buf_printf(table->out, "    {%zu, ", i);
        write_cells(table->out, &dispatch->problem, &entry->winner->problem);
        write_cells(table->out, &dispatch->config, &entry->winner->config);
        header_write_plan(table, numbers);
        buf_printf(table->out, "%zu, %zu},\n", entry->config, entry->rules);
        free(numbers);
    }
    buf_puts(table->out, "};\n\n");
}

void header_write_table(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    write_structs(table);
    write_configs(table);
    for (size_t i = 0; i < dispatch->model_count; i++)
        write_entries(table, i);
    buf_printf(table->out, "static const struct %s_gpu_model %s_models[%zu] = {\n", table->stem,
               table->stem, dispatch->model_count);
    for (size_t i = 0; i < dispatch->model_count; i++) {
        const struct dispatch_model *model = &dispatch->models[i];
        buf_puts(table->out, "    {");
        c_write_quoted(table->out,
                       &(struct value){VALUE_STRING, .string = (char *)model->device->name});
        buf_printf(table->out, ", %" PRId64 ", %zu, ", dispatch_capability(model), model->count);
        write_table_name(table, i);
        buf_puts(table->out, "},\n");
    }
    buf_puts(table->out, "};\n\n");
}
