/* Reading a source must end on any bytes, and blanking must only turn characters into spaces. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/source/host_code.h"
#include "common/source/names.h"
#include "common/source/overrides.h"
#include "common/source/preamble.h"
#include "common/source/usage_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void follow_directives(const uint8_t *data, size_t size)
{
    struct err err;
    int fd = file_in_memory("source", data, size, &err);
    struct job job = {.source = xasprintf("%d", fd),
                      .parameters = &(struct parameter){.name = "A"},
                      .parameter_count = 1};
    struct string_list warnings = {0};
    source_warn_of_overrides(&job, "/proc/self/fd", &warnings);
    if (warnings.count && !memmem(data, size, "def", 3))
        abort();
    struct preamble preamble;
    preamble_init(&preamble, &(struct plan){.job = &job, .source = job.source, .macros = "A"},
                  "/proc/self/fd");
    if (preamble.headers.count && !memchr(data, '#', size))
        abort();
    preamble_clear(&preamble);
    string_list_clear(&warnings);
    free(job.source);
    close(fd);
}

/* NVRTC's rule may never drop a name that is in the code, nor nvcc's one that nothing else uses. */
static void find_usages(char *text)
{
    struct job job = {.language = LANGUAGE_CUDA,
                      .parameters = &(struct parameter){.name = "AB"},
                      .parameter_count = 1};
    struct code_file file = {.path = "none/./k.cu", .text = text, .bytes = strlen(text)};
    struct code code = {
        .job = &job, .folder = "none", .files = &file, .count = 1, .names = "", .values = ""};
    enum usage by_words = USAGE_SOURCE, by_tokens = USAGE_SOURCE;
    usage_by_words(&code, &by_words);
    usage_by_tokens(&code, &by_tokens);
    if ((source_mentions(text, "AB") && by_words != USAGE_SOURCE) || by_tokens != USAGE_SOURCE)
        abort();
}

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
    find_usages(text);
    host_code_blank(text, "k");
    for (size_t i = 0; i < size && data[i]; i++) {
        if ((uint8_t)text[i] != data[i] && (text[i] != ' ' || data[i] == '\n'))
            abort();
    }
    follow_directives(data, size);
    buf_clear(&macros);
    free(text);
    return 0;
}
