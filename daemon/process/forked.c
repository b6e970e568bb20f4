#include "daemon/process/forked.h"

#include <string.h>

#include "daemon/process/supervisor.h"

static cJSON *message_about(const struct process *child, const char *type)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "type", type);
    json_set_integer(message, "id", child->id);
    return message;
}

bool forked_start(struct process *child, const struct process_options *options, int stream,
                  int output, struct err *err)
{
    if (options->server->exited || options->server->end.killed)
        return err_set(err, ERR_MACHINE, "the interpreter that forks the workers has gone");
    child->server = options->server;
    cJSON *message = message_about(child, "fork");
    json_set_string(message, "role", options->role);
    json_set_string(message, "visible", options->visible);
    process_send(child->server, message, (int[]){stream, output}, 2);
    cJSON_Delete(message);
    return true;
}

void forked_kill(struct process *child)
{
    cJSON *message = message_about(child, "kill");
    process_send(child->server, message, NULL, 0);
    cJSON_Delete(message);
}

static void lose(struct process *child, const char *why)
{
    if (!child->end.killed)
        err_set(&child->end.error, ERR_MACHINE, "%s", why);
    process_exited(child, 0, 0);
}

bool forked_take_message(struct process *server, const cJSON *message)
{
    const char *type = json_string(message, "type", "");
    bool forked = !strcmp(type, "forked");
    if (strcmp(server->role, "serve") != 0 || (!forked && strcmp(type, "exited") != 0))
        return false;
    struct process *child;
    TAILQ_FOREACH (child, &server->supervisor->processes, link)
        if (child->server == server && child->id == json_integer(message, "id", -1))
            break;
    int64_t pid = json_integer(message, "pid", -1);
    if (!child) {
        process_reject(server, "it names an unknown child");
    } else if (!forked) {
        process_exited(child, (int)json_integer(message, "status", 0),
                       (int)json_integer(message, "signal", 0));
    } else if (pid <= 1 || pid > INT32_MAX || child->pid) {
        lose(child, "the interpreter could not fork");
    } else {
        child->pid = (pid_t)pid;
        supervisor_guard(server->supervisor, child);
    }
    return true;
}

void forked_orphan_children(struct process *server)
{
    struct process *child;
    TAILQ_FOREACH (child, &server->supervisor->processes, link) {
        if (child->server != server)
            continue;
        /* They die with their parent, and the supervisor reaps them as strays. */
        lose(child, "the interpreter that forked it has gone");
        child->server = NULL;
    }
}
