#include "daemon/store/gc.h"

#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/store/blobs.h"
#include "daemon/store/jobs.h"

int64_t gc_size(struct state *state)
{
    size_t count = 0;
    struct blob *blobs = blobs_list(state->blobs, &count);
    int64_t bytes = db_bytes(state->db) + cache_bytes(state->cache);
    for (size_t i = 0; i < count; i++)
        bytes += blobs[i].bytes;
    blobs_free_list(blobs, count);
    return bytes;
}

static int64_t remove_files(struct state *state, const struct gc_policy *policy, int64_t *excess)
{
    size_t count = 0;
    struct blob *blobs = blobs_list(state->blobs, &count);
    int64_t removed = 0;
    double newest = clock_unix_s() - policy->keep_files_s;
    for (size_t i = 0; i<count && * excess> 0 && blobs[i].used <= newest; i++) {
        if (blobs[i].in_use || detached_needs_file(state->db, strrchr(blobs[i].path, '/') + 1) ||
            unlink(blobs[i].path) != 0)
            continue;
        *excess -= blobs[i].bytes;
        removed++;
    }
    blobs_free_list(blobs, count);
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
                     excess > 0 ? remove_files(state, policy, &excess) : 0);
    int64_t cached = cache_bytes(state->cache);
    json_set_integer(report, "removed_binaries", cache_trim(state->cache, cached - excess));
    excess -= cached - cache_bytes(state->cache);
    /* Results are the one thing that cannot be made again for free: files in use never oust them.
     */
    excess = excess > 0 && policy->is_running ? db_bytes(state->db) - policy->max_bytes : 0;
    json_set_integer(report, "removed_jobs",
                     excess > 0 ? remove_jobs(state->db, policy, excess) : 0);
    json_set_integer(report, "bytes_before", before);
    json_set_integer(report, "bytes", before > policy->max_bytes ? gc_size(state) : before);
    return report;
}
