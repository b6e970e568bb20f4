/* cJSON with exact numbers, strict reading and errors that give line and column. */
#ifndef ISOTUNE_JSON_H
#define ISOTUNE_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/err.h"

/*
 * cJSON holds numbers as doubles and prints them lossily. A number node made here also keeps its
 * exact text in `valuestring`, so 64-bit integers, floats and the difference between 1 and 1.0
 * survive. Read and print only through this module.
 */

enum {
    JSON_MAX_DEPTH = 64,
    JSON_MAX_NODES = 1000000
};

/* Strict UTF-8 JSON without duplicate keys or NULs. Errors are ERR_INPUT, "LINE:COLUMN: ...". */
cJSON *json_parse(const char *text, size_t len, struct err *err);
/* For files that people save: also a BOM, UTF-16, comments and trailing commas. */
cJSON *json_parse_file_text(const char *text, size_t len, struct err *err);
/* Either of those without JSON_MAX_NODES, for text that isotune wrote and whose size is capped. */
cJSON *json_parse_large(const char *text, size_t len, struct err *err);
cJSON *json_parse_large_file_text(const char *text, size_t len, struct err *err);
/* The number that the whole of `text` spells, or NULL. `text` may be NULL. */
cJSON *json_parse_number(const char *text);
/* Finds a place such as "arguments[1].count" (or as much of it as exists) in such a file. */
bool json_locate(const char *text, size_t len, const char *place, int *line, int *column);

enum json_style {
    JSON_COMPACT,
    JSON_CANONICAL, /* compact, keys sorted, numbers in one spelling: for hashing and comparing */
    JSON_PRETTY,
};
void json_write(struct buf *out, const cJSON *node, enum json_style style);
char *json_print(const cJSON *node, enum json_style style);
bool json_equal(const cJSON *a, const cJSON *b);
/* A deep copy; NULL for NULL. */
cJSON *json_copy(const cJSON *node);

/* Case-sensitive. `object` may be NULL; an absent or mistyped member gives the fallback. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key, const char *fallback);
double json_number(const cJSON *object, const char *key, double fallback);
int64_t json_integer(const cJSON *object, const char *key, int64_t fallback);
bool json_flag(const cJSON *object, const char *key);
/* True if the node is a number written as an integer, of any size. */
bool json_is_integer(const cJSON *node);
/* True if the node is a number written as an integer that fits. */
bool json_as_i64(const cJSON *node, int64_t *out);
bool json_as_u64(const cJSON *node, uint64_t *out);

cJSON *json_new_integer(int64_t value);
cJSON *json_new_unsigned(uint64_t value);
/* The shortest text that reads back the same, with a point or exponent; null if not finite. */
cJSON *json_new_number(double value);

/* These replace a member of that name. json_set takes `item`, returns it, and ignores NULL. */
cJSON *json_set(cJSON *object, const char *key, cJSON *item);
/* The array of that name, which is set to an empty one if there is none. */
cJSON *json_ensure_array(cJSON *object, const char *key);
/* Sets a copy of each member of `members`, which may be NULL. */
void json_set_all(cJSON *object, const cJSON *members);
/* Ignores a NULL `text`. */
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_integer(cJSON *object, const char *key, int64_t value);
void json_set_number(cJSON *object, const char *key, double value);
void json_set_flag(cJSON *object, const char *key, bool value);

#endif
