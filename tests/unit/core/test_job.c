/* One job from its reference to its winner. */
#include "daemon/store/candidates.h"
#include "tests/unit/core/world.h"
#include "tests/unit/job/sample.h"

WORLD_SUITE(job);

static bool is_run_of(const struct action *action, int id)
{
    return action->kind >= PREPARE && action->id == id;
}

Test(job, each_config_runs_once_and_the_leaders_have_a_final)
{
    const struct client *client = tune((struct request){.configs = 12});
    cr_expect_eq(winner(client), 0);
    cr_expect_str_eq(json_string(client->answer, "stopped_by", ""), "space");
    cr_expect_eq(count_actions(PREPARE, -1), 1);
    for (int id = 0; id < 12; id++) {
        cr_expect_eq(count_actions(QUICK_RUN, id), 1);
        cr_expect_eq(count_actions(FINAL_ROUND, id), id < FINAL_FEWEST_LEADERS ? FINAL_ROUNDS : 0);
    }
}

Test(job, the_rounds_of_a_final_go_back_and_forth)
{
    tune((struct request){.configs = 3});
    char order[16] = "";
    for (size_t i = 0, count = 0; i < world.executor.log_count && count + 1 < sizeof order; i++)
        if (world.executor.log[i].kind == FINAL_ROUND)
            order[count++] = (char)('0' + world.executor.log[i].id);
    cr_expect_str_eq(order, "012210012210");
}

static void first_three_fault(struct action *action)
{
    if (action->kind >= PREPARE && action->id < 3)
        action->outcome = OUTCOME_MISALIGNED_ADDRESS;
}

Test(job, the_reference_is_the_first_config_that_runs)
{
    world.executor.script = first_three_fault;
    const struct client *client = tune((struct request){.configs = 8});
    const cJSON *reference = json_get(json_get(client->answer, "reference"), "config");
    cr_expect_eq(json_integer(reference, "ID", -1), 3);
    cr_expect_eq(winner(client), 3);
    cr_expect_eq(stored(client, OUTCOME_MISALIGNED_ADDRESS), 3);
    cr_expect_eq(count_actions(COMPILE, 3), 4,
                 "once as reference and trial; then as sentinel, for the second set and the final");
}

static void zero_fails_late(struct action *action)
{
    if (is_run_of(action, 0) && action->runs == 3)
        action->outcome = OUTCOME_WRONG_RESULT;
}

Test(job, a_finalist_that_fails_lets_another_in)
{
    world.executor.script = zero_fails_late;
    const struct client *client = tune((struct request){.configs = 6});
    cr_expect_eq(winner(client), 1);
    cr_expect_str_eq(outcome(client, 0), "wrong_result");
    cr_expect_eq(count_actions(FINAL_ROUND, 3), FINAL_ROUNDS);
}

static void machine_spoils_a_third_round(struct action *action)
{
    if (is_run_of(action, 1) && action->runs == 3 && count_actions(FINAL_ROUND, 1) == 2)
        action->blame = BLAME_MACHINE;
}

Test(job, a_finalist_that_loses_its_process_starts_its_rounds_again)
{
    world.executor.script = machine_spoils_a_third_round;
    const struct client *client = tune((struct request){.configs = 3});
    cr_expect_eq(stored(client, OUTCOME_OK), 3);
    cr_expect_eq(count_actions(FINAL_ROUND, 1), 3 + FINAL_ROUNDS);
    cr_expect_eq(count_actions(FINAL_ROUND, 0), FINAL_ROUNDS);
}

static void slow_rounds(struct action *action)
{
    if (action->kind == FINAL_ROUND)
        action->seconds = 1;
}

Test(job, a_finalist_that_has_finished_needs_no_new_process)
{
    world.executor.script = slow_rounds;
    const struct client *client =
        submit((struct request){.configs = 3, .changes = "{`reference`: `none`}"});
    while (count_actions(FINAL_ROUND, -1) < 3 * FINAL_ROUNDS - 1)
        run_for(0.01);
    int contexts = count_actions(CONTEXT, -1);
    scripted_kill_idle_worker(&world.executor, 0); /* the last entrant's, which went first */
    cr_assert_null(client->tuning->closing.final.entrants[2].task->worker);
    run_until_answered(client);
    cr_expect_eq(winner(client), 0);
    cr_expect_eq(count_actions(CONTEXT, -1), contexts);
}

Test(job, a_final_keeps_no_reused_worker_on_another_gpu)
{
    world.executor.script = slow_rounds;
    const struct client *client = submit((struct request){.configs = 60, .gpus = 2, .reuse = true});
    run_until_phase(client, PHASE_FINAL);
    run_for(3);
    struct census census = {0};
    pool_count(&client->tuning->study.pipeline->pools[1], &census);
    cr_expect_eq(census.all, census.spare);
}

static const struct client *tune_again_with(const char *record)
{
    cJSON *json = sample_json(record);
    candidates_put(world.db, tune((struct request){.configs = 4})->row, json);
    cJSON_Delete(json);
    return tune((struct request){.configs = 4});
}

Test(job, a_stored_config_of_another_job_matters_only_if_it_could_win)
{
    cr_expect_eq(winner(tune_again_with("{`config`: {`ID`: 99}, `outcome`: `ok`, `time_ms`: 500}")),
                 0);
    cr_expect_eq(
        tune_again_with("{`config`: {`ID`: 99}, `outcome`: `ok`, `time_ms`: 0.5}")->error.code,
        ERR_INPUT);
}

static void three_kinds_of_code(struct action *action)
{
    action->code = action->id % 3;
    if (action->kind == QUICK_RUN && action->code == 1)
        action->outcome = OUTCOME_CRASH;
}

Test(job, duplicates_do_not_run_even_with_two_gpus)
{
    world.executor.script = three_kinds_of_code;
    const struct client *client = tune((struct request){.configs = 12, .gpus = 2});
    cr_expect_eq(stored(client, OUTCOME_CRASH), 4);
    cr_expect_eq(stored(client, OUTCOME_OK), 8);
    for (int id = 3; id < 12; id++)
        cr_expect_eq(count_actions(QUICK_RUN, id), 0);
    cr_expect_eq(cJSON_GetArraySize(json_get(client->answer, "ties")), 3);
}

static void illegal_accesses(struct action *action)
{
    if (action->kind != QUICK_RUN || action->id < 1)
        return;
    action->needs_diagnosis = !action->is_diagnosis;
    action->outcome = !action->is_diagnosis ? OUTCOME_ILLEGAL_ADDRESS
                      : action->id == 1     ? OUTCOME_OUT_OF_BOUNDS
                                            : OUTCOME_OK;
}

Test(job, a_diagnosis_can_sharpen_a_failure_but_not_clear_it)
{
    world.executor.script = illegal_accesses;
    const struct client *client = tune((struct request){.configs = 3});
    cr_expect_str_eq(outcome(client, 1), "out_of_bounds");
    cr_expect_str_eq(outcome(client, 2), "illegal_address");
}

static void unclear_failures(struct action *action)
{
    bool fails = action->id == 2 || (action->id == 1 && count_actions(QUICK_RUN, 1) < 2);
    if (action->kind == QUICK_RUN && fails) {
        action->blame = BLAME_UNCLEAR;
        action->outcome = OUTCOME_CRASH;
    }
}

Test(job, an_unclear_failure_counts_the_third_time)
{
    world.executor.script = unclear_failures;
    const struct client *client = tune((struct request){.configs = 3});
    cr_expect_str_eq(outcome(client, 1), "ok");
    cr_expect_str_eq(outcome(client, 2), "crash");
    cr_expect_eq(count_actions(QUICK_RUN, 2), 3);
}

static void used_processes_fault(struct action *action)
{
    if (action->kind == QUICK_RUN && action->runs > 2)
        action->outcome = OUTCOME_CRASH;
}

Test(job, a_failure_in_a_reused_process_is_confirmed_in_a_fresh_one)
{
    world.executor.script = used_processes_fault;
    const struct client *client = tune((struct request){.configs = 9, .reuse = true});
    cr_expect_eq(stored(client, OUTCOME_OK), 9);
    cr_expect_gt(count_actions(QUICK_RUN, -1), 9);
}

Test(job, a_verify_times_one_config_and_stores_nothing)
{
    const struct client *client = tune((struct request){.configs = 5, .verify = (uint32_t[]){3}});
    cr_expect_float_eq(json_number(client->answer, "time_ms", 0), 4, 1e-9);
    cr_expect_eq(count_actions(QUICK_RUN, -1), 0);
    cr_expect_eq(jobs_count(world.db), 0);
}

Test(job, seconds_are_counted_over_all_runs)
{
    struct request request = {.configs = 1000, .changes = "{`budget`: {`seconds`: 1}}"};
    const struct client *first = tune(request);
    double seconds = json_number(first->answer, "seconds", 0);
    cr_expect(seconds >= 1 && seconds < 2 && tried(first) < 30);
    cr_expect(is_answered_by_store(first, request));
    request.changes = "{`budget`: {`seconds`: 1.1}}"; /* which the final has used up */
    cr_expect(is_answered_by_store(first, request));
    request.changes = "{`budget`: {`seconds`: 2.5}}";
    cr_expect_not(is_answered_by_store(first, request));
    const struct client *second = tune(request);
    cr_expect(tried(first) < tried(second) && tried(second) < tried(first) + 30);
}

static void three_compiles_for_minutes(struct action *action)
{
    if (action->kind == COMPILE && action->id == 3)
        action->seconds = 600;
}

Test(job, a_straggling_compile_does_not_hold_up_the_end)
{
    world.executor.script = three_compiles_for_minutes;
    const struct client *client =
        tune((struct request){.configs = 20, .changes = "{`budget`: {`candidates`: 6}}"});
    cr_expect_eq(stored(client, OUTCOME_OK), 6);
    cr_expect_str_eq(outcome(client, 3), "none");
    run_for(1);
    cr_expect(TAILQ_EMPTY(&world.executor.children));
}

Test(job, a_search_that_covers_its_space_waits_for_a_straggler)
{
    world.executor.script = three_compiles_for_minutes;
    cr_expect_eq(stored(tune((struct request){.configs = 6}), OUTCOME_OK), 6);
}

static int failing_from;

static void later_configs_compile_slowly(struct action *action)
{
    action->time_ms = 5;
    if (action->kind != COMPILE)
        return;
    action->seconds = action->id >= failing_from ? 0.01 : action->id < 300 ? 1 : 5;
    action->outcome = action->id >= failing_from ? OUTCOME_COMPILE_ERROR : OUTCOME_OK;
}

static void expect_few_slow_compiles(void)
{
    world.settings.compile_jobs = 12;
    world.executor.script = later_configs_compile_slowly;
    submit((struct request){.configs = 1000,
                            .changes = "{`search`: {`seed`: 1}, `budget`: {`candidates`: 1000}}"});
    while (count_actions(COMPILE, -1) <= 70)
        run_for(1);
    int seen = 0, slow = 0;
    for (size_t i = 0; seen < 70; i++) {
        const struct action *action = &world.executor.log[i];
        if (action->kind == COMPILE && action->id >= 0 && ++seen > 30)
            slow += action->id >= 300;
    }
    cr_expect_lt(slow, 10, "%d, and a search that is blind to the cost takes about 20", slow);
}

Test(job, auto_puts_off_configs_that_are_slow_to_compile)
{
    failing_from = 1000;
    expect_few_slow_compiles();
}

Test(job, auto_is_not_drawn_to_configs_whose_compile_fails_at_once)
{
    failing_from = 650;
    expect_few_slow_compiles();
}
