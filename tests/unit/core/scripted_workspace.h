/* What the scripted executor hands out for a job. Each counts as one of its `allocations`. */
#ifndef ISOTUNE_TEST_SCRIPTED_WORKSPACE_H
#define ISOTUNE_TEST_SCRIPTED_WORKSPACE_H

#include "tests/unit/core/scripted.h"

struct workspace {
    struct executor *executor;
    const struct order *order;
};

struct binary {
    struct executor *executor;
    int id, code;
};

struct inputs {
    struct executor *executor;
    int gpu, reference;
};

void *scripted_allocate(struct executor *executor, const void *thing, size_t bytes);

#endif
