/*
 * Lines go through the real methods and store. Every reply must be JSON-RPC, and no request may
 * leave a store failure or an open transaction behind for the next client. No worker starts: the
 * probes below replace the daemon's, and jobs are ended while they are still queued.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "daemon/api/methods.h"
#include "daemon/store/gc.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char PROBED[] =
    "{\"devices\": [{\"name\": \"Stand-in GPU\", \"uuid\": \"GPU-0\", \"gpu\": true}],"
    " \"toolchain\": {\"compiler\": \"1\", \"driver\": \"1\"}}";

static char folder[] = "/tmp/isotune-fuzz-XXXXXX";
static uv_loop_t loop;
static struct settings settings;
static struct state state;
static struct supervisor supervisor;
static struct executor executor;
static struct tuner tuner;
static struct server server;
static struct sockaddr_un address = {.sun_family = AF_UNIX};

static void require(bool condition)
{
    if (!condition)
        abort();
}

void probes_init(struct probes *probes, struct tuner *owner)
{
    probes->tuner = owner;
}

void probes_stop(struct probes *probes)
{
    (void)probes;
}

void probes_clear(struct probes *probes)
{
    (void)probes;
}

void probes_follow(const struct probe_wait *ahead, struct probe_wait *wait)
{
    (void)ahead, (void)wait;
}

void probes_forget(struct probe_wait *wait)
{
    (void)wait;
}

void probes_ask(struct probes *probes, const struct language *language, const struct order *order,
                struct probe_wait *wait)
{
    (void)probes, (void)language, (void)order;
    struct err err;
    cJSON *answer = json_parse(PROBED, strlen(PROBED), &err);
    wait->on_done(wait->context, answer, NULL);
    cJSON_Delete(answer);
}

static void drain(void *context)
{
    (void)context;
    struct err why = {ERR_STOPPING, "the input has ended"};
    tuner_drain(&tuner, &why, 0);
}

static cJSON *reload(void *context, struct err *err)
{
    (void)context;
    err_set(err, ERR_INPUT, "there is no settings file");
    return NULL;
}

static void on_pass(void *context, double now_s)
{
    tuner_pass(context, now_s);
}

static void remove_folder(void)
{
    file_remove_tree(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct err err;
    require(mkdtemp(folder) && atexit(remove_folder) == 0 && uv_loop_init(&loop) == 0);
    setenv("ISOTUNE_LOCK_DIR", folder, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    settings_init(&settings);
    settings.max_jobs = 6;
    settings.upload_size = 32 << 10;
    require(state_init(&state, folder, 0, &err));
    db_script(state.db, "PRAGMA synchronous = OFF");
    supervisor_init(&supervisor, &loop, 30);
    executor_init(&executor, &settings, &state, &supervisor, on_pass, &tuner);
    tuner_init(&tuner, &executor, state.db, &settings);
    server_init(&server, &tuner);
    server.on_line = methods_receive;
    server.on_stop = drain;
    server.on_reload = reload;
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    require(server_listen(&server, address.sun_path, &err));
    return 0;
}

static void send_lines(struct connection *connection, const char *text, size_t size)
{
    struct err err;
    for (size_t at = 0; at < size;) {
        const char *newline = memchr(text + at, '\n', size - at);
        size_t length = newline ? (size_t)(newline - text) - at : size - at;
        char *line = xcalloc(length + 1, 1);
        memcpy(line, text + at, length);
        methods_receive(connection, line, length);
        free(line);
        require(db_check(state.db, &err));
        at += length + 1;
    }
}

static void read_replies(int fd, struct buf *replies)
{
    for (ssize_t got = -1; got != 0 || !tuner_is_idle(&tuner);) {
        uv_run(&loop, UV_RUN_NOWAIT);
        got = recv(fd, buf_reserve(replies, 1 << 16), 1 << 16, MSG_DONTWAIT);
        buf_commit(replies, got > 0 ? (size_t)got : 0);
    }
}

static void check_replies(const struct buf *replies)
{
    struct err err;
    for (const char *line = buf_text(replies); *line; line = strchr(line, '\n') + 1) {
        cJSON *reply = json_parse(line, strcspn(line, "\n"), &err);
        const cJSON *error = json_get(reply, "error");
        require(json_get(reply, "method") ||
                (json_get(reply, "id") && !error != !json_get(reply, "result")));
        require(!error || (json_integer(error, "code", 0) && *json_string(error, "message", "")));
        cJSON_Delete(reply);
    }
}

static void forget_everything(void)
{
    struct err err;
    db_script(state.db, "DELETE FROM jobs; DELETE FROM detached");
    cJSON_Delete(gc_run(&state, &(struct gc_policy){.keep_files_s = -1}));
    require(db_check(state.db, &err) && gc_size(&state) == db_bytes(state.db));
    tuner.draining.code = ERR_NONE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    while (TAILQ_EMPTY(&server.connections))
        uv_run(&loop, UV_RUN_NOWAIT);
    send_lines(TAILQ_FIRST(&server.connections), (const char *)data, size);
    drain(NULL);
    shutdown(fd, SHUT_WR);
    struct buf replies = {0};
    read_replies(fd, &replies);
    close(fd);
    check_replies(&replies);
    buf_clear(&replies);
    require(supervisor_is_idle(&supervisor) && TAILQ_EMPTY(&server.detached));
    forget_everything();
    return 0;
}
