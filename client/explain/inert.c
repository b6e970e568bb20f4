#include "client/explain/inert.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/element.h"

struct sibling {
    word family; /* a hash of all the other parameters */
    size_t row;
    bool compiled;
};

static word hash_of(const struct traits *traits, size_t parameter, size_t row)
{
    return element_draw(element_mix(parameter + 1), traits->items[parameter].level_of[row]);
}

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    /* Within a family those with digests are neighbours, so each is compared with the next. */
    return a->family == b->family ? a->compiled - b->compiled : a->family < b->family ? -1 : 1;
}

static bool agree_on(const cJSON *a, const cJSON *b, const char *key)
{
    return strcmp(json_string(a, key, ""), json_string(b, key, "")) == 0;
}

static uint32_t root_of(uint32_t *links, uint32_t level)
{
    while (links[level] != level)
        level = links[level] = links[links[level]];
    return level;
}

/* The comparisons that show the trait to have no effect, or 0. */
static size_t count_evidence(const struct trait *trait, const struct sibling *siblings,
                             size_t count, const cJSON *const *records)
{
    uint32_t *links = xcalloc(trait->level_count, sizeof *links);
    size_t comparisons = 0, islands = trait->level_count;
    bool changed = false;
    for (uint32_t level = 0; level < trait->level_count; level++)
        links[level] = level;
    for (size_t i = 1; i < count && !changed; i++) {
        if (siblings[i - 1].family != siblings[i].family)
            continue;
        const cJSON *a = records[siblings[i - 1].row], *b = records[siblings[i].row];
        if (!siblings[i - 1].compiled) {
            changed = !agree_on(a, b, "outcome");
            continue;
        }
        changed = !agree_on(a, b, "binary") || !agree_on(a, b, "launch");
        uint32_t one = root_of(links, trait->level_of[siblings[i - 1].row]);
        uint32_t other = root_of(links, trait->level_of[siblings[i].row]);
        islands -= one != other;
        links[one] = other;
        comparisons++;
    }
    free(links);
    return changed || islands > 1 ? 0 : comparisons;
}

cJSON *inert_parameters(const struct job *job, const struct traits *traits,
                        const cJSON *const *records)
{
    cJSON *inert = cJSON_CreateArray();
    /* A program reads its config as it runs, so its digests prove nothing. */
    if (!job->language->has_binary)
        return inert;
    size_t rows = traits->row_count;
    word *hashes = xcalloc(rows + 1, sizeof *hashes);
    struct sibling *siblings = xcalloc(rows + 1, sizeof *siblings);
    for (size_t i = 0; i < job->parameter_count; i++)
        for (size_t row = 0; row < rows; row++)
            hashes[row] += hash_of(traits, i, row);
    for (size_t i = 0; i < job->parameter_count; i++) {
        if (traits->items[i].level_count < 2)
            continue;
        for (size_t row = 0; row < rows; row++)
            siblings[row] = (struct sibling){hashes[row] - hash_of(traits, i, row), row,
                                             json_get(records[row], "binary") != NULL};
        qsort(siblings, rows, sizeof *siblings, compare_siblings);
        size_t comparisons = count_evidence(&traits->items[i], siblings, rows, records);
        if (comparisons == 0)
            continue;
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "name", job->parameters[i].name);
        json_set_integer(entry, "comparisons", (int64_t)comparisons);
        cJSON_AddItemToArray(inert, entry);
    }
    free(hashes);
    free(siblings);
    return inert;
}
