#include "common/job/python_setup.h"

#include "common/policy/policy_json.h"

enum {
    VALUES_SENT = 6
};

static void add_tolerance(cJSON *object, const struct output_rules *rules)
{
    if (rules->rtol >= 0)
        json_set_number(object, "rtol", rules->rtol);
    if (rules->atol >= 0)
        json_set_number(object, "atol", rules->atol);
    if (rules->mismatch >= 0)
        json_set_number(object, "mismatch", rules->mismatch);
}

/* A few of each parameter, the ends first. They show which sizes depend on the config. */
static void add_values(cJSON *object, const struct job *job)
{
    for (size_t i = 0; i < job->parameter_count; i++) {
        const struct parameter *parameter = &job->parameters[i];
        cJSON *values = json_set(object, parameter->name, cJSON_CreateArray());
        for (size_t taken = 0; taken < parameter->total && taken < VALUES_SENT; taken++) {
            size_t index = taken % 2 ? parameter->total - 1 - taken / 2 : taken / 2;
            cJSON_AddItemToArray(values, value_to_json(&parameter->values[index]));
        }
    }
}

void python_setup_add(cJSON *setup, const struct job *job)
{
    json_set(setup, "problem", json_copy(job->problem));
    json_set_string(setup, "source", job->source);
    json_set_string(setup, "function", job->launch_count ? job->launches[0].kernel : NULL);
    if (job->reference.kind == REFERENCE_KERNEL)
        json_set_string(setup, "reference_function", job->reference.launch.kernel);
    add_tolerance(setup, &job->rules);
    cJSON *outputs = json_set(setup, "outputs", cJSON_CreateObject());
    for (size_t i = 0; i < job->output_count; i++) {
        cJSON *output = json_set(outputs, job->outputs[i].name, cJSON_CreateObject());
        add_tolerance(output, &job->outputs[i].rules);
        json_set_flag(output, "any_order", job->outputs[i].rules.any_order);
    }
    json_set_flag(setup, "deterministic", job->is_deterministic);
    json_set_string(setup, "checker", job->checker.function);
    add_values(json_set(setup, "values", cJSON_CreateObject()), job);
    json_set(setup, "policy", policy_to_json(job));
}
