#include "common/job/python_setup.h"

#include "common/policy/policy_json.h"

void python_setup_add(cJSON *setup, const struct job *job)
{
    json_set(setup, "problem", json_copy(job->problem));
    json_set_string(setup, "source", job->source);
    json_set_string(setup, "function", job->launch_count ? job->launches[0].kernel : NULL);
    if (job->reference.kind == REFERENCE_KERNEL)
        json_set_string(setup, "reference_function", job->reference.launch.kernel);
    if (job->rtol >= 0)
        json_set_number(setup, "rtol", job->rtol);
    if (job->atol >= 0)
        json_set_number(setup, "atol", job->atol);
    json_set(setup, "policy", policy_to_json(job));
}
