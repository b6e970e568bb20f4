/*
 * What a job's results rest on besides its key: the files outside its snapshot that its workers
 * read or looked for. daemon/exec/outside.h says what the names and the digests are.
 *
 * A list of dependencies is a JSON array of [name, digest]. A name that has been seen with two
 * digests is listed with both, so that the list can never be current again.
 */
#ifndef ISOTUNE_DAEMON_STORE_DEPENDENCIES_H
#define ISOTUNE_DAEMON_STORE_DEPENDENCIES_H

#include "daemon/store/db.h"

enum {
    MAX_DEPENDENCIES = 50000,
    MAX_DEPENDENCY_NAME_BYTES = 4096
};

void dependencies_append(cJSON *list, const char *name, const char *digest);
/* For a list from a client. NULL is an empty one. */
bool dependencies_are_valid(const cJSON *list);

/* `are_imported`: another machine saw them. Seeing one here takes that mark away. */
void dependencies_add(struct db *db, int64_t job, const cJSON *list, bool are_imported);
/* By name. With `mark_imported`, those that only another machine saw have a third item. */
cJSON *dependencies_of(struct db *db, int64_t job, bool mark_imported);

#endif
