#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "client/explain/explanation.h"
#include "client/explain/importance.h"
#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/job/config.h"

static const char JOB[] =
    "{\"name\": \"k\", \"source\": \"k.c\", \"kernel\": \"k\", \"arguments\": [], \"parameters\": {"
    "\"A\": [1, 2, 4, 8], \"B\": [16, 24, 32, 40, 48], \"F\": [-0.5, 1e-5, 2.5],"
    "\"L\": [[1, 8], [2, 8], [1, 16], [2, 16]], \"P\": [false, true],"
    "\"S\": [\"a\", \"b\", \"c + 1\", \"d\"]}}";

struct trial {
    struct job *job;
    cJSON *results, *explanation;
    const cJSON *group;
};

static bool holds(const struct job *job, const char *text, const cJSON *record)
{
    struct scope *scope = scope_new();
    struct err err;
    bool truth = false;
    for (size_t i = 0; i < job->parameter_count; i++)
        scope_add_variable(scope, job->parameters[i].name, i);
    struct expr *expr = expr_parse(text, scope, &err);
    uint32_t *config = config_from_json(job, json_get(record, "config"), &err);
    cr_assert(expr && config, "%s", err.msg);
    struct value *values = config_values(job, config);
    cr_assert(expr_eval_truth(expr, values, &truth, &err), "%s", err.msg);
    free(values);
    free(config);
    expr_free(expr);
    scope_free(scope);
    return truth;
}

/* Every `step`th config of the space; those for which `fault` holds crash. */
static struct trial start(const char *fault, size_t step)
{
    struct err err;
    cJSON *json = json_parse(JOB, strlen(JOB), &err);
    struct trial trial = {.job = job_parse(json, NULL, &err), .results = cJSON_CreateObject()};
    cr_assert(trial.job, "%s", err.msg);
    cJSON *candidates = json_set(trial.results, "candidates", cJSON_CreateArray());
    for (size_t number = 0;; number += step) {
        uint32_t config[8];
        size_t rest = number;
        for (size_t i = 0; i < trial.job->parameter_count; i++) {
            config[i] = (uint32_t)(rest % trial.job->parameters[i].count);
            rest /= trial.job->parameters[i].count;
        }
        if (rest)
            break;
        cJSON *record = cJSON_CreateObject();
        json_set(record, "config", config_to_json(trial.job, config));
        json_set_string(record, "outcome", holds(trial.job, fault, record) ? "crash" : "ok");
        cJSON_AddItemToArray(candidates, record);
    }
    cJSON_Delete(json);
    return trial;
}

/* Also checks the first group's counts and constraint with the expression evaluator. */
static const char *explain(struct trial *trial)
{
    trial->explanation = explanation_new(trial->job, trial->results);
    trial->group = cJSON_GetArrayItem(json_get(trial->explanation, "groups"), 0);
    const char *rule = json_string(trial->group, "rule", NULL);
    const cJSON *record;
    int64_t matched[2] = {0};
    if (!rule)
        return "";
    cJSON_ArrayForEach (record, json_get(trial->results, "candidates")) {
        bool inside = holds(trial->job, rule, record);
        cr_assert_neq(inside,
                      holds(trial->job, json_string(trial->group, "constraint", ""), record));
        matched[strcmp(json_string(record, "outcome", ""), "ok") == 0] += inside;
    }
    cr_expect_eq(json_integer(trial->group, "matched", -1), matched[0], "%s", rule);
    cr_expect_eq(json_integer(trial->group, "others_matched", -1), matched[1], "%s", rule);
    return rule;
}

static void finish(struct trial *trial)
{
    cJSON_Delete(trial->explanation);
    cJSON_Delete(trial->results);
    job_free(trial->job);
}

Test(explain, the_planted_rule_comes_back)
{
    static const char *const rules[] = {
        "A > 2",
        "B == 32",
        "B != 32",
        "F < 1e-05",
        "P",
        "S == 'c + 1'",
        "S in ['a', 'd']",
        "B in [24, 40]",
        "L[1] > 8",
        "L == [2, 8]",
        "A * B > 128",
        "A * L[0] < 4",
        "A > 1 and B < 32",
        "A > 1 and not P and S != 'b'",
        "P and S == 'a' and A * B > 128",
        "A > 2 or S == 'b'",
        "(A > 1 and B < 32) or (P and S == 'd')",
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct trial trial = start(rules[i], 1);
        const char *rule = explain(&trial);
        cr_expect_str_eq(rule, rules[i], "%s, not %s", rule, rules[i]);
        cr_expect(json_flag(trial.group, "exact"));
        finish(&trial);
    }
}

Test(explain, random_conjunctions_are_separated_exactly)
{
    static const char *const parts[] = {"A > 1", "A < 8",    "B > 24",    "B % 16 == 0", "P",
                                        "F > 0", "S != 'a'", "L[0] == 2", "A * B < 200", "not P"};
    struct rng rng = {1};
    for (int round = 0; round < 40; round++) {
        char *fault = xasprintf("%s and %s and %s", parts[rng_below(&rng, COUNT_OF(parts))],
                                parts[rng_below(&rng, COUNT_OF(parts))],
                                parts[rng_below(&rng, COUNT_OF(parts))]);
        struct trial trial = start(fault, 7);
        explain(&trial);
        cr_expect(!trial.group || json_flag(trial.group, "exact"), "%s", fault);
        finish(&trial);
        free(fault);
    }
}

/* Gives about one in `one_in` of the records the outcome. */
static void scatter(struct trial *trial, const char *outcome, uint64_t one_in)
{
    struct rng rng = {2};
    cJSON *record;
    cJSON_ArrayForEach (record, json_get(trial->results, "candidates"))
        if (rng_below(&rng, one_in) == 0)
            json_set_string(record, "outcome", outcome);
}

Test(explain, a_flaky_fault_gets_honest_counts)
{
    struct trial trial = start("A > 2 and P", 1);
    scatter(&trial, "ok", 3);
    cr_expect_str_eq(explain(&trial), "A > 2 and P");
    cr_expect_not(json_flag(trial.group, "exact"));
    cr_expect_gt(json_integer(trial.group, "others_matched", 0), 100);
    finish(&trial);
}

Test(explain, noise_and_total_failure_get_no_rule)
{
    for (uint64_t one_in = 1; one_in < 20; one_in += 9) {
        struct trial trial = start("False", 1);
        scatter(&trial, "crash", one_in);
        cr_expect_str_eq(explain(&trial), "");
        cr_expect_gt(json_integer(trial.group, "count", 0), 50);
        finish(&trial);
    }
}

Test(explain, rare_compile_errors_are_pooled)
{
    struct trial trial = start("False", 13);
    cJSON *record;
    int count = 0;
    cJSON_ArrayForEach (record, json_get(trial.results, "candidates")) {
        char *line = xasprintf("error %d", count++);
        json_set_string(record, "outcome", "compile_error");
        json_set_string(record, "detail", line);
        free(line);
    }
    trial.explanation = explanation_new(trial.job, trial.results);
    const cJSON *groups = json_get(trial.explanation, "groups");
    cr_expect_eq(cJSON_GetArraySize(groups), 16);
    cr_expect_eq(json_integer(groups->child, "count", 0), count - 15);
    cr_expect_eq(json_integer(groups->child, "messages", 0), count - 15);
    finish(&trial);
}

/* The binary follows A and the launch B; P shows in one corner only; S decides what compiles. */
static void expect_inert(size_t step, const char *wanted)
{
    struct trial trial = start("S == 'd'", step);
    struct buf names = {0};
    cJSON *record;
    cJSON_ArrayForEach (record, json_get(trial.results, "candidates")) {
        if (holds(trial.job, "S == 'd'", record))
            continue;
        char *binary = json_print(json_get(json_get(record, "config"), "A"), JSON_COMPACT);
        char *launch = json_print(json_get(json_get(record, "config"), "B"), JSON_COMPACT);
        json_set_string(record, "binary", holds(trial.job, "P and A == 8", record) ? "x" : binary);
        json_set_string(record, "launch", launch);
        free(binary);
        free(launch);
    }
    explain(&trial);
    cJSON_ArrayForEach (record, json_get(trial.explanation, "inert"))
        buf_puts(&names, json_string(record, "name", "?"));
    cr_expect_str_eq(buf_text(&names), wanted);
    buf_clear(&names);
    finish(&trial);
}

Test(explain, a_parameter_is_inert_only_with_evidence)
{
    expect_inert(1, "FL");
    expect_inert(7, ""); /* no two of these differ in one parameter alone */
}

/* B changes the time most and S a little, each times `effect`. */
static void expect_ranking(size_t step, double effect, double noise, const char *wanted)
{
    struct trial trial = start("A == 8", step);
    struct rng rng = {step};
    struct buf names = {0};
    cJSON *record;
    cJSON_ArrayForEach (record, json_get(trial.results, "candidates")) {
        double loss =
            holds(trial.job, "B != 32", record) + 0.5 * holds(trial.job, "S < 'c'", record);
        json_set_number(record, "time_ms", 2 + effect * loss + noise * rng_unit(&rng));
    }
    trial.explanation = importance_new(trial.job, trial.results);
    cJSON_ArrayForEach (record, json_get(trial.explanation, "parameters"))
        if (json_number(record, "share", 0) >= 0.02)
            buf_puts(&names, json_string(record, "name", "?"));
    cr_expect_str_eq(buf_text(&names), wanted);
    cr_expect_eq(json_number(trial.explanation, "predicted", 0) > 0.4, *wanted != 0);
    buf_clear(&names);
    finish(&trial);
}

Test(explain, parameters_are_ranked_by_how_much_they_matter)
{
    expect_ranking(1, 1, 0.05, "BS");
    expect_ranking(37, 1, 0.05, "BS");
}

Test(explain, nothing_is_ranked_by_few_results_or_by_noise)
{
    expect_ranking(101, 1, 0, "");
    expect_ranking(37, 0, 0, "");
    for (size_t step = 41; step < 71; step += 6)
        expect_ranking(step, 0, 1, "");
}
