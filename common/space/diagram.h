/*
 * A set of configs as a decision diagram: one level a parameter, one edge a value that leads to at
 * least one config, and equal subtrees shared. It counts, samples and completes without searching.
 */
#ifndef ISOTUNE_DIAGRAM_H
#define ISOTUNE_DIAGRAM_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/rng.h"

enum {
    DIAGRAM_EMPTY = 1, /* the node of no config */
    DIAGRAM_END = 2    /* the node below the last level */
};

struct diagram_edge {
    uint32_t value, child;
};

struct diagram;

/* Level i decides parameter order[i]. Borrows `order`. */
struct diagram *diagram_new(const size_t *order, size_t levels);
void diagram_free(struct diagram *diagram);
/* The node with these edges, which ascend by value and never lead to DIAGRAM_EMPTY. */
uint32_t diagram_add(struct diagram *diagram, const struct diagram_edge *edges, size_t count);
void diagram_finish(struct diagram *diagram, uint32_t root);
/* A finished diagram of `count` rows of `levels` indices; `order` is 0, 1, 2 and so on. */
struct diagram *diagram_of_rows(const size_t *order, size_t levels, const uint32_t *rows,
                                size_t count);

size_t diagram_bytes(const struct diagram *diagram);
double diagram_count(const struct diagram *diagram);
bool diagram_contains(const struct diagram *diagram, const uint32_t *config);
/* Uniform. The diagram is not empty. */
void diagram_sample(const struct diagram *diagram, struct rng *rng, uint32_t *config);
/* Makes `config` a member by moving, not far, values that are not `fixed`. False if none can. */
bool diagram_complete(struct diagram *diagram, const bool *fixed, uint32_t *config);

#endif
