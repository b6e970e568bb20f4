/* Any program as a candidate (docs/launchers.md). */
#ifndef ISOTUNE_COMMAND_H
#define ISOTUNE_COMMAND_H

#include "worker/child.h"
#include "worker/compile/compile.h"

/* Copies the current folder, the snapshot, to the scratch folder, and runs the job's `build` there.
 */
bool command_build(const struct compilation *compilation, struct product *product, struct err *err);
/* The run role. Returns the exit status. */
int command_serve_runs(struct session *session);

/* Runs `words` in `folder`, with placeholders filled and the config in the environment. */
bool command_invoke(const struct job *job, const struct string_list *words, const cJSON *config,
                    const char *folder, struct child *child, struct err *err);
/* The word that names the program, with its placeholders unfilled. */
const char *command_program(const struct string_list *words);
/* Whether the command's program is there to be run in `folder`. If not, ERR_INPUT. */
bool command_find(const struct job *job, const cJSON *config, const char *folder, struct err *err);
/* "PROGRAM exited with status 1: ITS LAST LINE", free of `folder`. The caller frees it. */
char *command_describe_failure(const char *program, const struct child *child, const char *folder);
/* Makes the paths under `folder` relative, in place: its name differs for every config. */
void command_hide_folder(char *text, const char *folder);

#endif
