/* What a translation knows of a value that may depend on its inputs. Private to this folder. */
#ifndef ISOTUNE_EXPR_TERM_H
#define ISOTUNE_EXPR_TERM_H

#include "common/expr/node.h"
#include "common/expr/translate.h"

enum term_kind {
    TERM_KNOWN,
    TERM_NUMBER, /* the result of a step, which may be none */
    TERM_LIST,   /* whoever makes one sees to it that an item's error is not lost */
    TERM_CHOICE  /* between two terms that are not both numbers */
};

struct term;

struct term_item {
    const struct term *value;
    const struct term *present; /* a number: whether it passed a comprehension's filters */
};

struct term {
    enum term_kind kind;
    struct value value;
    size_t step;
    struct term_item *items;
    size_t count;
    const struct term *condition, *yes, *no;
    struct term *older; /* the translation owns them all */
};

/* A comprehension's current item. */
struct term_local {
    const struct term *value;
    const struct term_local *outer;
};

struct term_names {
    const struct term *const *variables;
    const struct term_local *locals;
};

struct translation {
    struct scope *scope;
    const struct term **variables;
    size_t variable_count, input_count;
    struct translated_step *steps;
    size_t step_count;
    struct term *newest;
    const struct term *yes, *no, *error, *untranslated, *verdict;
    struct evaluation evaluation; /* of the known parts of the current expression */
    struct err ignored;
};

/* Counts one piece of work. False once the current expression has had its share. */
bool term_spend(struct translation *translation);
/* Takes `value`. */
const struct term *term_known(struct translation *translation, struct value value);
const struct term *term_of_step(struct translation *translation, struct translated_step step);
/* `b` may be NULL. The result may be a float if `step` says so or, with `inherits`, an operand. */
const struct term *term_call(struct translation *translation, struct translated_step step,
                             bool inherits, const struct term *a, const struct term *b);
/* An empty list, for term_append. */
struct term *term_list(struct translation *translation);
void term_append(struct term *list, const struct term *value, const struct term *present);
/* A list or string as a TERM_LIST, or else NULL. */
const struct term *term_items(struct translation *translation, const struct term *term);

bool term_is_number(const struct term *term);
bool term_may_be_float(const struct translation *translation, const struct term *term);
/* The step of a number. Anything else counts as not translated. */
size_t term_step(struct translation *translation, const struct term *term);
/* A number with the term's truth and errors. */
const struct term *term_truth(struct translation *translation, const struct term *term);
/* `yes if condition else no` */
const struct term *term_choose(struct translation *translation, const struct term *condition,
                               const struct term *yes, const struct term *no);
/* `value`, unless `first` is an error. */
const struct term *term_after(struct translation *translation, const struct term *first,
                              const struct term *value);

/* Does what a unary, binary, index or call node does; a compare node applies its own `relation`. */
const struct term *term_apply(struct translation *translation, const struct node *operation,
                              const struct term *const *operands, size_t count);
const struct term *term_binary(struct translation *translation, enum op op, const struct term *a,
                               const struct term *b);
const struct term *term_compare(struct translation *translation, enum relation relation,
                                const struct term *a, const struct term *b);
/* any() or all() of a TERM_LIST, which look no further than they must. */
const struct term *term_any_all(struct translation *translation, const struct term *list, bool any);
/* The part of term_apply for lists and strings. No operand is a choice. */
const struct term *term_apply_to_lists(struct translation *translation,
                                       const struct node *operation,
                                       const struct term *const *operands, size_t count);
/* An expression of a, b, c and d, which are the operands. */
const struct term *term_expand(struct translation *translation, const char *text,
                               const struct term *const *operands);
const struct term *term_of_node(struct translation *translation, const struct node *node,
                                struct term_names names);

#endif
