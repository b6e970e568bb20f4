#include "worker/host/fault.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"

/* A signal handler can reach nothing else. */
static struct {
    int channel_fd;
    const struct buffer *buffers;
    _Atomic size_t count;
    atomic_flag reporting;
    _Alignas(16) char stack[64 << 10];
} watched = {.reporting = ATOMIC_FLAG_INIT};

/*
 * Writes the result straight to the channel, without the session and without allocating: the
 * candidate may have damaged the heap, or hold its lock.
 */
static void report(const struct buffer *buffer, word address)
{
    while (atomic_flag_test_and_set(&watched.reporting))
        pause(); /* another thread of the candidate's came first */
    char detail[512], line[640];
    bool mapped = address - buffer->region.address < buffer->region.bytes;
    overrun_describe(detail, sizeof detail, buffer_overrun(buffer, address, mapped));
    for (char *letter = detail; *letter; letter++)
        if (*letter < ' ' || *letter > '~' || *letter == '"' || *letter == '\\')
            *letter = '?';
    int len =
        snprintf(line, sizeof line,
                 "{\"type\":\"result\",\"outcome\":\"out_of_bounds\",\"detail\":\"%s\"}\n", detail);
    _exit(!file_write_fd(watched.channel_fd, line, (size_t)len));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    word address = (word)info->si_addr;
    bool has_address = info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR;
    for (size_t i = 0; has_address && i < watched.count; i++) {
        const struct region *region = &watched.buffers[i].region;
        if (region->bytes &&
            address + GUARD_BYTES - region->address < region->bytes + 2 * GUARD_BYTES)
            report(&watched.buffers[i], address);
    }
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

bool fault_install(int channel_fd, struct err *err)
{
    stack_t stack = {.ss_sp = watched.stack, .ss_size = sizeof watched.stack};
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    watched.channel_fd = channel_fd;
    if (sigaltstack(&stack, NULL) != 0 || sigaction(SIGSEGV, &action, NULL) != 0)
        return err_errno(err, ERR_MACHINE, "cannot catch segmentation faults");
    return true;
}

void fault_watch(const struct buffer *buffers, size_t count)
{
    watched.buffers = buffers;
    watched.count = count;
}
