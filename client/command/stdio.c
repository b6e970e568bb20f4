/* `stdio`: the far end of --via. It joins the standard streams to this machine's daemon. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/command/commands.h"
#include "client/environment.h"
#include "client/link/connection.h"
#include "client/print.h"
#include "common/base/file.h"

enum {
    READ_BYTES = 64 << 10,
    MAX_LINE_BYTES = 256 << 20
};

struct bridge {
    struct channel *daemon;
    struct buf line;    /* the start of the client's next one */
    bool leaves_at_end; /* the client never closes only its sending side */
    bool input_ended, told_end, finished;
};

/* The client's devices and paths mean nothing here. What is not a request passes as it is. */
static void forward_line(struct bridge *bridge)
{
    struct err ignored;
    cJSON *request = json_parse(buf_text(&bridge->line), bridge->line.len, &ignored);
    cJSON *params = json_get(request, "params");
    bridge->leaves_at_end |= json_flag(params, "leaves_at_end");
    if (cJSON_IsObject(json_get(params, "job"))) {
        environment_fill_params(params);
        json_write(&bridge->daemon->out, request, JSON_COMPACT);
        buf_puts(&bridge->daemon->out, "\n");
    } else {
        buf_add(&bridge->daemon->out, buf_text(&bridge->line), bridge->line.len);
    }
    cJSON_Delete(request);
    buf_clear(&bridge->line);
}

static bool read_client(struct bridge *bridge, struct err *err)
{
    char bytes[READ_BYTES];
    ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);
    if (length < 0 && errno == EAGAIN)
        return true;
    if (length <= 0) {
        forward_line(bridge);
        bridge->input_ended = true;
        bridge->finished = bridge->leaves_at_end;
        return true;
    }
    for (const char *at = bytes, *end = bytes + length; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;
        buf_add(&bridge->line, at, (size_t)(next - at));
        if (newline)
            forward_line(bridge);
        at = next;
    }
    return bridge->line.len <= MAX_LINE_BYTES ||
           err_set(err, ERR_INPUT, "a request is longer than the limit of %d bytes",
                   MAX_LINE_BYTES);
}

static bool read_daemon(struct bridge *bridge, struct err *err)
{
    char bytes[READ_BYTES];
    ssize_t length = read(bridge->daemon->fd, bytes, sizeof bytes);
    if (length > 0)
        bridge->finished = !file_write_fd(STDOUT_FILENO, bytes, (size_t)length);
    else if (length == 0 || errno != EAGAIN)
        bridge->finished = true;
    return length > 0 || !bridge->finished || bridge->input_ended ||
           err_set(err, ERR_MACHINE, "the daemon closed the connection");
}

static bool step(struct bridge *bridge, struct err *err)
{
    struct channel *daemon = bridge->daemon;
    bool backed_up = daemon->out.len > 0;
    struct pollfd watched[] = {
        {bridge->input_ended || backed_up ? -1 : STDIN_FILENO, POLLIN, 0},
        {daemon->fd, POLLIN | (backed_up ? POLLOUT : 0), 0},
        {STDOUT_FILENO, 0, 0}, /* a client that has gone must not keep its job running */
    };
    if (poll(watched, 3, -1) < 0)
        return errno == EINTR || err_errno(err, ERR_MACHINE, "cannot wait for the streams");
    if (watched[2].revents) {
        bridge->finished = true;
        return true;
    }
    if ((watched[1].revents & ~POLLOUT && !read_daemon(bridge, err)) ||
        (watched[0].revents && !read_client(bridge, err)))
        return false;
    channel_flush(daemon, err); /* a failure shows as the end of the daemon's output */
    if (bridge->input_ended && daemon->out.len == 0 && !bridge->told_end)
        bridge->told_end = shutdown(daemon->fd, SHUT_WR) == 0;
    return true;
}

int command_stdio(const struct options *options)
{
    struct connection connection;
    struct bridge bridge = {.daemon = &connection.channel};
    struct err err;
    (void)signal(SIGPIPE, SIG_IGN);
    connection_init(&connection, options);
    bool ok = connection_open(&connection, &err) == REPLY_RESULT;
    while (ok && !bridge.finished)
        ok = step(&bridge, &err);
    buf_clear(&bridge.line);
    connection_clear(&connection);
    return ok ? 0 : print_error(options, &err, NULL);
}
