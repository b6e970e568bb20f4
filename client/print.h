/* What the command prints: results on standard output, all else on standard error. */
#ifndef ISOTUNE_PRINT_H
#define ISOTUNE_PRINT_H

#include <stdio.h>

#include "client/options.h"
#include "common/base/json.h"

/* Drops control characters, since names and compiler logs must not steer a terminal. */
void print_text(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void print_json(const cJSON *json);
/* "isotune: " and one line, on standard error. */
void print_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/*
 * Reports the error and returns its exit status. With --json it also prints the members of `data`
 * (an object, or NULL) and "error": {"code": that status, "message"}.
 */
int print_error(const struct options *options, const struct err *err, const cJSON *data);
/* Prints `json` under --json, and otherwise the text, which it clears. Returns 0. */
int print_result(const struct options *options, const cJSON *json, struct buf *text);

struct short_text {
    char text[48];
};
/* "34.9 us" */
struct short_text format_time_ms(double ms);
/* "1.5 s", "2 min 05 s" */
struct short_text format_duration(double seconds);
/* "1.5 MiB" */
struct short_text format_bytes(double bytes);
/* "1 job", "2 jobs"; a final y becomes ies. */
struct short_text format_count(double count, const char *noun);
/* Appends "A=1,B=2" for a config or a problem. */
void format_config(struct buf *out, const cJSON *config);

#endif
