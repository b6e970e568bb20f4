/* A first launch on a few SMs: which jobs get one, and what may count in it. */
#include "tests/unit/core/world.h"

WORLD_SUITE(narrowing);

static int count_narrow(enum action_kind kind)
{
    int count = 0;
    for (size_t i = 0; i < world.executor.log_count; i++)
        count += world.executor.log[i].kind == kind && world.executor.log[i].narrow_sms;
    return count;
}

static void run_narrow(struct action *action)
{
    action->narrow_s = action->narrow_sms ? 0.03 : 0;
}

static void fault(struct action *action)
{
    action->outcome = OUTCOME_MISALIGNED_ADDRESS;
    action->ended_narrow = action->narrow_sms;
    action->seconds = action->narrow_sms ? 0.04 : 0.7;
}

static void odd_ones_fault(struct action *action)
{
    run_narrow(action);
    if (action->kind >= PREPARE && action->id % 2 == 1)
        fault(action);
}

Test(narrowing, only_the_first_fault_meets_the_whole_gpu)
{
    world.executor.script = odd_ones_fault;
    const struct client *client = tune((struct request){.configs = 20});
    cr_expect_eq(stored(client, OUTCOME_MISALIGNED_ADDRESS), 10);
    for (int id = 1; id < 20; id += 2)
        cr_expect_eq(count_actions(QUICK_RUN, id), 1);
    cr_expect_eq(count_narrow(QUICK_RUN), 18);
    cr_expect_eq(count_narrow(FINAL_ROUND), 0);
}

static void faults_are_quick(struct action *action)
{
    odd_ones_fault(action);
    action->seconds = 0.05;
}

Test(narrowing, a_job_without_slow_faults_has_none)
{
    world.executor.script = faults_are_quick;
    tune((struct request){.configs = 20});
    cr_expect_eq(count_narrow(QUICK_RUN), 0);
}

static void one_faults(struct action *action)
{
    run_narrow(action);
    if (action->kind >= PREPARE && action->id == 1)
        fault(action);
}

Test(narrowing, it_ends_once_it_has_cost_as_much_as_the_faults)
{
    world.executor.script = one_faults;
    tune((struct request){.configs = 60});
    cr_expect(count_narrow(QUICK_RUN) > 15 && count_narrow(QUICK_RUN) * 0.03 <= 0.7);
}

static void others_hang_when_narrow(struct action *action)
{
    one_faults(action);
    if (action->narrow_sms && action->id > 1) {
        action->outcome = OUTCOME_TIMEOUT;
        action->ended_narrow = true;
        action->seconds = action->narrow_s = 1;
    }
}

Test(narrowing, a_hang_there_is_not_held_against_a_config_or_repeated)
{
    world.executor.script = others_hang_when_narrow;
    const struct client *client = tune((struct request){.configs = 10});
    cr_expect_eq(stored(client, OUTCOME_OK), 9);
    cr_expect_eq(count_narrow(QUICK_RUN), 1);
}
