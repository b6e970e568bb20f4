#include "client/local/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/environment.h"
#include "client/interrupt.h"
#include "client/process.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"

enum {
    MAX_LINE_BYTES = 1 << 20,
    MAX_CODE_BYTES = 1 << 30,
    OUTPUT_TAIL_BYTES = 600
};

struct worker {
    char *root, *files, *scratch, *build;
    struct channel channel;
    int output;
    pid_t pid;
};

static bool make_folders(struct worker *worker, const struct snapshot *snapshot, struct err *err)
{
    const char *root = worker->root = file_make_temporary_folder(err);
    if (!root)
        return false;
    worker->files = xasprintf("%s/files", root);
    worker->scratch = xasprintf("%s/scratch", root);
    worker->build = xasprintf("%s/build", worker->scratch);
    return file_make_folders(worker->files, 0700, err) &&
           file_make_folders(worker->build, 0700, err) &&
           (!snapshot || snapshot_write(snapshot, worker->files, err));
}

static bool is_passed(const char *entry)
{
    static const char *const always[] = {
        "PATH=", "LD_LIBRARY_PATH=", "CUDA_HOME=", "CC=", "ISOTUNE_"};
    for (size_t i = 0; i < COUNT_OF(always); i++) {
        if (strncmp(entry, always[i], strlen(always[i])) == 0)
            return true;
    }
    return false;
}

static struct string_list make_environment(const struct worker *worker,
                                           const struct worker_task *task)
{
    cJSON *variables = task->language->takes_environment ? environment_for_programs(task->language)
                                                         : cJSON_CreateObject();
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (is_passed(*entry) && !json_get(variables, name))
            json_set_string(variables, name, getenv(name));
        free(name);
    }
    json_set_all(variables, task->job ? task->job->environment : NULL);
    json_set_string(variables, "HOME", worker->scratch);
    json_set_string(variables, "TMPDIR", worker->scratch);
    if (strcmp(task->role, "probe") != 0)
        json_set_string(variables, "CUDA_VISIBLE_DEVICES", "");
    struct string_list entries = {0};
    const cJSON *variable;
    cJSON_ArrayForEach (variable, variables)
        string_list_printf(&entries, "%s=%s", variable->string, variable->valuestring);
    cJSON_Delete(variables);
    return entries;
}

static bool start(struct worker *worker, const struct worker_task *task, struct err *err)
{
    int ends[2];
    worker->output = memfd_create("output", MFD_CLOEXEC);
    if (worker->output < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_errno(err, ERR_MACHINE, "cannot start a worker");
    worker->channel = (struct channel){.fd = ends[0], .max_bytes = MAX_LINE_BYTES};
    char *argv[] = {file_beside_program("isotune-worker"), xstrdup(task->role), NULL};
    struct string_list environment = make_environment(worker, task);
    struct spawn_spec spec = {argv,
                              environment.items,
                              {-1, worker->output, worker->output, ends[1]},
                              true,
                              worker->scratch};
    worker->pid = process_start(&spec, err);
    close(ends[1]);
    string_list_clear(&environment);
    free(argv[0]);
    free(argv[1]);
    return worker->pid > 0 && (fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 ||
                               err_errno(err, ERR_MACHINE, "cannot start a worker"));
}

static bool send_task(struct worker *worker, const struct worker_task *task, struct err *err)
{
    cJSON *setup = cJSON_CreateObject();
    json_set_string(setup, "type", "setup");
    json_set_string(setup, "language", task->language->name);
    if (task->job) {
        json_set(setup, "job", json_copy(task->job->json));
        json_set(setup, "device", device_to_json(&task->job->device));
    }
    json_set_string(setup, "files", worker->files);
    json_set_string(setup, "scratch", worker->scratch);
    json_set_string(setup, "state", worker->root);
    if (task->request)
        json_set_string(task->request, "folder", worker->build);
    bool sent = channel_send(&worker->channel, setup, NULL, 0, err) &&
                (!task->request || channel_send(&worker->channel, task->request, NULL, 0, err));
    cJSON_Delete(setup);
    return sent;
}

/* The group is killed before its leader is reaped, while its number cannot belong to another. */
static int end_process(struct worker *worker)
{
    int status = 0;
    if (worker->pid > 0) {
        kill(-worker->pid, SIGKILL);
        process_wait(worker->pid, 5, &status);
    }
    worker->pid = 0;
    return status;
}

static void report_death(struct worker *worker, struct err *err)
{
    char tail[OUTPUT_TAIL_BYTES];
    int status = end_process(worker);
    off_t size = lseek(worker->output, 0, SEEK_END);
    ssize_t length = pread(worker->output, tail, sizeof tail,
                           size > OUTPUT_TAIL_BYTES ? size - OUTPUT_TAIL_BYTES : 0);
    struct err ending;
    process_report_end("isotune-worker", status, &ending);
    err_set(err, ERR_MACHINE, "%s%s%.*s", ending.msg, length > 0 ? ": " : "",
            length > 0 ? (int)length : 0, tail);
}

static cJSON *receive(struct worker *worker, double seconds, struct fd_list *fds, struct err *err)
{
    struct channel *channel = &worker->channel;
    double deadline = clock_monotonic_s() + seconds;
    while (!interrupt_is_pending() && clock_monotonic_s() < deadline) {
        cJSON *message;
        channel_flush(channel, err); /* a failure shows as the end of the input */
        enum channel_status status = channel_receive(channel, &message, fds, err);
        if (status == CHANNEL_MESSAGE && strcmp(json_string(message, "type", ""), "phase") != 0)
            return message;
        cJSON_Delete(message);
        if (status == CHANNEL_CLOSED || status == CHANNEL_BROKEN) {
            report_death(worker, err);
            return NULL;
        }
        struct pollfd watched = {channel->fd, POLLIN | (channel->out.len ? POLLOUT : 0), 0};
        if (status == CHANNEL_AGAIN)
            poll(&watched, 1, 100);
    }
    err_set(err, ERR_NO_CONFIG, "it took more than %g s", seconds);
    return NULL;
}

static bool read_answer(const cJSON *answer, const struct fd_list *fds, struct buf *attached,
                        struct err *err)
{
    if (strcmp(json_string(answer, "type", ""), "error") == 0)
        return err_set(
            err, strcmp(json_string(answer, "kind", ""), "job") == 0 ? ERR_INPUT : ERR_MACHINE,
            "%s", json_string(answer, "message", "the worker failed"));
    return !attached || fds->count == 0 || file_read_fd(fds->fds[0], MAX_CODE_BYTES, attached, err);
}

static void worker_clear(struct worker *worker)
{
    end_process(worker);
    channel_clear(&worker->channel);
    if (worker->output >= 0)
        close(worker->output);
    if (worker->root)
        file_remove_tree(worker->root);
    free(worker->root);
    free(worker->files);
    free(worker->scratch);
    free(worker->build);
}

cJSON *worker_ask(const struct worker_task *task, struct buf *attached, struct err *err)
{
    struct worker worker = {.channel.fd = -1, .output = -1};
    struct fd_list fds = {0};
    cJSON *answer = NULL;
    interrupt_hold();
    if (make_folders(&worker, task->snapshot, err) && start(&worker, task, err)) {
        if (send_task(&worker, task, err))
            answer = receive(&worker, task->seconds, &fds, err);
        else
            report_death(&worker, err);
    }
    if (answer && !read_answer(answer, &fds, attached, err)) {
        cJSON_Delete(answer);
        answer = NULL;
    }
    fd_list_clear(&fds);
    worker_clear(&worker);
    interrupt_release();
    return answer;
}

static cJSON *compile_unit(const struct loaded_job *loaded, const struct job *job, const char *unit,
                           const cJSON *config, struct buf *code, struct err *err)
{
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "type", "compile");
    json_set_string(request, "unit", unit);
    json_set(request, "config", json_copy(config));
    json_set_flag(request, "find_program", true);
    struct worker_task task = {"compile",         job->language, job,
                               &loaded->snapshot, request,       job->compile_seconds};
    cJSON *result = worker_ask(&task, code, err);
    cJSON_Delete(request);
    if (!result && err->code == ERR_INPUT)
        load_locate_error(loaded, err);
    if (!result && err->code == ERR_NO_CONFIG) {
        result = cJSON_CreateObject();
        json_set_string(result, "outcome", "compile_timeout");
        json_set_string(result, "detail", err->msg);
    }
    return result;
}

cJSON *worker_compile(const struct loaded_job *loaded, const struct job *job, const cJSON *config,
                      struct buf *code, struct err *err)
{
    return compile_unit(loaded, job, config ? "candidate" : "reference", config, code, err);
}

cJSON *worker_compile_checker(const struct loaded_job *loaded, const cJSON *config, struct err *err)
{
    return compile_unit(loaded, loaded->job, "checker", config, NULL, err);
}
