/*
 * What earlier runs found in source files, so that a large tree of headers is not read again. Only
 * what a file's own bytes say is kept: where its includes lead is looked up in every run. The cache
 * is one file beside the user's socket, and trouble with that costs only time.
 */
#ifndef ISOTUNE_SCAN_CACHE_H
#define ISOTUNE_SCAN_CACHE_H

#include "common/base/hash.h"
#include "common/base/string_list.h"

/* Zero-initialise it. */
struct scan_cache {
    size_t source_bytes; /* of all the files that keys were asked for */
    char *path;
    struct digest program;
    struct buf earlier;   /* the file as it was read */
    const char **records; /* into `earlier`, sorted; the key's own bytes begin each */
    bool *is_used;
    size_t count;
    struct buf added;
};

/*
 * Names this version of an open file, as scanned in the given `manner`. The key is empty, and then
 * finds and adds nothing, while a job is too small to gain and for a file that has just changed.
 */
struct digest scan_cache_key(struct scan_cache *cache, int fd, int manner, size_t *size);
bool scan_cache_find(struct scan_cache *cache, const struct digest *key, struct digest *content,
                     struct string_list *names);
/* No name may be empty or hold a line end. */
void scan_cache_add(struct scan_cache *cache, const struct digest *key,
                    const struct digest *content, const struct string_list *names);
/* Indexes `earlier`, unless it is damaged. */
void scan_cache_parse(struct scan_cache *cache);
/* Writes the file if anything was added. */
void scan_cache_save(const struct scan_cache *cache);
void scan_cache_clear(struct scan_cache *cache);

#endif
