/* Any bytes behind a right digest must load, and give each record's names as single lines. */
#include <stdlib.h>
#include <string.h>

#include "client/load/scan_cache.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up_all(struct scan_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++) {
        struct digest key = {0}, content;
        struct string_list names = {0};
        memcpy(key.hex, cache->records[i], sizeof key.hex - 1);
        if (!scan_cache_find(cache, &key, &content, &names))
            abort();
        for (size_t j = 0; j < names.count; j++) {
            if (!names.items[j][0] || strchr(names.items[j], '\n'))
                abort();
        }
        string_list_clear(&names);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
        struct scan_cache cache = {0};
        if (is_sealed)
            buf_puts(&cache.earlier, digest_of(data, size).hex);
        buf_add(&cache.earlier, data, size);
        scan_cache_parse(&cache);
        look_up_all(&cache);
        scan_cache_clear(&cache);
    }
    return 0;
}
