/* Stored jobs, and the detached requests that a restart takes up again. */
#ifndef ISOTUNE_DAEMON_STORE_JOBS_H
#define ISOTUNE_DAEMON_STORE_JOBS_H

#include <sys/types.h>

#include "common/base/hash.h"
#include "daemon/store/db.h"

/* The calls of the store report failures through db_check. */

/* The start of the key, which is what users see. */
struct job_id {
    char text[17];
};

struct job_row {
    int64_t id; /* 0: no such job */
    struct digest key;
    cJSON *about;   /* name, job_hash, problem, device, toolchain, isolation, timing */
    cJSON *summary; /* see summary.h; the store and exports call it `verdict` */
    int64_t tried;
    double seconds, updated;
    bool exhausted;
};

/* A row for a job that stores nothing. Its id is 0. */
void job_row_init_unstored(struct job_row *row);
void job_row_clear(struct job_row *row);
struct job_id job_row_id(const struct job_row *row);
/* Takes the winner, and all that a final found with it, out of the summary. */
void job_row_drop_winner(struct job_row *row);
/* True if a final has ranked exactly the candidates that are stored now. */
bool job_row_is_settled(const struct job_row *row);

/* Members left zero match anything. */
struct job_filter {
    uid_t owner;
    const char *name, *job_hash; /* one of them is needed */
    const char *device;          /* part of the model's name */
    const cJSON *problem;
    const cJSON *constants; /* some of the problem's */
    int64_t except;
    bool with_winner;
};

int64_t jobs_by_key(struct db *db, uid_t owner, const char *key);
/*
 * A job that is tuned again because a dependency has changed is a new revision: a row of its own,
 * whose parts have the member `revision` besides. This writes the ids of up to `max` revisions, the
 * last made first, and returns how many.
 */
size_t jobs_revisions(struct db *db, uid_t owner, const cJSON *parts, int64_t *ids, size_t max);
/* Makes `parts` those of the revision `id` or, if that is 0, those of a new one. */
void jobs_set_revision(struct db *db, uid_t owner, cJSON *parts, int64_t id);
/* Fails with ERR_INPUT if more than one job's key starts so. */
int64_t jobs_by_prefix(struct db *db, uid_t owner, const char *prefix);
/* Writes the ids of up to `max` jobs, the most recently tuned first, and returns how many. */
size_t jobs_newest(struct db *db, const struct job_filter *filter, int64_t *ids, size_t max);
/* As jobs_newest, among all of the owner's jobs; `name` and `job_hash` may be NULL. */
size_t jobs_page(struct db *db, const struct job_filter *filter, int64_t skip, int64_t *ids,
                 size_t max);

/* A winner that has failed since its final is left out of the summary. */
void jobs_load(struct db *db, int64_t id, struct job_row *row);
void jobs_load_as_stored(struct db *db, int64_t id, struct job_row *row);
cJSON *jobs_parts(struct db *db, int64_t id);
/* Without the revision. */
cJSON *jobs_base_parts(struct db *db, int64_t id);
cJSON *jobs_spec(struct db *db, int64_t id);

/* Returns the id, also of a job that was there already. */
int64_t jobs_add(struct db *db, uid_t owner, const cJSON *parts, const cJSON *about,
                 const cJSON *spec);
/* Writes summary, seconds, exhausted and updated. */
void jobs_save(struct db *db, const struct job_row *row);
void jobs_save_description(struct db *db, int64_t id, const cJSON *about, const cJSON *spec);
void jobs_save_seconds(struct db *db, int64_t id, double seconds);
/*
 * Ends a sequence of reads as db_check does, then keeps gc away from the result that they gave.
 * That write may fail unreported: a full disk must not cost a build its stored answer.
 */
bool jobs_mark_used(struct db *db, int64_t id, struct err *err);
int64_t jobs_count(struct db *db);

int64_t detached_add(struct db *db, uid_t owner, const cJSON *request);
void detached_remove(struct db *db, int64_t id);
void detached_drop_force(struct db *db, int64_t id);
/* An array of {"id", "owner", "request"}. */
cJSON *detached_list(struct db *db);
bool detached_needs_file(struct db *db, uid_t owner, const char *sha256);

#endif
