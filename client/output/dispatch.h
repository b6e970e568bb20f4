/* Winners as a table to choose from: what a sweep's header, --table and --module share. */
#ifndef ISOTUNE_DISPATCH_H
#define ISOTUNE_DISPATCH_H

#include "client/output/winner.h"
#include "common/expr/translate.h"

/* A column has the widest type that any of its values needs. */
enum column_type {
    COLUMN_INTEGER,
    COLUMN_UNSIGNED,
    COLUMN_REAL,
    COLUMN_TEXT
};

struct column {
    const char *name;
    char *member; /* in C */
    enum column_type type;
    bool is_argument; /* of the functions that choose */
};

struct columns {
    struct column *items;
    size_t count;
};

/* A member of the struct that describes one launch. */
struct launch_field {
    const char *name;
    size_t count; /* 3 for an array, or 1 */
    bool is_flag;
};

/*
 * Whether a config is valid at a problem, and its plan there, as steps whose inputs are the
 * arguments that are numbers.
 */
struct dispatch_rules {
    struct translation *translation;
    size_t verdict;
    size_t *outputs; /* a step for each number of a plan */
};

struct dispatch_entry {
    const struct winner *winner;
    size_t config, rules;
};

struct dispatch_model {
    const struct device *device;
    struct dispatch_entry *entries;
    size_t count;
};

/*
 * A plan is a row of numbers: the fields of each launch, those of the layout step, and the bytes of
 * each scratch buffer.
 */
struct dispatch {
    const struct job *job; /* at the first problem */
    struct columns problem, config, scratch;
    size_t launch_count; /* 0 if the job does not give their geometry */
    bool has_layout;
    struct launch_field fields[7];
    size_t field_count, plan_length;

    struct dispatch_entry *entries; /* model by model */
    size_t entry_count;
    struct dispatch_model *models; /* the first is the fall-back */
    size_t model_count;
    const struct winner **configs; /* the first winner with each distinct config */
    size_t config_count;
    struct dispatch_rules *rules;
    size_t rules_count;
};

/* Borrows at least one winner. `varied` names further arguments. Warns of what is not translated.
 */
void dispatch_init(struct dispatch *dispatch, const struct winner *winners, size_t count,
                   const struct string_list *varied);
void dispatch_clear(struct dispatch *dispatch);
enum column_type column_type_of(const struct value *value);
/* Whether it is an input of the rules. An argument that is text must match an entry's instead. */
bool column_is_input(const struct column *column);
/* 90 for 9.0, and 0 for a host. */
int64_t dispatch_capability(const struct dispatch_model *model);
/* The winner's plan at its own problem. The caller frees it. */
int64_t *dispatch_own_plan(const struct dispatch *dispatch, const struct winner *winner);

/* Adds the text of each expression that was translated only in part to `partial`, once. */
void dispatch_rules_init(struct dispatch_rules *rules, const struct dispatch *dispatch,
                         const struct winner *winner, struct string_list *partial);
void dispatch_rules_clear(struct dispatch_rules *rules);

/* How C or Python spells the parts of a statement that differ. */
struct dialect {
    const char *declaration, *end; /* before and after `t1 = ...` */
    const char *function, *math;   /* prefixes */
    bool wraps_numbers;
};
extern const struct dialect DIALECT_C, DIALECT_PYTHON;

/* Input i is `ai`. Writes a line for each step that matters; true if any needs <math.h>. */
bool dispatch_rules_write_steps(struct buf *out, const struct dispatch_rules *rules,
                                size_t plan_length, const struct dialect *dialect);
void dispatch_rules_write_operand(struct buf *out, const struct dispatch_rules *rules, size_t step,
                                  const struct dialect *dialect);

#endif
