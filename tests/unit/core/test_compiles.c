/* Compiles that tasks share, batches, and the memory that is set aside for compilers. */
#include <math.h>

#include "tests/unit/core/world.h"

WORLD_SUITE(compiles);

#define NVCC "{`compiler`: `nvcc`, `reference`: `none`}"

static const double SLOW_S = 30;
/* What a compile that has this ID among its own ends as. */
static struct {
    int id;
    enum outcome outcome;
    enum blame blame_of_batch;
} culprit = {.id = -1};
static double peak_bytes;

static int own(int id)
{
    return id;
}

static int all_alike(int id)
{
    (void)id;
    return 0;
}

static int in_eights(int id)
{
    return id / 8;
}

static int parity(int id)
{
    return id % 2;
}

static bool compiles(const struct action *action, int id)
{
    bool found = action->id == id;
    for (int i = 0; i < action->more_count; i++)
        found = found || action->more[i] == id;
    return action->kind == COMPILE && found;
}

static void slow_compiles(struct action *action)
{
    if (action->kind != COMPILE || action->id < 0)
        return;
    action->seconds = SLOW_S * (1 + action->more_count / 9.0);
    action->peak_bytes = peak_bytes;
    if (!compiles(action, culprit.id))
        return;
    action->outcome = culprit.outcome;
    action->blame = action->more_count ? culprit.blame_of_batch : BLAME_CONFIG;
}

static void set_up(int cores, int (*key_of)(int), int (*frame_of)(int))
{
    world.settings.compile_jobs = cores;
    world.executor.script = slow_compiles;
    world.executor.key_of = key_of;
    world.executor.frame_of = frame_of;
}

/* Returns how long it took. The scripted cache is empty, so the final would compile again. */
static double search(const struct client *client)
{
    double began_s = world.executor.now_s;
    while (client->tuning && !exploration_is_over(&client->tuning->exploration))
        run_for(0.1);
    cr_assert_not_null(client->tuning, "%s", client->error.msg);
    return world.executor.now_s - began_s;
}

/* Compilers of that many configs, among those that began before `until_s`. */
static int count_batches(int size, double until_s)
{
    int count = 0;
    for (size_t i = 0; i < world.executor.log_count; i++) {
        const struct action *action = &world.executor.log[i];
        count += action->kind == COMPILE && action->id >= 0 && action->at_s < until_s &&
                 (!size || action->more_count + 1 == size);
    }
    return count;
}

static int most_at_once(double from_s, double until_s)
{
    int most = 0;
    const struct action *log = world.executor.log, *end = log + world.executor.log_count;
    for (const struct action *a = log; a < end; a++) {
        int count = 0;
        for (const struct action *b = log; b <= a; b++)
            count += b->kind == COMPILE && b->id >= 0 && b->at_s + b->seconds > a->at_s;
        most = a->at_s >= from_s && a->at_s < until_s && count > most ? count : most;
    }
    return most;
}

Test(compiles, configs_of_one_binary_share_its_compile)
{
    set_up(16, all_alike, NULL);
    const struct client *client = submit((struct request){.configs = 16, .changes = NVCC});
    run_for(SLOW_S - 1);
    cr_expect_eq(count_batches(0, INFINITY), 1);
    cr_expect_lt(search(client), 3);
    cr_expect_eq(stored(client, OUTCOME_OK), 16);
}

Test(compiles, and_its_failure)
{
    set_up(16, all_alike, NULL);
    culprit.id = 0;
    culprit.outcome = OUTCOME_COMPILE_ERROR;
    const struct client *client = tune((struct request){.configs = 16, .changes = NVCC});
    cr_expect_eq(stored(client, OUTCOME_COMPILE_ERROR), 16);
    cr_expect_eq(count_batches(0, INFINITY), 1);
}

Test(compiles, configs_that_wait_for_a_shared_compile_leave_no_core_idle)
{
    set_up(8, in_eights, NULL);
    cr_expect_lt(search(submit((struct request){.configs = 32, .changes = NVCC})), 1.5 * SLOW_S);
}

Test(compiles, batches_are_as_small_as_the_free_cores_allow)
{
    set_up(16 + 1, own, all_alike); /* one compiles the back end's own kernels */
    submit((struct request){.configs = 20, .changes = NVCC});
    run_for(SLOW_S - 1);
    cr_expect_eq(count_batches(0, INFINITY), 16);
    cr_expect_eq(count_batches(2, INFINITY), 4);
}

Test(compiles, a_long_search_compiles_in_full_batches_of_one_frame)
{
    set_up(4, own, parity);
    const struct client *client = submit((struct request){.configs = 64, .changes = NVCC});
    cr_expect_lt(search(client), 0.5 * 64 / 4 * SLOW_S);
    cr_expect_geq(count_batches(4, INFINITY), 10);
    run_until_answered(client);
    cr_expect(stored(client, OUTCOME_OK) == 64 && winner(client) == 0);
}

Test(compiles, the_reference_is_compiled_alone)
{
    set_up(1, own, all_alike);
    search(submit((struct request){.configs = 9, .changes = "{`compiler`: `nvcc`}"}));
    const struct action *first = world.executor.log;
    while (!compiles(first, 0))
        first++;
    cr_expect_eq(first->more_count, 0);
    cr_expect_eq(count_batches(4, INFINITY), 2);
}

static void expect_only_culprit_to_fail(enum outcome filed, enum blame blame_of_batch)
{
    set_up(1, own, all_alike);
    culprit.id = 5;
    culprit.outcome = filed;
    culprit.blame_of_batch = blame_of_batch;
    const struct client *client = tune((struct request){.configs = 12, .changes = NVCC});
    cr_expect_eq(client->error.code, ERR_NONE, "%s", client->error.msg);
    cr_expect_str_eq(outcome(client, 5), outcome_name(filed));
    cr_expect_eq(stored(client, OUTCOME_OK), 11);
    int size = 4;
    for (size_t i = 0; i < world.executor.log_count; i++)
        if (compiles(&world.executor.log[i], 5)) {
            cr_expect_eq(world.executor.log[i].more_count + 1, size);
            size /= 2;
        }
    cr_expect_eq(size, 0);
}

Test(compiles, an_error_in_a_batch_costs_one_config)
{
    expect_only_culprit_to_fail(OUTCOME_COMPILE_ERROR, BLAME_CONFIG);
}

Test(compiles, so_does_a_timeout)
{
    expect_only_culprit_to_fail(OUTCOME_COMPILE_TIMEOUT, BLAME_CONFIG);
}

Test(compiles, a_batch_cannot_end_the_job)
{
    expect_only_culprit_to_fail(OUTCOME_COMPILE_ERROR, BLAME_JOB);
}

Test(compiles, nor_count_against_the_machine)
{
    expect_only_culprit_to_fail(OUTCOME_COMPILE_ERROR, BLAME_MACHINE);
}

static void odd_ones_fail(struct action *action)
{
    slow_compiles(action);
    if (action->kind == COMPILE && action->id >= 0 && (action->id % 2 || action->more_count))
        action->outcome = OUTCOME_COMPILE_ERROR;
}

Test(compiles, batches_are_given_up_where_many_configs_fail)
{
    set_up(2, own, all_alike);
    world.executor.script = odd_ones_fail;
    search(submit((struct request){.configs = 100, .changes = NVCC}));
    cr_expect_lt(count_batches(0, INFINITY), 115);
}

Test(compiles, a_batch_goes_on_when_some_of_its_tasks_are_dropped)
{
    set_up(1, own, all_alike);
    struct client *client = submit((struct request){.configs = 4, .changes = NVCC});
    run_for(5);
    cr_assert_eq(count_batches(4, INFINITY), 1);
    client->waiter.budget.candidates = 2;
    search(client);
    cr_expect_eq(stored(client, OUTCOME_OK), 2);
    cr_expect_eq(count_batches(1, INFINITY), count_actions(COMPILE, 0) - 1, "only for closing");
    cr_expect_eq(count_actions(QUICK_RUN, 2) + count_actions(QUICK_RUN, 3), 0);
}

Test(compiles, nvcc_gets_a_default_of_memory_until_the_job_knows_better)
{
    set_up(16, own, NULL);
    world.executor.memory_bytes = 10e9;
    peak_bytes = 0.4e9;
    double began_s = world.executor.now_s;
    search(submit((struct request){.configs = 40, .changes = NVCC}));
    cr_expect_eq(most_at_once(began_s, began_s + SLOW_S - 1), 3);
    cr_expect_eq(most_at_once(began_s + SLOW_S, INFINITY), 16);
}

Test(compiles, memory_that_compilers_have_taken_is_not_counted_twice)
{
    set_up(16, own, NULL);
    world.executor.memory_bytes = 21e9;
    peak_bytes = 2.4e9;
    double began_s = world.executor.now_s;
    search(submit((struct request){.configs = 70, .changes = NVCC}));
    cr_expect_eq(most_at_once(began_s, INFINITY), 7);
    cr_expect_geq(count_batches(1, began_s + 9 * SLOW_S), 9 * 7);
}

Test(compiles, batches_grow_where_memory_keeps_cores_idle)
{
    set_up(16, own, all_alike);
    world.executor.memory_bytes = 7e9;
    submit((struct request){.configs = 8, .changes = NVCC});
    run_for(SLOW_S - 1);
    cr_expect(count_batches(4, INFINITY) == 2 && count_batches(0, INFINITY) == 2);
}

Test(compiles, one_may_always_run)
{
    set_up(16, own, NULL);
    world.executor.memory_bytes = 0.1e9;
    cr_expect_eq(winner(tune((struct request){.configs = 4, .changes = NVCC})), 0);
    cr_expect_eq(most_at_once(0, INFINITY), 1);
}

static enum blame blame_of_header;

static void slow_header(struct action *action)
{
    if (action->kind != PRECOMPILE)
        return;
    action->seconds = SLOW_S;
    action->blame = blame_of_header;
}

static const struct client *submit_with_header(void)
{
    set_up(16, own, NULL);
    world.executor.script = slow_header;
    world.executor.wants_header = true;
    return submit((struct request){.configs = 40, .changes = "{`default`: {`ID`: 0}}"});
}

static void expect_one_wait_for_a_header(void)
{
    const struct client *client = submit_with_header();
    run_for(SLOW_S - 1);
    cr_expect_eq(count_batches(0, INFINITY), 1, "only the reference goes ahead");
    cr_expect_eq(stored(client, OUTCOME_OK), 1);
    run_until_answered(client);
    cr_expect_eq(count_actions(PRECOMPILE, -1), 1);
    cr_expect_eq(stored(client, OUTCOME_OK), 40);
}

Test(compiles, configs_wait_for_one_precompiled_header)
{
    expect_one_wait_for_a_header();
}

Test(compiles, a_header_that_fails_costs_no_config)
{
    blame_of_header = BLAME_JOB;
    expect_one_wait_for_a_header();
}

Test(compiles, a_job_that_ends_does_not_wait_for_its_header)
{
    const struct client *client = submit_with_header();
    run_for(1);
    cr_assert_eq(count_actions(PRECOMPILE, -1), 1);
    tuner_cancel(&world.tuner, client->tuning, &(struct err){ERR_CANCELLED, "cancelled"});
    run_for(1);
    cr_expect(TAILQ_EMPTY(&world.executor.children));
}
