/*
 * What lies outside a job's snapshot, as it is now. A dependency (daemon/store/dependencies.h) has
 * one of these names:
 *
 *   /usr/include/math.h   that file
 *   $PATH/cc              the first such file along PATH, or along a list of folders from the probe
 *   $CC                   the value that the job's workers get
 *
 * Its digest is empty if there is no such thing. So is that of a file which the job's owner has no
 * right to read, or a hit would tell them that they had guessed its content.
 */
#ifndef ISOTUNE_DAEMON_EXEC_OUTSIDE_H
#define ISOTUNE_DAEMON_EXEC_OUTSIDE_H

#include "daemon/exec/machine.h"

/*
 * Appends `name` with its digest to a list of dependencies, unless it lies in the state folder. A
 * process that began at the Unix time `since_s` has read it: if it has changed since, there is no
 * telling what that saw, and the digest is one that matches nothing.
 */
void outside_note(const struct executor *executor, const struct order *order, const char *name,
                  double since_s, cJSON *list);
/* Appends the variables and programs that decide which compiler a worker would run now. */
void outside_note_compiler(const struct executor *executor, const struct order *order, cJSON *list);
/*
 * NULL if the list is current. Otherwise one line such as "/opt/tile.h changed; /opt/a.h is new",
 * which the caller frees. An imported dependency that this machine lacks is passed over.
 */
char *outside_changes(const struct executor *executor, const struct order *order,
                      const cJSON *list);

#endif
