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
/*
 * A recorded space: `row_count` > 0 rows, end to end, of values for the first `width` parameters.
 * Any further parameters are free. Borrows only the parameters.
 */
struct space *space_of_rows(const struct parameter *parameters, size_t parameter_count,
                            const uint32_t *rows, size_t width, size_t row_count);
/* That of the job's parameters, or else those of its `configs` that meet its constraints. */
struct space *space_of_job(const struct job *job, struct err *err);
void space_free(struct space *space);
/* Keeps one of `count` disjoint parts, the same on every machine. A part may be empty. */
void space_keep_shard(struct space *space, uint32_t index, uint32_t count);
/* The part that a config of so many parameters lies in. */
uint32_t space_shard_of(const uint32_t *config, size_t parameter_count, uint32_t count);

struct space_size {
    double raw, valid;
    bool exact; /* otherwise `valid` is an estimate */
};
struct space_size space_size(const struct space *space);
const struct parameter *space_parameters(const struct space *space, size_t *count);
/* A 64-bit hash of the config, the same on every machine. */
uint64_t space_key(const struct space *space, const uint32_t *config);
bool space_contains(struct space *space, const uint32_t *config);
/* False if none was found. */
bool space_sample(struct space *space, struct rng *rng, uint32_t *config);
/*
 * Makes a config of searched values valid, changing little and leaving parameter `keep` alone.
 * False if a short search finds no way; the config is then unspecified.
 */
bool space_repair(struct space *space, size_t keep, uint32_t *config);
/* In list order: parameters by name, the last one fastest. False past the end. */
bool space_first(struct space *space, uint32_t *config);
bool space_next(struct space *space, uint32_t *config);
/*
 * A constraint's error (such as a division by zero) met after space_new, or NULL. Also set when
 * space_first or space_next returned false because the next config is too hard to find.
 */
const struct err *space_error(const struct space *space);

#endif
