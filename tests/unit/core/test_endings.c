/* Jobs that end early: by a cancel, a drain, a sick device or a machine in trouble. */
#include <string.h>

#include "tests/unit/core/world.h"

WORLD_SUITE(ending);

static const struct err CANCELLED = {ERR_CANCELLED, "cancelled"};
static const struct err STOPPING = {ERR_STOPPING, "stopping"};

static void expect_error(const struct client *client, enum err_code code, const char *words)
{
    cr_expect_eq(client->error.code, code, "%s", client->error.msg);
    cr_expect(strstr(client->error.msg, words), "%s", client->error.msg);
}

Test(ending, a_cancel_in_each_phase_leaves_nothing_and_loses_nothing)
{
    static const char *const NAMES[] = {"queued", "prepare", "search", "final"};
    for (enum phase phase = PHASE_QUEUED; phase < PHASE_ENDED; phase++) {
        struct request request = {.name = NAMES[phase], .configs = 10};
        struct client *client = submit(request);
        run_until_phase(client, phase);
        run_for(phase == PHASE_SEARCH ? 0.2 : phase == PHASE_QUEUED ? 0 : 0.05);
        cr_assert_eq(client->tuning->phase, phase);
        tuner_cancel(&world.tuner, client->tuning, &CANCELLED);
        expect_error(client, ERR_CANCELLED, "cancelled");
        run_for(1);
        cr_expect(tuner_is_idle(&world.tuner) && !world.executor.allocations);

        int64_t kept = stored(client, OUTCOME_OK);
        cr_expect_eq(kept > 0, phase >= PHASE_SEARCH);
        int runs_before = count_actions(QUICK_RUN, -1);
        cr_expect_eq(winner(tune(request)), 0);
        cr_expect_eq(count_actions(QUICK_RUN, -1) - runs_before, 10 - kept);
    }
}

Test(ending, a_job_ends_with_its_last_client)
{
    struct client *client = submit((struct request){.configs = 100});
    run_until_phase(client, PHASE_SEARCH);
    waiter_leave(&client->waiter);
    run_for(0.1);
    cr_expect(tuner_is_idle(&world.tuner));
}

static void two_runs_for_three_seconds(struct action *action)
{
    if (action->kind == QUICK_RUN && action->id == 2)
        action->seconds = 3;
}

static struct client *drain_during_a_slow_run(double seconds)
{
    world.executor.script = two_runs_for_three_seconds;
    struct client *client = submit((struct request){.configs = 9});
    while (!count_actions(QUICK_RUN, 2))
        run_for(0.01);
    tuner_drain(&world.tuner, &STOPPING, seconds);
    size_t actions = world.executor.log_count;
    run_until_answered(client);
    expect_error(client, ERR_STOPPING, "stopping");
    cr_expect_eq(world.executor.log_count, actions, "something started during the drain");
    return client;
}

Test(ending, a_drain_keeps_the_result_of_the_run_in_the_slot)
{
    cr_expect_str_eq(outcome(drain_during_a_slow_run(5), 2), "ok");
}

Test(ending, a_drain_does_not_wait_past_its_limit)
{
    cr_expect_str_eq(outcome(drain_during_a_slow_run(1), 2), "none");
}

static void device_sickens_at_five(struct action *action)
{
    if (action->kind >= PREPARE &&
        (action->id == 1 || action->id == 5 || count_actions(QUICK_RUN, 5)))
        action->outcome = OUTCOME_LAUNCH_FAILURE;
}

Test(ending, a_sick_device_has_only_its_own_faults_withdrawn)
{
    world.executor.script = device_sickens_at_five;
    const struct client *client = tune((struct request){.configs = 40});
    expect_error(client, ERR_MACHINE, "seems sick");
    cr_expect_eq(stored(client, OUTCOME_OK), 4);
    cr_expect_eq(stored(client, OUTCOME_LAUNCH_FAILURE), 1);
    cr_expect_str_eq(outcome(client, 1), "launch_failure");
    cr_expect_eq(world.tuner.tally.machine_errors, 1);
}

static void all_but_zero_fault(struct action *action)
{
    if (action->kind >= PREPARE && action->id > 0)
        action->outcome = OUTCOME_LAUNCH_FAILURE;
}

Test(ending, a_run_of_faults_on_a_sound_device_stands)
{
    world.executor.script = all_but_zero_fault;
    const struct client *client = tune((struct request){.configs = 30});
    cr_expect_eq(winner(client), 0);
    cr_expect_eq(stored(client, OUTCOME_LAUNCH_FAILURE), 29);
    cr_expect_geq(count_actions(QUICK_RUN, 0), 3, "the health checks");
}

static enum action_kind troubled;

static void one_kind_never_works(struct action *action)
{
    if (action->kind == troubled)
        action->blame = BLAME_MACHINE;
}

Test(ending, lasting_trouble_at_any_step_backs_off_and_blames_no_config)
{
    static const char *const NAMES[] = {
        [IMPORT] = "import",   [COMPILE] = "compile", [CONTEXT] = "context",
        [PREPARE] = "prepare", [QUICK_RUN] = "run",   [FINAL_ROUND] = "round"};
    world.executor.script = one_kind_never_works;
    for (troubled = IMPORT; troubled <= FINAL_ROUND; troubled++) {
        if (troubled == PRECOMPILE) /* a Python job has none */
            continue;
        double began_s = world.executor.now_s;
        const struct client *client = tune((struct request){
            .name = NAMES[troubled],
            .configs = 4,
            .changes = "{`source`: `k.py`, `grid`: null, `block`: null, `arguments`: null}"});
        expect_error(client, ERR_MACHINE, "No config is blamed");
        cr_expect_geq(world.executor.now_s - began_s, 0.2 + 0.4 + 0.8 + 1.6);
        for (enum outcome failure = OUTCOME_OK + 1; failure < OUTCOME_COUNT; failure++)
            cr_expect_eq(stored(client, failure), 0);
    }
}

static void two_always_meets_trouble(struct action *action)
{
    if (action->kind == QUICK_RUN && action->id == 2)
        action->blame = BLAME_MACHINE;
}

Test(ending, one_config_that_always_meets_trouble_cannot_keep_a_job_alive)
{
    world.executor.script = two_always_meets_trouble;
    const struct client *client = tune((struct request){.configs = 200});
    expect_error(client, ERR_MACHINE, "scripted trouble");
    cr_expect_leq(count_actions(QUICK_RUN, 2), 6);
    cr_expect_str_eq(outcome(client, 2), "none");
}

static void a_compile_finds_the_job_wrong(struct action *action)
{
    if (action->kind == COMPILE && action->id == 3)
        action->blame = BLAME_JOB;
}

Test(ending, a_mistake_in_the_job_is_not_tried_again)
{
    world.executor.script = a_compile_finds_the_job_wrong;
    expect_error(tune((struct request){.configs = 9}), ERR_INPUT, "scripted trouble");
    cr_expect_eq(count_actions(COMPILE, 3), 1);
}

Test(ending, a_lock_that_is_never_given_up_ends_the_job_and_costs_no_budget)
{
    world.executor.is_locked_by_stranger = true;
    struct client *client = submit((struct request){.configs = 3});
    run_for(9);
    cr_expect_lt(client->tuning->study.row.seconds, 1);
    run_until_answered(client);
    expect_error(client, ERR_MACHINE, "lock_wait_seconds");
    cr_expect_eq(count_actions(PREPARE, -1), 0);
}
