#include "common/job/padding.h"

enum {
    MOST_DIMENSIONS = 4
};

static int64_t count_of(const struct argument *argument)
{
    int64_t count = 0;
    struct err ignored;
    return expr_eval_i64(argument->count, NULL, &count, &ignored) ? count : 0;
}

/* Constants that are worked out from others are text here, and may themselves be rounded. */
static bool is_in_proportion(const struct job *other, int64_t count, int64_t own_count)
{
    const cJSON *constant;
    cJSON_ArrayForEach (constant, json_get(other->json, "problem")) {
        int64_t value = json_integer(other->problem, constant->string, 0);
        int64_t own = json_integer(other->base->problem, constant->string, 0);
        if (!cJSON_IsNumber(constant) || value < 1 || own < 1 || value == own)
            continue;
        for (int i = 0; i < MOST_DIMENSIONS && count != own_count; i++)
            if (count % value == 0 && own_count % own == 0) {
                count /= value;
                own_count /= own;
            }
    }
    return count == own_count;
}

bool padding_is_possible(const struct job *other)
{
    bool any_follows = false;
    for (size_t i = 0; i < other->argument_count; i++) {
        if (!argument_is_output(&other->arguments[i]))
            continue;
        int64_t count = count_of(&other->arguments[i]), own = count_of(&other->base->arguments[i]);
        if (count != own && !is_in_proportion(other, count, own))
            return true;
        any_follows |= count != own;
    }
    return other->argument_count && !any_follows;
}
