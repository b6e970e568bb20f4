/* The values of parameters and expressions, with the meanings that Python gives them. */
#ifndef ISOTUNE_VALUE_H
#define ISOTUNE_VALUE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/buf.h"
#include "common/base/json.h"

/* Wide enough for both i64 and u64. A result outside [-2^63, 2^64) is an overflow error. */
__extension__ typedef __int128 value_int;

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST
};

/* Owns its string or items. */
struct value {
    enum value_kind kind;
    union {
        value_int integer; /* also VALUE_BOOL, as 0 or 1 */
        double real;
        char *string;
        struct {
            struct value *items;
            size_t count;
        };
    };
};

struct value value_of_int(value_int integer);
struct value value_of_float(double real);
struct value value_copy(const struct value *value);
void value_clear(struct value *value);
/* Same kind and content: here 1, 1.0 and True all differ. */
bool value_same(const struct value *a, const struct value *b);
bool value_truth(const struct value *value);
/* False unless it is a bool, int or float. */
bool value_as_double(const struct value *value, double *out);
/* False unless it is a bool, an int or a whole float. */
bool value_as_int(const struct value *value, value_int *out);

/* Anything but an object. Errors are ERR_INPUT. */
bool value_from_json(const cJSON *node, struct value *out, struct err *err);
cJSON *value_to_json(const struct value *value);
/* As it is written in an expression: 4, 0.5, True, 'half', [1, 2], None. */
void value_write(struct buf *out, const struct value *value);

#endif
