/*
 * Compiled code, kept across jobs up to a size, and the digests of files outside snapshots. It is
 * only a cache: its failures are misses.
 */
#ifndef ISOTUNE_DAEMON_STORE_CACHE_H
#define ISOTUNE_DAEMON_STORE_CACHE_H

#include <sys/stat.h>
#include <sys/types.h>

#include "common/base/hash.h"
#include "common/base/json.h"

struct cache;

/* Starts afresh if the file cannot be used. */
struct cache *cache_new(const char *path, int64_t max_bytes);
void cache_free(struct cache *cache);

/* The compile result, with the code in a new memfd at `*fd`; or NULL. */
cJSON *cache_get(struct cache *cache, uid_t owner, const struct digest *key, int *fd);
/* Replaces what the key had. */
void cache_put(struct cache *cache, uid_t owner, const struct digest *key, const cJSON *result,
               int fd);
/* Removes the least recently used until at most `max_bytes` are left; returns how many. */
int64_t cache_trim(struct cache *cache, int64_t max_bytes);
/* Sets its limit, and trims it to that. */
void cache_resize(struct cache *cache, int64_t max_bytes);
int64_t cache_bytes(const struct cache *cache);

/* False unless a digest was put for the file as `about` describes it. */
bool cache_get_digest(struct cache *cache, uid_t owner, const char *path, const struct stat *about,
                      struct digest *digest);
void cache_put_digest(struct cache *cache, uid_t owner, const char *path, const struct stat *about,
                      const struct digest *digest);
/* Around many calls of those two, which are then several times faster. */
void cache_begin(struct cache *cache);
void cache_end(struct cache *cache);

#endif
