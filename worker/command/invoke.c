/* Starting a job's programs for one config. */
#include <errno.h>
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

/*
 * A job that reaches above its folder comes as `env -C FOLDER PROGRAM ...`. That step is taken
 * here, so that failures are put down to the program.
 */
static size_t program_index(const struct string_list *words)
{
    bool moved = words->count > 3 && strcmp(words->items[0], "env") == 0 &&
                 strcmp(words->items[1], "-C") == 0 && words->items[3][0] != '-' &&
                 !strchr(words->items[3], '=');
    return moved ? 3 : 0;
}

const char *command_program(const struct string_list *words)
{
    return words->items[program_index(words)];
}

/* Enters the program's folder, and returns the words with their placeholders filled, or NULL. */
static char **prepare(const struct job *job, const struct string_list *words, const cJSON *config,
                      const char *folder, struct err *err)
{
    if (chdir(folder) != 0) {
        err_errno(err, ERR_MACHINE, "cannot enter %s", folder);
        return NULL;
    }
    uint32_t *indices = config_from_json(job, config, err);
    char **argv = indices ? plan_expand_argv(job, words, indices) : NULL;
    free(indices);
    if (argv && program_index(words) > 0 && chdir(argv[2]) != 0) {
        err_errno(err, ERR_INPUT, "cannot enter %s", argv[2]);
        plan_free_argv(argv);
        return NULL;
    }
    return argv;
}

bool command_invoke(const struct job *job, const struct string_list *words, const cJSON *config,
                    const char *folder, struct child *child, struct err *err)
{
    *child = (struct child){0};
    char **argv = prepare(job, words, config, folder, err);
    if (!argv)
        return false;
    export_json("ISOTUNE_CONFIG", config);
    export_json("ISOTUNE_PROBLEM", job->problem);
    bool ran = child_run(argv + program_index(words), NULL, child, err);
    plan_free_argv(argv);
    return ran;
}

static bool is_on_path(const char *program)
{
    struct string_list folders = {0};
    bool found = false;
    string_list_split(&folders, getenv("PATH"), ":");
    for (size_t i = 0; !found && i < folders.count; i++) {
        char *path = xasprintf("%s/%s", folders.items[i], program);
        found = access(path, X_OK) == 0;
        free(path);
    }
    string_list_clear(&folders);
    errno = ENOENT;
    return found;
}

bool command_find(const struct job *job, const cJSON *config, const char *folder, struct err *err)
{
    char **argv = prepare(job, &job->command, config, folder, err);
    if (!argv)
        return false;
    const char *program = argv[program_index(&job->command)];
    bool found = strchr(program, '/') ? access(program, X_OK) == 0 : is_on_path(program);
    if (!found)
        child_exec_error(program, errno, err);
    plan_free_argv(argv);
    return found;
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
