#include "worker/compile/cc_reads.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/compile/diagnostics.h"

enum {
    MAX_SCANNED_BYTES = 16 << 20,
    MAX_WORDS = 100000 /* a response file may name itself */
};

static void add_once(struct string_list *list, const char *text, size_t len)
{
    char *copy = xstrndup(text, len);
    if (len && !string_list_has(list, copy))
        string_list_add(list, copy);
    free(copy);
}

static void add_in_folder(struct string_list *paths, const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    add_once(paths, path, strlen(path));
    free(path);
}

/* What follows `start`, or NULL if the text begins otherwise. */
static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

/* False for a line that is no part of a search list. A folder that is missing counts as first. */
static bool take_search_line(struct cc_reads *reads, const char *line, bool *is_in_list)
{
    const char *missing = after(line, "ignoring nonexistent directory \"");
    if (missing)
        add_once(&reads->folders, missing, strcspn(missing, "\""));
    else if (after(line, "#include ") && strstr(line, " search starts here:"))
        *is_in_list = true;
    else if (*is_in_list && *line == ' ')
        add_once(&reads->folders, line + 1, strlen(line + 1));
    else
        return after(line, "ignoring duplicate directory") || after(line, "  as it is a non-sys") ||
               after(line, "clang -cc1 version");
    return true;
}

/* A linker writes "FILE" or "ARCHIVE(MEMBER)"; an old one, "(ARCHIVE)MEMBER" or "-lm (FILE)". */
static bool take_linked(struct cc_reads *reads, const char *line)
{
    bool is_old = (*line == '(' || after(line, "-l")) && strchr(line, '(');
    const char *name = is_old ? strchr(line, '(') + 1 : line;
    size_t len = strlen(name);
    if (is_old)
        len = strcspn(name, ")");
    else if (len && name[len - 1] == ')' && strchr(name, '('))
        len = (size_t)(strrchr(name, '(') - name);
    if (strstr(line, ": "))
        return false; /* a message */
    add_once(&reads->linked, name, len);
    return *name == '/' || !strchr(name, ' ');
}

size_t cc_reads_take_output(struct cc_reads *reads, struct child *compiler)
{
    struct string_list traced = {0};
    const char *cursor = buf_text(&compiler->out);
    for (char *line; (line = diagnostics_next_line(&cursor)); free(line))
        if (take_linked(reads, line))
            add_once(&traced, line, strlen(line));
    struct buf kept = {0};
    size_t sources = 0;
    bool is_in_list = false;
    cursor = buf_text(&compiler->log);
    for (char *line; (line = diagnostics_next_line(&cursor)); free(line)) {
        if (strcmp(line, "End of search list.") == 0) {
            is_in_list = false;
            sources++;
        } else if (!take_search_line(reads, line, &is_in_list) && !string_list_has(&traced, line)) {
            buf_printf(&kept, "%s\n", line);
        }
    }
    buf_clear(&compiler->log);
    compiler->log = kept;
    string_list_clear(&traced);
    return sources;
}

void cc_reads_take_depfile(struct cc_reads *reads, const char *text)
{
    struct buf word = {0};
    bool is_target = true;
    for (const char *c = text;; c++) {
        bool continues = c[0] == '\\' && c[1] == '\n';
        bool is_escape =
            (c[0] == '\\' && c[1] && strchr(" \t#:", c[1])) || (c[0] == '$' && c[1] == '$');
        if (*c && !continues && !isspace((unsigned char)*c)) {
            c += is_escape;
            buf_add(&word, c, 1);
            continue;
        }
        if (!is_target)
            add_once(&reads->headers, buf_text(&word), word.len);
        else if (word.len)
            is_target = word.data[word.len - 1] != ':';
        buf_clear(&word);
        if (!*c)
            return;
        is_target = is_target || *c == '\n';
        c += continues;
    }
}

static void seek_everywhere(const struct cc_reads *reads, const char *name,
                            struct string_list *paths)
{
    if (*name == '/')
        add_once(paths, name, strlen(name));
    for (size_t i = 0; *name != '/' && i < reads->folders.count; i++)
        add_in_folder(paths, reads->folders.items[i], name);
}

static void seek_beside(const char *file, const char *name, struct string_list *paths)
{
    if (*file != '/' || *name == '/')
        return;
    char *folder = xstrndup(file, (size_t)(strrchr(file, '/') - file));
    add_in_folder(paths, folder, name);
    free(folder);
}

/* No depfile tells of a header that is only asked about, nor of what the assembler takes in. */
static void add_unlisted(const struct cc_reads *reads, const char *file, const char *text,
                         struct string_list *paths)
{
    static const char *const SIGNS[] = {"__has_include", ".incbin"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        for (const char *at = text; (at = strstr(at, SIGNS[i]));) {
            at += strlen(SIGNS[i]);
            at += after(at, "_next") ? strlen("_next") : 0;
            at += strspn(at, " \t(\\");
            if (*at != '<' && *at != '"')
                continue;
            char *name = xstrndup(at + 1, strcspn(at + 1, ">\"\\\n"));
            seek_everywhere(reads, name, paths);
            if (*at == '"')
                seek_beside(file, name, paths);
            free(name);
        }
    }
}

/*
 * Adds the places where a new header would hide this one. gcc may spell a header with the links in
 * its folder resolved, as `real_folders` are.
 */
static void add_earlier_places(const struct cc_reads *reads, const struct string_list *real_folders,
                               const char *header, struct string_list *paths)
{
    const char *name = NULL;
    size_t found_in = 0;
    for (size_t i = 0; i < reads->folders.count; i++) {
        const char *rest = after(header, reads->folders.items[i]);
        rest = rest ? rest : after(header, real_folders->items[i]);
        if (rest && rest > header && (*rest == '/' || rest[-1] == '/') && (!name || rest >= name)) {
            name = rest;
            found_in = i;
        }
    }
    for (size_t i = 0; name && i <= found_in; i++)
        add_in_folder(paths, reads->folders.items[i], name + (*name == '/'));
}

static void list_headers(const struct cc_reads *reads, struct string_list *paths)
{
    struct string_list real_folders = {0};
    for (size_t i = 0; i < reads->folders.count; i++) {
        char *real = realpath(reads->folders.items[i], NULL);
        string_list_add(&real_folders, real ? real : reads->folders.items[i]);
        free(real);
    }
    for (size_t i = 0; i < reads->headers.count; i++) {
        const char *header = reads->headers.items[i];
        struct buf text = {0};
        struct err err;
        add_once(paths, header, strlen(header));
        if (access(header, F_OK) != 0) {
            seek_everywhere(reads, header, paths);
            for (size_t j = 0; j < reads->headers.count; j++)
                seek_beside(reads->headers.items[j], header, paths);
        } else if (file_read(header, MAX_SCANNED_BYTES, &text, &err)) {
            add_unlisted(reads, header, buf_text(&text), paths);
        }
        add_earlier_places(reads, &real_folders, header, paths);
        buf_clear(&text);
    }
    string_list_clear(&real_folders);
}

/* As compilers and linkers split a response file. */
static void add_words_of_file(const char *path, struct string_list *words)
{
    struct buf text = {0}, word = {0};
    struct err err;
    char quote = 0;
    file_read(path, MAX_SCANNED_BYTES, &text, &err);
    buf_puts(&text, "\n");
    for (const char *c = text.data; *c; c++) {
        if (*c == '\\' && c[1]) {
            buf_add(&word, ++c, 1);
        } else if (quote ? *c == quote : *c == '"' || *c == '\'') {
            quote = (char)(quote ? 0 : *c);
        } else if (quote || !isspace((unsigned char)*c)) {
            buf_add(&word, c, 1);
        } else if (word.len) {
            string_list_add(words, word.data);
            buf_clear(&word);
        }
    }
    buf_clear(&word);
    buf_clear(&text);
}

/* The value of an option such as -L, in its own word or the next; "" for another option. */
static const char *value_of(const struct string_list *words, size_t index, const char *option)
{
    const char *value = after(words->items[index], option);
    if (!value)
        return "";
    return !*value && index + 1 < words->count ? words->items[index + 1] : value;
}

/* Either kind of library, in any folder that was named, could take the place of the one linked. */
static void list_libraries(const struct string_list *words, struct string_list *paths)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *folder = value_of(words, i, "-L");
        for (size_t j = 0; *folder && j < words->count; j++) {
            const char *name = value_of(words, j, "-l");
            if (*name == ':') {
                add_in_folder(paths, folder, name + 1);
            } else if (*name) {
                string_list_printf(paths, "%s/lib%s.so", folder, name);
                string_list_printf(paths, "%s/lib%s.a", folder, name);
            }
        }
    }
}

/* Response files, linker scripts, specs, plugins, profiles: whatever an option names. */
static void list_options(const struct string_list *command, struct string_list *paths)
{
    struct string_list words = {0};
    for (size_t i = 0; i < command->count; i++)
        string_list_add(&words, command->items[i]);
    for (size_t i = 0; i < words.count && words.count < MAX_WORDS; i++) {
        const char *word = words.items[i], *path = strchr(word, '/');
        if (after(word, "-W") && strchr(word, ','))
            string_list_split(&words, strchr(word, ','), ",");
        else if (path && !after(word, "-D") &&
                 (*word == '/' || strchr("=@", path[-1]) || after(word, "-T/")))
            add_once(paths, path, strlen(path));
        if (*word == '@')
            add_words_of_file(word + 1, &words);
    }
    list_libraries(&words, paths);
    string_list_clear(&words);
}

void cc_reads_list(const struct cc_reads *reads, const struct string_list *command,
                   struct string_list *paths)
{
    list_headers(reads, paths);
    for (size_t i = 0; i < reads->linked.count; i++)
        string_list_add(paths, reads->linked.items[i]);
    list_options(command, paths);
}

void cc_reads_clear(struct cc_reads *reads)
{
    string_list_clear(&reads->folders);
    string_list_clear(&reads->headers);
    string_list_clear(&reads->linked);
}
