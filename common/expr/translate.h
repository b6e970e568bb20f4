/*
 * Turns expressions into straight-line arithmetic on a few numbers that are known only later, so
 * that generated code can evaluate them. Strings, lists and loops are worked out here.
 *
 * A step gives an integer, a finite float or "none", which stands for any error. Every function
 * gives none if an operand is none, except choose(condition, a, b) for the operand that it does not
 * take. What cannot be translated is none too, so a step never gives a wrong number.
 */
#ifndef ISOTUNE_EXPR_TRANSLATE_H
#define ISOTUNE_EXPR_TRANSLATE_H

#include "common/expr/expr.h"

enum step_kind {
    STEP_CONSTANT,
    STEP_INPUT,
    STEP_CALL
};

struct translated_step {
    enum step_kind kind;
    struct value constant; /* an int or a float */
    size_t input;          /* how many were added before it */
    const char *function;  /* such as "floor_divide"; client/output/runtime defines them */
    const char *math;      /* a function of <math.h> to pass before the operands, or NULL */
    size_t operands[3], operand_count; /* earlier steps */
    bool is_flag;                      /* it is 0, 1 or none */
    bool may_be_float, is_partial;     /* partial: it rests on something that was not translated */
};

struct translation;
struct translation *translation_new(void);
void translation_free(struct translation *translation);

/* The names that later expressions see. Add constants to it; these two add the rest. */
struct scope *translation_scope(struct translation *translation);
void translation_add_input(struct translation *translation, const char *name, bool is_float);
/* False, with nothing defined, if the text does not parse, as when it uses an unknown name. */
bool translation_define(struct translation *translation, const char *name, const char *text);
/* The step that gives an expression's value, if that is a number. */
size_t translation_number(struct translation *translation, const char *text);

/* Adds a condition. False if it is partial. */
bool translation_require(struct translation *translation, const char *text);
/* The step that is true if every condition so far holds. */
size_t translation_verdict(struct translation *translation);
/* Borrowed until the next change. Many may be of no use to the steps that the caller wants. */
const struct translated_step *translation_steps(const struct translation *translation,
                                                size_t *count);

#endif
