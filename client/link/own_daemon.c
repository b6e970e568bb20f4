/*
 * Finds or starts the daemon of this user and allocation. A state folder serves one daemon at a
 * time, so while another allocation's has it, the next gets concurrent/2 inside it, and so on.
 */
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
#include "client/link/outside.h"
#include "client/print.h"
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

static char *nth_state(const char *first, int number)
{
    return number == 1 ? xstrdup(first) : xasprintf(PATHS_CONCURRENT_STATE, first, number);
}

/* What `put_link` left there; empty if nothing. */
struct record {
    char text[PATH_MAX];
};

static struct record read_link(char *path)
{
    struct record record = {""};
    if (readlink(path, record.text, sizeof record.text - 1) < 0)
        record.text[0] = '\0';
    free(path);
    return record;
}

/* A daemon that no client started leaves no record, and is taken to be outside any allocation. */
static bool was_last_ours(const char *state, bool is_allocated)
{
    struct record last = read_link(xasprintf("%s/allocation", state));
    return *last.text ? strcmp(last.text, paths_allocation().hex) == 0 : !is_allocated;
}

static int dial_signposts(char **path)
{
    char *first = paths_user_state();
    int fd = -1;
    bool exists = true;
    for (int number = 1; fd < 0 && exists; number++) {
        char *state = nth_state(first, number);
        struct record target = read_link(signpost_path(state));
        struct err ignored;
        exists = access(state, F_OK) == 0;
        if (*target.text && was_last_ours(state, paths_is_allocated()) &&
            (fd = dial_nearby(target.text, &ignored)) >= 0)
            *path = xstrdup(target.text);
        free(state);
    }
    free(first);
    return fd;
}

static void add_other(struct string_list *paths, const char *path, const char *own)
{
    if (path && *path && strcmp(path, own) != 0 && !string_list_has(paths, path))
        string_list_add(paths, path);
}

void dial_list_outside(struct string_list *paths, const char *own, bool own_only)
{
    struct err ignored;
    int system = own_only ? -1 : dial_system(&ignored);
    if (system >= 0)
        close(system);
    else if (!own_only && errno == EXDEV)
        add_other(paths, dial_system_path(), own);
    char *first = paths_user_state(), *unallocated = paths_socket(false);
    add_other(paths, unallocated, own);
    bool exists = true;
    for (int number = 1; exists; number++) {
        char *state = nth_state(first, number);
        exists = access(state, F_OK) == 0;
        add_other(paths, read_link(signpost_path(state)).text, own);
        free(state);
    }
    free(unallocated);
    free(first);
}

/* Takes `path`, as `read_link` does. Without these links, the socket still works. */
static void put_link(char *path, const char *target)
{
    unlink(path);
    int failed = symlink(target, path);
    (void)failed;
    free(path);
}

/* False if another process still has it by then. */
static bool take_lock(int fd, int kind, double deadline)
{
    while (flock(fd, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_monotonic_s() >= deadline)
            return false;
        process_sleep(0.005);
    }
    return true;
}

static bool is_taken_by_another(const char *state, bool is_allocated, double wait_s)
{
    char *path = xasprintf("%s/lock", state);
    int fd = was_last_ours(state, is_allocated) ? -1 : open(path, O_RDWR | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return false;
    bool taken = !take_lock(fd, LOCK_EX, clock_monotonic_s() + wait_s);
    close(fd);
    return taken;
}

static char *choose_state(const char *first, bool is_allocated)
{
    for (int number = 1;; number++) {
        char *state = nth_state(first, number);
        /* The daemon of a step that has just ended is on its way out. */
        if (!is_taken_by_another(state, is_allocated, number == 1 ? 0.25 : 0))
            return state;
        free(state);
    }
}

/* Dials the place where our daemon listens or should. `path` is NULL if there is no such place. */
static int dial_usual(char **path, struct err *err)
{
    *path = paths_user_socket();
    int fd = *path ? dial_nearby(*path, err) : -1;
    if (fd < 0 && *path && errno == EXDEV) {
        free(*path);
        *path = paths_socket(true);
        fd = *path ? dial_socket(*path, err) : -1;
    }
    if (*path)
        return fd;
    err_set(err, ERR_MACHINE,
            "/tmp/isotune-%u is not a folder that only you can enter; remove it, or set "
            "XDG_RUNTIME_DIR to a private folder",
            (unsigned)geteuid());
    errno = EACCES;
    return -1;
}

int dial_own(char **path, struct err *err)
{
    char *usual;
    int fd = dial_usual(&usual, err), cause = errno;
    if (fd >= 0) {
        *path = usual;
        return fd;
    }
    free(usual);
    fd = dial_signposts(path);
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
    if (fd >= 0) {
        put_link(signpost_path(state), socket_path);
        put_link(xasprintf("%s/allocation", state), paths_allocation().hex);
    }
    return fd;
}

static int start_in_free_state(const char *first, char *socket_path, double deadline, bool *exited,
                               struct err *err)
{
    char *state = choose_state(first, strchr(strrchr(socket_path, '/'), '@'));
    int fd = file_make_folders(state, 0700, err)
                 ? start_daemon(socket_path, state, deadline, exited, err)
                 : -1;
    if (fd >= 0 && strcmp(state, first) != 0)
        print_note("another allocation's daemon is using %s, so this one keeps its results in %s "
                   "until they can be merged",
                   first, state);
    free(state);
    return fd;
}

/* One attempt, during which other clients wait and do not start daemons of their own. */
static int start_in_turn(char *state, char **path, bool own_only, double deadline, bool *exited,
                         struct err *err)
{
    int turn = open_in(state, "start.lock", 0, err);
    if (turn < 0)
        return -1;
    take_lock(turn, LOCK_EX, deadline);
    char *socket_path = NULL;
    int fd = dial_own(path, err);
    if (fd < 0 && (fd = dial_usual(&socket_path, err)) < 0 && socket_path &&
        (fd = start_in_free_state(state, socket_path, deadline, exited, err)) >= 0)
        outside_copy_results(socket_path, own_only);
    if (fd >= 0 && socket_path)
        *path = socket_path;
    else
        free(socket_path);
    close(turn);
    return fd;
}

/* The client that starts a daemon has its turn until the results are copied. */
static void await_start(const char *state, double deadline)
{
    char *path = xasprintf("%s/start.lock", state);
    int turn = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (turn < 0)
        return;
    take_lock(turn, LOCK_SH, deadline);
    close(turn);
}

int dial_own_or_start(char **path, bool own_only, double patience_s, struct err *err)
{
    char *state = paths_user_state();
    double deadline = clock_monotonic_s() + patience_s;
    int fd = dial_own(path, err);
    if (fd >= 0)
        await_start(state, deadline);
    bool again = fd < 0 && file_make_folders(state, 0700, err);
    /* A daemon on its way out still holds the state for a moment, and a new one is refused. */
    for (int attempt = 0; again && attempt < START_ATTEMPTS; attempt++) {
        process_sleep(0.05 * ((1 << attempt) - 1));
        again = false;
        fd = start_in_turn(state, path, own_only, deadline, &again, err);
    }
    free(state);
    return fd;
}
