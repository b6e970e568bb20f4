/* A reference that is a launcher is timed in the final, for comparison. */
#include "tests/unit/core/world.h"

WORLD_SUITE(reference_timing);

#define LAUNCHER "{`reference`: {`launcher`: `blas`}}"

static struct {
    enum outcome outcome;
    enum blame blame;
} fate;

static void a_fast_reference(struct action *action)
{
    if (action->kind != FINAL_ROUND || action->id >= 0)
        return;
    action->time_ms = 0.5;
    action->outcome = fate.outcome;
    action->blame = fate.blame;
}

static int count_of_reference(enum action_kind kind)
{
    int count = 0;
    for (size_t i = 0; i < world.executor.log_count; i++)
        count += world.executor.log[i].kind == kind && world.executor.log[i].id < 0;
    return count;
}

Test(reference_timing, it_takes_its_turns_and_cannot_win)
{
    world.executor.script = a_fast_reference;
    const struct client *client = tune((struct request){.configs = 3, .changes = LAUNCHER});
    const cJSON *timing = json_get(client->answer, "reference_timing");
    cr_expect(winner(client) == 0 && tried(client) == 3);
    cr_expect_str_eq(json_string(timing, "launcher", ""), "blas");
    cr_expect(json_number(timing, "time_ms", 0) == 0.5 && json_number(timing, "speedup", 0) == 0.5);
    cr_expect_eq(count_of_reference(FINAL_ROUND), FINAL_ROUNDS);
    cr_expect_eq(count_of_reference(CHECK), 0);
    for (size_t i = 0; i < world.executor.log_count; i++) {
        const struct action *action = &world.executor.log[i];
        for (const struct action *before = world.executor.log; before < action; before++)
            if (action->kind == FINAL_ROUND && before->kind == FINAL_ROUND)
                cr_expect_leq(before->runs, action->runs, "the rounds are not interleaved");
    }
}

Test(reference_timing, also_on_an_exclusive_device)
{
    const struct client *client =
        tune((struct request){.configs = 3, .changes = LAUNCHER, .exclusive = true});
    cr_expect_eq(json_number(json_get(client->answer, "reference_timing"), "speedup", 0), 1);
}

Test(reference_timing, its_failure_costs_a_warning_and_its_earlier_time)
{
    struct request request = {.configs = 3, .changes = LAUNCHER};
    world.executor.script = a_fast_reference;
    for (enum blame blame = BLAME_CONFIG; blame <= BLAME_JOB; blame++) {
        fate.outcome = OUTCOME_OK;
        fate.blame = BLAME_CONFIG;
        cr_expect_not_null(json_get(tune(request)->answer, "reference_timing"));
        fate.outcome = OUTCOME_TIMEOUT;
        fate.blame = blame;
        const struct client *client = tune(request);
        cr_expect(winner(client) == 0 && stored(client, OUTCOME_OK) == 3, "%s", client->error.msg);
        cr_expect(has_warning(client, "the reference (blas) could not be timed"));
        cr_expect_null(json_get(client->answer, "reference_timing"));
    }
}

Test(reference_timing, a_reference_kernel_and_a_verify_are_not_timed)
{
    const struct client *client =
        tune((struct request){.configs = 3, .changes = "{`reference`: {`kernel`: `plain`}}"});
    cr_expect(winner(client) == 0 && !json_get(client->answer, "reference_timing"));
    client = tune((struct request){.configs = 3, .changes = LAUNCHER, .verify = &(uint32_t){1}});
    cr_expect_str_eq(json_string(client->answer, "outcome", ""), "ok");
    cr_expect_eq(count_of_reference(FINAL_ROUND), 0);
}
