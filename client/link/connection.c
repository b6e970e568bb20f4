#include "client/link/connection.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "client/interrupt.h"
#include "client/link/dial.h"
#include "client/process.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

enum {
    PROTOCOL = 1,
    DEFAULT_PATIENCE_S = 30,
    MAX_MESSAGE_BYTES = 256 << 20,
    KEEPALIVE_ID = 0 /* requests count from 1 */
};

static const char *option_or_variable(const struct options *options, enum option option,
                                      const char *variable)
{
    const char *value = options->value[option] ? options->value[option] : getenv(variable);
    return value && *value ? value : NULL;
}

void connection_init(struct connection *connection, const struct options *options)
{
    const char *patience = getenv("ISOTUNE_PATIENCE_SECONDS");
    double seconds = patience ? strtod(patience, NULL) : 0;
    *connection = (struct connection){
        .options = options,
        .may_start = true,
        .own_only = options->value[OPTION_USER] != NULL,
        .patience_s = seconds > 0 ? seconds : DEFAULT_PATIENCE_S,
        .channel.fd = -1,
    };
    if (options->value[OPTION_VIA])
        connection->route = ROUTE_VIA;
    else if (option_or_variable(options, OPTION_SOCKET, "ISOTUNE_SOCKET"))
        connection->route = ROUTE_NAMED;
    else if (connection->own_only)
        connection->route = ROUTE_OWN;
}

/* Returns whether the --via command ended by itself, and then fills `status`. */
static bool hang_up(struct connection *connection, int *status)
{
    if (connection->channel.fd >= 0)
        channel_clear(&connection->channel);
    connection->channel = (struct channel){.fd = -1};
    pid_t child = connection->via_pid;
    connection->via_pid = 0;
    interrupt_forward_to(0);
    if (child <= 0)
        return false;
    if (process_wait(child, 5, status))
        return true;
    kill(child, SIGTERM);
    process_wait(child, 1, status);
    return false;
}

void connection_close(struct connection *connection)
{
    int status;
    hang_up(connection, &status);
}

void connection_clear(struct connection *connection)
{
    connection_close(connection);
    cJSON_Delete(connection->error_data);
    free(connection->path);
}

static enum reply report_loss(struct connection *connection, struct err *err)
{
    int status;
    if (hang_up(connection, &status))
        process_report_end("the command", status, err);
    else
        err_set(err, ERR_MACHINE, "it was closed before the answer came");
    err_prefix(err, "lost the connection %s '%s'",
               connection->route == ROUTE_VIA ? "through" : "to the daemon at", connection->path);
    return REPLY_LOST;
}

/* A failed write shows later as the end of the input, after any last words of the daemon. */
static void send_request(struct connection *connection, int64_t id, const char *method,
                         const cJSON *params)
{
    struct err ignored;
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "jsonrpc", "2.0");
    json_set_integer(request, "id", id);
    json_set_string(request, "method", method);
    json_set(request, "params", json_copy(params));
    connection->cannot_write = !channel_send(&connection->channel, request, NULL, 0, &ignored);
    cJSON_Delete(request);
}

static enum reply read_error(struct connection *connection, cJSON *error, struct err *err)
{
    int64_t code = json_integer(error, "code", ERR_MACHINE);
    if (code < 0 && code != -32603)
        code = ERR_INPUT;
    else if (code < ERR_MACHINE || code > ERR_STOPPING)
        code = ERR_MACHINE;
    err_set(err, (enum err_code)code, "%s", json_string(error, "message", "the daemon refused"));
    connection->error_data = cJSON_DetachItemFromObjectCaseSensitive(error, "data");
    if (code != ERR_STOPPING)
        return REPLY_ERROR;
    connection_close(connection);
    return REPLY_LOST;
}

/* Takes `message`. True if it answers the request in flight. */
static bool take_message(struct connection *connection, cJSON *message, cJSON **result,
                         enum reply *reply, struct err *err)
{
    cJSON *error = json_get(message, "error");
    /* An error with no id is about the connection, or a request that could not be read. */
    bool answers = json_integer(message, "id", error ? connection->last_id : KEEPALIVE_ID) ==
                   connection->last_id;
    if (answers && error) {
        *reply = read_error(connection, error, err);
    } else if (answers) {
        *result = cJSON_DetachItemFromObjectCaseSensitive(message, "result");
        *reply = *result ? REPLY_RESULT : REPLY_ERROR;
        if (!*result)
            err_set(err, ERR_MACHINE, "what answers at '%s' is not isotuned", connection->path);
    } else if (strcmp(json_string(message, "method", ""), "progress") == 0 &&
               connection->on_progress) {
        connection->on_progress(connection->context, json_get(message, "params"));
    }
    cJSON_Delete(message);
    return answers;
}

/* True if bytes could move within that time. */
static bool await_traffic(struct connection *connection, double seconds)
{
    struct channel *channel = &connection->channel;
    bool has_output = channel->out.len > 0 && !connection->cannot_write;
    struct pollfd watched = {channel->fd, POLLIN | (has_output ? POLLOUT : 0), 0};
    int ready = poll(&watched, 1, isfinite(seconds) ? (int)fmin(seconds * 1000, 1e9) : -1);
    struct err ignored;
    if (ready > 0 && watched.revents & POLLOUT && !channel_flush(channel, &ignored))
        connection->cannot_write = true;
    return ready != 0;
}

/* A daemon that is killed may leave half a line. */
static bool has_ended(const struct connection *connection)
{
    char next;
    return recv(connection->channel.fd, &next, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

static enum reply give_up(struct connection *connection)
{
    if (connection->via_pid > 0)
        kill(connection->via_pid, SIGTERM);
    connection_close(connection);
    return REPLY_ERROR;
}

/* A job may be quiet for long, so halfway through the patience a ping tests the daemon. */
static enum reply await_reply(struct connection *connection, double patience_s, cJSON **result,
                              struct err *err)
{
    for (bool pinged = false;;) {
        cJSON *message = NULL;
        enum reply reply = REPLY_ERROR;
        enum channel_status status = channel_receive(&connection->channel, &message, NULL, err);
        if (status == CHANNEL_MESSAGE) {
            if (take_message(connection, message, result, &reply, err))
                return reply;
        } else if (status == CHANNEL_BROKEN && err->code == ERR_INPUT && !has_ended(connection)) {
            err->code = ERR_MACHINE;
            err_prefix(err, "'%s' sent something that is not isotune's protocol", connection->path);
            return give_up(connection);
        } else if (status != CHANNEL_AGAIN) {
            return report_loss(connection, err);
        } else if (await_traffic(connection, patience_s / 2)) {
            pinged = false;
        } else if (!pinged) {
            pinged = true;
            send_request(connection, KEEPALIVE_ID, "ping", NULL);
        } else {
            err_set(err, ERR_MACHINE, "the daemon at '%s' has not answered for %g s",
                    connection->path, patience_s);
            return give_up(connection);
        }
    }
}

static enum reply ask(struct connection *connection, const char *method, const cJSON *params,
                      double patience_s, cJSON **result, struct err *err)
{
    *result = NULL;
    cJSON_Delete(connection->error_data);
    connection->error_data = NULL;
    send_request(connection, ++connection->last_id, method, params);
    return await_reply(connection, patience_s, result, err);
}

enum reply connection_ask(struct connection *connection, const char *method, const cJSON *params,
                          cJSON **result, struct err *err)
{
    return ask(connection, method, params, connection->patience_s, result, err);
}

bool connection_await_end(struct connection *connection)
{
    struct pollfd watched = {connection->channel.fd, POLLRDHUP, 0};
    return poll(&watched, 1, (int)fmin(connection->patience_s * 1000, 1e9)) > 0;
}

static int dial_far(struct connection *connection, struct err *err)
{
    const struct options *options = connection->options;
    const char *program = option_or_variable(options, OPTION_REMOTE_PROGRAM, "ISOTUNE_REMOTE");
    const char *tail[6] = {program ? program : "isotune", "stdio"};
    size_t count = 2;
    if (options->value[OPTION_SOCKET]) {
        tail[count++] = option_name(OPTION_SOCKET);
        tail[count++] = options->value[OPTION_SOCKET];
    }
    if (connection->own_only)
        tail[count] = option_name(OPTION_USER);
    connection->path = xstrdup(options->value[OPTION_VIA]);
    int fd = dial_via(connection->path, tail, &connection->via_pid, err);
    interrupt_forward_to(connection->via_pid);
    return fd;
}

static int dial(struct connection *connection, struct err *err)
{
    free(connection->path);
    connection->path = NULL;
    if (connection->route == ROUTE_VIA)
        return dial_far(connection, err);
    if (connection->route != ROUTE_OWN) {
        const char *path =
            connection->route == ROUTE_NAMED
                ? option_or_variable(connection->options, OPTION_SOCKET, "ISOTUNE_SOCKET")
                : dial_system_path();
        int fd = connection->route == ROUTE_NAMED ? dial_socket(path, err) : dial_system(err);
        if (connection->route == ROUTE_ANY)
            connection->route = fd >= 0 ? ROUTE_SYSTEM : ROUTE_OWN;
        if (fd >= 0)
            connection->path = xstrdup(path);
        if (connection->route != ROUTE_OWN)
            return fd;
    }
    if (connection->may_start)
        return dial_own_or_start(&connection->path, connection->own_only, connection->patience_s,
                                 err);
    return dial_own(&connection->path, err);
}

enum reply connection_open(struct connection *connection, struct err *err)
{
    if (connection->channel.fd >= 0)
        return REPLY_RESULT;
    int fd = dial(connection, err);
    if (fd < 0) {
        bool only_dialled = connection->route != ROUTE_VIA &&
                            !(connection->route == ROUTE_OWN && connection->may_start);
        bool absent = only_dialled && (errno == ENOENT || errno == ECONNREFUSED);
        return absent ? REPLY_ABSENT : REPLY_ERROR;
    }
    connection->channel =
        (struct channel){.fd = fd, .max_bytes = MAX_MESSAGE_BYTES, .takes_large = true};
    /* srun may queue for hours, and the far end puts its own bound on its daemon. */
    double patience_s = connection->route == ROUTE_VIA ? INFINITY : connection->patience_s;
    cJSON *pong, *params = cJSON_CreateObject();
    /* If we are killed, all that srun passes on is the end of the input. */
    if (connection->route == ROUTE_VIA)
        json_set_flag(params, "leaves_at_end", true);
    enum reply reply = ask(connection, "ping", params, patience_s, &pong, err);
    cJSON_Delete(params);
    if (reply == REPLY_RESULT && json_integer(pong, "protocol", 0) != PROTOCOL) {
        err_set(err, ERR_MACHINE,
                "the daemon at '%s' (version %s) speaks another protocol than isotune %s; "
                "restart it from this installation",
                connection->path, json_string(pong, "version", "unknown"), ISOTUNE_VERSION);
        reply = REPLY_ERROR;
    }
    cJSON_Delete(pong);
    if (reply != REPLY_RESULT)
        connection_close(connection);
    return reply;
}
