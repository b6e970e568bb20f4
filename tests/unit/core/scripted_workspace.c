#include "tests/unit/core/scripted_workspace.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "daemon/exec/task.h"

void *scripted_allocate(struct executor *executor, const void *thing, size_t bytes)
{
    executor->allocations++;
    return xmemdup(thing, bytes);
}

struct workspace *workspace_new(struct executor *executor, const struct order *order,
                                struct preload *preload, struct err *err)
{
    (void)preload, (void)err;
    return scripted_allocate(executor, &(struct workspace){executor, order},
                             sizeof(struct workspace));
}

void workspace_free(struct workspace *workspace)
{
    workspace->executor->allocations--;
    free(workspace);
}

cJSON *workspace_take_dependencies(struct workspace *workspace)
{
    (void)workspace;
    return NULL;
}

void workspace_review(struct workspace *workspace, struct string_list *warnings)
{
    (void)workspace, (void)warnings;
}

bool workspace_has_batches(struct workspace *workspace)
{
    return workspace->executor->frame_of != NULL;
}

bool workspace_wants_header(struct workspace *workspace, const struct unit *unit)
{
    (void)unit;
    return workspace->executor->wants_header;
}

struct recipe recipe_for(struct workspace *workspace, const struct unit *unit)
{
    const struct executor *executor = workspace->executor;
    struct recipe recipe = {0};
    if (unit->kind != UNIT_CONFIG || !executor->key_of)
        return recipe;
    int id = (int)unit->config[0];
    snprintf(recipe.key.hex, sizeof recipe.key.hex, "%d", executor->key_of(id));
    if (executor->frame_of)
        snprintf(recipe.frame.hex, sizeof recipe.frame.hex, "%d", executor->frame_of(id));
    return recipe;
}

struct binary *binary_from_cache(struct workspace *workspace, const struct digest *key)
{
    (void)workspace, (void)key;
    return NULL;
}

struct binary *binary_share(struct binary *binary)
{
    return scripted_allocate(binary->executor, binary, sizeof *binary);
}

struct fingerprint binary_fingerprint(const struct binary *binary, const struct plan *plan)
{
    (void)plan;
    struct fingerprint print = {.launch = "the same"};
    snprintf(print.binary, sizeof print.binary, "%020d", binary->code);
    return print;
}

bool binary_fits(const struct binary *binary, const struct plan *plan, struct err *why)
{
    (void)binary;
    return plan_fits(plan, NULL, why);
}

void binary_free(struct binary *binary)
{
    if (binary)
        binary->executor->allocations--;
    free(binary);
}

void inputs_free(struct inputs *inputs)
{
    if (inputs)
        inputs->executor->allocations--;
    free(inputs);
}
