#include "client/output/dispatch.h"

#include <stdlib.h>
#include <string.h>

#include "client/output/c_text.h"
#include "client/print.h"
#include "common/base/mem.h"

enum column_type column_type_of(const struct value *value)
{
    if (value->kind == VALUE_INT || value->kind == VALUE_BOOL)
        return value->integer > INT64_MAX ? COLUMN_UNSIGNED : COLUMN_INTEGER;
    return value->kind == VALUE_FLOAT ? COLUMN_REAL : COLUMN_TEXT;
}

bool column_is_input(const struct column *column)
{
    return column->is_argument && column->type != COLUMN_TEXT;
}

static void add_column(struct columns *columns, const char *name)
{
    struct buf member = {0};
    c_write_member(&member, name);
    /* `int` becomes `int_`, which may be taken. */
    for (size_t i = 0; i < columns->count;) {
        bool is_taken = strcmp(columns->items[i].member, buf_text(&member)) == 0;
        buf_puts(&member, is_taken ? "_" : "");
        i = is_taken ? 0 : i + 1;
    }
    columns->items = xreallocarray(columns->items, columns->count + 1, sizeof *columns->items);
    columns->items[columns->count++] = (struct column){.name = name, .member = buf_take(&member)};
}

static void widen_columns(struct columns *columns, const struct value_group *group)
{
    for (size_t k = 0; k < group->count; k++) {
        if (k == columns->count)
            add_column(columns, group->items[k].name);
        enum column_type type = column_type_of(&group->items[k].value);
        if (type > columns->items[k].type)
            columns->items[k].type = type;
    }
}

static const cJSON *as_written(const struct winner *winner, const char *constant)
{
    return json_get(json_get(winner->job->json, "problem"), constant);
}

static void find_columns(struct dispatch *dispatch, const struct winner *winners, size_t count,
                         const struct string_list *varied)
{
    for (size_t i = 0; i < count; i++) {
        widen_columns(&dispatch->problem, &winners[i].problem);
        widen_columns(&dispatch->config, &winners[i].config);
    }
    for (size_t k = 0; k < dispatch->problem.count; k++) {
        struct column *column = &dispatch->problem.items[k];
        column->is_argument = string_list_has(varied, column->name);
        /* A constant that only follows another varies too, but is written the same in every job. */
        for (size_t i = 1; !column->is_argument && i < count; i++)
            column->is_argument =
                !value_same(&winners[i].problem.items[k].value, &winners->problem.items[k].value) &&
                !json_equal(as_written(&winners[i], column->name),
                            as_written(winners, column->name));
    }
}

static bool is_scratch(const struct argument *argument)
{
    return argument->kind == ARGUMENT_BUFFER && argument->role == ROLE_SCRATCH;
}

static void find_plan_shape(struct dispatch *dispatch)
{
    static const struct launch_field fields[] = {
        {"enabled", 1, true},      {"grid", 3, false},         {"block", 3, false},
        {"cluster", 3, false},     {"shared_bytes", 1, false}, {"cooperative", 1, true},
        {"programmatic", 1, true},
    };
    const struct job *job = dispatch->job;
    /* Only C++ that sees the source could compute the shared bytes that the source gives. */
    bool has_shared_bytes = true, has_attributes = false;
    dispatch->launch_count = job->launches->grid[0] ? job->launch_count : 0;
    dispatch->has_layout = job->layout.grid[0];
    for (size_t i = 0; i <= dispatch->launch_count; i++) {
        const struct launch *launch = i < dispatch->launch_count ? &job->launches[i] : &job->layout;
        has_attributes |= launch->cooperative || launch->programmatic;
        has_shared_bytes &= !launch->shared_source;
    }
    const bool wanted[] = {true,           true,          true, true, has_shared_bytes,
                           has_attributes, has_attributes};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!wanted[i])
            continue;
        dispatch->fields[dispatch->field_count++] = fields[i];
        dispatch->plan_length += fields[i].count * (dispatch->launch_count + dispatch->has_layout);
    }
    for (size_t i = 0; i < job->argument_count; i++) {
        if (is_scratch(&job->arguments[i]))
            add_column(&dispatch->scratch, job->arguments[i].name);
    }
    dispatch->plan_length += dispatch->scratch.count;
}

static int64_t field_value(const struct plan_launch *launch, const char *name, size_t axis)
{
    const struct {
        const char *name;
        int64_t value;
    } values[] = {
        {"grid", launch->grid[axis]},         {"block", launch->block[axis]},
        {"cluster", launch->cluster[axis]},   {"shared_bytes", launch->shared_bytes},
        {"cooperative", launch->cooperative}, {"programmatic", launch->programmatic},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (strcmp(values[i].name, name) == 0)
            return values[i].value;
    }
    return true; /* enabled */
}

int64_t *dispatch_own_plan(const struct dispatch *dispatch, const struct winner *winner)
{
    int64_t *numbers = xcalloc(dispatch->plan_length + 1, sizeof *numbers), *next = numbers;
    for (size_t i = 0; i < dispatch->launch_count + dispatch->has_layout; i++) {
        const struct plan_launch *launch =
            i < dispatch->launch_count ? winner->launches[i] : winner->layout;
        for (size_t k = 0; k < dispatch->field_count; k++)
            for (size_t axis = 0; axis < dispatch->fields[k].count; axis++)
                *next++ = launch ? field_value(launch, dispatch->fields[k].name, axis) : 0;
    }
    for (size_t i = 0; i < winner->job->argument_count; i++) {
        if (is_scratch(&winner->job->arguments[i]))
            *next++ = (int64_t)winner->plan->arguments[i].bytes;
    }
    return numbers;
}

int64_t dispatch_capability(const struct dispatch_model *model)
{
    return model->device->gpu ? model->device->compute_capability : 0;
}

static void group_by_model(struct dispatch *dispatch, const struct winner *winners, size_t count)
{
    dispatch->entries = xcalloc(count, sizeof *dispatch->entries);
    dispatch->models = xcalloc(count, sizeof *dispatch->models);
    bool *is_placed = xcalloc(count, sizeof *is_placed);
    for (size_t first = 0; first < count; first++) {
        if (is_placed[first])
            continue;
        struct dispatch_model *model = &dispatch->models[dispatch->model_count++];
        model->device = &winners[first].job->device;
        model->entries = dispatch->entries + dispatch->entry_count;
        for (size_t i = first; i < count; i++) {
            if (strcmp(winners[i].job->device.name, model->device->name) != 0)
                continue;
            is_placed[i] = true;
            model->entries[model->count++].winner = &winners[i];
        }
        dispatch->entry_count += model->count;
    }
    free(is_placed);
}

static int compare_keys(const void *left, const void *right)
{
    char **a = *(char **const *)left, **b = *(char **const *)right;
    int order = strcmp(*a, *b);
    return order ? order : (a > b) - (a < b);
}

typedef void key_fn(struct buf *key, const struct dispatch *dispatch, const struct winner *winner);

/* Numbers the entries' distinct keys in order of appearance. The caller frees the numbers. */
static size_t *number_keys(const struct dispatch *dispatch, key_fn *write_key)
{
    size_t count = dispatch->entry_count, *numbers = xcalloc(count, sizeof *numbers), distinct = 0;
    char **keys = xcalloc(count, sizeof *keys), ***sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        struct buf key = {0};
        write_key(&key, dispatch, dispatch->entries[i].winner);
        keys[i] = buf_take(&key);
        sorted[i] = &keys[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = strcmp(*sorted[first], *sorted[i]) == 0 ? first : i;
        numbers[sorted[i] - keys] = (size_t)(sorted[first] - keys);
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = numbers[i] == i ? distinct++ : numbers[numbers[i]];
        free(keys[i]);
    }
    free(sorted);
    free(keys);
    return numbers;
}

static void write_config_key(struct buf *key, const struct dispatch *dispatch,
                             const struct winner *winner)
{
    for (size_t k = 0; k < dispatch->config.count; k++) {
        value_write(key, &winner->config.items[k].value);
        buf_puts(key, ",");
    }
}

/* All that the rules take as given. */
static void write_rules_key(struct buf *key, const struct dispatch *dispatch,
                            const struct winner *winner)
{
    write_config_key(key, dispatch, winner);
    for (size_t k = 0; k < dispatch->problem.count; k++) {
        const struct column *column = &dispatch->problem.items[k];
        if (!column->is_argument)
            json_write(key, as_written(winner, column->name), JSON_COMPACT);
        else if (!column_is_input(column))
            value_write(key, &winner->problem.items[k].value);
        buf_puts(key, ",");
    }
    buf_puts(key, winner->job->device.name);
}

void dispatch_init(struct dispatch *dispatch, const struct winner *winners, size_t count,
                   const struct string_list *varied)
{
    *dispatch = (struct dispatch){.job = winners->job};
    find_columns(dispatch, winners, count, varied);
    find_plan_shape(dispatch);
    group_by_model(dispatch, winners, count);
    size_t *configs = number_keys(dispatch, write_config_key);
    size_t *rules = number_keys(dispatch, write_rules_key);
    struct string_list partial = {0};
    dispatch->configs = xcalloc(count, sizeof *dispatch->configs);
    dispatch->rules = xcalloc(count, sizeof *dispatch->rules);
    for (size_t i = 0; i < count; i++) {
        struct dispatch_entry *entry = &dispatch->entries[i];
        entry->config = configs[i];
        entry->rules = rules[i];
        if (entry->config == dispatch->config_count)
            dispatch->configs[dispatch->config_count++] = entry->winner;
        if (entry->rules == dispatch->rules_count)
            dispatch_rules_init(&dispatch->rules[dispatch->rules_count++], dispatch, entry->winner,
                                &partial);
    }
    for (size_t i = 0; i < partial.count; i++)
        print_note(
            "warning: select cannot compute \"%.200s\" at every problem. Where it cannot, it "
            "passes over a config that was not tuned for that very problem",
            partial.items[i]);
    string_list_clear(&partial);
    free(configs);
    free(rules);
}

static void columns_clear(struct columns *columns)
{
    for (size_t k = 0; k < columns->count; k++)
        free(columns->items[k].member);
    free(columns->items);
}

void dispatch_clear(struct dispatch *dispatch)
{
    columns_clear(&dispatch->problem);
    columns_clear(&dispatch->config);
    columns_clear(&dispatch->scratch);
    for (size_t i = 0; i < dispatch->rules_count; i++)
        dispatch_rules_clear(&dispatch->rules[i]);
    free(dispatch->rules);
    free(dispatch->configs);
    free(dispatch->models);
    free(dispatch->entries);
    *dispatch = (struct dispatch){0};
}
