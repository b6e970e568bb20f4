#include "daemon/api/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/api/methods.h"

static cJSON *envelope(const cJSON *id)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "jsonrpc", "2.0");
    json_set(message, "id", json_copy(id));
    return message;
}

static void send_and_free(struct connection *connection, cJSON *message)
{
    connection_send(connection, message);
    cJSON_Delete(message);
}

void call_send_error(struct connection *connection, const cJSON *id, int code, const char *message,
                     cJSON *data)
{
    cJSON *reply = envelope(id);
    if (!id)
        json_set(reply, "id", cJSON_CreateNull());
    cJSON *error = json_set(reply, "error", cJSON_CreateObject());
    json_set_integer(error, "code", code);
    json_set_string(error, "message", message);
    json_set(error, "data", data);
    send_and_free(connection, reply);
}

static void leave_list(struct call *call)
{
    TAILQ_REMOVE(call->connection ? &call->connection->calls : &call->server->detached, call, link);
    if (!call->connection)
        return;
    call->connection->call_count--;
    call->connection->call_bytes -= call->weight;
}

void call_free(struct call *call)
{
    leave_list(call);
    probes_forget(&call->probe_wait);
    tuning_detach(&call->waiter);
    order_clear(&call->order);
    cJSON_Delete(call->toolchain);
    cJSON_Delete(call->params);
    cJSON_Delete(call->id);
    free(call);
}

/* A detached job that ends with the daemon is taken up by the next one. */
static void finish(struct call *call)
{
    struct err err;
    if (call->detached_id && !call->server->scheduler->draining.code) {
        detached_remove(call->server->db, call->detached_id);
        db_check(call->server->db, &err);
    }
    call_free(call);
}

static void send_result(const struct call *call, cJSON *result)
{
    if (!call->connection || !call->id) {
        cJSON_Delete(result);
        return;
    }
    cJSON *reply = envelope(call->id);
    json_set(reply, "result", result);
    send_and_free(call->connection, reply);
}

void call_fail(struct call *call, const struct err *err, cJSON *data)
{
    struct err store;
    if (!db_check(call->server->db, &store))
        err = &store;
    if (call->detached_id && call->order.job)
        log_warning("%s: cannot go on with the detached job: %s", call->order.job->name, err->msg);
    if (call->connection && call->id)
        call_send_error(call->connection, call->id,
                        err->code == ERR_INPUT ? RPC_INVALID_PARAMS : (int)err->code, err->msg,
                        data);
    else
        cJSON_Delete(data);
    finish(call);
}

void call_reply(struct call *call, cJSON *result)
{
    struct err err;
    if (!db_check(call->server->db, &err)) {
        cJSON_Delete(result);
        call_fail(call, &err, NULL);
        return;
    }
    send_result(call, result);
    finish(call);
}

void call_refuse(struct call *call, enum err_code code, const char *format, ...)
{
    struct err err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.msg, sizeof err.msg, format, args);
    va_end(args);
    call_fail(call, &err, NULL);
}

void call_notify(const struct call *call, const char *method, const cJSON *params)
{
    if (!call->connection || connection_is_behind(call->connection))
        return;
    cJSON *message = envelope(NULL);
    json_set_string(message, "method", method);
    json_set(message, "params", json_copy(params));
    send_and_free(call->connection, message);
}

struct call *call_new_detached(struct server *server, uid_t uid, cJSON *params)
{
    struct call *call = xcalloc(1, sizeof *call);
    call->server = server;
    call->uid = uid;
    call->params = params ? params : cJSON_CreateObject();
    TAILQ_INSERT_TAIL(&server->detached, call, link);
    return call;
}

void call_detach(struct call *call, cJSON *result)
{
    send_result(call, result);
    leave_list(call);
    call->connection = NULL;
    TAILQ_INSERT_TAIL(&call->server->detached, call, link);
}

size_t call_weigh(const cJSON *json)
{
    if (!json)
        return 0;
    size_t bytes = 2 * sizeof *json + (json->string ? strlen(json->string) : 0) +
                   (json->valuestring ? strlen(json->valuestring) : 0);
    for (const cJSON *child = json->child; child; child = child->next)
        bytes += call_weigh(child);
    return bytes;
}

bool call_is_from_admin(const struct call *call)
{
    return call->uid == 0 || call->uid == geteuid();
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
    struct call *call =
        call_new_detached(connection->server, connection->uid,
                          cJSON_DetachItemFromObjectCaseSensitive(request, "params"));
    leave_list(call);
    call->connection = connection;
    call->id = cJSON_DetachItemFromObjectCaseSensitive(request, "id");
    TAILQ_INSERT_TAIL(&connection->calls, call, link);
    call->weight = call_weigh(call->params) + call_weigh(call->id);
    connection->call_count++;
    connection->call_bytes += call->weight;
    struct err err;
    if (method_check_params(call->params, &err) && claim_descriptors(call, &err))
        method->run(call);
    else
        call_fail(call, &err, NULL);
}

void call_receive(struct connection *connection, const char *line, size_t len)
{
    if (strspn(line, " \t\r") >= len)
        return;
    struct err err;
    cJSON *request = json_parse(line, len, &err);
    const cJSON *id = json_get(request, "id");
    const char *flaw = flaw_of(request);
    const struct method *method =
        flaw ? NULL : method_find(json_string(request, "method", ""), &err);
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
