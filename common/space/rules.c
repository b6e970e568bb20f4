#include "common/space/rules.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_TABLE = 1 << 16,
    TABLE_WORK = 20000000,
    LOOKUP_WORK = 3
};

static void find_slots(const struct rules *rules, struct rule *rule)
{
    size_t slots[JOB_MAX_PARAMETERS];
    for (size_t i = 0; i < rules->parameter_count; i++)
        if (rules->parameters[i].count > 1 && expr_uses(rule->expr, i))
            slots[rule->slot_count++] = i;
    rule->slots = xmemdup(slots, rule->slot_count * sizeof *slots);
}

/* Loops and lists can make a rule thousands of times slower than its text suggests. */
static uint64_t measure_cost(struct rules *rules, const struct rule *rule)
{
    size_t steps = strlen(expr_text(rule->expr)) / 8;
    for (size_t last = 0; last < 2; last++) {
        for (size_t i = 0; i < rule->slot_count; i++) {
            const struct parameter *parameter = &rules->parameters[rule->slots[i]];
            rules->variables[rule->slots[i]] = parameter->values[last * (parameter->count - 1)];
        }
        size_t taken = expr_steps(rule->expr, rules->variables);
        steps = taken > steps ? taken : steps;
    }
    return LOOKUP_WORK + steps;
}

static void init_variables(struct rules *rules)
{
    rules->variables = xcalloc(rules->parameter_count, sizeof *rules->variables);
    rules->bounds = xcalloc(rules->parameter_count, sizeof *rules->bounds);
    rules->full_bounds = xcalloc(rules->parameter_count, sizeof *rules->full_bounds);
    for (size_t i = 0; i < rules->parameter_count; i++) {
        const struct parameter *parameter = &rules->parameters[i];
        struct bounds full = bounds_of_value(&parameter->values[0]);
        for (size_t v = 1; v < parameter->count; v++)
            full = bounds_join(full, bounds_of_value(&parameter->values[v]));
        rules->variables[i] = parameter->values[0];
        rules->bounds[i] = rules->full_bounds[i] = full;
    }
}

void rules_init(struct rules *rules, const struct parameter *parameters, size_t parameter_count,
                struct expr *const *constraints, size_t constraint_count)
{
    *rules = (struct rules){.parameters = parameters,
                            .parameter_count = parameter_count,
                            .items = xcalloc(constraint_count, sizeof *rules->items),
                            .count = constraint_count};
    init_variables(rules);
    double allowance = TABLE_WORK;
    for (size_t i = 0; i < constraint_count; i++) {
        struct rule *rule = &rules->items[i];
        rule->expr = constraints[i];
        find_slots(rules, rule);
        rule->cost = measure_cost(rules, rule);
        double combinations = 1;
        for (size_t s = 0; s < rule->slot_count; s++)
            combinations *= parameters[rule->slots[s]].count;
        /*
         * A rule with few combinations gets a table of its rulings. The work of filling it is
         * charged now, so that the work counted later does not depend on which entries are filled.
         */
        if (combinations <= MAX_TABLE && combinations * rule->cost <= allowance) {
            rule->known = xcalloc((size_t)combinations, 1);
            allowance -= combinations * rule->cost;
            rule->cost = LOOKUP_WORK;
        }
    }
}

void rules_clear(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].slots);
        free(rules->items[i].known);
    }
    free(rules->items);
    free(rules->variables);
    free(rules->bounds);
    free(rules->full_bounds);
}

static enum ruling evaluate(struct rules *rules, const struct rule *rule, const uint32_t *config,
                            struct err *err)
{
    for (size_t i = 0; i < rule->slot_count; i++) {
        size_t slot = rule->slots[i];
        rules->variables[slot] = rules->parameters[slot].values[config[slot]];
    }
    bool holds;
    if (!expr_eval_truth(rule->expr, rules->variables, &holds, err))
        return RULING_ERROR;
    return holds ? RULING_TRUE : RULING_FALSE;
}

enum ruling rules_judge(struct rules *rules, const struct rule *rule, const uint32_t *config)
{
    struct err ignored;
    rules->work += rule->cost;
    if (!rule->known)
        return evaluate(rules, rule, config, &ignored);
    size_t index = 0;
    for (size_t i = 0; i < rule->slot_count; i++)
        index = index * rules->parameters[rule->slots[i]].count + config[rule->slots[i]];
    if (rule->known[index] == RULING_OPEN)
        rule->known[index] = evaluate(rules, rule, config, &ignored);
    return rule->known[index];
}

enum ruling rules_foresee(struct rules *rules, const struct rule *rule, const bool *set,
                          const uint32_t *config)
{
    if (rule->known)
        return RULING_OPEN; /* its table is cheaper than computing bounds */
    for (size_t i = 0; i < rule->slot_count; i++) {
        size_t slot = rule->slots[i];
        rules->bounds[slot] = set[slot]
                                  ? bounds_of_value(&rules->parameters[slot].values[config[slot]])
                                  : rules->full_bounds[slot];
    }
    rules->work += 2 * rule->cost;
    struct bounds result = expr_bounds(rule->expr, rules->bounds);
    if (bounds_always_true(result))
        return RULING_TRUE;
    return bounds_always_false(result) ? RULING_FALSE : RULING_OPEN;
}

void rules_blame(struct rules *rules, const struct rule *rule, const uint32_t *config)
{
    if (rules->error.code != ERR_NONE)
        return;
    struct err cause = {0};
    struct buf where = {0};
    evaluate(rules, rule, config, &cause);
    for (size_t i = 0; i < rule->slot_count; i++) {
        buf_printf(&where, "%s%s=", i ? ", " : ", at ", rules->parameters[rule->slots[i]].name);
        value_write(&where, &rules->variables[rule->slots[i]]);
    }
    err_set(&rules->error, ERR_INPUT, "constraints[%td]: %s%s", rule - rules->items, cause.msg,
            buf_text(&where));
    buf_clear(&where);
}
