#include "worker/session.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "common/job/workload.h"

enum {
    MAX_REQUEST_BYTES = 64 << 20,
    MAX_DETAIL_BYTES = 1024
};
static const double PHASE_REPEAT_S = 0.1;

/* Takes no byte past the newline: what follows may be for a program that replaces this one. */
static bool read_one_line(int fd, struct buf *line, struct err *err)
{
    char chunk[16384];
    while (line->len < MAX_REQUEST_BYTES) {
        ssize_t got = recv(fd, chunk, sizeof chunk, MSG_PEEK);
        if (got > 0) {
            const char *newline = memchr(chunk, '\n', got);
            got = recv(fd, chunk, newline ? newline - chunk + 1 : got, 0);
        }
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return err_errno(err, ERR_MACHINE, "cannot read descriptor %d", fd);
        if (got == 0)
            return err_set(err, ERR_MACHINE, "the stream ended early");
        buf_add(line, chunk, got);
        if (chunk[got - 1] == '\n')
            return true;
    }
    return err_set(err, ERR_MACHINE, "longer than %d bytes", MAX_REQUEST_BYTES);
}

static bool read_language(struct session *session, struct err *err)
{
    const char *name = json_string(session->setup, "language", "");
    session->language = language_find(name);
    return session->language || err_set(err, ERR_MACHINE, "unknown language '%s'", name);
}

bool session_open(struct session *session, int fd, struct err *err)
{
    *session = (struct session){.channel = {.fd = fd, .max_bytes = MAX_REQUEST_BYTES}};
    struct buf line = {0};
    if (read_one_line(fd, &line, err))
        session->setup = json_parse(line.data, line.len, err);
    buf_clear(&line);
    if (!session->setup || !read_language(session, err)) {
        err->code = ERR_MACHINE;
        return err_prefix(err, "the worker's setup");
    }
    session->files = json_string(session->setup, "files", NULL);
    session->scratch = json_string(session->setup, "scratch", NULL);
    session->state = json_string(session->setup, "state", NULL);
    device_from_json(json_get(session->setup, "device"), &session->device);
    const cJSON *job = json_get(session->setup, "job");
    if (!cJSON_IsObject(job))
        return true;
    session->job = session->own_job = job_parse(job, &session->device, err);
    return session->job != NULL;
}

/* The daemon has read every one of them, so this cannot fail. */
static const struct job *find_member(struct session *session, const cJSON *request)
{
    uint64_t index = (uint64_t)json_integer(request, "member", -1);
    struct err ignored;
    if (!session->own_job || index >= WORKLOAD_MAX_ENTRIES)
        return session->own_job;
    if (!session->members)
        session->members = xcalloc(WORKLOAD_MAX_ENTRIES, sizeof(struct job *));
    if (!session->members[index]) {
        cJSON *json = json_copy(session->own_job->json);
        json_set(json, "problem", json_copy(json_get(request, "member_problem")));
        session->members[index] = job_parse(json, &session->device, &ignored);
        cJSON_Delete(json);
    }
    return session->members[index];
}

cJSON *session_receive(struct session *session, struct fd_list *fds)
{
    cJSON *message = NULL;
    struct err err;
    enum channel_status status = channel_receive(&session->channel, &message, fds, &err);
    if (status == CHANNEL_BROKEN) {
        err.code = ERR_MACHINE;
        session_send_error(session, &err);
    }
    if (status != CHANNEL_MESSAGE)
        return NULL;
    const struct job *own = find_member(session, message);
    uint64_t index = (uint64_t)json_integer(message, "validation", -1);
    session->job = own && index < own->validation_count ? own->validations[index] : own;
    return message;
}

struct plan *session_plan(const struct session *session, const cJSON *request, struct err *err)
{
    if (!session->job) {
        err_set(err, ERR_MACHINE, "the worker's setup holds no job");
        return NULL;
    }
    if (strcmp(json_string(request, "unit", ""), "reference") == 0)
        return plan_new_reference(session->job, err);
    uint32_t *config = config_from_json(session->job, json_get(request, "config"), err);
    struct plan *plan = config ? plan_new(session->job, config, err) : NULL;
    free(config);
    return plan;
}

bool session_send(struct session *session, const char *type, cJSON *message, const int *fds,
                  size_t count)
{
    struct err err;
    json_set_string(message, "type", type);
    bool sent = channel_send(&session->channel, message, fds, count, &err);
    cJSON_Delete(message);
    return sent;
}

bool session_send_ready(struct session *session)
{
    return session_send(session, "ready", cJSON_CreateObject(), NULL, 0);
}

bool session_send_phase(struct session *session, enum phase phase)
{
    static const char *const names[] = {[PHASE_WORK] = "work",
                                        [PHASE_LAUNCH] = "launch",
                                        [PHASE_COMPILE] = "compile",
                                        [PHASE_NARROW] = "narrow"};
    double now_s = clock_monotonic_s();
    if (phase == session->phase && now_s - session->phase_sent_s < PHASE_REPEAT_S)
        return true;
    session->phase = phase;
    session->phase_sent_s = now_s;
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "phase", names[phase]);
    return session_send(session, "phase", message, NULL, 0);
}

static bool send_outcome(struct session *session, enum outcome outcome, cJSON *members,
                         const int *fds, size_t count)
{
    session->phase = PHASE_WORK;
    json_set_string(members, "outcome", outcome_name(outcome));
    return session_send(session, "result", members, fds, count);
}

bool session_send_result(struct session *session, cJSON *members, const int *fds, size_t count)
{
    return send_outcome(session, OUTCOME_OK, members ? members : cJSON_CreateObject(), fds, count);
}

static void set_clean_text(cJSON *object, const char *key, const char *text, size_t max_bytes)
{
    if (!text || !*text)
        return;
    char *clean = text_clean(text, strlen(text), max_bytes);
    json_set_string(object, key, clean);
    free(clean);
}

bool session_send_marked_failure(struct session *session, enum outcome outcome, const char *detail,
                                 const char *log, const char *mark)
{
    cJSON *members = cJSON_CreateObject();
    set_clean_text(members, "detail", detail, MAX_DETAIL_BYTES);
    set_clean_text(members, "log", log, SESSION_LOG_BYTES);
    if (mark)
        json_set_flag(members, mark, true);
    return send_outcome(session, outcome, members, NULL, 0);
}

bool session_send_failure(struct session *session, enum outcome outcome, const char *detail,
                          const char *log)
{
    return session_send_marked_failure(session, outcome, detail, log, NULL);
}

bool session_send_cause(struct session *session, enum outcome outcome, const char *detail)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "outcome", outcome_name(outcome));
    set_clean_text(message, "detail", detail, MAX_DETAIL_BYTES);
    return session_send(session, "cause", message, NULL, 0);
}

int session_send_error(struct session *session, const struct err *err)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "kind", err->code == ERR_INPUT ? "job" : "machine");
    set_clean_text(message, "message", err->msg, sizeof err->msg);
    if (!session_send(session, "error", message, NULL, 0))
        fprintf(stderr, "isotune-worker: %s\n", err->msg);
    return 1;
}
