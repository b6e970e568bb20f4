#include "common/job/device.h"

#include <stddef.h>
#include <stdio.h>

#include "common/base/mem.h"

struct member {
    const char *name;
    size_t offset, size;
};

#define MEMBER(field) #field, offsetof(struct device, field), sizeof(((struct device *)0)->field)

static const struct member TEXTS[] = {
    {MEMBER(name)}, {MEMBER(uuid)}, {MEMBER(arch)}, {MEMBER(pci)}};
static const struct member FLAGS[] = {{MEMBER(gpu)}, {MEMBER(exclusive)}, {MEMBER(mps)}};
static const struct member INTEGERS[] = {
    {MEMBER(compute_capability)}, {MEMBER(sm_count)},
    {MEMBER(warp_size)},          {MEMBER(max_threads_per_block)},
    {MEMBER(max_threads_per_sm)}, {MEMBER(registers_per_block)},
    {MEMBER(max_shared_bytes)},   {MEMBER(shared_bytes_per_sm)},
    {MEMBER(l2_bytes)},           {MEMBER(memory_bytes)},
    {MEMBER(clock_khz)},
};

static void *member_of(const struct device *device, const struct member *member)
{
    return (char *)device + member->offset;
}

void device_nominal(struct device *out)
{
    *out = (struct device){
        .name = "nominal H100",
        .arch = "sm_90",
        .gpu = true,
        .compute_capability = 90,
        .sm_count = 132,
        .warp_size = 32,
        .max_threads_per_block = 1024,
        .max_threads_per_sm = 2048,
        .registers_per_block = 65536,
        .max_shared_bytes = 227 << 10,
        .shared_bytes_per_sm = 228 << 10,
        .l2_bytes = 50 << 20,
        .memory_bytes = INT64_C(80) << 30,
        .clock_khz = 1980000,
    };
}

cJSON *device_to_json(const struct device *device)
{
    cJSON *json = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        json_set_string(json, TEXTS[i].name, member_of(device, &TEXTS[i]));
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++)
        json_set_flag(json, FLAGS[i].name, *(bool *)member_of(device, &FLAGS[i]));
    for (size_t i = 0; i < COUNT_OF(INTEGERS); i++)
        json_set_integer(json, INTEGERS[i].name, *(int64_t *)member_of(device, &INTEGERS[i]));
    return json;
}

void device_from_json(const cJSON *json, struct device *out)
{
    device_nominal(out);
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        const char *text = json_string(json, TEXTS[i].name, NULL);
        if (text)
            snprintf(member_of(out, &TEXTS[i]), TEXTS[i].size, "%s", text);
    }
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        if (cJSON_IsBool(json_get(json, FLAGS[i].name)))
            *(bool *)member_of(out, &FLAGS[i]) = json_flag(json, FLAGS[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(INTEGERS); i++) {
        int64_t *integer = member_of(out, &INTEGERS[i]);
        *integer = json_integer(json, INTEGERS[i].name, *integer);
    }
}

void device_add_to_scope(const struct device *device, struct scope *scope)
{
    for (size_t i = 0; i < COUNT_OF(INTEGERS); i++) {
        char name[64];
        snprintf(name, sizeof name, "device.%s", INTEGERS[i].name);
        struct value value = value_of_int(*(int64_t *)member_of(device, &INTEGERS[i]));
        scope_add_constant(scope, name, &value);
    }
}
