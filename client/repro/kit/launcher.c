/* Host functions that launch what they like, called through the glue of their shared object. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "common/glue/abi.h"
#include "repro.h"

static struct {
    void *handle;
    struct isotune_library *library;
    const char *running; /* the function's name */
} launcher;

/* Code that gives up has most likely met a CUDA error, which is then the outcome. */
static void check_last_error(struct isotune_report *report)
{
    (void)fflush(stdout);
    launcher.library->add_errors(report);
    gpu_check_launcher(launcher.running, report->last_error, report->error_text);
}

static void on_exit_call(void)
{
    check_last_error(&(struct isotune_report){0});
    fail("crash", "%s called exit", launcher.running);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    (void)context;
    if (number == SIGABRT)
        check_last_error(&(struct isotune_report){0});
    fail("crash", "signal %d (%s)", number, strsignal(number));
}

static void *find(const char *name)
{
    void *found = dlsym(launcher.handle, name);
    if (!found)
        trouble("%s", dlerror());
    return found;
}

void launcher_load(const char *path)
{
    launcher.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!launcher.handle)
        trouble("%s", dlerror());
    launcher.library = find("isotune_library");
    launcher.library->on_exit = on_exit_call;
    launcher.running = path;
    watch_signals(on_signal);
}

void launcher_call(const char *stem, size_t index, const char *what, void **values)
{
    char name[64];
    struct isotune_report report = {0};
    (void)snprintf(name, sizeof name, "%s_%zu", stem, index);
    launcher.running = what;
    /* It may use streams that would not wait for the uploads. */
    gpu_check_launcher(what, 0, NULL);
    launcher.library->call((isotune_entry *)find(name), values, &report);
    if (report.has_thrown || report.status || report.error)
        check_last_error(&report);
    if (report.has_thrown)
        fail("crash", "%s threw an exception: %s", what, report.exception);
    if (report.status)
        fail("launch_failure", "%s returned the status %lld", what, report.status);
    gpu_check_launcher(what, 0, NULL);
}
