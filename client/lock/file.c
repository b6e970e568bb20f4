/* Reading, writing and updating lock files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lock/lock.h"
#include "client/lock/order.h"
#include "client/output/write.h"
#include "common/base/file.h"
#include "common/base/mem.h"

enum {
    LOCK_VERSION = 1,
    LOCK_MAX_BYTES = 128 << 20
};

static const char *find_flaw(const cJSON *entry)
{
    if (!json_string(entry, "name", NULL))
        return "name";
    if (!cJSON_IsObject(json_get(entry, "problem")))
        return "problem";
    if (!digest_is_valid(json_string(entry, "job_hash", "")))
        return "job_hash";
    if (!cJSON_IsObject(json_get(entry, "config")))
        return "config";
    if (json_number(entry, "time_ms", -1) < 0)
        return "time_ms";
    return json_string(json_get(entry, "device"), "name", NULL) ? NULL : "device.name";
}

static bool check_document(const cJSON *document, struct err *err)
{
    const cJSON *entries = json_get(document, "entries"), *entry;
    int64_t version = json_integer(document, "version", 0);
    bool named = strcmp(json_string(document, "format", ""), LOAD_LOCK_FORMAT) == 0;
    if (named && version > LOCK_VERSION)
        return err_set(err, ERR_INPUT, "it has version %lld, and this isotune reads up to %d",
                       (long long)version, LOCK_VERSION);
    if (!named || version < 1 || !cJSON_IsArray(entries))
        return err_set(err, ERR_INPUT, "it is not an isotune lock file");
    size_t index = 0;
    cJSON_ArrayForEach (entry, entries) {
        if (find_flaw(entry))
            return err_set(err, ERR_INPUT, "entries[%zu].%s is missing or wrong", index,
                           find_flaw(entry));
        index++;
    }
    return true;
}

cJSON *lock_parse(const char *text, size_t len, struct err *err)
{
    if (len == 0)
        return cJSON_CreateArray();
    cJSON *document = json_parse_large_file_text(text, len, err), *entries = NULL;
    if (document && check_document(document, err))
        entries = cJSON_DetachItemFromObjectCaseSensitive(document, "entries");
    cJSON_Delete(document);
    return entries;
}

static void write_entry(struct buf *out, const cJSON *entry)
{
    static const char *const members[] = {"name",     "problem",     "config",
                                          "time_ms",  "best_config", "best_time_ms",
                                          "job_hash", "method",      "device"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (!json_get(entry, members[i]))
            continue;
        buf_printf(out, "%s\n      \"%s\": ", i ? "," : "    {", members[i]);
        json_write(out, json_get(entry, members[i]), JSON_CANONICAL);
    }
    buf_puts(out, "\n    }");
}

static bool has_same_winner(const cJSON *a, const cJSON *b)
{
    return json_equal(json_get(a, "job_hash"), json_get(b, "job_hash")) &&
           json_integer(a, "method", 1) == json_integer(b, "method", 1) &&
           json_equal(json_get(a, "config"), json_get(b, "config")) &&
           json_equal(json_get(a, "best_config"), json_get(b, "best_config"));
}

/* Of entries for one job, problem and device, the last counts, unless it says nothing new. */
void lock_write(struct buf *out, const cJSON *entries)
{
    size_t count, written = 0;
    struct keyed *sorted = lock_sort(entries, &count);
    const cJSON *kept = NULL;
    buf_printf(out, "{\n  \"format\": \"%s\",\n  \"version\": %d,\n  \"entries\": [",
               LOAD_LOCK_FORMAT, LOCK_VERSION);
    for (size_t i = 0; i < count; i++) {
        if (!kept || !has_same_winner(kept, sorted[i].entry))
            kept = sorted[i].entry;
        if (i + 1 == count || strcmp(sorted[i].key, sorted[i + 1].key) != 0) {
            buf_puts(out, written++ ? ",\n" : "\n");
            write_entry(out, kept);
            kept = NULL;
        }
        free(sorted[i].key);
    }
    buf_puts(out, "\n  ]\n}\n");
    free(sorted);
}

static cJSON *parse_file(const char *path, const struct buf *text, struct err *err)
{
    cJSON *entries = lock_parse(buf_text(text), text->len, err);
    if (!entries)
        err_prefix(err, "%s", path);
    return entries;
}

cJSON *lock_read(const char *path, struct err *err)
{
    struct buf text = {0};
    bool absent = access(path, F_OK) != 0 && errno == ENOENT;
    cJSON *entries =
        absent || file_read(path, LOCK_MAX_BYTES, &text, err) ? parse_file(path, &text, err) : NULL;
    buf_clear(&text);
    return entries;
}

static void set_time(cJSON *entry, const char *key, const cJSON *from)
{
    char *rounded = xasprintf("%.4g", json_number(from, key, -1));
    json_set_number(entry, key, strtod(rounded, NULL));
    free(rounded);
}

static cJSON *entry_from_answer(const cJSON *answer)
{
    static const char *const of_one_card[] = {"uuid", "pci", "exclusive", "mps"};
    const cJSON *best = json_get(answer, "best");
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "name", json_string(answer, "name", NULL));
    json_set(entry, "problem", json_copy(json_get(answer, "problem")));
    json_set_string(entry, "job_hash", json_string(answer, "job_hash", NULL));
    json_set(entry, "method", json_copy(json_get(answer, "method")));
    json_set(entry, "config", json_copy(json_get(best, "config")));
    set_time(entry, "time_ms", best);
    const cJSON *own = json_get(answer, "best_config");
    if (own && !json_equal(own, json_get(best, "config"))) {
        json_set(entry, "best_config", json_copy(own));
        set_time(entry, "best_time_ms", answer);
    }
    cJSON *device = json_set(entry, "device", json_copy(json_get(answer, "device")));
    for (size_t i = 0; i < COUNT_OF(of_one_card); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(device, of_one_card[i]);
    return entry;
}

/* Leaves `text` empty if the file already says all that the answers do. */
static bool merge(const char *path, const cJSON *answers, struct buf *text, struct err *err)
{
    cJSON *entries = lock_read(path, err);
    if (!entries)
        return false;
    struct buf before = {0};
    const cJSON *answer;
    const char *flaw = NULL;
    buf_clear(text);
    lock_write(&before, entries);
    cJSON_ArrayForEach (answer, answers) {
        cJSON *entry = entry_from_answer(answer);
        flaw = flaw ? flaw : find_flaw(entry);
        cJSON_AddItemToArray(entries, entry);
    }
    if (!flaw)
        lock_write(text, entries);
    if (strcmp(buf_text(text), buf_text(&before)) == 0)
        buf_clear(text);
    buf_clear(&before);
    cJSON_Delete(entries);
    if (text->len > LOCK_MAX_BYTES)
        return err_set(err, ERR_INPUT,
                       "%s would be larger than the limit of %d MiB; the results are stored, so "
                       "name another lock file for this job",
                       path, LOCK_MAX_BYTES >> 20);
    return !flaw || err_set(err, ERR_MACHINE, "the daemon's answer has no %s to lock", flaw);
}

/*
 * Takes an flock on the lock file itself, which works on NFS too. An update replaces the file, so
 * this tries again if the path names another file once the flock is held.
 */
static int take_turn(const char *path, struct err *err)
{
    for (;;) {
        struct stat held, named;
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0 || flock(fd, LOCK_EX) != 0 || fstat(fd, &held) != 0) {
            int cause = errno;
            if (fd >= 0)
                close(fd);
            if (cause == ESTALE)
                continue;
            err_set(err, ERR_MACHINE, "cannot update %s: %s", path, strerror(cause));
            return -1;
        }
        if (stat(path, &named) == 0 && named.st_ino == held.st_ino)
            return fd;
        close(fd);
    }
}

bool lock_update(const char *path, const cJSON *answers, struct err *err)
{
    struct buf text = {0};
    /* The first look needs no right to write: a checkout may be read-only. */
    bool ok = merge(path, answers, &text, err);
    if (ok && text.len > 0) {
        int turn = file_make_parents(path, 0777, err) ? take_turn(path, err) : -1;
        ok = turn >= 0 && merge(path, answers, &text, err) &&
             (text.len == 0 || output_write(path, &text, err));
        if (turn >= 0)
            close(turn);
    }
    buf_clear(&text);
    return ok;
}
