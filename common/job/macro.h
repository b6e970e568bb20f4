/* Values as macros in a source. plan_write_macro_value, in plan.h, writes them. */
#ifndef ISOTUNE_MACRO_H
#define ISOTUNE_MACRO_H

#include "common/base/err.h"
#include "common/expr/value.h"

/* False with ERR_INPUT for null, and for text that would reach past the end of a #define line. */
bool macro_check_value(const struct value *value, struct err *err);

#endif
