/* What a config must pass between the search and its win. */
#include <string.h>

#include "tests/unit/core/world.h"

WORLD_SUITE(closing);

static void zero_and_one_replay(struct action *action)
{
    if (action->kind == CHECK && action->id < 2 && action->runs > 1)
        action->outcome = OUTCOME_WRONG_RESULT;
}

Test(closing, the_second_set_comes_to_a_process_that_has_had_its_rounds)
{
    world.executor.script = zero_and_one_replay;
    for (int exclusive = 0; exclusive < 2; exclusive++) {
        const struct client *client =
            tune((struct request){.configs = 8, .exclusive = exclusive, .force = true});
        cr_expect_eq(winner(client), 2);
        cr_expect_eq(stored(client, OUTCOME_WRONG_RESULT), 2);
        run_for(1);
    }
}

static void machine_spoils_the_first_check(struct action *action)
{
    zero_and_one_replay(action);
    if (action->kind == CHECK && action->id == 0 && !count_actions(CHECK, 0))
        action->blame = BLAME_MACHINE;
}

Test(closing, a_check_in_a_process_that_lost_its_rounds_does_not_count)
{
    world.executor.script = machine_spoils_the_first_check;
    cr_expect_eq(winner(tune((struct request){.configs = 3})), 2);
}

static void zero_crashes_on_other_data(struct action *action)
{
    if (action->kind >= PREPARE && action->id == 0 && action->data_seed)
        action->outcome = OUTCOME_CRASH;
}

Test(closing, a_reference_config_that_fails_on_the_second_set_gives_way)
{
    world.executor.script = zero_crashes_on_other_data;
    const struct client *client = tune((struct request){.configs = 5});
    cr_expect_eq(winner(client), 1);
    cr_expect_str_eq(outcome(client, 0), "crash");
}

Test(closing, a_job_that_fills_the_gpu_says_that_it_has_no_second_set)
{
    const struct client *client =
        tune((struct request){.configs = 2,
                              .changes = "{`problem`: {`N`: 4000000000}, `arguments`: [{`name`: "
                                         "`y`, `type`: `f32`, `count`: `N`, `role`: `inout`}]}"});
    cr_expect_eq(winner(client), 0);
    cr_expect_eq(count_actions(OTHER_PREPARE, -1), 0);
    cr_expect(has_warning(client, "no room"));
}

static void the_fastest_ten_fail_at_7(struct action *action)
{
    if (action->kind == CHECK && action->size == 7 && action->id < 10)
        action->outcome = OUTCOME_WRONG_RESULT;
}

Test(closing, configs_that_fail_at_another_size_give_way_untimed)
{
    world.executor.script = the_fastest_ten_fail_at_7;
    const struct client *client = tune((struct request){
        .configs = 30, .changes = "{`validate`: [{`N`: 8}, {`N`: 7}], `default`: {`ID`: 29}}"});
    cr_expect_eq(winner(client), 10);
    cr_expect_eq(stored(client, OUTCOME_WRONG_RESULT), 10);
    cr_expect_eq(count_actions(FINAL_ROUND, 0), 0);
    cr_expect_eq(count_actions(CHECK, 29), 3, "once at each size, and on the second set");
    cr_expect_eq(count_actions(CHECK, 20), 0);
}

Test(closing, a_size_at_which_a_config_breaks_a_constraint_does_not_count_against_it)
{
    world.executor.script = the_fastest_ten_fail_at_7;
    const struct client *client = tune((struct request){
        .configs = 4, .changes = "{`validate`: [{`N`: 7}], `constraints`: [`ID != 2 or N > 7`]}"});
    cr_expect_eq(winner(client), 2);
    cr_expect(has_warning(client, "not checked at N=7"));
}

/* Only the slowest writes the tail. */
static void all_but_five_leave_a_tail(struct action *action)
{
    if (action->size != 7)
        return;
    action->has_gaps = action->id != 5;
    action->fills_gaps = action->id == 5;
    if (action->kind == CHECK && (action->id == 5) != (action->reference == 5))
        action->outcome = OUTCOME_WRONG_RESULT;
}

Test(closing, a_default_that_leaves_a_tail_unwritten_is_replaced_at_that_size)
{
    world.executor.script = all_but_five_leave_a_tail;
    const struct client *client = tune((struct request){
        .configs = 6, .changes = "{`validate`: [{`N`: 7}], `default`: {`ID`: 0}}"});
    cr_expect_eq(winner(client), 5);
    cr_expect(has_warning(client, "ID=5 stands in"));
}

static void nothing_runs_at_7(struct action *action)
{
    if (action->kind >= PREPARE && action->size == 7)
        action->outcome = OUTCOME_CRASH;
}

Test(closing, a_size_at_which_nothing_runs_leaves_no_winner)
{
    world.executor.script = nothing_runs_at_7;
    struct request request = {.configs = 14, .changes = "{`validate`: [{`N`: 7}]}"};
    const struct client *client = tune(request);
    cr_expect_eq(client->error.code, ERR_NO_CONFIG);
    cr_expect_eq(stored(client, OUTCOME_CRASH), 14);
    request.changes = "{`validate`: [{`N`: 7}], `reference`: {`config`: {`ID`: 1}}}";
    request.force = true;
    client = tune(request);
    cr_expect(client->error.code == ERR_INPUT && strstr(client->error.msg, "validate[0]: "));
}

/* Each config's answer, as a letter. They differ only on inputs for which `disagrees` holds. */
static const char *answers;
static bool (*disagrees)(const struct action *action);

static void answer_by_letter(struct action *action)
{
    bool is_checked = action->kind >= QUICK_RUN && action->kind != OTHER_PREPARE;
    if (is_checked && (!disagrees || disagrees(action)) &&
        answers[action->id] != answers[action->reference])
        action->outcome = OUTCOME_WRONG_RESULT;
}

static const struct client *tune_with_answers(const char *letters, const char *changes)
{
    answers = letters;
    world.executor.script = answer_by_letter;
    return tune(
        (struct request){.configs = (int)strlen(letters), .changes = changes, .force = true});
}

static bool is_outvoted(const struct client *client)
{
    return client->error.code == ERR_NO_CONFIG && json_get(client->answer, "outvoted") &&
           winner(client) < 0;
}

Test(closing, a_first_config_is_outvoted_only_by_more_that_agree)
{
    cr_expect(is_outvoted(tune_with_answers("abb", NULL)));
    cr_expect(is_outvoted(tune_with_answers("acdbbbab", NULL)));
    cr_expect(is_outvoted(tune_with_answers("aaabbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", NULL)));
    cr_expect_eq(winner(tune_with_answers("abab", NULL)), 0);
    cr_expect_eq(winner(tune_with_answers("abcdefgh", NULL)), 0);
    cr_expect(has_warning(tune_with_answers("ab", NULL), "only the first config that ran"));
}

Test(closing, a_default_is_not_outvoted)
{
    cr_expect_eq(winner(tune_with_answers("abbbb", "{`default`: {`ID`: 0}}")), 0);
}

static bool is_on_the_second_set(const struct action *action)
{
    return action->data_seed;
}

static bool is_at_7(const struct action *action)
{
    return action->size == 7;
}

Test(closing, a_first_config_is_outvoted_on_other_inputs_too)
{
    disagrees = is_on_the_second_set;
    cr_expect(is_outvoted(tune_with_answers("abbbb", NULL)));
    disagrees = is_at_7;
    cr_expect(is_outvoted(tune_with_answers("abbbb", "{`validate`: [{`N`: 8}, {`N`: 7}]}")));
}

static void all_but_zero_replay(struct action *action)
{
    if (action->kind == CHECK && action->id > 0 && action->runs > 1)
        action->outcome = OUTCOME_WRONG_RESULT;
}

Test(closing, configs_that_replay_outvote_nobody)
{
    world.executor.script = all_but_zero_replay;
    cr_expect_eq(winner(tune((struct request){.configs = 5})), 0);
}

static void one_is_fast(struct action *action)
{
    action->time_ms = action->id == 1 ? 0.163 : 0.2;
}

static void zero_is_slow_and_noisy(struct action *action)
{
    action->time_ms = action->id == 1 ? 0.163 : 2.94;
    action->spread_ms = action->id == 1 ? 0 : 2.9;
}

Test(closing, noise_makes_no_tie_but_a_second_final_and_a_suspect_winner)
{
    cr_assert_eq(winner(tune((struct request){.configs = 2})), 0);
    int rounds = count_actions(FINAL_ROUND, 1);
    world.executor.script = zero_is_slow_and_noisy;
    const struct client *client = tune((struct request){.configs = 2, .force = true});
    cr_expect_eq(winner(client), 1);
    cr_expect(json_flag(client->answer, "suspect") && !json_get(client->answer, "ties")->child);
    cr_expect_eq(count_actions(FINAL_ROUND, 1) - rounds, 2 * FINAL_ROUNDS);
    world.executor.script = one_is_fast;
    cr_expect_not(
        json_flag(tune((struct request){.configs = 2, .force = true})->answer, "suspect"));
}

static void nearly_alike(struct action *action)
{
    action->time_ms = 1 + 0.005 * action->id;
}

Test(closing, a_default_that_ties_gives_no_speed_up)
{
    world.executor.script = nearly_alike;
    const struct client *client =
        tune((struct request){.configs = 2, .changes = "{`default`: {`ID`: 1}}"});
    cr_expect_eq(cJSON_GetArraySize(json_get(client->answer, "ties")), 1);
    cr_expect_eq(json_number(client->answer, "speedup", 0), 1);
}
