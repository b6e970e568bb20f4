#include "client/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/string_list.h"

/* Unlike posix_spawn, a shell runs a script that has no #! line. */
static struct string_list through_shell(char *const *argv)
{
    struct string_list words = {0};
    string_list_split(&words, "/bin/sh|-c|exec \"$@\"|sh", "|");
    for (; *argv; argv++)
        string_list_add(&words, *argv);
    return words;
}

pid_t process_start(const struct spawn_spec *spec, struct err *err)
{
    (void)signal(SIGCHLD, SIG_DFL); /* ignoring it is inherited, and would lose the exit status */
    pid_t pid;
    int cause = spawn_program(spec, &pid);
    if (cause == ENOEXEC) {
        struct string_list argv = through_shell(spec->argv);
        struct spawn_spec by_shell = *spec;
        by_shell.argv = argv.items;
        cause = spawn_program(&by_shell, &pid);
        string_list_clear(&argv);
    }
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
