#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/mem.h"
#include "common/source/names.h"
#include "common/source/usage_rules.h"
#include "common/source/word_set.h"

static bool has_any(const char *text, const char *const *signs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

static bool may_read_a_file(const char *text)
{
    static const char *const SIGNS[] = {"include", "import", "imacros", "embed"};
    return has_any(text, SIGNS, COUNT_OF(SIGNS));
}

/* From a response file, a specs or configuration file, or a plugin. */
static bool may_bring_options(const char *option)
{
    static const char *const SIGNS[] = {"@", "-specs", "-config", "plugin", "-wrapper"};
    return has_any(option, SIGNS, COUNT_OF(SIGNS)) || !strncmp(option, "-B", 2);
}

static bool has_trigraphs(const char *text)
{
    static const char *const SIGNS[] = {"?\?=", "?\?/"};
    return has_any(text, SIGNS, COUNT_OF(SIGNS));
}

static bool may_paste(const char *text)
{
    static const char *const SIGNS[] = {"##", "%:%:", "CAT", "PASTE"};
    return has_any(text, SIGNS, COUNT_OF(SIGNS));
}

static bool is_file(const char *folder, size_t folder_len, const char *name)
{
    char *path = xasprintf("%.*s/%s", (int)folder_len, folder, name);
    struct stat status;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(path);
    return found;
}

/* Whether the name leads to a file that has been read, without leaving the snapshot on the way. */
static bool is_beside(const struct code *code, const struct code_file *file, const char *name)
{
    size_t depth = 0;
    for (const char *at = file->path + strlen(code->folder) + strlen("/./"); *at; at++)
        depth += *at == '/';
    for (const char *at = name; (at = strstr(at, "..")); at += 2)
        if (!depth--)
            return false;
    return is_file(file->path, (size_t)(strrchr(file->path, '/') - file->path), name);
}

/*
 * The NVRTC compile hides the macros from a toolkit's header only if it finds the header's plain
 * name in the text. `word` is where "include" stands.
 */
static bool is_shielded(const struct code *code, const struct code_file *file, const char *word)
{
    const char *quote = word + strlen("include");
    quote += strspn(quote, " \t");
    if ((*quote != '<' && *quote != '"') || file->bytes > SOURCE_MAX_WRAPPED_BYTES)
        return false;
    char *name = xstrndup(quote + 1, strcspn(quote + 1, "<>\"\n"));
    size_t len = (size_t)(quote + 1 - word) + strlen(name);
    bool is_plain = *name != '/' &&
                    (!strstr(name, "..") || (*quote == '"' && is_beside(code, file, name))) &&
                    (!file->unspliced || memmem(file->unspliced, file->bytes, word, len));
    free(name);
    return is_plain;
}

/* After a #, its digraph, or a comment that may follow one. */
static bool may_be_directive(const char *text, const char *word)
{
    while (word > text && word[-1] != '\n' && isspace((unsigned char)word[-1]))
        word--;
    return (word > text && word[-1] == '#') ||
           (word > text + 1 && (!strncmp(word - 2, "%:", 2) || !strncmp(word - 2, "*/", 2)));
}

static bool shows_macros_to_headers(const struct code *code, const struct code_file *file)
{
    if (!code->job->language->has_device_code)
        return may_read_a_file(file->text);
    for (const char *at = file->text; (at = strstr(at, "include")); at++)
        if (may_be_directive(file->text, at) && !is_shielded(code, file, at))
            return true;
    for (const char *at = file->text; (at = strstr(at, "import")); at++)
        if (may_be_directive(file->text, at))
            return true;
    return false;
}

/* Whether text that is not in `code` may be compiled with the macros. */
static bool is_open_ended(const struct code *code)
{
    const struct job *job = code->job;
    bool is_open = code->is_incomplete || !code->count || strchr(code->names, '#');
    for (size_t i = 0; i < job->options.count; i++)
        is_open = is_open || may_read_a_file(job->options.items[i]) ||
                  may_bring_options(job->options.items[i]) || has_trigraphs(job->options.items[i]);
    for (size_t i = 0; i < code->count; i++)
        is_open = is_open || has_trigraphs(code->files[i].text) ||
                  shows_macros_to_headers(code, &code->files[i]);
    return is_open;
}

static bool is_in_an_option(const struct job *job, const char *name)
{
    for (size_t i = 0; i < job->options.count; i++)
        if (strstr(job->options.items[i], name))
            return true;
    return false;
}

/* True if the text may paste tokens. */
static bool take_words(struct word_set *words, const char *text)
{
    word_set_add_all(words, text);
    return may_paste(text);
}

void usage_by_words(const struct code *code, enum usage *usages)
{
    const struct job *job = code->job;
    if (is_open_ended(code))
        return;
    struct word_set words = {0};
    bool pastes = take_words(&words, code->names);
    for (size_t i = 0; i < code->count; i++)
        pastes |= take_words(&words, code->files[i].text);
    for (size_t i = 0; i < job->parameter_count; i++) {
        const char *name = job->parameters[i].name;
        if (!word_set_has(&words, name, strlen(name)) && !is_in_an_option(job, name) &&
            !(job->language->has_device_code && source_is_toolkit_setting(name)))
            usages[i] = USAGE_RUN_TIME;
    }
    /* A value that names a parameter is left to usage_macros, which knows the config. */
    pastes |= take_words(&words, code->values);
    for (size_t i = 0; i < job->options.count; i++)
        pastes |= take_words(&words, job->options.items[i]);
    for (size_t i = 0; pastes && i < job->parameter_count; i++)
        if (word_set_can_paste(&words, job->parameters[i].name))
            usages[i] = USAGE_SOURCE;
    word_set_clear(&words);
}
