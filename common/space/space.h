/* The configs that meet the constraints. No I/O; use one space from one thread at a time. */
#ifndef ISOTUNE_SPACE_H
#define ISOTUNE_SPACE_H

#include "common/base/rng.h"
#include "common/job/job.h"

struct space;

/*
 * Borrows all it is given. The work is bounded, whatever the size. An empty space is ERR_INPUT and
 * names the constraint that empties it; so is a constraint that cannot be evaluated.
 */
struct space *space_new(const struct parameter *parameters, size_t parameter_count,
                        struct expr *const *constraints, size_t constraint_count, struct err *err);
void space_free(struct space *space);
/* Keeps one of `count` disjoint parts, the same on every machine. A part may be empty. */
void space_keep_shard(struct space *space, uint32_t index, uint32_t count);

struct space_size {
    double raw, valid;
    bool exact; /* otherwise `valid` is an estimate */
};
struct space_size space_size(const struct space *space);
bool space_contains(struct space *space, const uint32_t *config);
/* False if none was found. */
bool space_sample(struct space *space, struct rng *rng, uint32_t *config);
/* In list order: parameters by name, the last one fastest. False past the end. */
bool space_first(struct space *space, uint32_t *config);
bool space_next(struct space *space, uint32_t *config);
/* A constraint's error (such as a division by zero) met after space_new, or NULL. */
const struct err *space_error(const struct space *space);

#endif
