#include "daemon/process/supervisor.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/spawn.h"
#include "daemon/process/environment.h"

enum {
    SWEEP_AGAIN_MS = 20
};

struct guard {
    LIST_ENTRY(guard) link;
    struct supervisor *supervisor;
    pid_t pid;
    int fd;
};

static void guard_tell(const struct guard *guard, char sign, pid_t pid)
{
    char line[24];
    int len = snprintf(line, sizeof line, "%c%d\n", sign, pid);
    /* A guard that has lost a line could kill a stranger; the next worker brings a new one. */
    if (send(guard->fd, line, (size_t)len, MSG_NOSIGNAL | MSG_DONTWAIT) != len)
        kill(guard->pid, SIGKILL);
}

static void guard_dismiss(struct guard *guard)
{
    if (guard->supervisor->guard == guard)
        guard->supervisor->guard = NULL;
    if (guard->fd >= 0)
        close(guard->fd);
    guard->fd = -1;
}

static void guard_free(struct guard *guard)
{
    guard_dismiss(guard);
    LIST_REMOVE(guard, link);
    free(guard);
}

/* Without a guard, workers still die with the daemon; only their own children might not. */
static void guard_start(struct supervisor *supervisor)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    struct guard *guard = xcalloc(1, sizeof *guard);
    *guard = (struct guard){.supervisor = supervisor, .fd = pair[0]};
    LIST_INSERT_HEAD(&supervisor->guards, guard, link);
    char **environment = environment_new(NULL, "");
    struct spawn_spec spec = {
        .argv = (char *[]){supervisor->program, "guard", NULL},
        .environment = environment,
        .fds = {-1, -1, -1, pair[1]},
        .own_session = true,
        .folder = "/",
    };
    int cause = spawn_program(&spec, &guard->pid);
    environment_free(environment);
    close(pair[1]);
    if (cause)
        guard_free(guard);
    else
        supervisor->guard = guard;
}

static bool is_known(const struct supervisor *supervisor, pid_t pid)
{
    const struct process *process;
    TAILQ_FOREACH (process, &supervisor->processes, link)
        if (process->on_reaped && !process->exited && process->pid == pid)
            return true;
    for (const struct guard *guard = LIST_FIRST(&supervisor->guards); guard;
         guard = LIST_NEXT(guard, link))
        if (guard->pid == pid)
            return true;
    return false;
}

static FILE *open_children(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    return fopen(path, "re");
}

/* 0 after the last. */
static pid_t next_child(FILE *children)
{
    char word[16];
    return children && fscanf(children, "%15s", word) == 1 ? (pid_t)strtol(word, NULL, 10) : 0;
}

static void note_inherited(struct supervisor *supervisor)
{
    FILE *children = open_children();
    for (pid_t pid; (pid = next_child(children));) {
        supervisor->inherited =
            xreallocarray(supervisor->inherited, supervisor->inherited_count + 1, sizeof pid);
        supervisor->inherited[supervisor->inherited_count++] = pid;
    }
    if (children)
        fclose(children);
}

/* Reaps and forgets one that has ended. */
static bool is_inherited(struct supervisor *supervisor, pid_t pid)
{
    for (size_t i = 0; i < supervisor->inherited_count; i++) {
        if (supervisor->inherited[i] != pid)
            continue;
        if (waitpid(pid, NULL, WNOHANG) == pid)
            supervisor->inherited[i] = 0;
        return true;
    }
    return false;
}

/* Returns how many strays there were. Only their pids are waited for, never a worker's. */
static int kill_strays(struct supervisor *supervisor)
{
    FILE *children = open_children();
    int found = 0;
    for (pid_t pid; (pid = next_child(children));) {
        if (pid <= 1 || is_known(supervisor, pid) || is_inherited(supervisor, pid))
            continue;
        kill(pid, SIGKILL);
        waitpid(pid, NULL, WNOHANG);
        found++;
    }
    if (children)
        fclose(children);
    /* Some kernels lack that file. There, the dead are at least reaped. */
    siginfo_t dead = {0};
    while (!children && waitid(P_ALL, 0, &dead, WEXITED | WNOHANG | WNOWAIT) == 0 && dead.si_pid &&
           !is_known(supervisor, dead.si_pid) && waitpid(dead.si_pid, NULL, WNOHANG) > 0)
        dead.si_pid = 0;
    return found;
}

static void on_sweep(uv_timer_t *timer)
{
    /* A stray's own children come to us when it dies. */
    if (kill_strays(timer->data))
        uv_timer_start(timer, on_sweep, SWEEP_AGAIN_MS, 0);
}

static void on_child_ended(uv_signal_t *handle, int number)
{
    (void)number;
    struct supervisor *supervisor = handle->data;
    int status;
    struct process *process;
    TAILQ_FOREACH (process, &supervisor->processes, link) {
        if (!process->on_reaped || process->exited || waitpid(process->pid, &status, WNOHANG) <= 0)
            continue;
        kill(-process->pid, SIGKILL);
        process->on_reaped(process, WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                           WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    }
    for (struct guard *guard = LIST_FIRST(&supervisor->guards), *next; guard; guard = next) {
        next = LIST_NEXT(guard, link);
        if (waitpid(guard->pid, NULL, WNOHANG) > 0)
            guard_free(guard);
    }
}

void supervisor_init(struct supervisor *supervisor, uv_loop_t *loop, double reap_s)
{
    *supervisor = (struct supervisor){
        .loop = loop, .reap_s = reap_s, .program = file_beside_program("isotune-worker")};
    struct stat about = {0};
    stat(supervisor->program, &about);
    supervisor->program_stamp =
        xasprintf("%lld %lld", (long long)about.st_size, (long long)about.st_mtime);
    TAILQ_INIT(&supervisor->processes);
    uv_timer_init(loop, &supervisor->sweep_timer);
    supervisor->sweep_timer.data = supervisor;
    uv_signal_init(loop, &supervisor->child_ended);
    supervisor->child_ended.data = supervisor;
    uv_signal_start(&supervisor->child_ended, on_child_ended, SIGCHLD);
    note_inherited(supervisor);
    /* All that descends from a worker inherits this, and the guard knows them by it. */
    char *family = xasprintf("%d-%" PRIu64, getpid(), uv_hrtime());
    setenv("ISOTUNE_FAMILY", family, 1);
    free(family);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void supervisor_close(struct supervisor *supervisor)
{
    uv_close((uv_handle_t *)&supervisor->sweep_timer, NULL);
    uv_close((uv_handle_t *)&supervisor->child_ended, NULL);
    free(supervisor->inherited);
    free(supervisor->program);
    free(supervisor->program_stamp);
}

bool supervisor_is_idle(const struct supervisor *supervisor)
{
    return TAILQ_EMPTY(&supervisor->processes) && LIST_EMPTY(&supervisor->guards) &&
           !uv_is_active((const uv_handle_t *)&supervisor->sweep_timer);
}

void supervisor_add(struct supervisor *supervisor, struct process *process)
{
    process->id = ++supervisor->last_id;
    if (!supervisor->guard) {
        guard_start(supervisor);
        const struct process *other;
        TAILQ_FOREACH (other, &supervisor->processes, link)
            supervisor_guard(supervisor, other);
    }
    TAILQ_INSERT_TAIL(&supervisor->processes, process, link);
}

void supervisor_guard(struct supervisor *supervisor, const struct process *process)
{
    if (supervisor->guard && process->pid)
        guard_tell(supervisor->guard, '+', process->pid);
}

void supervisor_remove(struct supervisor *supervisor, struct process *process)
{
    TAILQ_REMOVE(&supervisor->processes, process, link);
    on_sweep(&supervisor->sweep_timer); /* while the guard still answers for what it left */
    if (supervisor->guard && process->pid)
        guard_tell(supervisor->guard, '-', process->pid);
    if (supervisor->guard && TAILQ_EMPTY(&supervisor->processes))
        guard_dismiss(supervisor->guard);
}
