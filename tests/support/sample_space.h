/* For unit tests: a space from short texts. */
#ifndef ISOTUNE_SAMPLE_SPACE_H
#define ISOTUNE_SAMPLE_SPACE_H

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/space/space.h"

enum {
    SAMPLE_MAX = 26
};

struct sample {
    struct parameter parameters[SAMPLE_MAX];
    struct value lists[SAMPLE_MAX];
    struct expr *constraints[SAMPLE_MAX];
    size_t parameter_count, constraint_count;
    struct space *space; /* NULL if it was refused */
    struct err err;
};

static inline struct expr *sample_parse(const char *text, const struct scope *scope)
{
    struct err err;
    struct expr *expr = expr_parse(text, scope, &err);
    cr_assert_not_null(expr, "%s", err.msg);
    return expr;
}

/*
 * Both texts are expressions separated by semicolons. The parameters are named A, B, C and so on;
 * the last list is repeated until there are `count`.
 */
static inline struct sample *sample_new(size_t count, const char *lists, const char *constraints)
{
    struct sample *sample = xcalloc(1, sizeof *sample);
    struct scope *scope = scope_new();
    char *copy = xstrdup(lists), *rest = copy, *text = copy;
    for (size_t i = 0; i < count; i++) {
        text = rest ? strsep(&rest, ";") : text;
        struct expr *expr = sample_parse(text, scope);
        struct value *list = &sample->lists[i];
        cr_assert(expr_eval(expr, NULL, list, &sample->err), "%s", sample->err.msg);
        expr_free(expr);
        sample->parameters[i] = (struct parameter){xasprintf("%c", (int)('A' + i)), list->items,
                                                   list->count, list->count, false};
        scope_add_variable(scope, sample->parameters[i].name, i);
    }
    sample->parameter_count = count;
    free(copy);
    for (rest = copy = xstrdup(constraints); rest && *rest;)
        sample->constraints[sample->constraint_count++] = sample_parse(strsep(&rest, ";"), scope);
    free(copy);
    scope_free(scope);
    sample->space = space_new(sample->parameters, count, sample->constraints,
                              sample->constraint_count, &sample->err);
    return sample;
}

static inline struct sample *sample_valid(size_t count, const char *lists, const char *constraints)
{
    struct sample *sample = sample_new(count, lists, constraints);
    cr_assert_not_null(sample->space, "%s", sample->err.msg);
    return sample;
}

static inline void sample_free(struct sample *sample)
{
    space_free(sample->space);
    for (size_t i = 0; i < sample->constraint_count; i++)
        expr_free(sample->constraints[i]);
    for (size_t i = 0; i < sample->parameter_count; i++) {
        free(sample->parameters[i].name);
        value_clear(&sample->lists[i]);
    }
    free(sample);
}

/* By plain evaluation: 1 valid, 0 rejected, -1 in error and rejected by nothing. */
static inline int sample_judge(const struct sample *sample, const uint32_t *config)
{
    struct value variables[SAMPLE_MAX];
    int verdict = 1;
    for (size_t i = 0; i < sample->parameter_count; i++) {
        if (config[i] >= sample->parameters[i].count)
            return 0;
        variables[i] = sample->parameters[i].values[config[i]];
    }
    for (size_t i = 0; i < sample->constraint_count; i++) {
        struct err err;
        bool holds;
        if (!expr_eval_truth(sample->constraints[i], variables, &holds, &err))
            verdict = -1;
        else if (!holds)
            return 0;
    }
    return verdict;
}

/* Steps through the raw points in list order; false after the last. */
static inline bool sample_next_raw(const struct sample *sample, uint32_t *config)
{
    for (size_t i = sample->parameter_count; i-- > 0;) {
        if (++config[i] < sample->parameters[i].count)
            return true;
        config[i] = 0;
    }
    return false;
}

#endif
