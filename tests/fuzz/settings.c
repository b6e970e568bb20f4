/* A configuration file is refused with its line, or gives settings within their bounds. */
#include <stdlib.h>
#include <string.h>

#include "daemon/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct settings settings;
    struct err err = {0};
    settings_init(&settings);
    bool ok = settings_parse(&settings, (const char *)data, size, &err);
    if (!ok && (err.code != ERR_INPUT || !strchr(err.msg, ':')))
        abort();
    if (settings.compile_jobs < 1 || settings.active_jobs < 1 || settings.max_jobs < 1 ||
        settings.max_connections < 1 || settings.store_size < 0 || settings.cache_size < 0 ||
        settings.upload_size < 0)
        abort();
    settings_clear(&settings);
    return 0;
}
