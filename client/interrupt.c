#include "client/interrupt.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A signal handler can reach nothing but globals. */
static volatile sig_atomic_t pending, holds, forward_pid, as_json, on_terminal;

static void say(int fd, const char *text)
{
    ssize_t written = write(fd, text, strlen(text));
    (void)written;
}

static void leave(int number)
{
    if (forward_pid > 0)
        kill(forward_pid, SIGTERM);
    if (on_terminal)
        say(STDERR_FILENO, "\r\033[K");
    say(STDERR_FILENO, "isotune: interrupted\n");
    if (as_json && number == SIGINT)
        say(STDOUT_FILENO, "{\"error\":{\"code\":130,\"message\":\"interrupted\"}}\n");
    _exit(128 + number);
}

static void on_signal(int number)
{
    pending = number;
    if (!holds)
        leave(number);
}

void interrupt_install(bool json)
{
    as_json = json;
    on_terminal = isatty(STDERR_FILENO);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, old;
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
}

void interrupt_forward_to(pid_t child)
{
    forward_pid = child;
}

void interrupt_hold(void)
{
    holds++;
}

void interrupt_release(void)
{
    if (--holds == 0 && pending)
        leave(pending);
}

bool interrupt_is_pending(void)
{
    return pending != 0;
}
