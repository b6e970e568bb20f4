#include "common/policy/policy_json.h"

#include "common/job/fill.h"
#include "common/policy/comparison.h"
#include "common/policy/sampling.h"

static cJSON *new_list(const double *numbers, size_t count)
{
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(list, json_new_number(numbers[i]));
    return list;
}

static void add_comparison(cJSON *policy)
{
    cJSON *tolerances = json_set(policy, "tolerances", cJSON_CreateObject());
    for (enum dtype type = 0; type < DTYPE_COUNT; type++) {
        if (!dtype_is_float(type))
            continue;
        struct element_format format = fill_format(type);
        struct default_tolerance usual = default_tolerance(format);
        json_set(tolerances, dtype_name(type),
                 new_list((double[]){usual.rtol, usual.atol_share, least_atol(format)}, 3));
    }
    json_set_integer(policy, "poison_byte", FLOAT_POISON & 0xff);
    json_set_integer(policy, "other_poison_byte", OTHER_POISON & 0xff);
    struct element_format floats = {.kind = ELEMENT_FLOAT};
    json_set_integer(policy, "high_poison_byte", (uint8_t)poison_pattern(floats, POISON_HIGH));
    json_set_integer(policy, "low_poison_byte", (uint8_t)poison_pattern(floats, POISON_LOW));
    json_set_number(policy, "mask_size", MASK_SIZE);
    json_set_number(policy, "near_mask_size", NEAR_MASK_SIZE);
    json_set_number(policy, "outlier_factor", OUTLIER_FACTOR);
    json_set_integer(policy, "few_values", FEW_VALUES);
}

static cJSON *sampling_to_json(const struct sampling *sampling)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *limits = json_set(json, "limits", cJSON_CreateArray());
    for (size_t i = 0; i < SAMPLING_LIMITS; i++) {
        double limit[] = {(double)sampling->limits[i].samples, sampling->limits[i].seconds};
        cJSON_AddItemToArray(limits, new_list(limit, 2));
    }
    json_set_integer(json, "most", (int64_t)sampling->most);
    json_set_integer(json, "slow_samples", (int64_t)sampling->slow.samples);
    json_set_number(json, "slow_factor", sampling->slow.factor);
    return json;
}

cJSON *policy_to_json(const struct job *job)
{
    cJSON *policy = cJSON_CreateObject();
    add_comparison(policy);
    cJSON *modes = json_set(policy, "sampling", cJSON_CreateObject());
    const struct sampling_modes *rules =
        job->steady_load ? &sampling_under_load : &sampling_of_calls;
    json_set(modes, "quick", sampling_to_json(&rules->quick));
    json_set(modes, "careful", sampling_to_json(&rules->careful));
    json_set_integer(policy, "flush_bytes", (int64_t)sampling_flush_bytes(job));
    struct load load = sampling_load(job);
    json_set_number(policy, "first_load_s", load.first_s);
    json_set_number(policy, "each_load_s", load.each_s);
    json_set_number(policy, "load_batch_s", load.batch_s);
    json_set_integer(policy, "replay_tries", REPLAY_TRIES);
    json_set_number(policy, "replay_factor", REPLAY_FACTOR);
    json_set_number(policy, "replay_margin_ms", sampling_replay_margin_ms(job));
    json_set_integer(policy, "idle_bytes", (int64_t)sampling_idle_bytes(job));
    return policy;
}
