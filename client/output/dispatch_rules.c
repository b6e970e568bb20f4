/*
 * What a winner's config needs of another problem, and its plan there. The job's expressions are
 * read again with the arguments left open. Names with a dot cannot clash with the job's.
 */
#include <stdlib.h>
#include <string.h>

#include "client/output/dispatch.h"
#include "common/base/mem.h"

const struct dialect DIALECT_C = {"const isotune_number ", ";", "isotune_", "", true};
const struct dialect DIALECT_PYTHON = {"", "", "_isotune_", "math.", false};

/* What plan_fits asks of a launch. */
static const char launch_limits[] =
    "not launch.enabled or 1 <= launch.grid0 <= 2**31 - 1 and 1 <= launch.grid1 <= 65535"
    " and 1 <= launch.grid2 <= 65535 and min(launch.block0, launch.block1, launch.block2) >= 1"
    " and launch.block2 <= 64"
    " and launch.block0 * launch.block1 * launch.block2 <= device.max_threads_per_block"
    " and 0 <= launch.shared_bytes0 <= device.max_shared_bytes"
    " and min(launch.cluster0, launch.cluster1, launch.cluster2) >= 1"
    " and launch.cluster0 * launch.cluster1 * launch.cluster2"
    "     <= (16 if device.compute_capability >= 90 else 1)"
    " and (launch.cluster0 == 1 or launch.grid0 % launch.cluster0 == 0)"
    " and (launch.cluster1 == 1 or launch.grid1 % launch.cluster1 == 0)"
    " and (launch.cluster2 == 1 or launch.grid2 % launch.cluster2 == 0)";

struct builder {
    const struct dispatch *dispatch;
    const struct winner *winner;
    struct translation *translation;
    struct string_list *partial;
    size_t *next_output;
};

static void note_partial(struct builder *builder, const char *text)
{
    if (!string_list_has(builder->partial, text))
        string_list_add(builder->partial, text);
}

/* Requires `condition`, in which `job.value` stands for the job's `text`. */
static void require_of(struct builder *builder, const char *text, const char *condition)
{
    bool parses = translation_define(builder->translation, "job.value", text);
    if (!translation_require(builder->translation, parses ? condition : text))
        note_partial(builder, text);
}

static void add_constant(struct builder *builder, const char *name, const struct value *value)
{
    scope_add_constant(translation_scope(builder->translation), name, value);
}

/* Constants may use each other in any order, so those that do not parse yet are tried again. */
static void define_followers(struct builder *builder, const cJSON **waiting, size_t count)
{
    for (size_t before = 0; count != before;) {
        before = count;
        count = 0;
        for (size_t i = 0; i < before; i++) {
            const cJSON *constant = waiting[i];
            if (!translation_define(builder->translation, constant->string,
                                    constant->valuestring)) {
                waiting[count++] = constant;
                continue;
            }
            /* A constant that fails makes the problem invalid, even if nothing uses it. */
            require_of(builder, constant->valuestring, "job.value or True");
        }
    }
}

static void define_problem(struct builder *builder)
{
    const struct value_group *problem = &builder->winner->problem;
    const cJSON **followers = xcalloc(problem->count + 1, sizeof *followers);
    size_t count = 0;
    for (size_t k = 0; k < problem->count; k++) {
        const struct column *column = &builder->dispatch->problem.items[k];
        const struct value *value = &problem->items[k].value;
        const cJSON *written =
            json_get(json_get(builder->winner->job->json, "problem"), column->name);
        bool is_literal =
            !cJSON_IsString(written) ||
            (value->kind == VALUE_STRING && strcmp(value->string, written->valuestring) == 0);
        if (column_is_input(column))
            translation_add_input(builder->translation, column->name, column->type == COLUMN_REAL);
        else if (column->is_argument || is_literal)
            add_constant(builder, column->name, value);
        else
            followers[count++] = written;
    }
    define_followers(builder, followers, count);
    free(followers);
}

/* A list such as ["N // 2", "N"] as one expression. The caller frees it. */
static char *join_items(const cJSON *list)
{
    struct buf text = {0};
    for (const cJSON *item = list->child; item; item = item->next) {
        buf_puts(&text, item == list->child ? "[" : ", ");
        if (cJSON_IsString(item))
            buf_printf(&text, "(%s)", item->valuestring);
        else
            json_write(&text, item, JSON_COMPACT);
    }
    buf_puts(&text, "]");
    return buf_take(&text);
}

/* A default may lie outside a parameter's list. It then owes nothing to the list. */
static bool is_listed(const struct parameter *parameter, const struct value *value)
{
    for (size_t i = 0; i < parameter->count; i++) {
        if (value_same(&parameter->values[i], value))
            return true;
    }
    return false;
}

/* A value that was computed from the problem, such as next_pow2(N), may be all that makes it right.
 */
static void require_listed(struct builder *builder, const struct parameter *parameter,
                           const struct value *value)
{
    const cJSON *list =
        json_get(json_get(builder->winner->job->json, "parameters"), parameter->name);
    char *text = cJSON_IsString(list) ? xstrdup(list->valuestring) : join_items(list);
    struct scope *scope = scope_new();
    struct value own = {0};
    struct err ignored;
    /* An expression that gives one value stands for a list of it, and only evaluating tells. */
    device_add_to_scope(&builder->winner->job->device, scope);
    for (size_t k = 0; k < builder->winner->problem.count; k++)
        scope_add_constant(scope, builder->winner->problem.items[k].name,
                           &builder->winner->problem.items[k].value);
    struct expr *expr = expr_parse(text, scope, &ignored);
    bool is_list = expr && expr_eval(expr, NULL, &own, &ignored) && own.kind == VALUE_LIST;
    add_constant(builder, "job.own", value);
    require_of(builder, text, is_list ? "job.own in job.value" : "job.own == job.value");
    value_clear(&own);
    expr_free(expr);
    scope_free(scope);
    free(text);
}

static void require_config(struct builder *builder)
{
    const struct job *job = builder->winner->job;
    const struct named_value *items = builder->winner->config.items;
    for (size_t i = 0; i < job->parameter_count; i++)
        add_constant(builder, items[i].name, &items[i].value);
    for (size_t i = 0; i < job->parameter_count; i++) {
        if (job->parameters[i].computed && is_listed(&job->parameters[i], &items[i].value))
            require_listed(builder, &job->parameters[i], &items[i].value);
    }
    for (size_t i = 0; i < job->constraint_count; i++)
        require_of(builder, expr_text(job->constraints[i]), "job.value");
    /* A define is compiled into the config's code, so it must come out the same. */
    for (size_t i = 0; i < job->define_count; i++) {
        for (size_t k = job->parameter_count; k < builder->winner->config.count; k++) {
            if (strcmp(items[k].name, job->defines[i].name) == 0)
                add_constant(builder, "job.own", &items[k].value);
        }
        require_of(builder, expr_text(job->defines[i].value), "job.value == job.own");
    }
}

/*
 * Gives `name` the integer that `formula` makes of `job.value`, which stands for `text`. As in
 * expr_eval_i64, a whole float serves.
 */
static size_t define_integer(struct builder *builder, const char *name, const char *text,
                             const char *formula)
{
    struct translation *translation = builder->translation;
    size_t count;
    if (!translation_define(translation, "job.value", text))
        translation_define(translation, "job.value", "1 // 0");
    translation_define(translation, name, formula);
    size_t step = translation_number(translation, name);
    if (translation_steps(translation, &count)[step].may_be_float) {
        translation_define(translation, "job.value", name);
        translation_define(translation, name,
                           "floor(job.value) if job.value == floor(job.value) else 1 // 0");
        step = translation_number(translation, name);
    }
    if (translation_steps(translation, &count)[step].is_partial)
        note_partial(builder, text);
    return step;
}

static bool has_field(const struct dispatch *dispatch, const char *name)
{
    for (size_t k = 0; k < dispatch->field_count; k++) {
        if (strcmp(dispatch->fields[k].name, name) == 0)
            return true;
    }
    return false;
}

static void add_launch(struct builder *builder, const struct launch *launch)
{
    static const char number[] = "job.value if launch.enabled else 0";
    static const char flag[] = "launch.enabled and bool(job.value)";
    const struct {
        const char *name;
        struct expr *const *exprs;
        size_t count;
        const char *absent, *formula;
    } fields[] = {
        {"grid", launch->grid, 3, "1", number},
        {"block", launch->block, 3, "1", number},
        {"cluster", launch->cluster, 3, "1", number},
        {"shared_bytes", &launch->shared_bytes, 1, "0", number},
        {"cooperative", &launch->cooperative, 1, "0", flag},
        {"programmatic", &launch->programmatic, 1, "0", flag},
    };
    *builder->next_output++ = define_integer(
        builder, "launch.enabled", launch->when ? expr_text(launch->when) : "1", "bool(job.value)");
    for (size_t k = 0; k < COUNT_OF(fields); k++) {
        for (size_t axis = 0; axis < fields[k].count; axis++) {
            const struct expr *expr = fields[k].exprs[axis];
            char *name = xasprintf("launch.%s%zu", fields[k].name, axis);
            size_t step = define_integer(builder, name, expr ? expr_text(expr) : fields[k].absent,
                                         fields[k].formula);
            if (has_field(builder->dispatch, fields[k].name))
                *builder->next_output++ = step;
            free(name);
        }
    }
    translation_require(builder->translation, launch_limits);
    translation_require(builder->translation,
                        "launch.cooperative0 or launch.programmatic0 or True");
}

/* As in a plan, a buffer has at least one element. */
static void add_scratch(struct builder *builder, const struct argument *buffer)
{
    struct value size = value_of_int(dtype_size(buffer->type));
    add_constant(builder, "scratch.size", &size);
    define_integer(builder, "scratch.count", expr_text(buffer->count), "job.value");
    translation_define(builder->translation, "scratch.bytes",
                       "(scratch.count or 1) * scratch.size");
    *builder->next_output++ = translation_number(builder->translation, "scratch.bytes");
    translation_require(builder->translation, "0 < scratch.bytes <= 2**48");
}

void dispatch_rules_init(struct dispatch_rules *rules, const struct dispatch *dispatch,
                         const struct winner *winner, struct string_list *partial)
{
    const struct job *job = winner->job;
    rules->translation = translation_new();
    rules->outputs = xcalloc(dispatch->plan_length + 1, sizeof *rules->outputs);
    struct builder builder = {dispatch, winner, rules->translation, partial, rules->outputs};
    device_add_to_scope(&job->device, translation_scope(rules->translation));
    define_problem(&builder);
    require_config(&builder);
    translation_define(rules->translation, "launch.any", dispatch->launch_count ? "False" : "True");
    for (size_t i = 0; i < dispatch->launch_count; i++) {
        add_launch(&builder, &job->launches[i]);
        translation_define(rules->translation, "launch.any", "launch.any or launch.enabled");
    }
    translation_require(rules->translation, "launch.any");
    if (dispatch->has_layout)
        add_launch(&builder, &job->layout);
    for (size_t i = 0; i < job->argument_count; i++) {
        if (job->arguments[i].kind == ARGUMENT_BUFFER && job->arguments[i].role == ROLE_SCRATCH)
            add_scratch(&builder, &job->arguments[i]);
    }
    rules->verdict = translation_verdict(rules->translation);
}

void dispatch_rules_clear(struct dispatch_rules *rules)
{
    translation_free(rules->translation);
    free(rules->outputs);
}

void dispatch_rules_write_operand(struct buf *out, const struct dispatch_rules *rules, size_t step,
                                  const struct dialect *dialect)
{
    size_t count;
    const struct translated_step *operand = &translation_steps(rules->translation, &count)[step];
    if (operand->kind != STEP_CONSTANT) {
        bool is_input = operand->kind == STEP_INPUT;
        buf_printf(out, "%c%zu", is_input ? 'a' : 't', is_input ? operand->input : step);
        return;
    }
    if (dialect->wraps_numbers)
        buf_printf(out, "%s%s(", dialect->function, operand->may_be_float ? "real" : "integer");
    value_write(out, &operand->constant);
    buf_puts(out, dialect->wraps_numbers ? ")" : "");
}

bool dispatch_rules_write_steps(struct buf *out, const struct dispatch_rules *rules,
                                size_t plan_length, const struct dialect *dialect)
{
    size_t count;
    const struct translated_step *steps = translation_steps(rules->translation, &count);
    bool *matters = xcalloc(count, sizeof *matters), needs_math = false;
    matters[rules->verdict] = true;
    for (size_t i = 0; i < plan_length; i++)
        matters[rules->outputs[i]] = true;
    for (size_t i = count; i-- > 0;)
        for (size_t k = 0; matters[i] && k < steps[i].operand_count; k++)
            matters[steps[i].operands[k]] = true;
    for (size_t i = 0; i < count; i++) {
        if (!matters[i] || steps[i].kind != STEP_CALL)
            continue;
        buf_printf(out, "    %st%zu = %s%s(", dialect->declaration, i, dialect->function,
                   steps[i].function);
        if (steps[i].math)
            buf_printf(out, "%s%s, ", dialect->math, steps[i].math);
        needs_math |= steps[i].math != NULL;
        for (size_t k = 0; k < steps[i].operand_count; k++) {
            buf_puts(out, k ? ", " : "");
            dispatch_rules_write_operand(out, rules, steps[i].operands[k], dialect);
        }
        buf_printf(out, ")%s\n", dialect->end);
    }
    free(matters);
    return needs_math;
}
