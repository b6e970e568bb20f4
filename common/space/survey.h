/* Estimating and sampling a group that is too large to list. */
#ifndef ISOTUNE_SURVEY_H
#define ISOTUNE_SURVEY_H

#include "common/space/group.h"

/* Sets the group's count, density and known configs. The count is 0 if no config was found. */
void survey_group(struct group *group, uint64_t max_work);
/* Uniform where valid configs are common, and as even as a short random walk makes it elsewhere. */
void survey_sample(struct group *group, struct rng *rng, uint32_t *config);

#endif
