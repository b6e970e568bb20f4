#include "worker/host/host_backend.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/compile/caller.h"
#include "worker/host/fault.h"
#include "worker/host/memory.h"
#include "worker/run/arguments.h"

struct host {
    struct backend backend;
    struct finding findings[TASK_FINDINGS];
    void *library;
    int library_fd;
    char library_path[32];
    struct arguments arguments;
    const struct buffer *buffers;
    size_t buffer_count, call_count, layout_count;
    struct {
        void (*function)(void **values);
        void **values;
    } calls[JOB_MAX_LAUNCHES];
};

static struct host *host_of(struct backend *backend)
{
    return (struct host *)backend;
}

static bool start(struct backend *backend, const struct binary *support, struct failure *failure)
{
    (void)support, (void)failure;
    backend->granule = host_page_bytes();
    return true;
}

static void forget_calls(struct host *host)
{
    while (host->call_count > 0)
        free(host->calls[--host->call_count].values);
    arguments_clear(&host->arguments);
}

static void close_backend(struct backend *backend)
{
    forget_calls(host_of(backend));
    free(backend);
}

/* The system frees its caches on demand, so all of the memory counts. */
static bool free_bytes(struct backend *backend, size_t *out, struct failure *failure)
{
    (void)failure;
    *out = (size_t)sysconf(_SC_PHYS_PAGES) * backend->granule;
    return true;
}

static bool allocate(struct backend *backend, size_t bytes, bool shareable, struct region *out,
                     struct failure *failure)
{
    (void)backend;
    return host_region_allocate(bytes, shareable, out, failure);
}

static bool share(struct backend *backend, struct region *region, int *fd, struct failure *failure)
{
    (void)backend;
    return host_region_share(region, fd, failure);
}

static bool import(struct backend *backend, int fd, size_t bytes, struct region *out,
                   struct failure *failure)
{
    (void)backend;
    return host_region_import(fd, bytes, out, failure);
}

static void release(struct backend *backend, struct region *region)
{
    (void)backend;
    host_region_release(region);
}

static bool upload(struct backend *backend, word target, const void *data, size_t bytes,
                   struct failure *failure)
{
    (void)backend, (void)failure;
    memcpy((void *)target, data, bytes);
    return true;
}

static bool download(struct backend *backend, void *out, word source, size_t bytes,
                     struct failure *failure)
{
    (void)backend, (void)failure;
    memcpy(out, (const void *)source, bytes);
    return true;
}

static bool submit(struct backend *backend, const struct task *task, struct failure *failure)
{
    (void)failure;
    /* Copies, so that the compiler knows that writes to the buffer change neither. */
    struct task own = *task;
    struct finding found = {0};
    task_perform(&own, 0, 1, &found);
    host_of(backend)->findings[task->finding] = found;
    return true;
}

static bool collect(struct backend *backend, struct finding *out, size_t count,
                    struct failure *failure)
{
    (void)failure;
    for (size_t i = 0; i < count; i++) {
        out[i] = host_of(backend)->findings[i];
        host_of(backend)->findings[i] = (struct finding){0};
    }
    return true;
}

/* A runtime such as OpenMP's keeps threads, which would die of having their code unloaded. */
static void pin_dependencies(void *library)
{
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return;
    while ((map = map->l_next))
        if (!strstr(map->l_name, "/proc/self/fd/"))
            (void)dlopen(map->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static bool load(struct backend *backend, const struct plan *plan, const struct binary *binary,
                 struct failure *failure)
{
    (void)plan;
    struct host *host = host_of(backend);
    host->library_fd = fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);
    if (host->library_fd < 0)
        return err_errno(&failure->err, ERR_MACHINE, "cannot keep the shared object open");
    (void)snprintf(host->library_path, sizeof host->library_path, "/proc/self/fd/%d",
                   host->library_fd);
    host->library = dlopen(host->library_path, RTLD_NOW | RTLD_LOCAL);
    if (host->library) {
        pin_dependencies(host->library);
        return true;
    }
    const char *reason = dlerror(), *undefined = strstr(reason, "undefined symbol");
    close(host->library_fd);
    if (undefined)
        return failure_set(failure, OUTCOME_COMPILE_ERROR, "%s", undefined);
    return err_set(&failure->err, ERR_MACHINE, "cannot load the compiled code: %s", reason);
}

static void unload(struct backend *backend)
{
    struct host *host = host_of(backend);
    if (!host->library)
        return;
    dlclose(host->library);
    host->library = NULL;
    /* The loader knows a library by its path. If it keeps this one, no other may have that path. */
    if (!dlopen(host->library_path, RTLD_NOW | RTLD_NOLOAD))
        close(host->library_fd);
}

static bool copy_symbols(struct host *host, const struct job *job, struct failure *failure)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        char name[48];
        (void)snprintf(name, sizeof name, CALLER_SYMBOL_FORMAT, i);
        const struct caller_symbol *symbol =
            job->arguments[i].symbol ? dlsym(host->library, name) : NULL;
        if (symbol &&
            !arguments_copy_to_symbol(&host->backend, &host->arguments, job, host->buffers, i,
                                      (word)symbol->address, symbol->bytes, failure))
            return false;
    }
    return true;
}

static bool bind_plan(struct backend *backend, const struct plan *plan, const struct binary *binary,
                      const struct buffer *buffers, struct failure *failure)
{
    struct host *host = host_of(backend);
    forget_calls(host);
    arguments_build(&host->arguments, plan, buffers);
    host->buffers = buffers;
    host->layout_count = plan_layout_count(plan);
    host->buffer_count = plan->job->argument_count;
    for (size_t i = 0; i < plan->launch_count; i++) {
        const struct launch *launch = plan->launches[i].launch;
        void *function = dlsym(host->library, binary_kernel_name(binary, i));
        if (!function)
            return err_set(&failure->err, ERR_INPUT, "the compiled code lacks %s", launch->kernel);
        memcpy(&host->calls[i].function, &function, sizeof function);
        host->calls[host->call_count++].values = arguments_of_launch(&host->arguments, launch);
    }
    return copy_symbols(host, plan->job, failure);
}

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long preemptions(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nivcsw : 0;
}

static bool lay_out(struct backend *backend, struct failure *failure)
{
    (void)failure;
    struct host *host = host_of(backend);
    fault_watch(host->buffers, host->buffer_count);
    host->calls->function(host->calls->values);
    fault_watch(NULL, 0);
    return true;
}

static bool launch(struct backend *backend, bool gated, struct sample *out, struct failure *failure)
{
    (void)gated, (void)failure;
    struct host *host = host_of(backend);
    fault_watch(host->buffers, host->buffer_count);
    long switches = preemptions();
    int64_t running_ns = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    int64_t wall_ns = nanoseconds(CLOCK_MONOTONIC);
    for (size_t i = host->layout_count; i < host->call_count; i++)
        host->calls[i].function(host->calls[i].values);
    wall_ns = nanoseconds(CLOCK_MONOTONIC) - wall_ns;
    running_ns = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - running_ns;
    fault_watch(NULL, 0);
    out->ms = (double)(wall_ns > 0 ? wall_ns : 1) / 1e6;
    out->preempted = preemptions() > switches && running_ns < wall_ns / 10 * 9;
    return true;
}

static bool queue(struct backend *backend, struct failure *failure)
{
    return launch(backend, false, &(struct sample){0}, failure);
}

struct backend *host_backend_open(int channel_fd, struct failure *failure)
{
    static const struct backend_calls calls = {
        .start = start,
        .close = close_backend,
        .free_bytes = free_bytes,
        .allocate = allocate,
        .share = share,
        .import = import,
        .release = release,
        .upload = upload,
        .download = download,
        .submit = submit,
        .collect = collect,
        .load = load,
        .unload = unload,
        .bind = bind_plan,
        .lay_out = lay_out,
        .launch = launch,
        .queue = queue,
    };
    if (!fault_install(channel_fd, &failure->err))
        return NULL;
    struct host *host = xcalloc(1, sizeof *host);
    host->backend = (struct backend){.calls = &calls, .is_host = true};
    return &host->backend;
}
