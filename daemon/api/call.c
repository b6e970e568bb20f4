#include "daemon/api/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/mem.h"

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
    waiter_leave(&call->waiter);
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
    if (call->detached_id && !call->server->tuner->draining.code) {
        detached_remove(call->server->db, call->detached_id);
        db_check(call->server->db, &err);
    }
    call_free(call);
}

/* This is about the request and not the stored job, so it is added last. */
static void warn_of_cpu(const struct call *call, cJSON *answer)
{
    if (!call->why_on_cpu.code || !cJSON_IsObject(answer))
        return;
    cJSON *warnings = json_ensure_array(answer, "warnings");
    char *warning =
        xasprintf("this is for the CPU, since there is %s. Set \"gpu\" to true or false in "
                  "the job to settle that",
                  call->why_on_cpu.msg);
    cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
    free(warning);
}

static void send_result(const struct call *call, cJSON *result)
{
    if (!call->connection || !call->id) {
        cJSON_Delete(result);
        return;
    }
    warn_of_cpu(call, result);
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
    warn_of_cpu(call, data);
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

void call_end_workload(struct call *call, const struct order *order, cJSON *answer,
                       const struct err *err)
{
    struct err failure;
    bool is_read = true;
    for (size_t i = 0; is_read && err->code != ERR_MISS && i < order->member_count; i++)
        is_read = jobs_mark_used(call->server->db, order->members[i].stored, &failure);
    if (is_read && !err->code)
        call_reply(call, answer);
    else
        call_fail(call, is_read ? err : &failure, answer);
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

struct call *call_new(struct connection *connection, cJSON *id, cJSON *params)
{
    struct call *call = call_new_detached(connection->server, connection->uid, params);
    leave_list(call);
    call->connection = connection;
    call->id = id;
    TAILQ_INSERT_TAIL(&connection->calls, call, link);
    call->weight = call_weigh(call->params) + call_weigh(call->id);
    connection->call_count++;
    connection->call_bytes += call->weight;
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
