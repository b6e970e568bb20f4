/* An operator pauses a GPU or the daemon. */
#include "tests/unit/core/world.h"

WORLD_SUITE(pauses);

static void runs_take_a_tenth(struct action *action)
{
    if (action->kind >= PREPARE)
        action->seconds = 0.1;
}

Test(pauses, a_budget_of_seconds_outlasts_a_pause_of_the_daemon_or_the_gpu)
{
    struct request request = {
        .configs = 5000, .changes = "{`budget`: {`seconds`: 10}}", .force = true};
    world.executor.script = runs_take_a_tenth;
    int64_t unpaused = tried(tune(request));
    for (int gpu = -1; gpu <= 0; gpu++) {
        const struct client *client = submit(request);
        run_for(3);
        set_paused(gpu, true);
        run_for(5);
        size_t actions = world.executor.log_count;
        run_for(600);
        cr_expect(world.executor.log_count == actions && scripted_workers(&world.executor) == 0);
        set_paused(gpu, false);
        run_until_answered(client);
        cr_expect_float_eq((double)tried(client), (double)unpaused, 0.1 * (double)unpaused);
    }
}

Test(pauses, a_final_ends_rightly_after_a_pause_in_any_of_its_rounds)
{
    const struct request request = {.configs = 6, .force = true};
    world.executor.script = runs_take_a_tenth;
    tune(request);
    int rounds = count_actions(FINAL_ROUND, -1);
    cr_assert_geq(rounds, FINAL_ROUNDS * FINAL_FEWEST_LEADERS);
    for (int round = 1; round <= rounds; round++) {
        const struct client *client = submit(request);
        for (int before = count_actions(FINAL_ROUND, -1);
             count_actions(FINAL_ROUND, -1) < before + round;)
            run_for(0.01);
        set_paused(0, true);
        run_for(20);
        set_paused(0, false);
        run_until_answered(client);
        cr_expect(winner(client) == 0 && stored(client, OUTCOME_OK) == 6);
    }
}

Test(pauses, a_new_job_uses_the_gpu_that_is_not_paused_or_stays_queued)
{
    const struct client *both = submit((struct request){.configs = 20, .gpus = 2});
    const struct client *first_only = submit((struct request){.name = "first", .configs = 2});
    set_paused(0, true);
    run_until_answered(both);
    for (size_t i = 0; i < world.executor.log_count; i++)
        cr_assert_neq(world.executor.log[i].gpu, 0);
    cr_expect(winner(both) == 0 && first_only->tuning->phase == PHASE_QUEUED);
    set_paused(0, false);
    run_until_answered(first_only);
    cr_expect_eq(winner(first_only), 0);
}

Test(pauses, a_search_goes_on_beside_a_paused_gpu_and_says_when_it_needs_that_one)
{
    const struct client *client = submit((struct request){.configs = 200, .gpus = 2});
    run_for(2);
    set_paused(1, true);
    run_for(1);
    cr_expect_eq(client->tuning->ticket->delay, DELAY_NONE);
    run_for(60);
    cr_expect_eq(stored(client, OUTCOME_OK), 200);
    cr_expect_eq(client->tuning->ticket->delay, DELAY_PAUSED);
    cr_expect_str_eq(client->tuning->ticket->delayed_at->device->uuid, "GPU-1");
    set_paused(1, false);
    run_until_answered(client);
    cr_expect_eq(winner(client), 0);
}

Test(pauses, a_device_counts_the_time_in_its_queue_and_its_slot)
{
    world.executor.script = runs_take_a_tenth;
    set_paused(-1, true);
    const struct client *client = submit((struct request){.configs = 5});
    run_for(7);
    set_paused(-1, false);
    run_until_answered(client);
    int runs = 0;
    for (size_t i = 0; i < world.executor.log_count; i++)
        runs += world.executor.log[i].kind >= PREPARE;
    const struct device_queue *queue = TAILQ_FIRST(&world.tuner.scheduler.devices);
    cr_expect_float_eq(queue->queued_s, 7, 0.1);
    cr_expect_float_eq(queue->slot_s, 0.1 * runs, 0.11);
    cr_expect(queue->admitted_jobs == 1 && queue->outcomes[OUTCOME_OK] == 5);
}
