/* isotune-worker: the only program that loads a compiler, a GPU driver or a user's code. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/command/command.h"
#include "worker/compile/compile.h"
#include "worker/confine/confine.h"
#include "worker/guard.h"
#include "worker/python.h"
#include "worker/run/roles.h"
#include "worker/self.h"

/* A sanitizer would turn a candidate's crash into an exit, and take address space from CUDA. */
#define SIGNALS_KILL "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_sigill=0:handle_abort=0"
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return SIGNALS_KILL ":protect_shadow_gap=0:allocator_may_return_null=1";
}

const char *__ubsan_default_options(void);
const char *__ubsan_default_options(void)
{
    return SIGNALS_KILL;
}
// NOLINTEND(bugprone-reserved-identifier)

static const char USAGE[] =
    "Usage: isotune-worker ROLE [LABEL]\n"
    "\n"
    "Started by isotuned, with a Unix stream on descriptor 3. The label is for ps.\n"
    "\n"
    "  probe    list the devices and the toolchain\n"
    "  hold     keep the GPU driver initialised\n"
    "  compile  compile one config\n"
    "  run      check and time a config\n"
    "  serve    fork the workers of a Python job\n"
    "  guard    end all workers if the daemon dies\n";

static int run_any_language(struct session *session)
{
    return session->language == LANGUAGE_COMMAND ? command_serve_runs(session) : role_run(session);
}

static const struct worker_role {
    const char *name;
    int (*play)(struct session *session); /* NULL where only Python has this role */
    enum duty duty;
    bool needs_job;
} ROLES[] = {
    {"probe", role_probe, DUTY_PROBE, false},
    {"hold", role_hold, DUTY_HOLD, false},
    {"compile", role_compile, DUTY_COMPILE, true},
    {"run", run_any_language, DUTY_RUN, true},
    {"serve", NULL, DUTY_RUN, true},
};

static int play(const struct worker_role *role, struct session *session)
{
    struct err err;
    if (!session_open(session, CHANNEL_FD, &err))
        return session_send_error(session, &err);
    bool python = session->language == LANGUAGE_PYTHON && role->duty != DUTY_HOLD;
    if ((role->needs_job || python) && !session->job) {
        err_set(&err, ERR_MACHINE, "the setup for '%s' holds no job", role->name);
    } else if (!python && !role->play) {
        err_set(&err, ERR_MACHINE, "only Python jobs have the role '%s'", role->name);
    } else if (confine(session, role->duty, &err)) {
        if (!python)
            return role->play(session);
        python_exec(session, role->name, &err);
    }
    return session_send_error(session, &err);
}

static bool take_channel(void)
{
    struct stat status;
    if (fstat(CHANNEL_FD, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    fcntl(CHANNEL_FD, F_SETFL, fcntl(CHANNEL_FD, F_GETFL) & ~O_NONBLOCK);
    closefrom(CHANNEL_FD + 1);
    return true;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return fputs(USAGE, stdout) < 0;
    if (strcmp(name, "--version") == 0)
        return puts("isotune-worker " ISOTUNE_VERSION) < 0;
    if (strcmp(name, "guard") == 0) {
        closefrom(CHANNEL_FD + 1);
        return role_guard(CHANNEL_FD);
    }
    const struct worker_role *role = NULL;
    for (size_t i = 0; i < COUNT_OF(ROLES); i++)
        if (strcmp(name, ROLES[i].name) == 0)
            role = &ROLES[i];
    if (!role || !take_channel()) {
        fputs(USAGE, stderr);
        return ERR_INPUT;
    }
    self_become_worker();
    if (role->duty == DUTY_COMPILE)
        self_yield_to_others();
    struct session session;
    int status = play(role, &session);
    /* Exit handlers would only cost time: the kernel frees a compiler's heap and a GPU context. */
    fflush(stdout);
    _exit(status);
}
