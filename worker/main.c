/* isotune-worker: the only program that loads a compiler, a GPU driver or a user's code. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "worker/confine/confine.h"
#include "worker/guard.h"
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
    "  meter    report a GPU's utilisation\n"
    "  compile  compile one config\n"
    "  run      check and time a config\n"
    "  serve    fork the workers of a Python job\n"
    "  guard    end all workers if the daemon dies\n";

static const char *const ROLE_NAMES[DUTY_COUNT] = {
    [DUTY_PROBE] = "probe",     [DUTY_HOLD] = "hold", [DUTY_METER] = "meter",
    [DUTY_COMPILE] = "compile", [DUTY_RUN] = "run",   [DUTY_SERVE] = "serve"};

static int play(enum duty duty, struct session *session)
{
    struct err err;
    if (!session_open(session, CHANNEL_FD, &err))
        return session_send_error(session, &err);
    session->role = ROLE_NAMES[duty];
    session->toolchain = toolchain_of(session->language);
    /* A server's probe imports the job. Any other, `hold` and `meter` are about the machine. */
    bool needs_job = session->language->has_server ||
                     (duty != DUTY_PROBE && duty != DUTY_HOLD && duty != DUTY_METER);
    if (!session->toolchain->roles[duty])
        err_set(&err, ERR_MACHINE, "this build has no role '%s' for a %s job", session->role,
                session->language->name);
    else if (needs_job && !session->job)
        err_set(&err, ERR_MACHINE, "the setup for '%s' holds no job", session->role);
    else if (confine(session, duty, &err))
        return session->toolchain->roles[duty](session);
    return session_send_error(session, &err);
}

/* The daemon can tell who filled the disk only while that worker lives. */
static void stay_if_disk_is_full(const struct session *session)
{
    static const int LONGEST_STAY_MS = 10000;
    if (session->scratch && disk_free_bytes(session->scratch) < DISK_FULL_BYTES)
        poll(&(struct pollfd){CHANNEL_FD, POLLRDHUP, 0}, 1, LONGEST_STAY_MS);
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
    enum duty duty = 0;
    while (duty < DUTY_COUNT && strcmp(name, ROLE_NAMES[duty]) != 0)
        duty++;
    if (duty == DUTY_COUNT || !take_channel()) {
        fputs(USAGE, stderr);
        return ERR_INPUT;
    }
    self_become_worker();
    if (duty == DUTY_COMPILE)
        self_yield_to_others();
    struct session session;
    int status = play(duty, &session);
    if (duty == DUTY_COMPILE || duty == DUTY_RUN)
        stay_if_disk_is_full(&session);
    /* Exit handlers would only cost time: the kernel frees a compiler's heap and a GPU context. */
    fflush(stdout);
    _exit(status);
}
