/* What the parts of job_parse share: typed reading of JSON, with errors that begin with a place. */
#ifndef ISOTUNE_READER_H
#define ISOTUNE_READER_H

#include "common/job/job.h"

#define READER_GEOMETRY_KEYS                                                                       \
    "grid", "block", "cluster", "shared_bytes", "cooperative", "programmatic"

struct reader {
    const cJSON *root;
    struct job *job;
    const struct job *base; /* as the job's */
    struct scope *scope;    /* the device, the problem and, once they are read, the parameters */
    size_t value_count;     /* so far, against JOB_MAX_VALUES */
    size_t work;            /* of all expressions so far, against EXPR_MAX_WORK */
    struct err *err;
};

/* The place of a node under `root`, such as "arguments[1].count". The caller frees it. */
char *reader_place(const cJSON *root, const cJSON *node);
/* The members by name, ending in NULL. The caller frees the array. */
const cJSON **reader_sorted_members(const cJSON *object);

/* These return false. reader_locate puts the place before an error that is already set. */
bool reader_locate(struct reader *reader, const cJSON *node);
bool reader_fail(struct reader *reader, const cJSON *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Suggests the nearest known word, or else lists them if they are few. */
bool reader_unknown(struct reader *reader, const cJSON *node, const char *what, const char *word,
                    const char *const *known, size_t count);

/* The member, or NULL with an error. */
const cJSON *reader_require(struct reader *reader, const cJSON *object, const char *key);

/* All that follow succeed, and leave `out` as it is, when `node` is NULL. */

/* `keys` ends in NULL. */
bool reader_check_keys(struct reader *reader, const cJSON *node, const char *const *keys);
/* An object with any keys, at most `limit` of them. */
bool reader_check_map(struct reader *reader, const cJSON *node, size_t limit);
/*
 * A list, where one item may stand without brackets. Gives the first item and their number; go on
 * through `next`, but only that many times.
 */
bool reader_items(struct reader *reader, const cJSON *node, size_t limit, const cJSON **first,
                  size_t *count);
/* One line of text, not empty. */
bool reader_text(struct reader *reader, const cJSON *node, char **out);
/* The same, without "./" in front or "/" behind. */
bool reader_path(struct reader *reader, const cJSON *node, char **out);
bool reader_flag(struct reader *reader, const cJSON *node, bool *out);
bool reader_choice(struct reader *reader, const cJSON *node, const char *what,
                   const char *const *names, size_t count, int *out);
/* The key of a member that is to be a name in expressions or in the source. */
bool reader_check_name(struct reader *reader, const cJSON *member);

/* A string is parsed; anything else stands for itself. */
bool reader_expr(struct reader *reader, const cJSON *node, struct expr **out);
/* If it uses no parameter, it is checked here to be an integer of at least `low`. */
bool reader_integer_expr(struct reader *reader, const cJSON *node, int64_t low, struct expr **out);
/* Up to `limit` of those. `count` may be NULL. */
bool reader_integer_exprs(struct reader *reader, const cJSON *node, size_t limit, struct expr **out,
                          size_t *count);
/* These evaluate an expression that may use no parameter. */
bool reader_value(struct reader *reader, const cJSON *node, struct value *out);
bool reader_integer(struct reader *reader, const cJSON *node, uint64_t low, uint64_t high,
                    uint64_t *out);
bool reader_number(struct reader *reader, const cJSON *node, double low, double high, double *out);
/* Counts the text and the parsing of an expression against a limit for the whole job. */
bool reader_count_work(struct reader *reader, const cJSON *node, const struct expr *expr);
/* Counts a value and its items against JOB_MAX_VALUES. */
bool reader_count_value(struct reader *reader, const cJSON *node, const struct value *value);

/* The parts of a job, in the order in which they are read. */
bool read_compiler(struct reader *reader);
bool read_problem(struct reader *reader);
bool read_space(struct reader *reader);
bool read_defines(struct reader *reader);
bool read_options(struct reader *reader);
bool read_commands(struct reader *reader);
bool read_environment(struct reader *reader);
bool read_arguments(struct reader *reader);
bool read_launches(struct reader *reader);
bool read_reference(struct reader *reader);
bool read_settings(struct reader *reader);
bool read_checking(struct reader *reader);

/* The job's JSON at the problem that an entry of `validate` gives, or NULL. */
cJSON *read_other_problem(struct reader *reader, const cJSON *entry);

/* Values that the lists lack are added behind them. What is left out comes from `base`, if any. */
bool read_config(struct reader *reader, const cJSON *node, const uint32_t *base, uint32_t **out);
bool read_fill(struct reader *reader, const cJSON *node, struct argument *buffer);
bool read_expected(struct reader *reader, const cJSON *node, struct fill *out);
/* `launch` takes what `node` leaves out from `parent`, which may be NULL. */
bool read_launch(struct reader *reader, const cJSON *node, const cJSON *parent,
                 struct launch *launch);
/* The `layout` of `owner`, whose own launch is `main`. */
bool read_layout(struct reader *reader, const cJSON *owner, const struct launch *main,
                 struct launch *layout);
bool read_pointers(struct reader *reader, const cJSON *node, struct argument *table);
bool read_struct(struct reader *reader, const cJSON *node, struct argument *argument);
/* `others`, which ends in NULL, has more words that the place accepts, for the suggestion. */
bool read_dtype(struct reader *reader, const cJSON *node, const char *const *others,
                enum dtype *out);
/* If it uses no parameter, it is checked here to fit the type. */
bool read_scalar(struct reader *reader, const cJSON *node, enum dtype type, struct expr **out);
bool read_buffer_name(struct reader *reader, const cJSON *node, size_t *index);
bool read_argument_name(struct reader *reader, const cJSON *node, const char *name, size_t *index);

#endif
