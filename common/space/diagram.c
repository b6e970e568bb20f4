#include "common/space/diagram.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/space/word_map.h"

struct node {
    uint32_t first_edge, edge_count;
    uint64_t visit; /* the last completion that came through here */
    double configs;
};

struct diagram {
    const size_t *order;
    size_t levels;
    struct node *nodes;
    size_t node_count, node_capacity;
    struct diagram_edge *edges;
    double *configs_before; /* for each edge: the configs behind its node's earlier edges */
    size_t edge_count, edge_capacity;
    struct word_map node_by_hash; /* only until it is finished */
    uint32_t root;
    uint64_t visit;
};

struct diagram *diagram_new(const size_t *order, size_t levels)
{
    struct diagram *diagram = xcalloc(1, sizeof *diagram);
    diagram->order = order;
    diagram->levels = levels;
    diagram->node_count = diagram->node_capacity = DIAGRAM_END + 1;
    diagram->nodes = xcalloc(diagram->node_capacity, sizeof *diagram->nodes);
    diagram->nodes[DIAGRAM_END].configs = 1;
    return diagram;
}

void diagram_free(struct diagram *diagram)
{
    if (!diagram)
        return;
    word_map_clear(&diagram->node_by_hash);
    free(diagram->nodes);
    free(diagram->edges);
    free(diagram->configs_before);
    free(diagram);
}

static void make_room(struct diagram *diagram, size_t edge_count)
{
    if (diagram->node_count == diagram->node_capacity) {
        diagram->node_capacity *= 2;
        diagram->nodes =
            xreallocarray(diagram->nodes, diagram->node_capacity, sizeof *diagram->nodes);
    }
    if (diagram->edge_count + edge_count > diagram->edge_capacity) {
        size_t capacity = diagram->edge_capacity = 2 * (diagram->edge_count + edge_count);
        diagram->edges = xreallocarray(diagram->edges, capacity, sizeof *diagram->edges);
        diagram->configs_before = xreallocarray(diagram->configs_before, capacity, sizeof(double));
    }
}

uint32_t diagram_add(struct diagram *diagram, const struct diagram_edge *edges, size_t count)
{
    if (count == 0)
        return DIAGRAM_EMPTY;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = rng_mix(hash + ((uint64_t)edges[i].child << 32 | edges[i].value));
    uint32_t id = word_map_get(&diagram->node_by_hash, hash);
    if (id && diagram->nodes[id].edge_count == count &&
        memcmp(diagram->edges + diagram->nodes[id].first_edge, edges, count * sizeof *edges) == 0)
        return id;

    make_room(diagram, count);
    struct node node = {.first_edge = diagram->edge_count, .edge_count = count};
    for (size_t i = 0; i < count; i++) {
        diagram->configs_before[diagram->edge_count] = node.configs;
        diagram->edges[diagram->edge_count++] = edges[i];
        node.configs += diagram->nodes[edges[i].child].configs;
    }
    id = diagram->node_count++;
    diagram->nodes[id] = node;
    word_map_put(&diagram->node_by_hash, hash, id);
    return id;
}

void diagram_finish(struct diagram *diagram, uint32_t root)
{
    diagram->root = root;
    word_map_clear(&diagram->node_by_hash);
}

static int compare_rows(const void *left, const void *right, void *width)
{
    const uint32_t *a = left, *b = right;
    for (size_t i = 0; i < *(const size_t *)width; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

/* `rows` are sorted, and agree above `level`. */
static uint32_t add_rows(struct diagram *diagram, size_t level, const uint32_t *rows, size_t count)
{
    size_t width = diagram->levels, edge_count = 0;
    if (level == width)
        return DIAGRAM_END;
    struct diagram_edge *edges = xcalloc(count, sizeof *edges);
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint32_t value = rows[start * width + level];
        while (end < count && rows[end * width + level] == value)
            end++;
        uint32_t child = add_rows(diagram, level + 1, rows + start * width, end - start);
        edges[edge_count++] = (struct diagram_edge){value, child};
    }
    uint32_t node = diagram_add(diagram, edges, edge_count);
    free(edges);
    return node;
}

struct diagram *diagram_of_rows(const size_t *order, size_t levels, const uint32_t *rows,
                                size_t count)
{
    struct diagram *diagram = diagram_new(order, levels);
    uint32_t *sorted = xmemdup(rows, count * levels * sizeof *rows);
    qsort_r(sorted, count, levels * sizeof *rows, compare_rows, &levels);
    diagram_finish(diagram, add_rows(diagram, 0, sorted, count));
    free(sorted);
    return diagram;
}

size_t diagram_bytes(const struct diagram *diagram)
{
    return diagram->node_count * (sizeof *diagram->nodes + WORD_MAP_BYTES_EACH) +
           diagram->edge_count * (sizeof *diagram->edges + sizeof *diagram->configs_before);
}

double diagram_count(const struct diagram *diagram)
{
    return diagram->nodes[diagram->root].configs;
}

/* The position of the last edge whose value is at most `value`, or of the first edge. */
static size_t edge_near(const struct diagram_edge *edges, size_t count, uint32_t value)
{
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += edges[low + half].value <= value ? half : 0;
        count -= half;
    }
    return low;
}

bool diagram_contains(const struct diagram *diagram, const uint32_t *config)
{
    uint32_t id = diagram->root;
    for (size_t level = 0; level < diagram->levels && id != DIAGRAM_EMPTY; level++) {
        const struct diagram_edge *edge = diagram->edges + diagram->nodes[id].first_edge;
        uint32_t value = config[diagram->order[level]];
        edge += edge_near(edge, diagram->nodes[id].edge_count, value);
        id = edge->value == value ? edge->child : DIAGRAM_EMPTY;
    }
    return id == DIAGRAM_END;
}

void diagram_sample(const struct diagram *diagram, struct rng *rng, uint32_t *config)
{
    const struct node *node = &diagram->nodes[diagram->root];
    for (size_t level = 0; level < diagram->levels; level++) {
        double point = rng_unit(rng) * node->configs;
        size_t edge = node->first_edge;
        for (size_t count = node->edge_count; count > 1; count -= count / 2)
            edge += diagram->configs_before[edge + count / 2] <= point ? count / 2 : 0;
        config[diagram->order[level]] = diagram->edges[edge].value;
        node = &diagram->nodes[diagram->edges[edge].child];
    }
}

static bool complete_from(struct diagram *diagram, uint32_t id, size_t level, const bool *fixed,
                          uint32_t *config)
{
    struct node *node = &diagram->nodes[id];
    if (level == diagram->levels)
        return true;
    if (node->visit == diagram->visit)
        return false;
    node->visit = diagram->visit;

    size_t parameter = diagram->order[level];
    const struct diagram_edge *edges = diagram->edges + node->first_edge;
    size_t near = edge_near(edges, node->edge_count, config[parameter]);
    if (fixed[parameter])
        return edges[near].value == config[parameter] &&
               complete_from(diagram, edges[near].child, level + 1, fixed, config);
    for (size_t i = 0; i < node->edge_count; i++) {
        const struct diagram_edge *edge = &edges[i <= near ? near - i : i];
        if (complete_from(diagram, edge->child, level + 1, fixed, config)) {
            config[parameter] = edge->value;
            return true;
        }
    }
    return false;
}

bool diagram_complete(struct diagram *diagram, const bool *fixed, uint32_t *config)
{
    diagram->visit++;
    return diagram->root != DIAGRAM_EMPTY &&
           complete_from(diagram, diagram->root, 0, fixed, config);
}
