#include "worker/self.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/file.h"

/* A third of a normal share. Much less, and a parallel build could starve it into a time-out. */
enum {
    COMPILE_NICENESS = 5
};

static void write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    file_write_fd(fd, text, strlen(text));
    close(fd);
}

void self_become_worker(void)
{
    /* A parent that died before this line shows as the end of the stream. */
    pid_t parent = getppid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /*
     * A limit of 0 is ignored when cores go to a pipe; 1 stops those too. PR_SET_DUMPABLE would
     * give /proc/self to root, and the GPU driver writes there.
     */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) != 0)
        write_setting("/proc/self/coredump_filter", "0");
    write_setting("/proc/self/oom_score_adj", "800");
}

void self_yield_to_others(void)
{
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + COMPILE_NICENESS);
}
