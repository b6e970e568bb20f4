#include "daemon/store/gc.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "daemon/store/jobs.h"

int64_t gc_size(struct state *state)
{
    return db_bytes(state->db) + cache_bytes(state->cache) + blobs_bytes(state->blobs);
}

int64_t gc_remove_files(struct state *state, const uid_t *owner, double used_before,
                        int64_t *excess)
{
    if (*excess <= 0)
        return 0;
    size_t count = 0;
    struct blob *list = blobs_list(state->blobs, owner, &count);
    int64_t removed = 0;
    for (const struct blob *blob = list; blob<list + count && * excess> 0; blob++) {
        if (blob->in_use || blob->used > used_before ||
            detached_needs_file(state->db, blob->owner, blob->sha256.hex) ||
            !blobs_remove(state->blobs, blob))
            continue;
        *excess -= blob->bytes;
        removed++;
    }
    free(list);
    return removed;
}

static int64_t remove_jobs(struct db *db, const struct gc_policy *policy, int64_t excess)
{
    int64_t removed = 0, target = db_bytes(db) - excess;
    cJSON *jobs =
        db_json_rows(db, "SELECT json_object('id', id) FROM jobs ORDER BY max(used, updated)", "");
    for (const cJSON *job = jobs->child; job && db_bytes(db) > target; job = job->next) {
        int64_t id = json_integer(job, "id", 0);
        if (!policy->is_running(policy->context, id))
            removed += db_run(db, "DELETE FROM jobs WHERE id = ?", "i", id);
    }
    cJSON_Delete(jobs);
    db_script(db, "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)");
    return removed;
}

cJSON *gc_run(struct state *state, const struct gc_policy *policy)
{
    int64_t before = gc_size(state), excess = before - policy->max_bytes;
    cJSON *report = cJSON_CreateObject();
    json_set_integer(report, "removed_files",
                     gc_remove_files(state, NULL, clock_unix_s() - policy->keep_files_s, &excess));
    int64_t cached = cache_bytes(state->cache);
    json_set_integer(report, "removed_binaries", cache_trim(state->cache, cached - excess));
    excess -= cached - cache_bytes(state->cache);
    /* Only results cannot be made again for free, so files in use never oust them. */
    excess = excess > 0 && policy->is_running ? db_bytes(state->db) - policy->max_bytes : 0;
    json_set_integer(report, "removed_jobs",
                     excess > 0 ? remove_jobs(state->db, policy, excess) : 0);
    json_set_integer(report, "bytes_before", before);
    json_set_integer(report, "bytes", gc_size(state));
    return report;
}
