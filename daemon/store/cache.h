/* Compiled code, kept across jobs up to a size. It is only a cache: its failures are misses. */
#ifndef ISOTUNE_DAEMON_STORE_CACHE_H
#define ISOTUNE_DAEMON_STORE_CACHE_H

#include <sys/types.h>

#include "common/base/hash.h"
#include "common/base/json.h"

struct cache;

/* Starts afresh if the file cannot be used. */
struct cache *cache_new(const char *path, int64_t max_bytes);
void cache_free(struct cache *cache);

/* The compile result, with the code in a new memfd at `*fd`; or NULL. */
cJSON *cache_get(struct cache *cache, uid_t owner, const struct digest *key, int *fd);
void cache_put(struct cache *cache, uid_t owner, const struct digest *key, const cJSON *result,
               int fd);
/* Removes the least recently used until at most `max_bytes` are left; returns how many. */
int64_t cache_trim(struct cache *cache, int64_t max_bytes);
int64_t cache_bytes(const struct cache *cache);

#endif
