#include "client/init/pool.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/buf.h"
#include "common/base/mem.h"

static size_t next_capacity(size_t count)
{
    return count & (count - 1) ? 0 : count ? 2 * count : 1;
}

void *pool_keep(struct pool *pool, void *block)
{
    if (next_capacity(pool->count))
        pool->blocks = xreallocarray(pool->blocks, next_capacity(pool->count), sizeof block);
    return pool->blocks[pool->count++] = block;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return pool_keep(pool, buf_take(&text));
}

void *pool_grow(struct pool *pool, void *items, size_t count, size_t size)
{
    if (!next_capacity(count))
        return items;
    void *larger = pool_keep(pool, xcalloc(next_capacity(count), size));
    return count ? memcpy(larger, items, count * size) : larger;
}

void pool_clear(struct pool *pool)
{
    while (pool->count)
        free(pool->blocks[--pool->count]);
    free(pool->blocks);
    pool->blocks = NULL;
}
