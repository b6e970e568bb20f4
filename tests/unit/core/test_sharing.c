/* Jobs and users that share cores and GPUs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/core/world.h"

WORLD_SUITE(sharing);

/* How many turns of `job`, in its search, lie between the first and the last of `other`. */
static int runs_within(const char *job, const char *other)
{
    int all = 0, at_first = -1, at_last = 0;
    for (size_t i = 0; i < world.executor.log_count; i++) {
        const struct action *action = &world.executor.log[i];
        if (action->kind != QUICK_RUN && action->kind != READING)
            continue;
        all += !strcmp(action->job, job);
        if (!strcmp(action->job, other)) {
            at_first = at_first < 0 ? all : at_first;
            at_last = all;
        }
    }
    return at_last - at_first;
}

static void the_slot_is_the_bottleneck(struct action *action)
{
    if (action->kind == QUICK_RUN)
        action->seconds = 1;
}

Test(sharing, jobs_take_turns)
{
    world.executor.script = the_slot_is_the_bottleneck;
    run_until_phase(submit((struct request){.name = "long", .configs = 5000}), PHASE_SEARCH);
    tune((struct request){.name = "other", .configs = 20});
    cr_expect_leq(abs(runs_within("long", "other") - runs_within("other", "other")), 1);
}

Test(sharing, users_take_turns_before_their_jobs_do)
{
    static const char *const NAMES[] = {"a", "b", "c"};
    world.executor.script = the_slot_is_the_bottleneck;
    for (int i = 0; i < 3; i++)
        run_until_phase(submit((struct request){.name = NAMES[i], .configs = 5000, .owner = 1}),
                        PHASE_SEARCH);
    tune((struct request){.name = "other", .configs = 13, .owner = 2});
    for (int i = 0; i < 3; i++)
        cr_expect_leq(abs(runs_within(NAMES[i], "other") - runs_within("other", "other") / 3), 1);
}

static void the_first_gpu_is_slow(struct action *action)
{
    if (action->kind == QUICK_RUN)
        action->seconds = action->gpu ? 0.05 : 1;
}

/* Beside a job that has the first GPU alone, and one of its own kind that has both. */
static void expect_turns_on_the_first_gpu(struct request request, int least)
{
    world.executor.script = the_first_gpu_is_slow;
    request.configs = 5000;
    request.name = "narrow";
    run_until_phase(submit(request), PHASE_SEARCH);
    request.name = "wide";
    request.gpus = 2;
    run_until_phase(submit(request), PHASE_SEARCH);
    tune((struct request){.name = "other", .configs = 60});
    cr_expect_geq(runs_within("narrow", "other"), least);
}

Test(sharing, a_user_s_runs_on_one_gpu_cost_no_turns_on_another)
{
    expect_turns_on_the_first_gpu((struct request){.owner = 1}, 25);
}

Test(sharing, a_rank_s_runs_on_one_gpu_cost_no_turns_on_another)
{
    expect_turns_on_the_first_gpu((struct request){.detach = true}, 6);
}

Test(sharing, two_gpus_halve_the_time_in_the_slot)
{
    world.executor.script = the_slot_is_the_bottleneck;
    double began_s = world.executor.now_s;
    cr_expect_eq(tried(tune((struct request){.configs = 40, .gpus = 2})), 40);
    cr_expect_lt(world.executor.now_s - began_s, 23);
    cr_expect_eq(count_actions(PREPARE, -1), 2);
}

Test(sharing, an_exclusive_gpu_passes_between_jobs)
{
    const struct client *first = submit((struct request){.configs = 5, .exclusive = true});
    const struct client *second =
        tune((struct request){.name = "second", .configs = 5, .exclusive = true, .reuse = true});
    run_until_answered(first);
    cr_expect(winner(first) == 0 && winner(second) == 0);
    cr_expect_gt(runs_within("k", "second"), 0);
}

Test(sharing, a_user_s_further_jobs_wait_but_another_user_s_first_does_not)
{
    world.settings.active_jobs = 1;
    submit((struct request){.name = "first", .configs = 5000, .owner = 1});
    const struct client *own = submit((struct request){.name = "own", .configs = 20, .owner = 1});
    cr_expect_eq(winner(tune((struct request){.name = "other", .configs = 2, .owner = 2})), 0);
    cr_expect_eq(own->tuning->phase, PHASE_QUEUED);
    cr_expect_eq(own->tuning->study.row.seconds, 0);
}

static const char *const LONG_NAMES[] = {"a", "b", "c", "d", "e", "f", "g", "h"};

Test(sharing, a_one_config_job_behind_eight_long_ones_of_its_user_is_answered_in_seconds)
{
    for (int i = 0; i < 8; i++)
        run_until_phase(submit((struct request){.name = LONG_NAMES[i], .configs = 5000}),
                        PHASE_SEARCH);
    const struct client *ninth = submit((struct request){.name = "ninth", .configs = 5000});
    double began_s = world.executor.now_s;
    cr_expect_eq(winner(tune((struct request){.name = "short", .configs = 1})), 0);
    cr_expect_lt(world.executor.now_s - began_s, 2);
    cr_expect_eq(ninth->tuning->phase, PHASE_QUEUED);
}

Test(sharing, a_waiting_build_gets_four_turns_to_each_of_all_detached_jobs_together)
{
    int detached_runs = 0;
    world.settings.active_jobs = 3;
    world.executor.script = the_slot_is_the_bottleneck;
    for (int i = 0; i < 3; i++)
        run_until_phase(
            submit((struct request){.name = LONG_NAMES[i], .configs = 5000, .detach = true}),
            PHASE_SEARCH);
    tune((struct request){.name = "build", .configs = 100});
    for (int i = 0; i < 3; i++) {
        cr_expect_gt(runs_within(LONG_NAMES[i], "build"), 5);
        detached_runs += runs_within(LONG_NAMES[i], "build");
    }
    cr_expect_float_eq(runs_within("build", "build") / (double)detached_runs, 4, 0.6);
}

Test(sharing, a_stream_of_short_jobs_starves_no_detached_one)
{
    static char names[60][8];
    const struct client *shorts[60];
    world.settings.active_jobs = 2;
    world.executor.script = the_slot_is_the_bottleneck;
    for (int i = 0; i < 60; i++) {
        (void)snprintf(names[i], sizeof names[i], "s%d", i);
        shorts[i] = submit((struct request){.name = names[i], .configs = 8});
    }
    cr_expect_eq(tried(tune((struct request){.configs = 20, .detach = true})), 20);
    cr_expect_not_null(shorts[40]->tuning, "it ended only when the short ones had");
}

/* An output of that many gigabytes is held four times, on a device that has 80. */
#define GIGABYTES(n)                                                                               \
    "{`arguments`: [{`name`: `out`, `type`: `u8`, `count`: " #n "000000000, `role`: `out`}]}"

Test(sharing, short_jobs_pass_a_large_one_only_while_others_keep_it_out)
{
    static const struct err CANCELLED = {ERR_CANCELLED, "cancelled"};
    const struct client *first =
        submit((struct request){.name = "first", .configs = 5000, .changes = GIGABYTES(8)});
    const struct client *large =
        submit((struct request){.name = "large", .configs = 20, .changes = GIGABYTES(14)});
    world.executor.script = the_slot_is_the_bottleneck;
    const struct client *passing =
        submit((struct request){.name = "passing", .configs = 16, .changes = GIGABYTES(6)});
    run_until_phase(passing, PHASE_SEARCH);
    tuner_cancel(&world.tuner, first->tuning, &CANCELLED);
    run_for(1);
    const struct client *late = submit((struct request){.name = "late", .configs = 1});
    run_for(5);
    cr_expect(large->tuning->phase == PHASE_QUEUED && late->tuning->phase == PHASE_QUEUED);
    run_until_answered(large);
    cr_expect_eq(winner(large), 0);
}

static void five_compiles_for_a_minute(struct action *action)
{
    if (action->kind == COMPILE && action->id == 5)
        action->seconds = 60;
}

Test(sharing, a_job_that_waits_for_a_compile_holds_no_contexts_for_its_final)
{
    world.executor.script = five_compiles_for_a_minute;
    const struct client *client = submit((struct request){.configs = 6});
    run_for(5);
    cr_expect_eq(stored(client, OUTCOME_OK), 5);
    for (int second = 5; second < 55; second++, run_for(1))
        cr_expect_eq(scripted_workers(&world.executor), 2, "a spare one and the sentinel's");
    run_until_answered(client);
    cr_expect_eq(stored(client, OUTCOME_OK), 6);
}

Test(sharing, the_first_contexts_of_a_final_are_made_during_the_last_runs)
{
    world.settings.contexts_ahead = 4;
    world.executor.script = the_slot_is_the_bottleneck;
    run_until_phase(submit((struct request){.configs = 6}), PHASE_FINAL);
    cr_expect_eq(scripted_workers(&world.executor), FINAL_FEWEST_LEADERS);
    int contexts = count_actions(CONTEXT, -1);
    run_for(10);
    cr_expect_eq(count_actions(CONTEXT, -1), contexts);
}

static void a_slow_reference(struct action *action)
{
    if (action->kind == PREPARE)
        action->seconds = 10;
}

Test(sharing, a_job_that_needs_only_its_final_makes_those_contexts_during_the_reference)
{
    world.settings.contexts_ahead = 4;
    tune((struct request){.configs = 3});
    world.executor.script = a_slow_reference;
    const struct client *again = submit((struct request){.configs = 3});
    run_for(5);
    cr_expect_eq(again->tuning->phase, PHASE_PREPARE);
    cr_expect_eq(scripted_workers(&world.executor), 1 + FINAL_FEWEST_LEADERS);
}

static void the_first_final_compiles_for_a_minute(struct action *action)
{
    action->time_ms = 5;
    if (action->kind == COMPILE && !strcmp(action->job, "first") && count_actions(OTHER_PREPARE, 0))
        action->seconds = 60;
}

Test(sharing, finals_line_up_one_at_a_time)
{
    world.settings.contexts_ahead = 1;
    world.executor.script = the_first_final_compiles_for_a_minute;
    const struct client *first = submit((struct request){.name = "first", .configs = 1});
    run_until_phase(first, PHASE_FINAL);
    const struct client *second = submit((struct request){.name = "second", .configs = 8});
    run_until_phase(second, PHASE_FINAL);
    for (int seconds = 0; seconds < 50; seconds++, run_for(1))
        cr_assert(first->tuning && second->tuning && scripted_workers(&world.executor) < 8);
    run_until_answered(second);
    cr_expect_eq(stored(second, OUTCOME_OK), 8);
}
