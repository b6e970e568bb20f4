/* The readers of what a C compiler says that it read, whose names a source chooses. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/compile/cc_reads.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct cc_reads reads = {0};
    struct child compiler = {0};
    buf_puts(&compiler.out, text);
    buf_puts(&compiler.log, text);
    cc_reads_take_output(&reads, &compiler);
    cc_reads_take_depfile(&reads, text);
    if (compiler.log.len > size + 1)
        abort();
    for (size_t i = 0; i < reads.headers.count; i++)
        if (!*reads.headers.items[i] || strchr(reads.headers.items[i], '\n'))
            abort();
    child_clear(&compiler);
    cc_reads_clear(&reads);
    free(text);
    return 0;
}
