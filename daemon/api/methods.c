#include "daemon/api/methods.h"

#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

static const struct method METHODS[] = {
    {"ping", method_ping},       {"tune", method_tune},     {"best", method_best},
    {"results", method_results}, {"watch", method_watch},   {"verify", method_verify},
    {"upload", method_upload},   {"list", method_list},     {"status", method_status},
    {"cancel", method_cancel},   {"stop", method_stop},     {"gc", method_gc},
    {"export", method_export},   {"import", method_import}, {"preload", method_preload},
};

enum {
    FLAG = cJSON_True | cJSON_False
};

static const struct parameter_type {
    const char *name;
    int types;
    const char *in_words;
} TYPES[] = {
    {"job", cJSON_Object | cJSON_String, "a job or a job's id"},
    {"files", cJSON_Object, "an object"},
    {"environment", cJSON_Object, "an object"},
    {"problem", cJSON_Object, "an object"},
    {"config", cJSON_Object, "an object"},
    {"records", cJSON_Array, "a list"},
    {"shard", cJSON_Array, "a list"},
    {"name", cJSON_String, "a string"},
    {"job_hash", cJSON_String, "a string"},
    {"isolation", cJSON_String, "a string"},
    {"visible_devices", cJSON_String, "a string"},
    {"device_order", cJSON_String, "a string"},
    {"device", cJSON_String, "a string"},
    {"sha256", cJSON_String, "a string"},
    {"base64", cJSON_String, "a string"},
    {"after", cJSON_String | cJSON_Number, "the last page's `next`"},
    {"offset", cJSON_Number, "a whole number from 0"},
    {"max_bytes", cJSON_Number, "a whole number from 0"},
    {"fds", cJSON_Number, "a whole number from 0"},
    {"force", FLAG, "true or false"},
    {"detach", FLAG, "true or false"},
    {"watch", FLAG, "true or false"},
    {"nearest", FLAG, "true or false"},
    {"last", FLAG, "true or false"},
};

const struct method *method_find(const char *name, struct err *err)
{
    const char *names[COUNT_OF(METHODS)];
    for (size_t i = 0; i < COUNT_OF(METHODS); i++) {
        if (!strcmp(METHODS[i].name, name))
            return &METHODS[i];
        names[i] = METHODS[i].name;
    }
    const char *nearest = text_nearest(name, names, COUNT_OF(names));
    if (nearest)
        err_set(err, ERR_INPUT, "unknown method \"%.100s\"; did you mean \"%s\"?", name, nearest);
    else
        err_set(err, ERR_INPUT, "unknown method \"%.100s\"", name);
    return NULL;
}

static bool has_type(const cJSON *value, int types)
{
    int64_t number = 0;
    return value->type & types &&
           (!cJSON_IsNumber(value) || (json_as_i64(value, &number) && number >= 0));
}

bool method_check_params(const cJSON *params, struct err *err)
{
    if (!cJSON_IsObject(params))
        return err_set(err, ERR_INPUT, "params: must be an object");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        const cJSON *value = json_get(params, TYPES[i].name);
        if (value && !has_type(value, TYPES[i].types))
            return err_set(err, ERR_INPUT, "params.%s: must be %s", TYPES[i].name,
                           TYPES[i].in_words);
    }
    return true;
}
