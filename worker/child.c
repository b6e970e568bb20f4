#include "worker/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/family.h"

enum {
    KEPT_BYTES = 1 << 20,
    CHUNK_BYTES = 1 << 16,
    MAX_PIPE_CHUNKS = 16
};
enum watched {
    WATCH_OUT,
    WATCH_ERR,
    WATCH_EXITS,
    WATCH_DAEMON,
    WATCH_COUNT
};

void add_matching_folders(struct string_list *words, const char *root, const char *pattern)
{
    struct buf whole = {0};
    for (const char *at = root; *at; at++)
        buf_printf(&whole, "%s%c", strchr("\\*?[{}", *at) ? "\\" : "", *at);
    buf_printf(&whole, "/%s", pattern);
    glob_t found = {0};
    if (glob(buf_text(&whole), GLOB_BRACE | GLOB_ONLYDIR, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            string_list_add(words, found.gl_pathv[i]);
    globfree(&found);
    buf_clear(&whole);
}

bool child_exec_error(const char *program, int error, struct err *err)
{
    if (error == ENOENT && !strchr(program, '/') && access(program, F_OK) == 0)
        return err_set(err, ERR_INPUT, "cannot run '%s': it is not on PATH; did you mean './%s'?",
                       program, program);
    if (error == ENOENT && !strchr(program, '/'))
        return err_set(err, ERR_INPUT, "cannot run '%s': it is not on PATH", program);
    const char *hint = "";
    if (error == ENOEXEC)
        hint = " (a script needs a #! line)";
    else if (error == ENOENT && access(program, F_OK) == 0)
        hint = " (the interpreter that it names is missing)";
    bool machine = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE ||
                   error == EIO || error == ETXTBSY;
    return err_set(err, machine ? ERR_MACHINE : ERR_INPUT, "cannot run '%s': %s%s", program,
                   strerror(error), hint);
}

static bool spawn(char *const *argv, const int streams[3], pid_t *pid, struct err *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 || child_exec_error(argv[0], error, err);
}

/* NULs become spaces, so that the output can be searched as text. */
static void keep_tail(struct buf *kept, const char *data, size_t len)
{
    if (kept->len > 2 * (size_t)KEPT_BYTES)
        buf_drop(kept, kept->len - KEPT_BYTES);
    buf_add(kept, data, len);
    char *end = kept->data + kept->len;
    for (char *nul = end - len; (nul = memchr(nul, '\0', end - nul));)
        *nul = ' ';
}

/* False when the pipe is empty for now, or has ended. */
static bool read_output(struct pollfd *watches, enum watched stream, struct child *child)
{
    char chunk[CHUNK_BYTES];
    ssize_t got = read(watches[stream].fd, chunk, sizeof chunk);
    if (got == 0)
        watches[stream].fd = -1;
    if (got <= 0)
        return false;
    keep_tail(&child->log, chunk, got);
    if (stream == WATCH_OUT)
        keep_tail(&child->out, chunk, got);
    return true;
}

/* Reaps adopted orphans as well. */
static bool has_ended(int exits, pid_t pid, struct child *child)
{
    struct signalfd_siginfo notice;
    while (read(exits, &notice, sizeof notice) > 0)
        continue;
    int status;
    for (pid_t reaped; (reaped = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (reaped == pid) {
            child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
            child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            return true;
        }
    }
    return false;
}

static void die_with_family(void)
{
    family_kill_descendants();
    kill(-getpid(), SIGKILL);
    _exit(1);
}

/* Waits for the exit and not for the end of the pipes, which a leftover process may hold. */
static void supervise(pid_t pid, int out, int error, int exits, struct child *child)
{
    struct pollfd watches[WATCH_COUNT] = {[WATCH_OUT] = {out, POLLIN, 0},
                                          [WATCH_ERR] = {error, POLLIN, 0},
                                          [WATCH_EXITS] = {exits, POLLIN, 0},
                                          [WATCH_DAEMON] = {CHANNEL_FD, 0, 0}};
    fcntl(out, F_SETFL, O_NONBLOCK);
    fcntl(error, F_SETFL, O_NONBLOCK);
    do {
        if (poll(watches, WATCH_COUNT, -1) < 0)
            continue;
        if (watches[WATCH_DAEMON].revents & POLLHUP)
            die_with_family();
        if (watches[WATCH_DAEMON].revents)
            watches[WATCH_DAEMON].fd = -1;
        for (enum watched stream = WATCH_OUT; stream <= WATCH_ERR; stream++)
            if (watches[stream].revents)
                read_output(watches, stream, child);
    } while (!watches[WATCH_EXITS].revents || !has_ended(exits, pid, child));
    family_kill_descendants();
    for (enum watched stream = WATCH_OUT; stream <= WATCH_ERR; stream++)
        for (int i = 0; i < MAX_PIPE_CHUNKS && read_output(watches, stream, child); i++)
            continue;
}

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

bool child_run(char *const *argv, const char *input, struct child *child, struct err *err)
{
    *child = (struct child){0};
    sigset_t mask, old_mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_BLOCK, &mask, &old_mask);
    /* Dying with the daemon at once would orphan the program: the stream is watched instead. */
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    prctl(PR_SET_PDEATHSIG, 0);

    int out[2] = {-1, -1}, error[2] = {-1, -1};
    int in = input ? file_in_memory("input", input, strlen(input), err)
                   : open("/dev/null", O_RDONLY | O_CLOEXEC);
    int exits = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
    pid_t pid = 0;
    bool started = false;
    if (in < 0 || exits < 0 || pipe2(out, O_CLOEXEC) != 0 || pipe2(error, O_CLOEXEC) != 0) {
        err_errno(err, ERR_MACHINE, "cannot run '%s'", argv[0]);
    } else {
        lseek(in, 0, SEEK_SET);
        started = spawn(argv, (int[]){in, out[1], error[1]}, &pid, err);
    }
    close_if_open(&in);
    close_if_open(&out[1]);
    close_if_open(&error[1]);
    if (started)
        supervise(pid, out[0], error[0], exits, child);
    close_if_open(&out[0]);
    close_if_open(&error[0]);
    close_if_open(&exits);
    prctl(PR_SET_PDEATHSIG, death_signal);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    return started;
}

bool child_succeeded(const struct child *child)
{
    return child->status == 0 && child->signal == 0;
}

char *child_describe_end(const struct child *child)
{
    if (!child->signal)
        return xasprintf("exited with status %d", child->status);
    const char *name = sigabbrev_np(child->signal);
    if (!name)
        return xasprintf("was killed by signal %d", child->signal);
    return xasprintf("was killed by SIG%s (%s)", name, strsignal(child->signal));
}

void child_clear(struct child *child)
{
    buf_clear(&child->out);
    buf_clear(&child->log);
}
