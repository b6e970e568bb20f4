/*
 * The file is the digest of the rest, and then records. A record is a key, the digest of the
 * source, its names with a line end after each, and a zero byte.
 */
#include "client/load/scan_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/paths.h"

enum {
    DIGITS = sizeof(struct digest) - 1,
    NAMES_OFFSET = 2 * DIGITS,
    SMALL_JOB_BYTES = 64 << 10, /* scanned in about the time that the cache takes to load */
    KEPT_BYTES = 1 << 20,       /* past this, records that the run has not used are dropped */
    MAX_BYTES = 64 << 20,
    /* File times are coarse: a file younger than this could change again and keep its stamp. */
    SETTLED_S = 2
};

/* The time of the last change is among the facts, because no program can set that back. */
static struct digest stamp_of(const struct stat *about, int manner, const struct digest *program)
{
    int64_t facts[] = {(int64_t)about->st_dev, (int64_t)about->st_ino,
                       about->st_size,         about->st_mtim.tv_sec,
                       about->st_mtim.tv_nsec, about->st_ctim.tv_sec,
                       about->st_ctim.tv_nsec, manner};
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_add(&hasher, facts, sizeof facts);
    hasher_field(&hasher, program->hex);
    return hasher_finish(&hasher);
}

static int compare_records(const void *a, const void *b)
{
    return memcmp(*(const char *const *)a, *(const char *const *)b, DIGITS);
}

void scan_cache_parse(struct scan_cache *cache)
{
    const char *text = buf_text(&cache->earlier), *end = text + cache->earlier.len;
    if (cache->earlier.len < DIGITS ||
        memcmp(text, digest_of(text + DIGITS, cache->earlier.len - DIGITS).hex, DIGITS) != 0)
        return;
    size_t most = cache->earlier.len / NAMES_OFFSET + 1;
    cache->records = xcalloc(most, sizeof *cache->records);
    cache->is_used = xcalloc(most, sizeof *cache->is_used);
    for (const char *record = text + DIGITS; record < end; record += strlen(record) + 1) {
        if (strlen(record) >= NAMES_OFFSET)
            cache->records[cache->count++] = record;
    }
    qsort(cache->records, cache->count, sizeof *cache->records, compare_records);
}

/* Another build of this program may scan differently, so each has keys of its own. */
static void load(struct scan_cache *cache)
{
    struct stat program;
    struct err ignored;
    if (stat("/proc/self/exe", &program) != 0 || !(cache->path = paths_user_runtime("scans")))
        return;
    cache->program = stamp_of(&program, 0, &cache->program);
    if (file_read(cache->path, MAX_BYTES, &cache->earlier, &ignored))
        scan_cache_parse(cache);
}

struct digest scan_cache_key(struct scan_cache *cache, int fd, int manner, size_t *size)
{
    time_t settled = (time_t)clock_unix_s() - SETTLED_S;
    struct stat about;
    if (fstat(fd, &about) != 0)
        return (struct digest){0};
    bool was_small = cache->source_bytes <= SMALL_JOB_BYTES;
    *size = (size_t)about.st_size;
    cache->source_bytes += *size;
    if (was_small && cache->source_bytes > SMALL_JOB_BYTES)
        load(cache);
    /* The kernel's own files have no size, and change without a new stamp. */
    return cache->path && *size && about.st_ctim.tv_sec < settled
               ? stamp_of(&about, manner, &cache->program)
               : (struct digest){0};
}

bool scan_cache_find(struct scan_cache *cache, const struct digest *key, struct digest *content,
                     struct string_list *names)
{
    const char *wanted = key->hex;
    const char **found = *wanted && cache->count ? bsearch(&wanted, cache->records, cache->count,
                                                           sizeof wanted, compare_records)
                                                 : NULL;
    if (!found)
        return false;
    cache->is_used[found - cache->records] = true;
    *content = (struct digest){0};
    memcpy(content->hex, *found + DIGITS, DIGITS);
    string_list_split(names, *found + NAMES_OFFSET, "\n");
    return true;
}

void scan_cache_add(struct scan_cache *cache, const struct digest *key,
                    const struct digest *content, const struct string_list *names)
{
    if (!*key->hex)
        return;
    buf_printf(&cache->added, "%s%s", key->hex, content->hex);
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&cache->added, "%s\n", names->items[i]);
    buf_add(&cache->added, "", 1);
}

static void keep_records(const struct scan_cache *cache, bool used, size_t limit, struct buf *out)
{
    for (size_t i = 0; i < cache->count && out->len < limit; i++) {
        if (cache->is_used[i] == used)
            buf_add(out, cache->records[i], strlen(cache->records[i]) + 1);
    }
}

void scan_cache_save(const struct scan_cache *cache)
{
    if (!cache->added.len)
        return;
    struct buf text = {0};
    struct err ignored;
    buf_printf(&text, "%*s", DIGITS, "");
    buf_add(&text, cache->added.data, cache->added.len);
    keep_records(cache, true, MAX_BYTES, &text);
    keep_records(cache, false, KEPT_BYTES, &text);
    memcpy(text.data, digest_of(text.data + DIGITS, text.len - DIGITS).hex, DIGITS);
    file_replace(cache->path, text.data, text.len, 0600, &ignored);
    buf_clear(&text);
}

void scan_cache_clear(struct scan_cache *cache)
{
    free(cache->path);
    free(cache->records);
    free(cache->is_used);
    buf_clear(&cache->earlier);
    buf_clear(&cache->added);
    *cache = (struct scan_cache){0};
}
