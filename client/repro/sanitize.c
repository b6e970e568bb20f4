#include "client/repro/sanitize.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "client/print.h"
#include "client/process.h"
#include "client/repro/finding.h"
#include "client/repro/folder.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/gpu_lock.h"

enum {
    MAX_LOG_BYTES = 64 << 10,
    SPARE_SECONDS = 600 /* beyond the job's own limits, which the repro watches by itself */
};

struct inquiry {
    struct subject subject;
    struct device gpu;
    char *folder, *sanitizer, *log; /* the log is the last program's */
    int status;
};

static char *find_compute_sanitizer(void)
{
    const char *home = getenv("CUDA_HOME");
    struct string_list folders = {0};
    string_list_split(&folders, getenv("PATH"), ":");
    string_list_printf(&folders, "%s/bin", home ? home : "/usr/local/cuda");
    char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *path = xasprintf("%s/compute-sanitizer", folders.items[i]);
        if (*path == '/' && access(path, X_OK) == 0)
            found = path;
        else
            free(path);
    }
    string_list_clear(&folders);
    return found;
}

static bool find_tools(struct inquiry *inquiry, struct err *err)
{
    const struct job *job = inquiry->subject.job;
    if (!job->language->has_device_code)
        return true;
    inquiry->sanitizer = find_compute_sanitizer();
    if (!inquiry->sanitizer)
        return err_set(
            err, ERR_MACHINE,
            "compute-sanitizer is not installed: it is neither on PATH nor under "
            "CUDA_HOME. It is part of the CUDA toolkit; `isotune repro` works without it");
    return subject_find_gpu(job->device.name, &inquiry->gpu) ||
           err_set(err, ERR_MACHINE, "--sanitize needs a GPU on this machine, and there is none");
}

static bool make_folder(struct inquiry *inquiry, struct err *err)
{
    inquiry->folder = file_make_temporary_folder(err);
    return inquiry->folder && folder_write(&inquiry->subject, inquiry->folder, err);
}

static bool await(struct inquiry *inquiry, pid_t pid, const char *name, struct err *err)
{
    const struct job *job = inquiry->subject.job;
    double seconds = SPARE_SECONDS + 2 * job->compile_seconds + 20 * job->run_seconds;
    double deadline = clock_monotonic_s() + seconds;
    while (!process_wait(pid, 0.1, &inquiry->status)) {
        if (!interrupt_is_pending() && clock_monotonic_s() < deadline)
            continue;
        kill(-pid, SIGKILL);
        process_wait(pid, 10, &inquiry->status);
        return err_set(err, ERR_MACHINE, "%s was stopped before it had ended", name);
    }
    return true;
}

/* Runs it in the folder, and keeps the start of its output. */
static bool run(struct inquiry *inquiry, char *const *argv, struct err *err)
{
    char *path = xasprintf("%s/output.log", inquiry->folder);
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    free(path);
    if (fd < 0)
        return err_errno(err, ERR_MACHINE, "cannot write in %s", inquiry->folder);
    struct spawn_spec spec = {argv, environ, {-1, fd, fd, -1}, true, inquiry->folder};
    pid_t pid = process_start(&spec, err);
    bool ok = pid > 0 && await(inquiry, pid, argv[0], err);
    char *bytes = xcalloc(MAX_LOG_BYTES, 1);
    ssize_t len = pread(fd, bytes, MAX_LOG_BYTES, 0);
    free(inquiry->log);
    inquiry->log = text_clean(bytes, len > 0 ? (size_t)len : 0, MAX_LOG_BYTES);
    free(bytes);
    close(fd);
    return ok;
}

static bool build(struct inquiry *inquiry, struct err *err)
{
    unsetenv("MAKEFLAGS");
    if (!run(inquiry, (char *[]){"make", "-s", "SANITIZE=1", "reference_binary=", NULL}, err))
        return false;
    if (inquiry->status == 0)
        return true;
    print_text(stderr, "%s", inquiry->log);
    return err_set(err, ERR_MACHINE, "the config does not build, so there is nothing to sanitize");
}

static bool run_on_gpu(struct inquiry *inquiry, struct err *err)
{
    struct gpu_lock lock;
    if (!gpu_lock_init(&lock, inquiry->gpu.uuid, err))
        return false;
    for (int tries = 0; !interrupt_is_pending() && !gpu_lock_try(&lock); tries++) {
        if (tries == 500)
            print_note("waiting for a turn on %s", inquiry->gpu.name);
        process_sleep(0.002);
    }
    setenv("CUDA_VISIBLE_DEVICES", inquiry->gpu.uuid, 1);
    char *argv[] = {inquiry->sanitizer, "--padding", "256",     "--print-limit", "1",
                    "--show-backtrace", "device",    "./repro", "--exact",       NULL};
    bool ok = run(inquiry, argv, err);
    gpu_lock_release(&lock);
    gpu_lock_clear(&lock);
    return ok;
}

static bool run_on_host(struct inquiry *inquiry, struct err *err)
{
    setenv("ASAN_OPTIONS", "detect_leaks=0:handle_abort=1:handle_sigill=1:print_legend=0", 1);
    return run(inquiry, (char *[]){"./repro", "--exact", NULL}, err);
}

static int report(const struct options *options, const struct inquiry *inquiry)
{
    const struct subject *subject = &inquiry->subject;
    cJSON *json = finding_from_log(inquiry->log, &subject->results.loaded->snapshot);
    const char *error = json_string(json, "fault", NULL);
    struct buf text = {0};
    json_set_string(json, "name", subject->job->name);
    json_set(json, "config", json_copy(subject->config_json));
    json_set_flag(json, "clean", inquiry->status == 0 && !error);
    json_set_string(json, "log", inquiry->log);
    format_config(&text, subject->config_json);
    if (json_flag(json, "clean"))
        buf_puts(&text, ": the sanitizer found nothing\n");
    else if (json_get(json, "line"))
        buf_printf(&text, ": %s\n%s:%lld: %s\n", error ? error : "a fault",
                   json_string(json, "file", ""), (long long)json_integer(json, "line", 0),
                   json_string(json, "source_line", ""));
    else
        buf_printf(&text, ": no source line was named\n%s", inquiry->log);
    int status = print_result(options, json, &text);
    cJSON_Delete(json);
    return status;
}

int sanitize_config(const struct options *options)
{
    struct inquiry inquiry = {0};
    struct err err;
    bool ok = subject_find(options, &inquiry.subject, &err) && find_tools(&inquiry, &err);
    interrupt_hold();
    ok = ok && make_folder(&inquiry, &err) && build(&inquiry, &err) &&
         (inquiry.sanitizer ? run_on_gpu(&inquiry, &err) : run_on_host(&inquiry, &err));
    if (inquiry.folder)
        file_remove_tree(inquiry.folder);
    interrupt_release();
    int status = ok ? report(options, &inquiry) : print_error(options, &err, NULL);
    subject_clear(&inquiry.subject);
    free(inquiry.folder);
    free(inquiry.sanitizer);
    free(inquiry.log);
    return status;
}
