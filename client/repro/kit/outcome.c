/* The ways in which the program ends. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "repro.h"

enum {
    SANITIZER_SLOWDOWN = 20
};

struct state state;

/* Signal handlers come here too, so this takes no lock and allocates nothing. */
static _Noreturn void end(int status, const char *outcome, const char *detail)
{
    char line[1200];
    int len = snprintf(line, sizeof line, "repro: %s%s: %.1000s\n",
                       state.in_reference ? "in the reference: " : "", outcome, detail);
    _exit(write(STDERR_FILENO, line, (size_t)len) == len ? status : 2);
}

static void end_if_wide(void)
{
    if (state.mode == WIDE)
        end(1, "illegal_address", "an illegal memory access");
}

void fail(const char *outcome, const char *format, ...)
{
    char detail[1000];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    if (strcmp(outcome, "out_of_bounds") != 0)
        end_if_wide();
    /* A GPU does not tell where a fault was, and the fault has ended this process's context. */
    if (strcmp(outcome, "illegal_address") == 0 && state.mode == GUARDED && !state.in_reference) {
        alarm(0);
        execl("/proc/self/exe", "repro", "--wide", (char *)NULL);
    }
    end(state.in_reference ? 2 : 1, outcome, detail);
}

void trouble(const char *format, ...)
{
    char detail[1000];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    end_if_wide();
    end(2, "cannot run", detail);
}

void pass(bool compared)
{
    end_if_wide();
    puts(compared ? "repro: ok: no fault, and the outputs match the reference"
                  : "repro: ok: no fault; the outputs were not compared");
    exit(0);
}

void *allocate(size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, BUFFER_ALIGNMENT, bytes ? bytes : 1) != 0)
        trouble("no host memory for %zu bytes", bytes);
    return memory;
}

static unsigned deadline_s(void)
{
    return (unsigned)ceil(fmin(problem.run_seconds, 1e7)) *
           (state.mode == EXACT ? SANITIZER_SLOWDOWN : 1);
}

static void on_deadline(int number)
{
    (void)number;
    fail("timeout", "the launch has not ended after %u s", deadline_s());
}

static void on_exit_call(void)
{
    if (state.in_launch)
        fail("crash", "the function called exit");
}

void watch_start(void)
{
    static bool installed;
    struct sigaction action = {.sa_handler = on_deadline};
    if (!installed && (sigaction(SIGALRM, &action, NULL) != 0 || atexit(on_exit_call) != 0))
        trouble("no watchdog");
    installed = state.in_launch = true;
    alarm(deadline_s());
}

void watch_stop(void)
{
    alarm(0);
    state.in_launch = false;
    (void)fflush(stdout);
}

void watch_signals(void (*handler)(int number, siginfo_t *info, void *context))
{
    static char stack[128 << 10];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    /* A sanitizer has handlers of its own, which tell more. */
    if (state.mode == EXACT)
        return;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
}
