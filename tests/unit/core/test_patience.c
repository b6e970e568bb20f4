/* What counts against the patience of a workload. */
#include "tests/unit/core/world.h"

WORLD_SUITE(patience);

enum {
    PATIENCE = 20,
    UNDER_WAY = 12, /* at most so many more configs have begun when it runs out */
    GROUP = 32
};

/* N runs from 1 to `problems`. */
static struct client *tune_workload(int problems)
{
    struct buf text = {0};
    buf_printf(&text, "{`budget`: {`patience`: %d}, `workload`: [", PATIENCE);
    for (int size = 1; size <= problems; size++)
        buf_printf(&text, "{`problem`: {`N`: %d}}%s", size, size < problems ? ", " : "]}");
    struct client *client = tune((struct request){.configs = 200, .changes = text.data});
    buf_clear(&text);
    cr_assert_not_null(client->answer, "%s", client->error.msg);
    cr_expect_str_eq(json_string(client->answer, "stopped_by", ""), "patience");
    return client;
}

static void expect_tried(const struct client *client, int64_t least)
{
    int64_t count = json_integer(client->answer, "tried", 0);
    cr_expect(count >= least && count <= least + UNDER_WAY, "%lld, not %lld", (long long)count,
              (long long)least);
}

static int64_t serving(const struct client *client, int size)
{
    const cJSON *entry = cJSON_GetArrayItem(json_get(client->answer, "workload"), size - 1);
    return json_integer(json_get(entry, "config"), "ID", -1);
}

Test(patience, a_config_counts_once_however_many_problems_it_runs_at)
{
    expect_tried(tune_workload(3), 1 + PATIENCE);
}

static void gain_at_the_second_problem(struct action *action)
{
    if (action->id == PATIENCE - 2 && action->size == 2)
        action->time_ms = 0.5;
}

Test(patience, a_gain_at_any_problem_renews_it)
{
    world.executor.script = gain_at_the_second_problem;
    expect_tried(tune_workload(3), PATIENCE - 1 + PATIENCE);
}

static void threes_share_their_code(struct action *action)
{
    action->code = action->id / 3;
}

Test(patience, duplicates_use_up_none)
{
    world.executor.script = threes_share_their_code;
    expect_tried(tune_workload(2), 1 + 3 * PATIENCE);
}

/* Only the second group gains, by a config that comes after all that the first has tried. */
static void late_gain_in_the_second_group(struct action *action)
{
    if (action->id == 2 * PATIENCE && action->size > GROUP)
        action->time_ms = 0.5;
}

Test(patience, each_group_has_its_own_and_spends_none_on_known_configs)
{
    world.executor.script = late_gain_in_the_second_group;
    const struct client *client = tune_workload(GROUP + 1);
    cr_expect_eq(serving(client, 1), 0);
    cr_expect_eq(serving(client, GROUP + 1), 2 * PATIENCE);
}
