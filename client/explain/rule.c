#include "client/explain/rule.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"

/* A set is written by its members or by its outsiders, whichever are fewer. */
static size_t count_named(const struct condition *condition, bool *by_members)
{
    size_t members = (size_t)__builtin_popcountll(condition->operand);
    *by_members = 2 * members <= condition->trait->level_count;
    return *by_members ? members : condition->trait->level_count - members;
}

int condition_cost(const struct condition *condition)
{
    static const int extras[] = {[TRAIT_ITEM] = 1, [TRAIT_PRODUCT] = 7};
    const struct trait *trait = condition->trait;
    int cost = 10 + extras[trait->kind];
    bool by_members;
    switch (condition->relation) {
    case RELATION_EQUAL:
        /* A threshold, or one item of a list, is likelier to be the cause than one whole value. */
        return cost + trait->ordered + 2 * (trait->levels[0].kind == VALUE_LIST);
    case RELATION_UNEQUAL:
        return cost + 3;
    case RELATION_AMONG:
        return cost + 1 + 3 * (int)count_named(condition, &by_members);
    default:
        return cost;
    }
}

int term_cost(const struct term *term)
{
    int cost = 0;
    for (size_t i = 0; i < term->count; i++)
        cost += condition_cost(&term->conditions[i]);
    return cost;
}

int rule_cost(const struct rule *rule)
{
    int cost = 0;
    for (size_t i = 0; i < rule->count; i++)
        cost += term_cost(&rule->terms[i]) + (i ? 2 : 0);
    return cost;
}

static bool term_holds(const struct term *term, size_t row)
{
    for (size_t i = 0; i < term->count; i++)
        if (!condition_holds(&term->conditions[i], row))
            return false;
    return true;
}

struct rows term_filter(const struct term *term, struct rows rows, bool wanted)
{
    struct rows kept = {xcalloc(rows.count + 1, sizeof *kept.items), 0};
    for (size_t i = 0; i < rows.count; i++)
        if (term_holds(term, rows.items[i]) == wanted)
            kept.items[kept.count++] = rows.items[i];
    return kept;
}

bool rule_holds(const struct rule *rule, size_t row)
{
    for (size_t i = 0; i < rule->count; i++)
        if (term_holds(&rule->terms[i], row))
            return true;
    return false;
}

size_t rule_count(const struct rule *rule, struct rows rows)
{
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        count += rule_holds(rule, rows.items[i]);
    return count;
}

double rule_correlation(size_t hits, size_t failed, size_t strays, size_t others)
{
    double inside = (double)(hits + strays), outside = (double)(failed + others) - inside;
    double spread = inside * outside * (double)failed * (double)others;
    double lead = (double)hits * (double)others - (double)strays * (double)failed;
    return spread > 0 ? lead / sqrt(spread) : 0;
}

static void write_set(struct buf *out, const struct condition *condition, bool negated)
{
    const struct trait *trait = condition->trait;
    bool by_members;
    count_named(condition, &by_members);
    buf_printf(out, "%s %s [", trait->text, by_members != negated ? "in" : "not in");
    for (size_t level = 0, written = 0; level < trait->level_count; level++) {
        if ((condition->operand >> level & 1) != by_members)
            continue;
        buf_puts(out, written++ ? ", " : "");
        value_write(out, &trait->levels[level]);
    }
    buf_puts(out, "]");
}

static void write_condition(struct buf *out, const struct condition *condition, bool negated)
{
    static const char *const signs[][2] = {{">", "<="}, {"<", ">="}, {"==", "!="}, {"!=", "=="}};
    const struct trait *trait = condition->trait;
    if (condition->relation == RELATION_AMONG) {
        write_set(out, condition, negated);
        return;
    }
    if (trait->boolean) {
        bool denies = negated != (condition->relation == RELATION_UNEQUAL);
        bool wants_true = value_truth(&trait->levels[condition->operand]) != denies;
        buf_printf(out, "%s%s", wants_true ? "" : "not ", trait->text);
        return;
    }
    buf_printf(out, "%s %s ", trait->text, signs[condition->relation][negated]);
    value_write(out, &trait->levels[condition->operand]);
}

static int compare_conditions(const void *left, const void *right)
{
    const struct condition *a = left, *b = right;
    return a->trait == b->trait  ? (int)a->relation - (int)b->relation
           : a->trait < b->trait ? -1
                                 : 1;
}

char *rule_text(const struct rule *rule, bool negated)
{
    struct buf out = {0};
    for (size_t i = 0; i < rule->count; i++) {
        struct term term = rule->terms[i];
        bool alone = term.count == 1, bracketed = !alone && (negated || rule->count > 1);
        qsort(term.conditions, term.count, sizeof *term.conditions, compare_conditions);
        buf_puts(&out, i == 0 ? "" : negated ? " and " : " or ");
        buf_puts(&out, !bracketed ? "" : negated ? "not (" : "(");
        for (size_t j = 0; j < term.count; j++) {
            buf_puts(&out, j ? " and " : "");
            write_condition(&out, &term.conditions[j], negated && alone);
        }
        buf_puts(&out, bracketed ? ")" : "");
    }
    return buf_take(&out);
}
