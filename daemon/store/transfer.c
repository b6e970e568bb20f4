#include "daemon/store/transfer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/key.h"
#include "common/job/outcome.h"
#include "daemon/store/candidates.h"
#include "daemon/store/dependencies.h"
#include "daemon/store/jobs.h"

enum {
    PAGE_RECORDS = 1000,
    /* Of the objects that go into every answer about a job. */
    MAX_MEMBERS = 1024,
    MAX_SUMMARY_BYTES = 1 << 20
};

static cJSON *add_record(cJSON *records, const char *type, const struct job_row *row)
{
    cJSON *record = cJSON_CreateObject();
    json_set_string(record, "type", type);
    json_set_string(record, "key", row->key.hex);
    cJSON_AddItemToArray(records, record);
    return record;
}

static void export_job(struct db *db, const struct job_row *row, cJSON *records)
{
    cJSON *record = add_record(records, "job", row);
    json_set(record, "about", json_copy(row->about));
    json_set(record, "verdict", json_copy(row->summary));
    json_set(record, "parts", jobs_parts(db, row->id));
    json_set(record, "spec", jobs_spec(db, row->id));
    json_set_number(record, "seconds", row->seconds);
    json_set_number(record, "updated", row->updated);
    json_set_flag(record, "exhausted", row->exhausted);
    if (!json_set(record, "dependencies", dependencies_of(db, row->id, false))->child)
        cJSON_DeleteItemFromObjectCaseSensitive(record, "dependencies");
}

/* The cursor is "JOB:CANDIDATE", the last rows sent; CANDIDATE is 0 once the job is complete. */
cJSON *transfer_export(struct db *db, uid_t owner, const char *name, const char *after)
{
    char *rest = NULL;
    int64_t last = strtoll(after, &rest, 10);
    int64_t cursor = *rest == ':' ? strtoll(rest + 1, NULL, 10) : 0;
    /* The + keeps SQLite from sorting all of the owner's jobs for every page. */
    int64_t job = db_integer(db,
                             "SELECT id FROM jobs WHERE +owner = ?1 AND (?2 IS NULL OR name = ?2)"
                             " AND id >= ?3 AND (id > ?3 OR ?4) ORDER BY id LIMIT 1",
                             "utii", owner, name, last, cursor);
    cursor = job == last ? cursor : 0;
    cJSON *page = cJSON_CreateObject(), *records = json_set(page, "records", cJSON_CreateArray());
    struct job_row row;
    jobs_load_as_stored(db, job, &row);
    if (!row.id)
        return page;
    if (!cursor)
        export_job(db, &row, records);
    cJSON *candidates = candidates_page(db, job, &cursor, PAGE_RECORDS - 1);
    while (candidates->child)
        json_set(add_record(records, "candidate", &row), "record",
                 cJSON_DetachItemViaPointer(candidates, candidates->child));
    cJSON_Delete(candidates);
    char next[48];
    snprintf(next, sizeof next, "%lld:%lld", (long long)job, (long long)cursor);
    json_set_string(page, "next", next);
    job_row_clear(&row);
    return page;
}

/* The last resort between two equally good rows: any rule will do that ignores their order. */
static bool sorts_later(const cJSON *a, const cJSON *b)
{
    char *first = json_print(a, JSON_CANONICAL), *second = json_print(b, JSON_CANONICAL);
    bool later = strcmp(first, second) > 0;
    free(first);
    free(second);
    return later;
}

static bool summary_is_better(const cJSON *summary, const cJSON *held)
{
    static const char *const IN_ORDER[] = {"tried", "decided"};
    bool ranked = json_get(summary, "decided"), held_ranked = json_get(held, "decided");
    if (ranked != held_ranked)
        return ranked;
    for (size_t i = 0; i < COUNT_OF(IN_ORDER); i++) {
        double ours = json_number(held, IN_ORDER[i], -1);
        double theirs = json_number(summary, IN_ORDER[i], -1);
        if (ours != theirs)
            return theirs > ours;
    }
    return sorts_later(summary, held);
}

static bool is_job(const cJSON *record)
{
    const cJSON *about = json_get(record, "about"), *parts = json_get(record, "parts");
    return cJSON_IsObject(parts) && !strcmp(key_of(parts).hex, json_string(record, "key", "")) &&
           json_string(about, "name", NULL) && cJSON_IsObject(json_get(about, "problem")) &&
           cJSON_IsObject(json_get(record, "verdict")) && cJSON_IsObject(json_get(record, "spec"));
}

static bool is_small(const cJSON *summary)
{
    char *text = json_print(summary, JSON_COMPACT);
    bool small = cJSON_GetArraySize(summary) <= MAX_MEMBERS && strlen(text) <= MAX_SUMMARY_BYTES;
    free(text);
    return small;
}

/* Jobs of one key may still differ in their budget, their spelling and the very GPU. */
static void merge_description(struct db *db, const struct job_row *row, const cJSON *record)
{
    const cJSON *about = json_get(record, "about"), *spec = json_get(record, "spec");
    cJSON *held = jobs_spec(db, row->id);
    if (held)
        jobs_save_description(db, row->id, sorts_later(about, row->about) ? about : row->about,
                              sorts_later(spec, held) ? spec : held);
    cJSON_Delete(held);
}

/* The importers return what is wrong with the record, or NULL. */
static const char *import_job(struct db *db, uid_t owner, const cJSON *record, int64_t *added)
{
    const cJSON *about = json_get(record, "about");
    if (!is_job(record))
        return "the job is incomplete, or does not match its key";
    if (!is_small(about) || !is_small(json_get(about, "problem")) ||
        !is_small(json_get(record, "verdict")))
        return "`about` or `verdict` is over the limit of 1024 members and 1 MiB";
    if (!dependencies_are_valid(json_get(record, "dependencies")))
        return "`dependencies` must be a list of at most 50000 pairs of a name and a digest";
    bool is_new = !jobs_by_key(db, owner, json_string(record, "key", ""));
    struct job_row row;
    jobs_load_as_stored(
        db, jobs_add(db, owner, json_get(record, "parts"), about, json_get(record, "spec")), &row);
    if (!is_new)
        merge_description(db, &row, record);
    dependencies_add(db, row.id, json_get(record, "dependencies"), true);
    const cJSON *summary = json_get(record, "verdict");
    if (row.id && (is_new || summary_is_better(summary, row.summary))) {
        cJSON_Delete(row.summary);
        row.summary = json_copy(summary);
    }
    row.seconds = fmax(row.seconds, json_number(record, "seconds", 0));
    row.updated = fmax(row.updated, json_number(record, "updated", 0));
    row.exhausted |= json_flag(record, "exhausted");
    jobs_save(db, &row);
    job_row_clear(&row);
    *added += is_new;
    return NULL;
}

/* A config that failed anywhere must not win. A time-out says less than any finished run. */
static double weight_of(const cJSON *record)
{
    if (json_get(record, "limit_s"))
        return -1 / (1 + fabs(json_number(record, "limit_s", 0)));
    if (strcmp(json_string(record, "outcome", ""), "ok") != 0)
        return 3;
    return json_get(record, "same_as") ? 1 : 2;
}

static const char *import_candidate(struct db *db, uid_t owner, const cJSON *wrapper,
                                    int64_t *added)
{
    const cJSON *record = json_get(wrapper, "record");
    enum outcome outcome;
    if (!cJSON_IsObject(json_get(record, "config")) ||
        !outcome_from_name(json_string(record, "outcome", NULL), &outcome) ||
        (outcome == OUTCOME_OK && json_number(record, "time_ms", -1) < 0))
        return "a candidate needs a config, a known outcome and, if that is ok, a time";
    int64_t job = jobs_by_key(db, owner, json_string(wrapper, "key", ""));
    if (!job)
        return "the candidate comes before its job";
    cJSON *held = candidates_get(db, job, json_get(record, "config"));
    if (!held || weight_of(record) > weight_of(held) ||
        (weight_of(record) == weight_of(held) && sorts_later(record, held)))
        candidates_put(db, job, record);
    *added += !held;
    cJSON_Delete(held);
    return NULL;
}

cJSON *transfer_import(struct db *db, uid_t owner, const cJSON *records)
{
    int64_t jobs = 0, candidates = 0;
    int index = 0;
    const cJSON *record;
    db_begin(db);
    cJSON_ArrayForEach (record, records) {
        const char *type = json_string(record, "type", ""), *flaw = "unknown type";
        if (index == PAGE_RECORDS)
            flaw = "over the limit of 1000 records in one request";
        else if (!strcmp(type, "job"))
            flaw = import_job(db, owner, record, &jobs);
        else if (!strcmp(type, "candidate"))
            flaw = import_candidate(db, owner, record, &candidates);
        if (flaw) {
            char *message = xasprintf("records[%d]: %s", index, flaw);
            db_fail(db, ERR_INPUT, message);
            free(message);
            break;
        }
        index++;
    }
    cJSON *counts = cJSON_CreateObject();
    json_set_integer(counts, "jobs", jobs);
    json_set_integer(counts, "candidates", candidates);
    return counts;
}

/* Page by page, since each job is the first of its owner after the id before it. */
static bool merge_job(struct db *to, struct db *from, uid_t owner, int64_t id, struct err *err)
{
    char *after = xasprintf("%lld:0", (long long)id - 1);
    bool ok = true;
    for (bool more = true; ok && more;) {
        cJSON *page = transfer_export(from, owner, NULL, after);
        cJSON_Delete(transfer_import(to, owner, json_get(page, "records")));
        ok = db_check(to, err);
        free(after);
        after = xstrdup(json_string(page, "next", ":0"));
        more = strcmp(strchr(after, ':'), ":0") != 0;
        cJSON_Delete(page);
    }
    free(after);
    return ok;
}

bool transfer_move(struct db *to, struct db *from, struct err *err)
{
    int64_t id;
    while ((id = db_integer(from, "SELECT min(id) FROM jobs", ""))) {
        uid_t owner = (uid_t)db_integer(from, "SELECT owner FROM jobs WHERE id = ?1", "i", id);
        if (!merge_job(to, from, owner, id, err))
            return false;
        db_run(from, "DELETE FROM jobs WHERE id = ?1", "i", id);
    }
    return db_check(from, err);
}
