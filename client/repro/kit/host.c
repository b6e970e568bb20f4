/* The host as the device: a unit is a shared object, and a launch is a call. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "repro.h"

static void *library;

static void on_signal(int number, siginfo_t *info, void *context)
{
    word address = (word)info->si_addr;
    bool has_address =
        number == SIGSEGV && (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR);
    (void)context;
    for (const struct buffer *buffer = buffers; buffer < buffers + MAX_ARGUMENTS; buffer++)
        if (has_address && buffer->argument &&
            address + GUARD_BYTES - buffer->region < buffer->region_bytes + 2 * GUARD_BYTES)
            fail_overrun(buffer, address);
    fail("crash", "signal %d (%s)", number, strsignal(number));
}

struct layout device_open(void)
{
    watch_signals(on_signal);
    return (struct layout){.granule = (size_t)sysconf(_SC_PAGESIZE)};
}

word device_allocate(size_t bytes)
{
    if (state.mode == EXACT)
        return (word)allocate(bytes);
    char *start =
        mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + GUARD_BYTES, bytes, PROT_READ | PROT_WRITE) != 0)
        fail("out_of_memory", "cannot map %zu bytes", bytes);
    return (word)start + GUARD_BYTES;
}

void device_release(word region, size_t bytes)
{
    munmap((void *)(region - GUARD_BYTES), bytes + 2 * GUARD_BYTES);
}

void device_protect(word region, size_t bytes)
{
    mprotect((void *)region, bytes, PROT_READ);
}

void device_upload(word target, const void *data, size_t bytes)
{
    memcpy((void *)target, data, bytes);
}

void device_download(void *out, word source, size_t bytes)
{
    memcpy(out, (const void *)source, bytes);
}

void device_load(const struct unit *unit, void **values)
{
    (void)values;
    library = dlopen(unit->binary, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        trouble("%s", dlerror());
}

static void *find(const char *stem, size_t index)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s_%zu", stem, index);
    void *found = dlsym(library, name);
    if (!found)
        trouble("%s", dlerror());
    return found;
}

word device_symbol(size_t argument, size_t bytes)
{
    size_t room = *(const size_t *)find("repro_room", argument);
    if (bytes > room)
        trouble("argument %zu has %zu bytes, but its symbol only %zu", argument + 1, bytes, room);
    return (word) * (void *const *)find("repro_symbol", argument);
}

void device_launch(const struct launch *launch, size_t index, void **values, bool overlaps)
{
    (void)launch;
    (void)overlaps;
    ((void (*)(void **))find("repro_call", index))(values);
}
