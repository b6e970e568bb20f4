/* The run role of a command job: the program starts once for each request. */
#include <stdlib.h>
#include <string.h>

#include "worker/command/command.h"
#include "worker/command/result.h"

/* Cleaning a log can make it longer, and it is the end that must survive the cut. */
enum {
    LOG_TAIL_BYTES = SESSION_LOG_BYTES / 3
};

static void send_result(struct session *session, const struct command_result *result,
                        const struct buf *log)
{
    if (result->outcome == OUTCOME_OK) {
        cJSON *members = cJSON_CreateObject();
        cJSON_AddItemToArray(json_set(members, "samples_ms", cJSON_CreateArray()),
                             json_new_number(result->time_ms));
        session_send_result(session, members, NULL, 0);
        return;
    }
    const char *tail = buf_text(log) + (log->len > LOG_TAIL_BYTES ? log->len - LOG_TAIL_BYTES : 0);
    if (result->general)
        session_send_marked_failure(session, result->outcome, result->detail, tail, "general");
    else
        session_send_failure(session, result->outcome, result->detail, tail);
}

/* True if the worker may take another request. */
static bool answer(struct session *session, const cJSON *request, struct err *err)
{
    if (strcmp(json_string(request, "type", ""), "prepare") == 0) {
        cJSON *members = cJSON_CreateObject();
        json_set(members, "shared", cJSON_CreateObject());
        return session_send_result(session, members, NULL, 0);
    }
    const struct job *job = session->job;
    const char *folder = json_string(request, "folder", NULL);
    if (!folder)
        return err_set(err, ERR_MACHINE, "the request to run a command has no 'folder'");
    session_send_phase(session, PHASE_LAUNCH);
    struct child child;
    if (!command_invoke(job, &job->command, json_get(request, "config"), folder, &child, err))
        return err_prefix(err, "command");
    struct command_result result =
        command_result_of(command_program(&job->command), &child, folder);
    send_result(session, &result, &child.log);
    free(result.detail);
    child_clear(&child);
    return result.outcome == OUTCOME_OK;
}

int command_serve_runs(struct session *session)
{
    struct err err = {.code = ERR_NONE};
    bool going = session_send_ready(session);
    for (cJSON *request; going && (request = session_receive(session, NULL));) {
        going = answer(session, request, &err);
        cJSON_Delete(request);
    }
    return err.code == ERR_NONE ? 0 : session_send_error(session, &err);
}
