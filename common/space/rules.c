#include "common/space/rules.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_KNOWN_EACH = 1 << 16,
    MAX_KNOWN_IN_ALL = 1 << 22
};

static void find_slots(const struct rules *rules, struct rule *rule)
{
    size_t slots[JOB_MAX_PARAMETERS];
    for (size_t i = 0; i < rules->parameter_count; i++)
        if (rules->parameters[i].count > 1 && expr_uses(rule->expr, i))
            slots[rule->slot_count++] = i;
    rule->slots = xmemdup(slots, rule->slot_count * sizeof *slots);
}

void rules_init(struct rules *rules, const struct parameter *parameters, size_t parameter_count,
                struct expr *const *constraints, size_t constraint_count)
{
    *rules = (struct rules){.parameters = parameters,
                            .parameter_count = parameter_count,
                            .items = xcalloc(constraint_count, sizeof *rules->items),
                            .count = constraint_count,
                            .variables = xcalloc(parameter_count, sizeof *rules->variables)};
    for (size_t i = 0; i < parameter_count; i++)
        rules->variables[i] = parameters[i].values[0];
    double room = MAX_KNOWN_IN_ALL;
    for (size_t i = 0; i < constraint_count; i++) {
        struct rule *rule = &rules->items[i];
        rule->expr = constraints[i];
        rule->cost = 4 + strlen(expr_text(rule->expr)) / 4;
        find_slots(rules, rule);
        double combinations = 1;
        for (size_t s = 0; s < rule->slot_count; s++)
            combinations *= parameters[rule->slots[s]].count;
        if (combinations <= MAX_KNOWN_EACH && combinations <= room) {
            rule->known = xcalloc((size_t)combinations, 1);
            room -= combinations;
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
}

static enum ruling evaluate(struct rules *rules, const struct rule *rule, const uint32_t *config,
                            struct err *err)
{
    for (size_t i = 0; i < rule->slot_count; i++) {
        size_t slot = rule->slots[i];
        rules->variables[slot] = rules->parameters[slot].values[config[slot]];
    }
    rules->work += rule->cost;
    bool holds;
    if (!expr_eval_truth(rule->expr, rules->variables, &holds, err))
        return RULING_ERROR;
    return holds ? RULING_TRUE : RULING_FALSE;
}

enum ruling rules_judge(struct rules *rules, const struct rule *rule, const uint32_t *config)
{
    struct err ignored;
    if (!rule->known)
        return evaluate(rules, rule, config, &ignored);
    size_t index = 0;
    for (size_t i = 0; i < rule->slot_count; i++)
        index = index * rules->parameters[rule->slots[i]].count + config[rule->slots[i]];
    rules->work += 2;
    if (rule->known[index] == RULING_OPEN)
        rule->known[index] = evaluate(rules, rule, config, &ignored);
    return rule->known[index];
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
