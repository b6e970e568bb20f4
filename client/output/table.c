#include "client/output/table.h"

#include <stdlib.h>

#include "common/base/embed.h"

EMBED(module_py, "client/output/runtime/module.py");

enum {
    TABLE_VERSION = 1,
    ENTRY_DEPTH = 4 /* table, models, model, entries */
};

static cJSON *group_json(const struct value_group *group)
{
    cJSON *object = cJSON_CreateObject();
    for (size_t k = 0; k < group->count; k++)
        cJSON_AddItemToObject(object, group->items[k].name, value_to_json(&group->items[k].value));
    return object;
}

static cJSON *launch_json(const struct dispatch *dispatch, const int64_t **numbers)
{
    cJSON *launch = cJSON_CreateObject();
    for (size_t k = 0; k < dispatch->field_count; k++) {
        const struct launch_field *field = &dispatch->fields[k];
        if (field->is_flag) {
            json_set_flag(launch, field->name, **numbers != 0);
        } else if (field->count == 1) {
            json_set_integer(launch, field->name, **numbers);
        } else {
            cJSON *sizes = json_set(launch, field->name, cJSON_CreateArray());
            for (size_t axis = 0; axis < field->count; axis++)
                cJSON_AddItemToArray(sizes, json_new_integer((*numbers)[axis]));
        }
        *numbers += field->count;
    }
    return launch;
}

static cJSON *entry_json(const struct dispatch *dispatch, const struct winner *winner,
                         size_t config)
{
    cJSON *entry = cJSON_CreateObject();
    int64_t *numbers = dispatch_own_plan(dispatch, winner);
    const int64_t *next = numbers;
    json_set(entry, "problem", group_json(&winner->problem));
    json_set_integer(entry, "config_index", (int64_t)config);
    cJSON *launches =
        json_set(entry, "launches", dispatch->launch_count ? cJSON_CreateArray() : NULL);
    for (size_t i = 0; i < dispatch->launch_count; i++)
        cJSON_AddItemToArray(launches, launch_json(dispatch, &next));
    if (dispatch->has_layout)
        json_set(entry, "layout", launch_json(dispatch, &next));
    cJSON *scratch =
        json_set(entry, "scratch_bytes", dispatch->scratch.count ? cJSON_CreateObject() : NULL);
    for (size_t k = 0; k < dispatch->scratch.count; k++)
        json_set_integer(scratch, dispatch->scratch.items[k].name, *next++);
    free(numbers);
    return entry;
}

static cJSON *model_json(const struct dispatch *dispatch, const struct dispatch_model *model,
                         bool with_rules)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", model->device->name);
    json_set_integer(json, "compute_capability", dispatch_capability(model));
    cJSON *entries = json_set(json, "entries", cJSON_CreateArray());
    for (size_t i = 0; i < model->count; i++) {
        cJSON *entry = entry_json(dispatch, model->entries[i].winner, model->entries[i].config);
        if (with_rules)
            json_set_integer(entry, "rules", (int64_t)model->entries[i].rules);
        cJSON_AddItemToArray(entries, entry);
    }
    return json;
}

static cJSON *table_json(const struct dispatch *dispatch, bool with_rules)
{
    const struct job *job = dispatch->job;
    cJSON *table = cJSON_CreateObject();
    json_set_string(table, "format", "isotune-table");
    json_set_integer(table, "version", TABLE_VERSION);
    json_set_string(table, "name", job->name);
    cJSON *arguments = json_set(table, "arguments", cJSON_CreateArray());
    for (size_t k = 0; k < dispatch->problem.count; k++) {
        if (dispatch->problem.items[k].is_argument)
            cJSON_AddItemToArray(arguments, cJSON_CreateString(dispatch->problem.items[k].name));
    }
    cJSON *constraints = json_set(table, "constraints", cJSON_CreateArray());
    for (size_t i = 0; i < job->constraint_count; i++)
        cJSON_AddItemToArray(constraints, cJSON_CreateString(expr_text(job->constraints[i])));
    cJSON *configs = json_set(table, "configs", cJSON_CreateArray());
    for (size_t i = 0; i < dispatch->config_count; i++)
        cJSON_AddItemToArray(configs, group_json(&dispatch->configs[i]->config));
    cJSON *models = json_set(table, "models", cJSON_CreateArray());
    for (size_t i = 0; i < dispatch->model_count; i++)
        cJSON_AddItemToArray(models, model_json(dispatch, &dispatch->models[i], with_rules));
    return table;
}

void table_write_json(struct buf *out, const struct dispatch *dispatch)
{
    cJSON *table = table_json(dispatch, false);
    json_write(out, table, JSON_PRETTY);
    buf_puts(out, "\n");
    cJSON_Delete(table);
}

/* An entry takes one line. */
static void write_literal(struct buf *out, const cJSON *node, int depth)
{
    struct value value;
    struct err ignored;
    bool is_object = cJSON_IsObject(node), breaks = depth < ENTRY_DEPTH && node->child;
    if (!is_object && !cJSON_IsArray(node)) {
        if (value_from_json(node, &value, &ignored))
            value_write(out, &value);
        value_clear(&value);
        return;
    }
    buf_puts(out, is_object ? "{" : "[");
    for (const cJSON *item = node->child; item; item = item->next) {
        if (breaks)
            buf_printf(out, "\n%*s", 4 * (depth + 1), "");
        if (is_object) {
            value_write(out, &(struct value){VALUE_STRING, .string = item->string});
            buf_puts(out, ": ");
        }
        write_literal(out, item, depth + 1);
        buf_puts(out, breaks ? "," : item->next ? ", " : "");
    }
    if (breaks)
        buf_printf(out, "\n%*s", 4 * depth, "");
    buf_puts(out, is_object ? "}" : "]");
}

static void write_rules(struct buf *out, const struct dispatch *dispatch, size_t index)
{
    const struct dispatch_rules *rules = &dispatch->rules[index];
    struct buf checks = {0};
    buf_printf(out, "\n\ndef _rules_%zu(", index);
    for (size_t k = 0, input = 0; k < dispatch->problem.count; k++) {
        const struct column *column = &dispatch->problem.items[k];
        if (!column_is_input(column))
            continue;
        buf_printf(out, "%sa%zu", input ? ", " : "", input);
        buf_printf(&checks, "    a%zu = _isotune_number(a%zu)\n", input, input);
        input++;
    }
    buf_printf(out, "):\n%s", buf_text(&checks));
    dispatch_rules_write_steps(out, rules, dispatch->plan_length, &DIALECT_PYTHON);
    buf_puts(out, "    return [");
    for (size_t i = 0; i < dispatch->plan_length; i++) {
        buf_puts(out, i ? ", " : "");
        dispatch_rules_write_operand(out, rules, rules->outputs[i], &DIALECT_PYTHON);
    }
    buf_puts(out, "] if ");
    dispatch_rules_write_operand(out, rules, rules->verdict, &DIALECT_PYTHON);
    buf_puts(out, " else None\n");
    buf_clear(&checks);
}

void table_write_module(struct buf *out, const struct dispatch *dispatch)
{
    static const char *const kinds[] = {"operator.index", "operator.index", "float", "_frozen"};
    buf_printf(out, "# Written by isotune. Do not edit.\n%s", module_py);
    for (size_t i = 0; i < dispatch->rules_count; i++)
        write_rules(out, dispatch, i);
    cJSON *table = table_json(dispatch, true);
    buf_puts(out, "\n\nTABLE = ");
    write_literal(out, table, 0);
    cJSON_Delete(table);
    buf_puts(out, "\n\n_kinds = [\n");
    for (size_t k = 0; k < dispatch->problem.count; k++) {
        if (dispatch->problem.items[k].is_argument)
            buf_printf(out, "    %s,\n", kinds[dispatch->problem.items[k].type]);
    }
    buf_puts(out, "]\n_rules = [\n");
    for (size_t i = 0; i < dispatch->rules_count; i++)
        buf_printf(out, "    _rules_%zu,\n", i);
    buf_puts(out, "]\n_dispatch = _Dispatch(TABLE, _kinds, _rules)\n\n"
                  "ARGUMENTS = tuple(TABLE['arguments'])\nCONFIGS = TABLE['configs']\n"
                  "MODELS = _dispatch.models\nselect = MODELS[0].select\n"
                  "make_plan = _dispatch.make_plan\nmodel_for = _dispatch.model_for\n");
}
