/* Stands in for libFuzzer's main: gives each named file to the target once. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/mem.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

static bool replay(const char *path, struct err *err)
{
    struct buf input = {0};
    bool ok = file_read(path, 16 << 20, &input, err);
    if (ok) {
        /* With no terminator after it, so that ASan sees a read past the end. */
        uint8_t *exact = xmemdup(buf_text(&input), input.len);
        LLVMFuzzerTestOneInput(exact, input.len);
        free(exact);
    }
    buf_clear(&input);
    return ok;
}

int main(int argc, char **argv)
{
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        struct err err;
        fprintf(stderr, "%s\n", argv[i]);
        if (!replay(argv[i], &err)) {
            fprintf(stderr, "%s\n", err.msg);
            return 1;
        }
    }
    return 0;
}
