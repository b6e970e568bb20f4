/* Answers, ordered so that finding the nearest to a problem need not look at them all. */
#ifndef ISOTUNE_NEIGHBOURS_H
#define ISOTUNE_NEIGHBOURS_H

#include "common/job/job.h"

struct neighbours;

/* Takes the array. */
struct neighbours *neighbours_new(cJSON *answers);
void neighbours_free(struct neighbours *neighbours);
/* The first of the answers, or NULL. */
const cJSON *neighbours_first(const struct neighbours *neighbours);
/* What nearest_answer gives for these answers. */
cJSON *neighbours_answer(const struct neighbours *neighbours, const struct job *job);

#endif
