#include "daemon/api/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "daemon/api/call.h"
#include "daemon/exec/preload.h"

enum {
    READ_BYTES = 64 << 10,
    MAX_LINE_BYTES = 16 << 20,
    MAX_USER_BYTES = 256 << 20, /* of unfinished lines, open calls and unread answers */
    PAUSE_BYTES = 256 << 10,
    PAUSE_WRITES = 256,
    MAX_CALLS = 256,
    MAX_DESCRIPTORS = 4,
    HANGUP_CHECK_MS = 100,
    TURN_MS = 10,
};

struct outgoing {
    uv_write_t request;
    char *text;
};

static void take_lines(struct connection *connection);

static uv_stream_t *stream_of(struct connection *connection)
{
    return (uv_stream_t *)&connection->pipe;
}

static size_t unsent_bytes(const struct connection *connection)
{
    return uv_stream_get_write_queue_size((const uv_stream_t *)&connection->pipe);
}

bool connection_is_behind(const struct connection *connection)
{
    return unsent_bytes(connection) > 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    upload_clear(&connection->upload);
    fd_list_clear(&connection->received);
    preload_release(connection->preload);
    buf_clear(&connection->in);
    free(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->closing)
        return;
    connection->closing = true;
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    connection->server->connection_count--;
    connection->server->active_s = clock_monotonic_s();
    while (!TAILQ_EMPTY(&connection->calls))
        call_free(TAILQ_FIRST(&connection->calls));
    uv_close((uv_handle_t *)&connection->pipe, on_closed);
}

static void on_written(uv_write_t *request, int status)
{
    struct outgoing *outgoing = (struct outgoing *)request;
    struct connection *connection = request->handle->data;
    free(outgoing->text);
    free(outgoing);
    connection->writes--;
    if (status < 0)
        connection_close(connection);
    take_lines(connection);
}

void connection_send(struct connection *connection, const cJSON *message)
{
    if (connection->closing)
        return;
    struct buf line = {0};
    json_write(&line, message, JSON_COMPACT);
    buf_puts(&line, "\n");
    uv_buf_t bytes = uv_buf_init(line.data, (unsigned)line.len);
    struct outgoing *outgoing = xcalloc(1, sizeof *outgoing);
    outgoing->text = buf_take(&line);
    if (uv_write(&outgoing->request, stream_of(connection), &bytes, 1, on_written) == 0) {
        connection->writes++;
        return;
    }
    free(outgoing->text);
    free(outgoing);
}

static bool has_hung_up(struct connection *connection)
{
    struct pollfd peer = {.fd = -1};
    uv_fileno((uv_handle_t *)&connection->pipe, &peer.fd);
    return poll(&peer, 1, 0) > 0 && (peer.revents & (POLLHUP | POLLERR));
}

/*
 * Looks after the clients that are not being read. One that closed only its sending side still
 * waits, and no event tells when it really leaves. Others have lines left from their last turn.
 */
static void on_check(uv_timer_t *timer)
{
    struct server *server = timer->data;
    bool any_unwatched = false;
    for (struct connection *connection = TAILQ_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        any_unwatched |= !connection->reading;
        if (connection->reading)
            continue;
        /* Lines that it sent before it left still get their turn. */
        if (!connection->yielded && has_hung_up(connection))
            connection_close(connection);
        connection->yielded = false;
        take_lines(connection);
    }
    if (!any_unwatched)
        uv_timer_stop(timer);
}

static void refuse(struct connection *connection, int code, const char *why)
{
    call_send_error(connection, NULL, code, why, NULL);
    buf_clear(&connection->in);
    connection->searched = 0;
    connection->at_end = true;
}

static size_t bytes_held(const struct connection *connection)
{
    return connection->in.len + connection->call_bytes + unsent_bytes(connection);
}

static size_t bytes_held_for(const struct server *server, uid_t uid)
{
    size_t bytes = 0;
    const struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link)
        bytes += connection->uid == uid ? bytes_held(connection) : 0;
    return bytes;
}

/* The refusal is lost on a client that is not reading. */
static void limit_memory(struct connection *connection)
{
    if (connection->closing || bytes_held(connection) <= READ_BYTES ||
        bytes_held_for(connection->server, connection->uid) <= MAX_USER_BYTES)
        return;
    refuse(connection, ERR_MACHINE, "your connections hold more than the limit of 256 MiB");
    connection_close(connection);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct connection *connection = handle->data;
    *buffer = uv_buf_init(buf_reserve(&connection->in, READ_BYTES), READ_BYTES);
}

static void on_carrier_closed(uv_handle_t *carrier)
{
    free(carrier);
}

/* libuv hands a descriptor over only inside a handle. False if there were too many. */
static bool take_descriptors(struct connection *connection)
{
    struct fd_list *received = &connection->received;
    while (uv_pipe_pending_count(&connection->pipe)) {
        if (received->count == MAX_DESCRIPTORS)
            return false;
        uv_pipe_t *carrier = xcalloc(1, sizeof *carrier);
        uv_os_fd_t fd = -1;
        uv_pipe_init(connection->pipe.loop, carrier, 0);
        uv_accept(stream_of(connection), (uv_stream_t *)carrier);
        uv_fileno((uv_handle_t *)carrier, &fd);
        received->fds[received->count++] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        uv_close((uv_handle_t *)carrier, on_carrier_closed);
    }
    return true;
}

static void on_read(uv_stream_t *stream, ssize_t got, const uv_buf_t *buffer)
{
    (void)buffer;
    struct connection *connection = stream->data;
    struct server *server = connection->server;
    if (got < 0 && got != UV_EOF) {
        connection_close(connection);
        return;
    }
    if (!take_descriptors(connection)) {
        refuse(connection, RPC_INVALID_REQUEST, "more descriptors than the limit of 4");
        connection_close(connection);
        return;
    }
    if (got > 0)
        buf_commit(&connection->in, (size_t)got);
    if (got == UV_EOF) {
        connection->at_end = true;
        buf_puts(&connection->in, "\n"); /* the last request may lack its own */
    }
    TAILQ_REMOVE(&server->connections, connection, link);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    take_lines(connection);
}

static bool is_swamped(const struct connection *connection)
{
    return unsent_bytes(connection) > PAUSE_BYTES || connection->writes >= PAUSE_WRITES ||
           connection->call_count >= MAX_CALLS || connection->yielded;
}

static void set_reading(struct connection *connection, bool reading)
{
    uv_timer_t *timer = &connection->server->check_timer;
    if (reading && !connection->reading)
        uv_read_start(stream_of(connection), on_alloc, on_read);
    if (!reading)
        uv_read_stop(stream_of(connection));
    if (connection->yielded || (!reading && !uv_is_active((uv_handle_t *)timer)))
        uv_timer_start(timer, on_check, connection->yielded ? 1 : HANGUP_CHECK_MS, HANGUP_CHECK_MS);
    connection->reading = reading;
}

/* Once this round of the loop has run long, each client gets one request of it. */
static bool turn_is_over(const struct connection *connection)
{
    return uv_hrtime() / 1000000 > uv_now(connection->pipe.loop) + TURN_MS;
}

static void take_lines(struct connection *connection)
{
    struct buf *in = &connection->in;
    size_t taken = 0;
    while (!connection->closing && !is_swamped(connection) && connection->searched < in->len) {
        const char *newline =
            memchr(in->data + connection->searched, '\n', in->len - connection->searched);
        size_t end = newline ? (size_t)(newline - in->data) : in->len;
        connection->searched = newline ? end + 1 : end;
        if (end - taken > MAX_LINE_BYTES) {
            refuse(connection, RPC_INVALID_REQUEST,
                   "the request is longer than the limit of 16 MiB; send large files by `upload`");
            taken = 0;
        } else if (newline) {
            connection->server->on_line(connection, in->data + taken, end - taken);
            taken = end + 1;
            connection->yielded = taken < in->len && turn_is_over(connection);
        }
    }
    if (connection->closing)
        return;
    connection->searched -= taken;
    if (taken == in->len)
        buf_clear(in);
    else if (taken)
        buf_drop(in, taken);
    limit_memory(connection);
    if (connection->closing)
        return;
    set_reading(connection, !connection->at_end && !is_swamped(connection));
    if (connection->at_end && !in->len && !connection->call_count && !connection->writes)
        connection_close(connection);
}

/* At the limit, a newcomer ousts the longest silent client that waits for nothing. */
static bool make_room(struct server *server, const struct connection *newcomer)
{
    struct connection *connection, *idle = NULL;
    int64_t all = 0, own = 0, most = server->settings->max_connections;
    if ((int64_t)server->connection_count <= most / 2)
        return true;
    /* One that was refused is about to close: it neither holds a place nor has one to give. */
    TAILQ_FOREACH (connection, &server->connections, link) {
        all += !connection->turned_away;
        own += !connection->turned_away && connection->uid == newcomer->uid;
    }
    bool over_own_share = own > (most + 1) / 2;
    if (!over_own_share && all <= most)
        return true;
    TAILQ_FOREACH (connection, &server->connections, link)
        if (!idle && connection != newcomer && !connection->call_count &&
            !connection->turned_away && (!over_own_share || connection->uid == newcomer->uid))
            idle = connection;
    if (idle)
        connection_close(idle);
    return idle != NULL;
}

void connection_accept(struct server *server)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->server = server;
    TAILQ_INIT(&connection->calls);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->connection_count++;
    uv_pipe_init(server->executor->loop, &connection->pipe, 1 /* it may carry descriptors */);
    connection->pipe.data = connection;

    struct ucred peer;
    socklen_t size = sizeof peer;
    uv_os_fd_t fd = -1;
    if (uv_accept((uv_stream_t *)&server->listener, stream_of(connection)) != 0 ||
        uv_fileno((uv_handle_t *)&connection->pipe, &fd) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        connection_close(connection);
        return;
    }
    connection->uid = peer.uid;
    connection->opened = clock_unix_s();
    connection->upload = (struct upload){.blobs = server->state->blobs, .owner = peer.uid};
    connection->turned_away = !make_room(server, connection);
    if (connection->turned_away)
        refuse(connection, ERR_MACHINE,
               "too many clients: the limit is max_connections, and half of it for one user");
    take_lines(connection);
}
