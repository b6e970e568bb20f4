/* Memory that is freed all at once. Reading a source makes many small texts that share parts. */
#ifndef ISOTUNE_INIT_POOL_H
#define ISOTUNE_INIT_POOL_H

#include <stddef.h>

/* Zero-initialise it. */
struct pool {
    void **blocks;
    size_t count;
};

/* Takes over a block from malloc, and returns it. */
void *pool_keep(struct pool *pool, void *block) __attribute__((returns_nonnull));
char *pool_printf(struct pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
/* An array of `count` items with room for one more. It is a copy if `items` had none. */
void *pool_grow(struct pool *pool, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
void pool_clear(struct pool *pool);

/* Appends to a struct with the members `items` and `count`. */
#define POOL_ADD(pool, list, item)                                                                 \
    ((list).items = pool_grow(pool, (list).items, (list).count, sizeof *(list).items),             \
     (list).items[(list).count] = (item), (void)(list).count++)

#endif
