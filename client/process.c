#include "client/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/string_list.h"

static void add_descriptors(posix_spawn_file_actions_t *actions, const int fds[4])
{
    int count = fds[3] < 0 ? 3 : 4;
    for (int fd = 0; fd < count; fd++) {
        if (fds[fd] >= 0)
            posix_spawn_file_actions_adddup2(actions, fds[fd], fd);
        else
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(actions, count);
}

/* The child blocks no signal, and does not inherit our ignoring of SIGPIPE. */
static void set_attributes(posix_spawnattr_t *attributes, bool own_session)
{
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             (own_session ? POSIX_SPAWN_SETSID : 0));
}

/* Unlike posix_spawn, a shell runs a script that has no #! line. */
static struct string_list through_shell(char *const *argv)
{
    struct string_list words = {0};
    string_list_split(&words, "sh|-c|exec \"$@\"|sh", "|");
    for (; *argv; argv++)
        string_list_add(&words, *argv);
    return words;
}

pid_t process_start(const struct process_spec *spec, struct err *err)
{
    (void)signal(SIGCHLD, SIG_DFL); /* ignoring it is inherited, and would lose the exit status */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    add_descriptors(&actions, spec->fds);
    if (spec->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spec->folder);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes, spec->own_session);
    pid_t pid;
    int cause =
        posix_spawnp(&pid, spec->argv[0], &actions, &attributes, spec->argv, spec->environment);
    if (cause == ENOEXEC) {
        struct string_list argv = through_shell(spec->argv);
        cause = posix_spawn(&pid, "/bin/sh", &actions, &attributes, argv.items, spec->environment);
        string_list_clear(&argv);
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        err_set(err, ERR_MACHINE, "cannot run %s: %s", spec->argv[0], strerror(cause));
    return cause ? -1 : pid;
}

bool process_wait(pid_t pid, double seconds, int *status)
{
    double deadline = clock_monotonic_s() + seconds;
    *status = 0;
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (clock_monotonic_s() >= deadline)
            return false;
        process_sleep(0.002);
    }
    return true;
}

bool process_report_end(const char *who, int status, struct err *err)
{
    if (WIFSIGNALED(status))
        return err_set(err, ERR_MACHINE, "%s was killed by signal %d (%s)", who, WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    return err_set(err, ERR_MACHINE, "%s exited with status %d", who, WEXITSTATUS(status));
}

void process_sleep(double seconds)
{
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    nanosleep(&span, NULL);
}
