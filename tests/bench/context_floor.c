/*
 * The least that one process for each candidate can cost: processes that make a context and exit,
 * overlapped, while another holds the driver. Prints the milliseconds for each.
 *
 *     context-floor COUNT OVERLAP
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

static bool use_driver(bool make_context)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context = NULL;
    int (*init)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    int (*retain)(void **, int) = driver ? dlsym(driver, "cuDevicePrimaryCtxRetain") : NULL;
    return init && retain && init(0) == 0 && (!make_context || retain(&context, 0) == 0);
}

static pid_t start_holder(void)
{
    int ready[2];
    char byte = 0;
    if (pipe(ready) != 0)
        return -1;
    pid_t holder = fork();
    if (holder == 0) {
        if (use_driver(false) && write(ready[1], &byte, 1) == 1)
            pause();
        _exit(1);
    }
    close(ready[1]);
    return holder > 0 && read(ready[0], &byte, 1) == 1 ? holder : -1;
}

static bool reap_one(void)
{
    int status = 1;
    return wait(&status) > 0 && status == 0;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long overlap = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (overlap < 1 || count < overlap) {
        fputs("usage: context-floor COUNT OVERLAP\n", stderr);
        return 2;
    }
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    pid_t holder = start_holder();
    bool ok = holder > 0;
    double began_s = clock_monotonic_s();
    for (long i = 0; ok && i < count + overlap; i++) {
        ok = i < overlap || reap_one();
        if (ok && i < count && fork() == 0)
            _exit(!use_driver(true));
    }
    double each_ms = 1000 * (clock_monotonic_s() - began_s) / (double)count;
    if (holder > 0)
        kill(holder, SIGKILL);
    if (ok)
        printf("%.2f\n", each_ms);
    else
        fputs("context-floor: cannot make a context\n", stderr);
    return !ok;
}
