/* GPUs that other programs use. */
#include "tests/unit/core/world.h"

WORLD_SUITE(strangers);

#define WAITS "{`timeouts`: {`wait_seconds`: 60}}"

static int runs_on(int gpu)
{
    int count = 0;
    for (size_t i = 0; i < world.executor.log_count; i++)
        count += world.executor.log[i].kind >= PREPARE && world.executor.log[i].gpu == gpu;
    return count;
}

static double seconds_to_tune(struct request request)
{
    double began_s = world.executor.now_s;
    cr_expect_eq(winner(tune(request)), 0);
    return world.executor.now_s - began_s;
}

Test(strangers, the_free_one_of_two_gpus_has_every_run)
{
    for (int busy = 0; busy < 2; busy++) {
        int before = runs_on(busy);
        world.executor.strangers_percent[busy] = 95;
        world.executor.strangers_percent[!busy] = 3;
        seconds_to_tune((struct request){.configs = 40, .gpus = 2, .force = true});
        cr_expect_eq(runs_on(busy), before);
        run_for(1);
        world.executor.now_s += 5;
    }
}

Test(strangers, a_busy_gpu_is_left_out_though_its_meter_is_slower_than_a_context)
{
    for (int late = 1; late < 8; late++)
        for (int idle = 0; idle < 3; idle++) {
            for (int gpu = 0; gpu < 3; gpu++) {
                world.executor.strangers_percent[gpu] = gpu == idle ? 0 : 95;
                world.executor.meter_start_s[gpu] = late >> gpu & 1 ? 0.4 + 0.2 * gpu : 0;
            }
            int before = runs_on((idle + 1) % 3) + runs_on((idle + 2) % 3);
            seconds_to_tune((struct request){.configs = 20, .gpus = 3, .force = true});
            cr_expect_eq(runs_on((idle + 1) % 3) + runs_on((idle + 2) % 3), before,
                         "late meters %d, idle GPU %d", late, idle);
            run_for(1);
            world.executor.now_s += 5;
        }
}

Test(strangers, silent_meters_keep_no_gpu_from_a_job)
{
    world.executor.meter_start_s[0] = world.executor.meter_start_s[1] = 1000;
    cr_expect_lt(seconds_to_tune((struct request){.configs = 40, .gpus = 2}), 6);
    cr_expect(runs_on(0) > 10 && runs_on(1) > 10);
}

Test(strangers, a_gpu_is_taken_up_when_its_load_ends)
{
    world.executor.strangers_percent[0] = 95;
    const struct client *client = submit((struct request){.configs = 400, .gpus = 2});
    run_for(3);
    world.executor.strangers_percent[0] = 0;
    run_for(0.8);
    cr_expect_eq(runs_on(0), 0, "a short lull is no end");
    run_until_answered(client);
    cr_expect_gt(runs_on(0), 100);
}

Test(strangers, a_job_that_may_not_wait_runs_on_one_of_two_busy_gpus)
{
    world.executor.strangers_percent[0] = world.executor.strangers_percent[1] = 95;
    cr_expect_lt(seconds_to_tune((struct request){.configs = 8, .gpus = 2}), 3);
    cr_expect_eq(runs_on(1), 0);
}

Test(strangers, a_job_waits_without_contexts_or_its_budget_and_lets_others_by)
{
    world.executor.strangers_percent[0] = 95;
    const struct client *client = submit((struct request){
        .configs = 8, .changes = "{`timeouts`: {`wait_seconds`: 60}, `budget`: {`seconds`: 3}}"});
    run_for(30);
    cr_expect(runs_on(0) == 0 && scripted_workers(&world.executor) == 0);
    cr_expect_lt(seconds_to_tune((struct request){.name = "hasty", .configs = 2}), 3);
    cr_expect_eq(client->tuning->ticket->delay, DELAY_STRANGERS);
    world.executor.strangers_percent[0] = 0;
    run_until_answered(client);
    cr_expect(tried(client) == 8 && !has_warning(client, "another program"));
}

Test(strangers, a_wait_that_runs_out_gives_a_warning)
{
    world.executor.strangers_percent[0] = 95;
    double began_s = world.executor.now_s;
    const struct client *client = tune((struct request){.configs = 8, .changes = WAITS});
    cr_expect_float_eq(world.executor.now_s - began_s, 61.5, 1.5);
    cr_expect(winner(client) == 0 && has_warning(client, "another program"));
}

Test(strangers, a_job_waits_though_our_own_runs_have_only_just_ended)
{
    world.executor.strangers_percent[0] = 95;
    tune((struct request){.name = "hasty", .configs = 2});
    cr_expect_gt(seconds_to_tune((struct request){.configs = 2, .changes = WAITS}), 60);
}

Test(strangers, a_load_that_the_first_readings_miss_is_awaited)
{
    const struct client *client = submit((struct request){.configs = 2, .changes = WAITS});
    run_for(0.25);
    world.executor.strangers_percent[0] = 95;
    run_for(5);
    cr_expect(runs_on(0) == 0 && client->tuning->ticket->delay == DELAY_STRANGERS);
}

Test(strangers, waiting_costs_a_few_readings_on_an_idle_gpu_or_one_that_gives_no_figure)
{
    double plain_s = seconds_to_tune((struct request){.name = "a", .configs = 30});
    for (int percent = 0; percent >= -1; percent--) {
        run_for(1);
        world.executor.now_s += 5;
        world.executor.strangers_percent[0] = percent;
        struct request request = {.name = percent ? "b" : "c", .configs = 30, .changes = WAITS};
        cr_expect_float_eq(seconds_to_tune(request), plain_s, percent ? 1e-6 : 0.5);
    }
}

Test(strangers, our_own_jobs_and_other_daemons_are_no_strangers)
{
    run_until_phase(submit((struct request){.name = "own", .configs = 5000}), PHASE_SEARCH);
    cr_expect_lt(seconds_to_tune((struct request){.configs = 2, .changes = WAITS}), 5);
    world.executor.is_locked_by_stranger = true;
    const struct client *client =
        submit((struct request){.name = "b", .configs = 2, .changes = WAITS});
    run_for(5);
    cr_expect_eq(client->tuning->ticket->delay, DELAY_NONE);
    world.executor.is_locked_by_stranger = false;
}
