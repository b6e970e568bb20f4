#include "worker/cuda/launcher.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"

enum {
    MAX_LIBRARY_BYTES = 1 << 30,
    /* The runtime's other errors have the driver's numbers. */
    RUNTIME_INVALID_CONFIGURATION = 9,
    RUNTIME_INSUFFICIENT_DRIVER = 35
};

/* The one whose code is running, for the handlers of its death. */
static struct launcher *running;

static bool is_machines(int code)
{
    static const int CODES[] = {CUDA_ERROR_NOT_INITIALIZED,
                                CUDA_ERROR_STUB_LIBRARY,
                                RUNTIME_INSUFFICIENT_DRIVER,
                                CUDA_ERROR_DEVICE_UNAVAILABLE,
                                CUDA_ERROR_NO_DEVICE,
                                CUDA_ERROR_ECC_UNCORRECTABLE,
                                CUDA_ERROR_NVLINK_UNCORRECTABLE,
                                CUDA_ERROR_OPERATING_SYSTEM,
                                CUDA_ERROR_SYSTEM_NOT_READY,
                                CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                                CUDA_ERROR_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i] == code)
            return true;
    return false;
}

bool launcher_check(const struct launcher *launcher, CUresult code, const char *what,
                    struct failure *failure)
{
    if (driver_check(launcher->driver, code, what, failure))
        return true;
    if (!failure->outcome && !is_machines(code))
        failure->outcome = OUTCOME_LAUNCH_FAILURE;
    return false;
}

static bool wait_for_gpu(const struct launcher *launcher, struct failure *failure)
{
    return launcher_check(launcher, launcher->driver->cuCtxSynchronize(), "waiting for the GPU",
                          failure);
}

/* A fault outranks the runtime's last error, which may be only its echo. */
static bool check_errors(const struct launcher *launcher, const struct isotune_report *report,
                         struct failure *failure)
{
    int code = report->last_error;
    if (!wait_for_gpu(launcher, failure))
        return false;
    if (!code)
        return true;
    if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return err_set(&failure->err, ERR_INPUT, "arch: the code does not run on %s",
                       launcher->session->device.name);
    if (is_machines(code))
        return err_set(&failure->err, ERR_MACHINE, "the CUDA runtime fails: %s (%d)",
                       report->error_text, code);
    driver_check_config(launcher->driver,
                        code == RUNTIME_INVALID_CONFIGURATION ? CUDA_ERROR_INVALID_VALUE
                                                              : (CUresult)code,
                        "", failure);
    return failure_set(failure, failure->outcome ? failure->outcome : OUTCOME_LAUNCH_FAILURE,
                       "CUDA error %d (%s)", code, report->error_text);
}

/* The daemon has the last words that the process printed, and adds them to this. */
static void tell_cause_of_death(void)
{
    struct launcher *launcher = running;
    struct isotune_report report = {0};
    struct failure failure = {0};
    running = NULL;
    if (!launcher)
        return;
    launcher->library->add_errors(&report);
    if (!check_errors(launcher, &report, &failure) && failure.outcome)
        session_send_cause(launcher->session, failure.outcome, failure.err.msg);
}

/* Nothing here is safe in a handler in general, but this one is called from `abort`. */
static void on_abort(int number)
{
    (void)number;
    tell_cause_of_death(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    (void)fflush(stdout);  // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

bool launcher_call(struct launcher *launcher, isotune_entry *entry, void **values, const char *name,
                   struct failure *failure)
{
    struct isotune_report report = {0};
    running = launcher;
    launcher->library->call(entry, values, &report);
    running = NULL;
    launcher->took_arguments = report.took_arguments;
    if (!report.has_thrown && !report.status && !report.error)
        return true;
    bool has_cause = !check_errors(launcher, &report, failure);
    if (has_cause && !failure->outcome)
        return false;
    struct buf detail = {0};
    buf_printf(&detail, "%.200s ", name);
    if (report.has_thrown)
        buf_printf(&detail, "threw an exception: %.400s", report.exception);
    else if (report.status)
        buf_printf(&detail, "returned the status %lld", report.status);
    else
        buf_puts(&detail, "failed");
    if (has_cause)
        buf_printf(&detail, " after %s", failure->err.msg);
    else
        failure->outcome = report.has_thrown ? OUTCOME_CRASH : OUTCOME_LAUNCH_FAILURE;
    failure_set(failure, failure->outcome, "%s", detail.data);
    buf_clear(&detail);
    return false;
}

isotune_entry *launcher_find(const struct launcher *launcher, const char *name)
{
    isotune_entry *entry;
    *(void **)&entry = dlsym(launcher->handle, name);
    return entry;
}

/* The loader knows a library by its file and its path, so each copy has both for itself. */
static bool load_copy(struct launcher *launcher, const struct binary *binary, struct err *err)
{
    struct buf code = {0};
    int fd = file_read_fd(binary->fd, MAX_LIBRARY_BYTES, &code, err)
                 ? file_in_memory("launcher", code.data, code.len, err)
                 : -1;
    buf_clear(&code);
    if (fd < 0)
        return false;
    /* From there it finds the job's own libraries and data files. */
    if (chdir(launcher->session->files) != 0) {
        err_errno(err, ERR_MACHINE, "cannot enter %s", launcher->session->files);
        return false;
    }
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    launcher->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    launcher->library = launcher->handle ? dlsym(launcher->handle, "isotune_library") : NULL;
    if (!launcher->library) {
        err_set(err, ERR_INPUT, "options: cannot load the launcher: %s", dlerror());
        return false;
    }
    launcher->library->on_exit = tell_cause_of_death;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    return true;
}

static bool run_setup(struct launcher *launcher, const char *entry, const struct launch *launch,
                      const struct arguments *arguments, struct failure *failure)
{
    void **values = arguments_of_launch(arguments, launch);
    bool ok =
        launcher_call(launcher, launcher_find(launcher, entry), values, launch->setup, failure);
    free(values);
    return ok && wait_for_gpu(launcher, failure);
}

bool launcher_open(struct launcher *launcher, const struct binary *binary, const struct plan *plan,
                   const struct arguments *arguments, struct failure *failure)
{
    size_t index = plan->launch_count - 1;
    const struct launch *launch = plan->launches[index].launch;
    const char *setup = json_string(
        cJSON_GetArrayItem(json_get(binary->json, "kernels"), (int)index), "setup", NULL);
    struct hasher hasher;
    hasher_init(&hasher);
    for (size_t i = 0; i < launch->arg_count; i++)
        hasher_add(&hasher, arguments->values[launch->args[i]], arguments->bytes[launch->args[i]]);
    struct digest given = hasher_finish(&hasher);
    if (launcher->handle && (!*launcher->bound.hex || strcmp(launcher->bound.hex, given.hex) == 0))
        return true;
    launcher->took_arguments = false;
    if (!load_copy(launcher, binary, &failure->err) ||
        (setup && !run_setup(launcher, setup, launch, arguments, failure)))
        return false;
    launcher->bound = launcher->took_arguments ? given : (struct digest){0};
    return true;
}

void launcher_forget(struct launcher *launcher)
{
    launcher->handle = NULL;
}
