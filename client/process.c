#include "client/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"

enum {
    REPORT_FD = 4
};

static void close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = first; fd < limit && fd < 1 << 20; fd++)
        close(fd);
}

/* Everything goes above the targets first, since a source may be another's target. */
static bool place_descriptors(const int *fds, int *report)
{
    int copies[REPORT_FD];
    *report = fcntl(*report, F_DUPFD_CLOEXEC, REPORT_FD + 1);
    for (int i = 0; i < REPORT_FD; i++)
        copies[i] = fcntl(fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR), F_DUPFD, REPORT_FD + 1);
    for (int i = 0; i < REPORT_FD; i++) {
        if (copies[i] < 0 || dup2(copies[i], i) < 0)
            return false;
    }
    if (fds[3] < 0)
        close(3);
    if (dup3(*report, REPORT_FD, O_CLOEXEC) < 0)
        return false;
    *report = REPORT_FD;
    close_from(REPORT_FD + 1);
    return true;
}

static void become(const struct process_spec *spec, int report)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    if (place_descriptors(spec->fds, &report) && (!spec->own_session || setsid() >= 0) &&
        (!spec->folder || chdir(spec->folder) == 0))
        execvpe(spec->argv[0], spec->argv, spec->environment);
    int cause = errno;
    ssize_t written = write(report, &cause, sizeof cause);
    (void)written;
    _exit(127);
}

pid_t process_start(const struct process_spec *spec, struct err *err)
{
    int report[2];
    (void)signal(SIGCHLD, SIG_DFL); /* ignoring it is inherited, and would lose the exit status */
    if (pipe2(report, O_CLOEXEC) != 0) {
        err_errno(err, ERR_MACHINE, "cannot run %s", spec->argv[0]);
        return -1;
    }
    pid_t pid = fork();
    if (pid == 0)
        become(spec, report[1]);
    int cause = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &cause, sizeof cause) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    if (pid < 0)
        err_set(err, ERR_MACHINE, "cannot run %s: %s", spec->argv[0], strerror(cause));
    return pid;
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
