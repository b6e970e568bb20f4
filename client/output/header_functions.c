/* The functions of a sweep's header. */
#include <string.h>

#include "client/output/header_table.h"
#include "common/base/embed.h"

EMBED(numbers_h, "client/output/runtime/numbers.h");

/*
 * In these texts @ is the stem, and each of the following stands for a piece that depends on the
 * job. Those for arguments begin with a comma, which is dropped after an opening bracket.
 *
 *   $P  the arguments as parameters      $A  as they are passed on     $N  those that are numbers
 *   $T  whether the entry's text is the arguments'    $E  whether all of its problem is
 *   $D  its distance    $C  the first model's entries    $M  the models    $R  the rules
 *   $L  the room for a plan's numbers    $I  their initializers    $O  a copy of the entry's own
 */
static const char picking[] =
    "/* The entry that was tuned for just this problem, or NULL. */\n"
    "static inline const struct @_entry *@_find($P)\n"
    "{\n"
    "    for (int i = 0; i < $C; i++) {\n"
    "        const struct @_entry *entry = &@_table[i];\n"
    "        if ($E)\n"
    "            return entry;\n"
    "    }\n"
    "    return NULL;\n"
    "}\n\n"
    "static inline double @_ratio(double a, double b)\n"
    "{\n"
    "    double low = a < b ? a : b, high = a < b ? b : a;\n"
    "    return low > 0 ? high / low : 1 + high - low;\n"
    "}\n\n"
    "/* The entry nearest in size. Its config was checked only at its own size. */\n"
    "static inline const struct @_entry *@_pick($P)\n"
    "{\n"
    "    const struct @_entry *nearest = NULL;\n"
    "    double least = 0;\n"
    "    for (int i = 0; i < $C; i++) {\n"
    "        const struct @_entry *entry = &@_table[i];\n"
    "        double away = $D;\n"
    "        if ($T && (!nearest || away < least)) {\n"
    "            nearest = entry;\n"
    "            least = away;\n"
    "        }\n"
    "    }\n"
    "    return nearest;\n"
    "}\n\n";

static const char selecting[] =
    "/* Fills `plan` and returns 1 if the entry's config is valid at this problem, else 0. */\n"
    "static inline int @_make_plan(const struct @_entry *entry$P, struct @_entry_plan *plan)\n"
    "{\n"
    "    long long numbers[$L];\n"
    "    if ($E) {\n"
    "$O"
    "        return 1;\n"
    "    }\n"
    "    if (!($T && @_rules(entry->rules, numbers$N)))\n"
    "        return 0;\n"
    "    const struct @_entry_plan made = {$Ientry->config_index};\n"
    "    *plan = made;\n"
    "    return 1;\n"
    "}\n\n"
    "/*\n"
    " * The GPU model of that name, which may be NULL; else the first of that compute capability,\n"
    " * written as 90; else the first of all.\n"
    " */\n"
    "static inline const struct @_gpu_model *@_model_for(const char *name, int "
    "compute_capability)\n"
    "{\n"
    "    for (int i = 0; name && i < $M; i++)\n"
    "        if (strcmp(@_models[i].name, name) == 0)\n"
    "            return &@_models[i];\n"
    "    for (int i = 0; i < $M; i++)\n"
    "        if (@_models[i].compute_capability == compute_capability)\n"
    "            return &@_models[i];\n"
    "    return &@_models[0];\n"
    "}\n\n"
    "/* The model's nearest entry whose config is valid at this very problem, or NULL. */\n"
    "static inline const struct @_entry *@_select_on(const struct @_gpu_model *model$P)\n"
    "{\n"
    "    const struct @_entry *nearest = NULL;\n"
    "    double least = 0;\n"
    "    long long numbers[$L];\n"
    "    signed char verdicts[$R] = {0};\n"
    "    for (int i = 0; i < model->count; i++) {\n"
    "        const struct @_entry *entry = &model->entries[i];\n"
    "        double away = $D;\n"
    "        if ($E)\n"
    "            return entry;\n"
    "        if (!($T && (!nearest || away < least)))\n"
    "            continue;\n"
    "        if (!verdicts[entry->rules])\n"
    "            verdicts[entry->rules] = @_rules(entry->rules, numbers$N) ? 1 : -1;\n"
    "        if (verdicts[entry->rules] > 0) {\n"
    "            nearest = entry;\n"
    "            least = away;\n"
    "        }\n"
    "    }\n"
    "    return nearest;\n"
    "}\n\n"
    "/* The same for the first model. */\n"
    "static inline const struct @_entry *@_select($P)\n"
    "{\n"
    "    return @_select_on(&@_models[0]$A);\n"
    "}\n";

static void write_argument(const struct header_table *table, char piece,
                           const struct column *column)
{
    static const char *const makers[] = {"integer", "unsigned", "real"};
    struct buf *out = table->out;
    const char *name = column->member;
    bool is_text = column->type == COLUMN_TEXT;
    if (piece == 'P' || piece == 'A')
        buf_printf(out, ", %sfor_%s", piece == 'P' ? header_type_name(column->type) : "", name);
    else if (piece == 'N' && !is_text)
        buf_printf(out, ", isotune_%s(for_%s)", makers[column->type], name);
    else if (piece == 'D' && !is_text)
        buf_printf(out, " * %s_ratio((double)entry->problem.%s, (double)for_%s)", table->stem, name,
                   name);
    else if ((piece == 'E' || piece == 'T') && is_text)
        buf_printf(out, " && strcmp(entry->problem.%s, for_%s) == 0", name, name);
    else if (piece == 'E')
        buf_printf(out, " && entry->problem.%s == for_%s", name, name);
}

static void write_arguments(const struct header_table *table, char piece)
{
    const struct columns *problem = &table->dispatch->problem;
    struct buf text = {0};
    for (size_t k = 0; k < problem->count; k++) {
        if (problem->items[k].is_argument)
            write_argument(&(struct header_table){&text, table->stem, table->dispatch}, piece,
                           &problem->items[k]);
    }
    const char *joined = buf_text(&text);
    if (strchr("DET", piece))
        joined = *joined ? strchr(joined + 1, ' ') + 1 : "1";
    else if (table->out->data[table->out->len - 1] == '(')
        joined = *joined ? joined + strlen(", ") : "void";
    buf_puts(table->out, joined);
    buf_clear(&text);
}

static void write_own_plan(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    for (size_t i = 0; i < dispatch->launch_count; i++)
        buf_printf(table->out, "        plan->launch[%zu] = entry->launch[%zu];\n", i, i);
    if (dispatch->has_layout)
        buf_puts(table->out, "        plan->layout = entry->layout;\n");
    if (dispatch->scratch.count)
        buf_puts(table->out, "        plan->scratch_bytes = entry->scratch_bytes;\n");
    buf_puts(table->out, "        plan->config_index = entry->config_index;\n");
}

static void write_piece(const struct header_table *table, char piece)
{
    const struct dispatch *dispatch = table->dispatch;
    const size_t counts[] = {dispatch->models->count, dispatch->model_count, dispatch->rules_count,
                             dispatch->plan_length + 1};
    const char *counted = "CMRL", *found = strchr(counted, piece);
    if (found)
        buf_printf(table->out, "%zu", counts[found - counted]);
    else if (piece == 'I')
        header_write_plan(table, NULL);
    else if (piece == 'O')
        write_own_plan(table);
    else
        write_arguments(table, piece);
}

static void write_text(const struct header_table *table, const char *text)
{
    for (; *text; text++) {
        if (*text == '@')
            buf_puts(table->out, table->stem);
        else if (*text == '$')
            write_piece(table, *++text);
        else
            buf_add(table->out, text, 1);
    }
}

/* A case of the switch. True if it needs <math.h>. */
static bool write_case(struct buf *out, const struct dispatch *dispatch, size_t index)
{
    const struct dispatch_rules *rules = &dispatch->rules[index];
    buf_printf(out, "  case %zu: {\n", index);
    bool needs_math = dispatch_rules_write_steps(out, rules, dispatch->plan_length, &DIALECT_C);
    for (size_t i = 0; i < dispatch->plan_length; i++) {
        buf_printf(out, "    numbers[%zu] = ", i);
        dispatch_rules_write_operand(out, rules, rules->outputs[i], &DIALECT_C);
        buf_puts(out, ".integer;\n");
    }
    buf_puts(out, "    return isotune_holds(");
    dispatch_rules_write_operand(out, rules, rules->verdict, &DIALECT_C);
    buf_puts(out, ");\n  }\n");
    return needs_math;
}

static void write_rules(const struct header_table *table)
{
    const struct dispatch *dispatch = table->dispatch;
    struct buf cases = {0}, parameters = {0}, uses = {0};
    bool needs_math = false;
    for (size_t i = 0; i < dispatch->rules_count; i++)
        needs_math |= write_case(&cases, dispatch, i);
    for (size_t k = 0, input = 0; k < dispatch->problem.count; k++) {
        if (!column_is_input(&dispatch->problem.items[k]))
            continue;
        buf_printf(&parameters, ", isotune_number a%zu", input);
        buf_printf(&uses, ", (void)a%zu", input++);
    }
    buf_printf(
        table->out,
        "%s%s\n/* The job's expressions for each config: whether it is valid, and its plan. */\n"
        "static inline int %s_rules(int rules, long long *numbers%s)\n"
        "{\n  (void)numbers%s;\n  switch (rules) {\n%s  default:\n    return 0;\n  }\n}\n\n",
        needs_math ? "#include <math.h>\n\n" : "", numbers_h, table->stem, buf_text(&parameters),
        buf_text(&uses), buf_text(&cases));
    buf_clear(&cases);
    buf_clear(&parameters);
    buf_clear(&uses);
}

void header_write_functions(const struct header_table *table)
{
    write_text(table, picking);
    write_rules(table);
    write_text(table, selecting);
}
