/* Export and import. Importing the same records again, or in another order, gives the same store.
 */
#ifndef ISOTUNE_DAEMON_STORE_TRANSFER_H
#define ISOTUNE_DAEMON_STORE_TRANSFER_H

#include <sys/types.h>

#include "daemon/store/db.h"

/* One page, as the `export` method answers. `name` may be NULL; `after` is "" at the start. */
cJSON *transfer_export(struct db *db, uid_t owner, const char *name, const char *after);
/* All of the records or, with ERR_INPUT from db_check, none. Returns the counts of new ones. */
cJSON *transfer_import(struct db *db, uid_t owner, const cJSON *records);
/* Imports each job of `from` and then deletes it there, so a move that is cut short can go on. */
bool transfer_move(struct db *to, struct db *from, struct err *err);

#endif
