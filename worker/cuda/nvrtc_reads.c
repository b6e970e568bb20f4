#include "worker/cuda/nvrtc_reads.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The driver's threads open files too. */
static _Thread_local struct string_list *recorded;

void nvrtc_reads_record(struct string_list *paths)
{
    recorded = paths;
}

/* By this name the daemon knows memory that a job's workers share, and charges none of them. */
static int open_output(const char *path)
{
    int fd = memfd_create("isotune precompiled header", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (strcmp(path, NVRTC_OUTPUT_PATH) == 0)
        dup2(fd, NVRTC_OUTPUT_FD);
    return fd;
}

static FILE *pass_on(const char *function, const char *path, const char *mode)
{
    if (recorded && *mode == 'w')
        return fdopen(open_output(path), mode);
    FILE *(*next)(const char *, const char *);
    *(void **)&next = dlsym(RTLD_NEXT, function);
    bool is_wanted = recorded && *mode == 'r' && strncmp(path, "/proc/", strlen("/proc/")) != 0 &&
                     strncmp(path, "/sys/", strlen("/sys/")) != 0;
    if (is_wanted && !string_list_has(recorded, path))
        string_list_add(recorded, path);
    return next(path, mode);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FILE *fopen(const char *path, const char *mode)
{
    return pass_on("fopen", path, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
    return pass_on("fopen64", path, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
