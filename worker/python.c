#include "worker/python.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/job/python_setup.h"
#include "worker/child.h"

static void exec_runner(struct session *session, char *boot, struct err *err)
{
    python_setup_add(session->setup, session->job);
    char *text = json_print(session->setup, JSON_COMPACT);
    int setup = file_in_memory("setup", text, strlen(text), err);
    free(text);
    if (setup < 0)
        return;
    lseek(setup, 0, SEEK_SET);
    fcntl(setup, F_SETFD, 0);
    fcntl(session->channel.fd, F_SETFD, 0);
    char number[16];
    snprintf(number, sizeof number, "%d", setup);
    char *interpreter = session->job->interpreter;
    execvp(interpreter, (char *[]){interpreter, boot, (char *)session->role, number, NULL});
    child_exec_error(interpreter, errno, err);
    err_prefix(err, "interpreter");
    close(setup);
}

int python_exec(struct session *session)
{
    struct err err;
    char *boot = file_beside_program("../share/isotune/python/isotune/_boot.py");
    if (access(boot, R_OK) == 0)
        exec_runner(session, boot, &err);
    else
        err_errno(&err, ERR_MACHINE, "isotune's Python runner is not installed: %s", boot);
    free(boot);
    return session_send_error(session, &err);
}
