/* Answers as text for people. */
#ifndef ISOTUNE_SUMMARY_H
#define ISOTUNE_SUMMARY_H

#include "common/base/json.h"

/* Appends the winner and all that a user should know about it. */
void summary_write(struct buf *out, const cJSON *answer);
/* Appends the answer's failures, a group a line, each with an example. */
void summary_write_failures(struct buf *out, const cJSON *answer);
/* Prints, on standard error, its warnings and whether it is suspect or was not measured. */
void summary_warn(const cJSON *answer);
/* Such as "scale (N=4096)". */
void summary_write_name(struct buf *out, const cJSON *answer);
/* Begins a line of the summary. */
void summary_start_row(struct buf *out, const char *label);
/* A wide config as "NAME with A=1", where `base` has that name, unless they share no value. */
bool summary_write_changes(struct buf *out, const cJSON *config, const cJSON *base,
                           const char *name);

#endif
