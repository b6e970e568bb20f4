/* Answers as text for people. */
#ifndef ISOTUNE_SUMMARY_H
#define ISOTUNE_SUMMARY_H

#include "client/options.h"
#include "common/base/json.h"

/* Appends the winner and all that a user should know about it. */
void summary_write(struct buf *out, const cJSON *answer);
/* Prints that, unless under --json, and then the answer's warnings. */
void summary_print(const struct options *options, const cJSON *answer);
/* As print_error. If no config works, `data` is the answer, whose failures follow in groups. */
int summary_print_error(const struct options *options, const struct err *err, const cJSON *data);
/* Such as "scale (N=4096)". */
void summary_write_name(struct buf *out, const cJSON *answer);
/* Begins a line of the summary. */
void summary_start_row(struct buf *out, const char *label);
/* A wide config as "NAME with A=1", where `base` has that name, unless they share no value. */
bool summary_write_changes(struct buf *out, const cJSON *config, const cJSON *base,
                           const char *name);

#endif
