/* Reading a source must end on any bytes, and blanking must only turn characters into spaces. */
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/source/host_code.h"
#include "common/source/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct plan plan = {.job = &(struct job){.source = "k.cu"},
                        .source = "plain.cu",
                        .macros = "#define A 1\n",
                        .launches = {{.launch = &(struct launch){.kernel = "k<A>"}}},
                        .launch_count = 1};
    struct buf macros = {0};
    source_wants_symbol(&plan, text, "w");
    source_place_macros(&plan, text, &macros, &macros);
    host_code_blank(text, "k");
    for (size_t i = 0; i < size && data[i]; i++) {
        if ((uint8_t)text[i] != data[i] && (text[i] != ' ' || data[i] == '\n'))
            abort();
    }
    buf_clear(&macros);
    free(text);
    return 0;
}
