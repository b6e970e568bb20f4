/*
 *   started --(message)*--> exited: what is left in its pipes is read, the handles close, on_end
 *      |                      ^
 *      +-- deadline, kill ----+--(not reaped in time)--> stuck, until it is
 *
 * The end does not wait for end-of-file, which a worker's stray child could put off for ever.
 */
#include "daemon/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "daemon/process/environment.h"
#include "daemon/process/forked.h"
#include "daemon/process/supervisor.h"

enum {
    MAX_MESSAGE_BYTES = 64 << 10,
    TAIL_BYTES = 2048,
};
static const double LEAVE_S = 10;

static void on_stream(uv_poll_t *poll, int status, int events);

static void on_handle_closed(uv_handle_t *handle)
{
    struct process *process = handle->data;
    if (--process->open_handles > 0)
        return;
    size_t skip = process->output.len > TAIL_BYTES ? process->output.len - TAIL_BYTES : 0;
    char *tail =
        text_clean(buf_text(&process->output) + skip, process->output.len - skip, TAIL_BYTES);
    process->end.output = tail;
    channel_clear(&process->channel);
    if (process->output_fd >= 0)
        close(process->output_fd);
    supervisor_remove(process->supervisor, process);
    process->events->on_end(process->context, &process->end);
    free(tail);
    buf_clear(&process->output);
    free(process->label);
    free(process);
}

static void adopt_handle(struct process *process, void *handle)
{
    ((uv_handle_t *)handle)->data = process;
    process->open_handles++;
}

static void close_handle(void *any)
{
    uv_handle_t *handle = any;
    if (handle->data)
        uv_close(handle, on_handle_closed);
}

static void watch_stream(struct process *process)
{
    if (process->exited)
        return;
    if (process->stream_closed || process->end.killed)
        uv_poll_stop(&process->stream_poll);
    else
        uv_poll_start(&process->stream_poll,
                      UV_READABLE | (process->channel.out.len ? UV_WRITABLE : 0), on_stream);
}

static void fail(struct process *process, const struct err *err)
{
    if (!process->end.killed && !process->end.error.code)
        process->end.error = *err;
    process_kill(process);
}

/* A flood cannot hold the loop here: every role rejects a worker that says too much. */
static void read_messages(struct process *process)
{
    while (!process->end.killed && !process->stream_closed) {
        cJSON *message = NULL;
        struct fd_list fds = {0};
        struct err err;
        enum channel_status status = channel_receive(&process->channel, &message, &fds, &err);
        if (status == CHANNEL_AGAIN)
            return;
        /* A worker that dies in mid-line is judged by its death. */
        if (status == CHANNEL_CLOSED || (status == CHANNEL_BROKEN && process->exited))
            process->stream_closed = true;
        else if (status == CHANNEL_BROKEN)
            fail(process, &err);
        else if (!forked_take_message(process, message))
            process->events->on_message(process->context, message, &fds);
        cJSON_Delete(message);
        fd_list_clear(&fds);
    }
}

static void on_stream(uv_poll_t *poll, int status, int events)
{
    struct process *process = poll->data;
    struct err err;
    if ((events & UV_WRITABLE) && !channel_flush(&process->channel, &err))
        buf_clear(&process->channel.out); /* it is dying, and its exit will say why */
    read_messages(process);
    process->stream_closed |= status < 0;
    watch_stream(process);
}

static bool read_output(struct process *process)
{
    char chunk[65536];
    ssize_t got = read(process->output_fd, chunk, sizeof chunk);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    size_t keep = got > TAIL_BYTES ? TAIL_BYTES : (size_t)got;
    buf_add(&process->output, chunk + got - keep, keep);
    if (process->output.len > TAIL_BYTES)
        buf_drop(&process->output, process->output.len - TAIL_BYTES);
    return true;
}

static void on_output(uv_poll_t *poll, int status, int events)
{
    (void)events;
    if (!read_output(poll->data) || status < 0)
        uv_poll_stop(poll);
}

void process_exited(struct process *process, int status, int signal)
{
    if (process->exited)
        return;
    process->exited = true;
    process->end.status = status;
    process->end.signal = signal;
    if (process->output_poll.data) {
        read_messages(process);
        read_output(process);
    }
    forked_orphan_children(process);
    close_handle(&process->stream_poll);
    close_handle(&process->output_poll);
    close_handle(&process->timer);
}

static void on_timer(uv_timer_t *timer)
{
    struct process *process = timer->data;
    if (process->end.killed) {
        log_error("worker %d (%s) cannot be killed", process->pid, process->label);
        process->stuck = true;
        if (process->events->on_stuck)
            process->events->on_stuck(process->context);
        return;
    }
    /* If it was the daemon that was late, the message that moves the deadline is waiting. */
    process->deadline_moved = false;
    on_stream(&process->stream_poll, 0, 0);
    if (process->deadline_moved || process->end.killed)
        return;
    process->end.deadline_hit = true;
    process_kill(process);
}

static void start_timer(struct process *process, double seconds)
{
    uv_update_time(process->timer.loop);
    uv_timer_start(&process->timer, on_timer, (uint64_t)(seconds * 1000) + 1, 0);
}

void process_set_deadline(struct process *process, double seconds)
{
    if (process->exited || process->end.killed)
        return;
    process->deadline_moved = true;
    if (seconds > 0)
        start_timer(process, seconds);
    else
        uv_timer_stop(&process->timer);
}

void process_kill(struct process *process)
{
    if (process->end.killed)
        return;
    process->end.killed = true;
    if (process->exited)
        return;
    if (process->server) {
        forked_kill(process);
    } else {
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL);
    }
    watch_stream(process);
    start_timer(process, process->supervisor->reap_s);
}

void process_reject(struct process *process, const char *why)
{
    struct err err;
    err_set(&err, ERR_INPUT, "%s", why);
    fail(process, &err);
}

void process_dismiss(struct process *process)
{
    if (process->exited)
        return;
    shutdown(process->channel.fd, SHUT_WR);
    process_set_deadline(process, LEAVE_S);
}

void process_send(struct process *process, const cJSON *message, const int *fds, size_t count)
{
    struct err err;
    if (process->exited || process->end.killed)
        return;
    errno = 0;
    /* A broken pipe means that it is dying, and its exit will say why. */
    if (!channel_send(&process->channel, message, fds, count, &err) && errno != EPIPE &&
        errno != ECONNRESET) {
        err.code = ERR_MACHINE;
        fail(process, &err);
    }
    watch_stream(process);
}

static bool open_pipes(struct process *process, int *stream, int *output, struct err *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return err_errno(err, ERR_MACHINE, "cannot start a worker");
    process->channel.fd = pair[0];
    *stream = pair[1];
    if (pipe2(pair, O_CLOEXEC) != 0)
        return err_errno(err, ERR_MACHINE, "cannot start a worker");
    process->output_fd = pair[0];
    *output = pair[1];
    return true;
}

static bool spawn(struct process *process, const struct process_options *options, int stream,
                  int output, struct err *err)
{
    char *program = process->supervisor->program;
    char **environment = environment_new(options->environment, options->visible);
    struct spawn_spec spec = {
        .argv = (char *[]){program, (char *)options->role, process->label, NULL},
        .environment = environment,
        .fds = {-1, output, output, stream},
        .own_session = true,
        .folder = "/",
    };
    int cause = spawn_program(&spec, &process->pid);
    environment_free(environment);
    if (cause)
        return err_set(err, ERR_MACHINE, "cannot start %s: %s", program,
                       uv_strerror(uv_translate_sys_error(cause)));
    process->on_reaped = process_exited;
    supervisor_guard(process->supervisor, process);
    return true;
}

static void watch_pipes(struct process *process)
{
    uv_loop_t *loop = process->supervisor->loop;
    int status = uv_poll_init(loop, &process->stream_poll, process->channel.fd);
    if (status == 0) {
        adopt_handle(process, &process->stream_poll);
        status = uv_poll_init(loop, &process->output_poll, process->output_fd);
    }
    if (status < 0) {
        err_set(&process->end.error, ERR_MACHINE, "cannot watch a worker: %s", uv_strerror(status));
        return;
    }
    adopt_handle(process, &process->output_poll);
    uv_poll_start(&process->output_poll, UV_READABLE, on_output);
    watch_stream(process);
}

struct process *process_start(struct supervisor *supervisor, const struct process_options *options)
{
    struct process *process = xcalloc(1, sizeof *process);
    *process = (struct process){
        .supervisor = supervisor,
        .events = options->events,
        .context = options->context,
        .role = options->role,
        .label = text_clean(options->label, strlen(options->label), 200),
        .owner = options->owner,
        .started_s = clock_monotonic_s(),
        .channel = {.fd = -1, .max_bytes = MAX_MESSAGE_BYTES},
        .output_fd = -1,
    };
    supervisor_add(supervisor, process);
    uv_timer_init(supervisor->loop, &process->timer);
    adopt_handle(process, &process->timer);

    struct err *err = &process->end.error;
    int stream = -1, output = -1;
    if (open_pipes(process, &stream, &output, err))
        watch_pipes(process);
    bool started =
        !err->code && (options->server ? forked_start(process, options, stream, output, err)
                                       : spawn(process, options, stream, output, err));
    if (stream >= 0)
        close(stream);
    if (output >= 0)
        close(output);
    if (!started)
        process_exited(process, 0, 0);
    else if (options->setup)
        process_send(process, options->setup, NULL, 0);
    return process;
}

bool process_end_is_from_outside(const struct process_end *end)
{
    return !end->killed && (end->signal == SIGKILL || end->signal == SIGTERM ||
                            end->signal == SIGINT || end->signal == SIGHUP);
}

char *process_end_describe(const struct process_end *end)
{
    struct buf text = {0};
    if (end->error.code == ERR_INPUT)
        buf_printf(&text, "sent a bad message (%s)", end->error.msg);
    else if (end->error.code)
        buf_printf(&text, "failed: %s", end->error.msg);
    else if (end->deadline_hit)
        buf_puts(&text, "did not answer in time");
    else if (end->signal && sigabbrev_np(end->signal))
        buf_printf(&text, "was killed by SIG%s (%s)", sigabbrev_np(end->signal),
                   strsignal(end->signal));
    else if (end->signal)
        buf_printf(&text, "was killed by signal %d", end->signal);
    else
        buf_printf(&text, "exited with status %d and no result", end->status);

    size_t stop = strlen(end->output);
    while (stop && end->output[stop - 1] == '\n')
        stop--;
    const char *newline = memrchr(end->output, '\n', stop);
    const char *line = newline ? newline + 1 : end->output;
    if (stop) {
        char *last = text_clean(line, stop - (size_t)(line - end->output), 300);
        buf_printf(&text, ": %s", last);
        free(last);
    }
    return buf_take(&text);
}
