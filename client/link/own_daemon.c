/* Finds or starts the daemon of this user. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/link/dial.h"
#include "client/process.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/mem.h"
#include "common/paths.h"

enum {
    LOG_ROTATE_BYTES = 1 << 20,
    START_ATTEMPTS = 6
};

/*
 * One state may be reached from a login and from cron, whose runtime folders differ, so the state
 * keeps a link to its daemon's socket. Its name depends on the path, so that a copy ignores it.
 */
static char *signpost_path(const char *state)
{
    return xasprintf("%s/socket-%.8s", state, digest_of(state, strlen(state)).hex);
}

static int dial_signpost(char **path)
{
    char *state = paths_user_state(), *signpost = signpost_path(state);
    char target[PATH_MAX] = "";
    struct err ignored;
    int fd = readlink(signpost, target, sizeof target - 1) > 0 ? dial_socket(target, &ignored) : -1;
    if (fd >= 0)
        *path = xstrdup(target);
    free(signpost);
    free(state);
    return fd;
}

static void put_signpost(const char *state, const char *socket_path)
{
    char *signpost = signpost_path(state);
    unlink(signpost);
    int failed = symlink(socket_path, signpost); /* without it, the socket still works */
    (void)failed;
    free(signpost);
}

static char *own_socket(struct err *err)
{
    char *path = paths_user_socket();
    if (!path)
        err_set(err, ERR_MACHINE,
                "/tmp/isotune-%u is not a folder that only you can enter; remove it, or set "
                "XDG_RUNTIME_DIR to a private folder",
                (unsigned)geteuid());
    return path;
}

int dial_own(char **path, struct err *err)
{
    char *usual = own_socket(err);
    int fd = usual ? dial_socket(usual, err) : -1;
    if (fd >= 0) {
        *path = usual;
        return fd;
    }
    int cause = usual ? errno : EACCES;
    free(usual);
    fd = dial_signpost(path);
    errno = cause;
    return fd;
}

static int open_in(const char *state, const char *name, int flags, struct err *err)
{
    char *path = xasprintf("%s/%s", state, name);
    int fd = open(path, flags | O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        err_errno(err, ERR_MACHINE, "cannot open %s", path);
    free(path);
    return fd;
}

static int open_log(const char *state, struct err *err)
{
    char *path = xasprintf("%s/daemon.log", state), *old = xasprintf("%s.old", path);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > LOG_ROTATE_BYTES)
        (void)rename(path, old);
    free(old);
    free(path);
    return open_in(state, "daemon.log", O_APPEND, err);
}

/* The daemon serves later clients too, so it must not inherit this one's GPUs or compiler. */
static char **daemon_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = xcalloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; from < count; from++) {
        if (strncmp(environ[from], "CUDA_VISIBLE_DEVICES=", 21) != 0 &&
            strncmp(environ[from], "CUDA_DEVICE_ORDER=", 18) != 0 &&
            strncmp(environ[from], "CC=", 3) != 0)
            kept[to++] = environ[from];
    }
    return kept;
}

static pid_t spawn_daemon(char *socket_path, char *state, int log, struct err *err)
{
    char *program = file_beside_program("isotuned");
    char **environment = daemon_environment();
    char *argv[] = {program, "--socket",       socket_path, "--state",
                    state,   "--idle-seconds", "300",       NULL};
    struct spawn_spec spec = {argv, environment, {-1, log, log, -1}, true, "/"};
    pid_t pid = process_start(&spec, err);
    free(environment);
    free(program);
    return pid;
}

static void report_start_failure(int log, off_t from, int status, struct err *err)
{
    char said[800];
    ssize_t length = pread(log, said, sizeof said, from);
    while (length > 0 && said[length - 1] == '\n')
        length--;
    if (length > 0)
        err_set(err, ERR_MACHINE, "the daemon did not start: %.*s", (int)length, said);
    else
        process_report_end("the daemon did not start: it", status, err);
}

/* Sets `exited` if the daemon ran and gave up. */
static int start_daemon(char *socket_path, char *state, double deadline, bool *exited,
                        struct err *err)
{
    int log = open_log(state, err);
    if (log < 0)
        return -1;
    off_t from = lseek(log, 0, SEEK_END);
    pid_t pid = spawn_daemon(socket_path, state, log, err);
    int fd = -1, status;
    while (pid > 0 && (fd = dial_socket(socket_path, err)) < 0) {
        *exited = process_wait(pid, 0.004, &status);
        if (*exited) {
            report_start_failure(log, from, status, err);
            break;
        }
        if (clock_monotonic_s() > deadline) {
            err_set(err, ERR_MACHINE, "the daemon did not start in time; see %s/daemon.log", state);
            kill(pid, SIGTERM);
            break;
        }
    }
    close(log);
    if (fd >= 0)
        put_signpost(state, socket_path);
    return fd;
}

/* One attempt, during which other clients wait and do not start daemons of their own. */
static int start_in_turn(char *state, char **path, double deadline, bool *exited, struct err *err)
{
    int turn = open_in(state, "start.lock", 0, err);
    if (turn < 0)
        return -1;
    while (flock(turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_monotonic_s() < deadline)
        process_sleep(0.005);
    int fd = dial_own(path, err);
    char *socket_path = fd < 0 ? own_socket(err) : NULL;
    if (socket_path && (fd = start_daemon(socket_path, state, deadline, exited, err)) >= 0)
        *path = socket_path;
    else
        free(socket_path);
    close(turn);
    return fd;
}

int dial_own_or_start(char **path, double patience_s, struct err *err)
{
    int fd = dial_own(path, err);
    if (fd >= 0)
        return fd;
    char *state = paths_user_state();
    double deadline = clock_monotonic_s() + patience_s;
    bool again = file_make_folders(state, 0700, err);
    /* A daemon on its way out still holds the state for a moment, and a new one is refused. */
    for (int attempt = 0; again && attempt < START_ATTEMPTS; attempt++) {
        process_sleep(0.05 * ((1 << attempt) - 1));
        again = false;
        fd = start_in_turn(state, path, deadline, &again, err);
    }
    free(state);
    return fd;
}
