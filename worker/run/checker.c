#include "worker/run/checker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker/compile/caller.h"
#include "worker/run/buffers.h"

/* What the checker is shown, indexed like the job's arguments. */
struct exhibits {
    void *got[JOB_MAX_ARGUMENTS], *expected[JOB_MAX_ARGUMENTS], *initial[JOB_MAX_ARGUMENTS];
    size_t counts[JOB_MAX_ARGUMENTS];
};

bool checker_load(struct run_state *run, const struct binary *binary)
{
    /* The loader knows a library by its path, so no later one may get this descriptor's number. */
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fcntl(binary->fd, F_DUPFD_CLOEXEC, 0));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *function = library ? dlsym(library, CALLER_CHECKER_NAME) : NULL;
    memcpy(&run->checker, &function, sizeof function);
    return function ||
           err_set(&run->failure.err, ERR_INPUT, "checker: cannot load it: %s", dlerror());
}

static bool take_results(struct run_state *run, size_t index, struct exhibits *exhibits)
{
    const struct buffer *buffer = &run->buffers[index];
    const struct plan_argument *planned = &run->plan->arguments[index];
    int64_t expected = run->store.kept[index].expected;
    if (!buffer->argument) {
        exhibits->got[index] = planned->image ? xmemdup(planned->image, planned->bytes) : NULL;
        exhibits->counts[index] = 1;
        return true;
    }
    if (buffer->argument->role == ROLE_SCRATCH)
        return true;
    exhibits->counts[index] = planned->count;
    if (!run_phase(run, PHASE_WORK) || !(exhibits->got[index] = buffer_download(run, buffer)))
        return false;
    if (expected < 0)
        return true;
    exhibits->expected[index] = xreallocarray(NULL, buffer->bytes, 1);
    return store_download(run, (size_t)expected, buffer->bytes, exhibits->expected[index]);
}

static bool gather(struct run_state *run, struct exhibits *exhibits)
{
    size_t count = run->job->argument_count;
    for (size_t i = 0; i < count; i++)
        if (!take_results(run, i, exhibits))
            return false;
    if (!buffers_reset(run))
        return false;
    for (size_t i = 0; i < count; i++)
        if (argument_is_output(&run->job->arguments[i]) &&
            !(exhibits->initial[i] = buffer_download(run, &run->buffers[i])))
            return false;
    return true;
}

bool checker_judge(struct run_state *run)
{
    struct exhibits exhibits = {0};
    /* In this phase a checker that hangs or crashes on what a config wrote fails that config. */
    bool ok = gather(run, &exhibits) && run_phase(run, PHASE_LAUNCH);
    const char *objection =
        ok ? run->checker(exhibits.got, exhibits.expected, exhibits.initial, exhibits.counts)
           : NULL;
    if (objection)
        ok = failure_set(&run->failure, OUTCOME_WRONG_RESULT, "%s() says: %s",
                         run->job->checker.function, objection);
    for (size_t i = 0; i < run->job->argument_count; i++) {
        free(exhibits.got[i]);
        free(exhibits.expected[i]);
        free(exhibits.initial[i]);
    }
    return ok;
}
