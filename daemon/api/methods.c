#include "daemon/api/methods.h"

#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

static const struct method {
    const char *name;
    void (*run)(struct call *call);
} METHODS[] = {
    {"ping", method_ping},       {"tune", method_tune},     {"best", method_best},
    {"results", method_results}, {"watch", method_watch},   {"verify", method_verify},
    {"upload", method_upload},   {"list", method_list},     {"status", method_status},
    {"cancel", method_cancel},   {"stop", method_stop},     {"gc", method_gc},
    {"export", method_export},   {"import", method_import}, {"preload", method_preload},
    {"pause", method_pause},     {"resume", method_resume}, {"reload", method_reload},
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
    {"at", cJSON_Object, "an object"},
    {"previous", cJSON_Object, "an object"},
    {"records", cJSON_Array, "a list"},
    {"shard", cJSON_Array, "a list"},
    {"name", cJSON_String, "a string"},
    {"job_hash", cJSON_String, "a string"},
    {"isolation", cJSON_String, "a string"},
    {"visible_devices", cJSON_String, "a string"},
    {"device_order", cJSON_String, "a string"},
    {"device", cJSON_String, "a string"},
    {"gpu", cJSON_String, "a string"},
    {"sha256", cJSON_String, "a string"},
    {"base64", cJSON_String, "a string"},
    {"after", cJSON_String | cJSON_Number, "the last page's `next`"},
    {"offset", cJSON_Number, "a whole number from 0"},
    {"max_bytes", cJSON_Number, "a whole number from 0"},
    {"owner", cJSON_Number, "a user's number"},
    {"fds", cJSON_Number, "a whole number from 0"},
    {"force", FLAG, "true or false"},
    {"detach", FLAG, "true or false"},
    {"watch", FLAG, "true or false"},
    {"nearest", FLAG, "true or false"},
    {"last", FLAG, "true or false"},
};

static const struct method *find_method(const char *name, struct err *err)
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

/* Checks the types of the parameters that the protocol knows. Others are ignored. */
static bool check_params(const cJSON *params, struct err *err)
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

static bool is_id(const cJSON *id)
{
    return !id || cJSON_IsString(id) || cJSON_IsNumber(id) || cJSON_IsNull(id);
}

static const char *flaw_of(const cJSON *request)
{
    if (cJSON_IsArray(request))
        return "batches are not supported: send one request a line";
    if (strcmp(json_string(request, "jsonrpc", ""), "2.0") != 0)
        return "a request is an object with \"jsonrpc\": \"2.0\"";
    if (!json_string(request, "method", NULL))
        return "a request needs a \"method\"";
    return is_id(json_get(request, "id")) ? NULL : "an \"id\" is a string or a number";
}

static bool claim_descriptors(struct call *call, struct err *err)
{
    struct fd_list *received = &call->connection->received;
    int64_t declared = json_integer(call->params, "fds", 0);
    if (!declared)
        return true;
    call->order.attachments = *received;
    received->count = 0;
    if ((size_t)declared != call->order.attachments.count)
        return err_set(err, ERR_INPUT, "params.fds: the request came with %zu descriptors",
                       call->order.attachments.count);
    return !json_flag(call->params, "detach") ||
           err_set(err, ERR_INPUT, "params.fds: descriptors cannot be kept for a detached job");
}

static void start(struct connection *connection, cJSON *request, const struct method *method)
{
    struct call *call = call_new(connection, cJSON_DetachItemFromObjectCaseSensitive(request, "id"),
                                 cJSON_DetachItemFromObjectCaseSensitive(request, "params"));
    struct err err;
    if (check_params(call->params, &err) && claim_descriptors(call, &err))
        method->run(call);
    else
        call_fail(call, &err, NULL);
}

void methods_receive(struct connection *connection, const char *line, size_t len)
{
    if (strspn(line, " \t\r") >= len)
        return;
    struct err err;
    cJSON *request = json_parse(line, len, &err);
    const cJSON *id = json_get(request, "id");
    const char *flaw = flaw_of(request);
    const struct method *method =
        flaw ? NULL : find_method(json_string(request, "method", ""), &err);
    if (!request)
        call_send_error(connection, NULL, RPC_PARSE_ERROR, err.msg, NULL);
    else if (flaw)
        call_send_error(connection, is_id(id) ? id : NULL, RPC_INVALID_REQUEST, flaw, NULL);
    else if (method)
        start(connection, request, method);
    else if (id)
        call_send_error(connection, id, RPC_UNKNOWN_METHOD, err.msg, NULL);
    cJSON_Delete(request);
}
