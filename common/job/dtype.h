/* The numeric types of arguments. */
#ifndef ISOTUNE_DTYPE_H
#define ISOTUNE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/err.h"
#include "common/expr/value.h"

enum dtype {
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_U8,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_BOOL,
    DTYPE_F8E4M3,
    DTYPE_F8E5M2,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_F32,
    DTYPE_F64,
    DTYPE_COUNT
};

const char *dtype_name(enum dtype type);
bool dtype_from_name(const char *name, enum dtype *out);
size_t dtype_size(enum dtype type);
bool dtype_is_float(enum dtype type);
double dtype_load(enum dtype type, const void *element);
/* Rounds to nearest even; integers saturate. */
void dtype_store(enum dtype type, double number, void *element);
/* Exact for integers. A value that the type cannot hold is ERR_INPUT. */
bool dtype_store_value(enum dtype type, const struct value *value, void *element, struct err *err);

#endif
