#include "worker/cuda/nvrtc_precompiled.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/source/names.h"
#include "common/source/token.h"
#include "common/source/word_set.h"

enum {
    HEAP_BYTES = 480 << 20 /* all of CUB needs about half */
};
/* Far from where Linux puts programs, libraries and stacks. */
static void *const HEAP_ADDRESS = (void *)0x200000000000;

static bool pins_heap, is_heap_pinned;
static nvrtcResult (*get_create_status)(nvrtcProgram);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    bool is_heap = pins_heap && !address && bytes == HEAP_BYTES && (flags & MAP_ANONYMOUS);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void *mapped = (void *)syscall(SYS_mmap, is_heap ? HEAP_ADDRESS : address, bytes,
                                   (long)protection, (long)flags, (long)fd, offset);
    if (is_heap)
        is_heap_pinned = mapped == HEAP_ADDRESS;
    return mapped;
}

bool precompiled_prepare(const struct nvrtc *nvrtc)
{
    void *library = dlopen(nvrtc->path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    nvrtcResult (*set_heap_size)(size_t);
    *(void **)&set_heap_size = dlsym(library, "nvrtcSetPCHHeapSize");
    *(void **)&get_create_status = dlsym(library, "nvrtcGetPCHCreateStatus");
    pins_heap = true;
    return set_heap_size && get_create_status && set_heap_size(HEAP_BYTES) == NVRTC_SUCCESS;
}

void precompiled_add_options(int fd, bool makes, struct string_list *options)
{
    /* Opened anew, so that compilers do not share a file position. */
    string_list_printf(options, "--%s-pch=/proc/self/fd/%d", makes ? "create" : "use", fd);
    string_list_add(options, "--pch-messages=false");
    /* Otherwise the symbols come in another order than in a plain compile. */
    string_list_add(options, "--instantiate-templates-in-pch=false");
}

bool precompiled_finish(nvrtcProgram program, int fd)
{
    return is_heap_pinned && get_create_status(program) == NVRTC_SUCCESS &&
           fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0;
}

static bool is_for_assembler(const char *option)
{
    return strstr(option, "-maxrregcount=") || strstr(option, "-Xptxas") == option;
}

struct digest precompiled_key(const char *text, const struct headers *headers,
                              const struct string_list *options)
{
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_field(&hasher, text);
    for (size_t i = 0; i < headers->names.count; i++) {
        hasher_field(&hasher, headers->names.items[i]);
        if (strcmp(headers->names.items[i], HEADERS_MACROS) != 0)
            hasher_field(&hasher, headers->texts.items[i]);
    }
    for (size_t i = 0; i < options->count; i++)
        if (!is_for_assembler(options->items[i]))
            hasher_field(&hasher, options->items[i]);
    return hasher_finish(&hasher);
}

static bool has_any(const char *text, const struct word_set *words)
{
    struct token token = token_first(text);
    while (token.len && !word_set_has(words, token.start, token.len))
        token = token_next(token);
    return token.len > 0;
}

static bool values_have_any(const char *definitions, const struct word_set *words)
{
    bool is_name = false;
    for (struct token token = token_first(definitions); token.len; token = token_next(token)) {
        if (!is_name && word_set_has(words, token.start, token.len))
            return true;
        is_name = token_is(token, "define");
    }
    return false;
}

bool precompiled_uses_names(const struct preamble *preamble, const struct headers *headers,
                            const struct string_list *options, const struct string_list *reads)
{
    const struct string_list *names = &preamble->names;
    struct word_set words = {0};
    for (size_t i = 0; i < names->count; i++)
        if (!string_list_has(&headers->hidden, names->items[i]))
            word_set_add(&words, names->items[i], strlen(names->items[i]));
    bool found = values_have_any(buf_text(&preamble->text), &words) ||
                 values_have_any(buf_text(&headers->visible), &words);
    for (size_t i = 0; !found && i < options->count; i++)
        found = has_any(options->items[i], &words);
    for (size_t i = 0; words.count && !found && i < headers->texts.count; i++)
        found = strcmp(headers->names.items[i], HEADERS_MACROS) != 0 &&
                has_any(headers->texts.items[i], &words);
    for (size_t i = 0; words.count && !found && i < reads->count; i++) {
        struct buf text = {0};
        struct err err;
        /* NVRTC has looked for many of them in vain. */
        found = file_read(reads->items[i], SOURCE_MAX_WRAPPED_BYTES, &text, &err)
                    ? has_any(buf_text(&text), &words)
                    : access(reads->items[i], R_OK) == 0;
        buf_clear(&text);
    }
    word_set_clear(&words);
    return found;
}
