/* Answers as text for people. */
#ifndef ISOTUNE_SUMMARY_H
#define ISOTUNE_SUMMARY_H

#include "client/options.h"
#include "common/job/job.h"

/* Appends the winner and all that a user should know about it. */
void summary_write(struct buf *out, const cJSON *answer);
/* Prints that, unless under --json, and then the answer's warnings. */
void summary_print(const struct options *options, const cJSON *answer);
/* As print_error. If no config works, `data` is the answer, whose failures follow in groups. */
int summary_print_error(const struct options *options, const struct err *err, const cJSON *data);
/* Such as "scale (N=4096)". */
void summary_write_name(struct buf *out, const cJSON *answer);
/* Ends the line of what was tried, if the patience ran out. */
void summary_write_stop(struct buf *out, const cJSON *answer);
/* Begins a line of the summary. */
void summary_start_row(struct buf *out, const char *label);
/*
 * Not every answer has the default config, by which wide ones are shown. This adds the job's, so it
 * is not for an answer that will be printed as JSON. `answer` may be NULL.
 */
void summary_note_default(cJSON *answer, const struct job *job);
/* That config, or NULL. */
const cJSON *summary_default(const cJSON *answer);

#endif
