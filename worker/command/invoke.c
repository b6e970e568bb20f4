/* Starting a job's programs for one config. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "worker/command/command.h"
#include "worker/compile/diagnostics.h"

static void export_json(const char *name, const cJSON *json)
{
    char *text = json_print(json, JSON_COMPACT);
    setenv(name, text, 1);
    free(text);
}

bool command_invoke(const struct job *job, const struct string_list *words, const cJSON *config,
                    const char *folder, struct child *child, struct err *err)
{
    *child = (struct child){0};
    if (chdir(folder) != 0)
        return err_errno(err, ERR_MACHINE, "cannot enter %s", folder);
    uint32_t *indices = config_from_json(job, config, err);
    if (!indices)
        return false;
    char **argv = plan_expand_argv(job, words, indices);
    export_json("ISOTUNE_CONFIG", config);
    export_json("ISOTUNE_PROBLEM", job->problem);
    bool ran = child_run(argv, NULL, child, err);
    plan_free_argv(argv);
    free(indices);
    return ran;
}

void command_hide_folder(char *text, const char *folder)
{
    size_t len = strlen(folder);
    char *out = text;
    for (const char *in = text; *in;) {
        if (strncmp(in, folder, len) == 0 && in[len] == '/')
            in += len + 1;
        else
            *out++ = *in++;
    }
    *out = '\0';
}

char *command_describe_failure(const char *program, const struct child *child, const char *folder)
{
    char *end = child_describe_end(child), *last = diagnostics_last_line(buf_text(&child->log));
    command_hide_folder(last, folder);
    char *text = xasprintf("%s %s%s%s", program, end, *last ? ": " : "", last);
    free(last);
    free(end);
    return text;
}
