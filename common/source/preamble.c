#include "common/source/preamble.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/code.h"
#include "common/source/conditions.h"
#include "common/source/names.h"

enum {
    MAX_FILES = 100,
    MAX_NAMES = 1000
};

struct walk {
    struct preamble *preamble;
    const struct plan *plan;
    const char *folder;
    struct conditions conditions;
    size_t files;
    struct string_list set;  /* the macros that a #define or an #undef has named */
    struct preamble pending; /* what has come since the last header */
    bool has_stopped;
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* These are libcu++, or include much of it. */
static bool is_slow(const char *header)
{
    static const char *const PREFIXES[] = {
        "cub/",        "thrust/", "cuda/",  "cooperative_groups", "curand_kernel.h",
        "type_traits", "utility", "array",  "functional",         "numeric",
        "tuple",       "bit",     "complex"};
    return starts_with_any(header, PREFIXES, COUNT_OF(PREFIXES));
}

static bool is_built_in(const char *name)
{
    static const char *const PREFIXES[] = {"__CUDACC", "__CUDA_ARCH", "__cplusplus"};
    return strcmp(name, "defined") == 0 || starts_with_any(name, PREFIXES, COUNT_OF(PREFIXES));
}

static bool is_from_job(const struct plan *plan, const char *name)
{
    bool found = source_mentions(plan->macros, name);
    for (size_t i = 0; i < plan->options.count; i++)
        found = found || strstr(plan->options.items[i], name);
    return found;
}

static bool knows(const void *context, struct token token, enum truth *is_defined)
{
    const struct walk *walk = context;
    char *name = xstrndup(token.start, token.len);
    bool is_set = string_list_has(&walk->set, name);
    bool is_certain = token_is(token, "ISOTUNE_TUNING") || token_is(token, "__CUDACC__") ||
                      token_is(token, "__CUDACC_RTC__") || token_is(token, "__cplusplus");
    bool is_known = is_set || is_certain || is_built_in(name) || is_from_job(walk->plan, name);
    *is_defined = is_certain && !is_set ? ALWAYS : PERHAPS;
    free(name);
    return is_known;
}

static void add_name(struct walk *walk, struct string_list *list, const char *name)
{
    if (!string_list_has(list, name))
        string_list_add(list, name);
    walk->has_stopped |= list->count > MAX_NAMES;
}

static void read_condition(struct walk *walk, struct token directive, const char *at)
{
    for (struct token token; !walk->has_stopped && (token = token_take(&at)).len;) {
        char *name = xstrndup(token.start, token.len);
        if (token_is_word(token) && !is_built_in(name))
            add_name(walk, &walk->pending.names, name);
        /* Its value may name further macros. */
        walk->has_stopped |= !conditions_test_name(directive) &&
                             string_list_has(&walk->set, name) && !is_from_job(walk->plan, name);
        free(name);
    }
}

static void read_definition(struct walk *walk, bool defines, const char *at)
{
    struct token token = token_take(&at);
    char *name = xstrndup(token.start, token.len);
    if (defines && conditions_hold(&walk->conditions) == ALWAYS &&
        source_is_toolkit_setting(name) && !is_from_job(walk->plan, name)) {
        const char *end = at;
        while (token_take(&at).len)
            end = at;
        buf_printf(&walk->pending.text, "#define %.*s\n", (int)(end - token.start), token.start);
        add_name(walk, &walk->pending.settings, name);
    } else {
        add_name(walk, &walk->pending.names, name);
    }
    add_name(walk, &walk->set, name);
    free(name);
}

static void add_header(struct walk *walk, const char *name)
{
    struct preamble *preamble = walk->preamble, *pending = &walk->pending;
    add_name(walk, &preamble->headers, name);
    buf_printf(&preamble->text, "%s#include <%s>\n", buf_text(&pending->text), name);
    preamble->is_slow |= is_slow(name);
    for (size_t i = 0; i < pending->settings.count; i++)
        add_name(walk, &preamble->settings, pending->settings.items[i]);
    for (size_t i = 0; i < pending->names.count; i++)
        add_name(walk, &preamble->names, pending->names.items[i]);
    preamble_clear(pending);
}

static bool read_file(struct walk *walk, const char *folder, const char *name);

static void read_include(struct walk *walk, const char *folder, const char *at)
{
    at = token_skip_blank(at);
    bool is_sure = (*at == '"' || *at == '<') && conditions_hold(&walk->conditions) == ALWAYS;
    char *name = is_sure ? xstrndup(at + 1, strcspn(at + 1, "<>\"\n")) : NULL;
    walk->has_stopped |= !name || !*name || *name == '/' || strstr(name, "..");
    bool found = walk->has_stopped || (*at == '"' && read_file(walk, folder, name));
    const struct string_list *folders = &walk->plan->job->include_dirs;
    for (size_t i = 0; !found && i < folders->count; i++)
        found = read_file(walk, folders->items[i], name);
    if (!found)
        add_header(walk, name);
    free(name);
}

static void read_line(struct walk *walk, const char *folder, const char *at)
{
    bool is_directive = token_accept(&at, "#");
    struct token word = token_take(&at);
    if (is_directive && conditions_read(&walk->conditions, word, at))
        read_condition(walk, word, at);
    else if (!word.len || conditions_hold(&walk->conditions) == NEVER)
        return;
    else if (is_directive && (token_is(word, "define") || token_is(word, "undef")))
        read_definition(walk, *word.start == 'd', at);
    else if (is_directive && token_is(word, "include"))
        read_include(walk, folder, at);
    else
        walk->has_stopped |=
            !is_directive ||
            !(token_is(word, "error") || (token_is(word, "pragma") && token_accept(&at, "once")));
}

static void read_text(struct walk *walk, const char *folder, const char *at)
{
    for (; *at && !walk->has_stopped; at += *at == '\n') {
        read_line(walk, folder, at);
        while (token_take(&at).len)
            ;
    }
}

/* False if the snapshot has no such file. */
static bool read_file(struct walk *walk, const char *folder, const char *name)
{
    char *file = xasprintf("./%s/%s", folder, name), *path = xasprintf("%s/%s", walk->folder, file);
    struct buf read = {0};
    struct err err;
    bool found = access(path, F_OK) == 0;
    walk->has_stopped |= found && (++walk->files > MAX_FILES ||
                                   !file_read(path, SOURCE_MAX_WRAPPED_BYTES, &read, &err) ||
                                   strlen(buf_text(&read)) != read.len);
    const char *text = buf_text(&read) + text_bom_length(buf_text(&read), read.len);
    char *spliced = code_splice(text);
    *strrchr(file, '/') = '\0';
    read_text(walk, file, spliced ? spliced : text);
    free(spliced);
    buf_clear(&read);
    free(path);
    free(file);
    return found;
}

void preamble_init(struct preamble *preamble, const struct plan *plan, const char *folder)
{
    *preamble = (struct preamble){0};
    struct walk walk = {.preamble = preamble, .plan = plan, .folder = folder};
    walk.conditions = (struct conditions){.job = plan->job, .knows = knows, .context = &walk};
    read_file(&walk, "", plan->source);
    string_list_clear(&walk.set);
    preamble_clear(&walk.pending);
}

void preamble_clear(struct preamble *preamble)
{
    string_list_clear(&preamble->headers);
    buf_clear(&preamble->text);
    string_list_clear(&preamble->settings);
    string_list_clear(&preamble->names);
}
