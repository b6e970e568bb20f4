#include "client/compare/lineup.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

struct placed {
    const cJSON *item;
    char *group, *place; /* where it lies on the other two axes, and on this one */
    size_t age;
    int nearness;
};

const char *axis_name(enum axis axis)
{
    static const char *const names[AXIS_COUNT] = {"problem", "device", "version"};
    return names[axis];
}

static int nearness(const cJSON *item, const struct focus *focus)
{
    bool is_named = focus->id && strcmp(json_string(item, "job", ""), focus->id) == 0;
    bool is_current =
        focus->job_hash && strcmp(json_string(item, "job_hash", ""), focus->job_hash) == 0;
    bool has_problem = focus->problem && json_equal(json_get(item, "problem"), focus->problem);
    return 4 * is_named + 2 * is_current + has_problem;
}

static struct placed place(const cJSON *item, enum axis axis, const struct focus *focus, size_t age)
{
    static const char *const members[AXIS_COUNT] = {"problem", "device", "job_hash"};
    struct buf group = {0}, own = {0};
    for (enum axis each = 0; each < AXIS_COUNT; each++)
        json_write(each == axis ? &own : &group, json_get(item, members[each]), JSON_CANONICAL);
    return (struct placed){item, buf_take(&group), buf_take(&own), age, nearness(item, focus)};
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    int order = strcmp(a->group, b->group);
    order = order ? order : strverscmp(a->place, b->place); /* so that 512 comes before 1024 */
    order = order ? order : b->nearness - a->nearness;
    order = order ? order : !json_get(a->item, "config") - !json_get(b->item, "config");
    return order ? order : (a->age > b->age) - (a->age < b->age);
}

static int compare_updated(const void *left, const void *right)
{
    double a = json_number(*(const cJSON *const *)left, "updated", 0);
    double b = json_number(*(const cJSON *const *)right, "updated", 0);
    return (a > b) - (a < b);
}

bool lineup_is_better(const struct lineup *a, const struct lineup *b)
{
    return (a->count > 1) != (b->count > 1) ? a->count > 1 : a->nearness > b->nearness;
}

/* `age` becomes that of the group's newest. */
static struct lineup select_group(const struct placed *group, size_t count, size_t *age)
{
    struct lineup lineup = {.items = xcalloc(count, sizeof(cJSON *))};
    *age = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(group[i].place, group[i - 1].place) != 0)
            lineup.items[lineup.count++] = group[i].item;
        if (group[i].nearness > lineup.nearness)
            lineup.nearness = group[i].nearness;
        *age = group[i].age < *age ? group[i].age : *age;
    }
    return lineup;
}

struct lineup lineup_make(const cJSON *items, enum axis axis, const struct focus *focus)
{
    struct placed *all = xcalloc((size_t)cJSON_GetArraySize(items), sizeof *all);
    struct lineup best = {.nearness = -1};
    size_t count = 0, best_age = 0, age;
    for (const cJSON *item = items->child; item; item = item->next, count++)
        all[count] = place(item, axis, focus, count);
    qsort(all, count, sizeof *all, compare_placed);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(all[end].group, all[first].group) == 0)
            end++;
        struct lineup group = select_group(all + first, end - first, &age);
        bool wins =
            lineup_is_better(&group, &best) || (!lineup_is_better(&best, &group) && age < best_age);
        free(wins ? best.items : group.items);
        if (wins) {
            best = group;
            best_age = age;
        }
    }
    for (size_t i = 0; i < count; i++) {
        free(all[i].group);
        free(all[i].place);
    }
    free(all);
    if (axis == AXIS_VERSION && best.items)
        qsort(best.items, best.count, sizeof(cJSON *), compare_updated);
    return best;
}
