#include "common/source/overrides.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/key.h"
#include "common/source/conditions.h"
#include "common/source/names.h"

enum {
    MAX_FILES = 200,
    MAX_BYTES = 4 << 20 /* of all files together */
};

struct fate {
    enum {
        UNTOUCHED,
        UNDEFINED, /* which matters only if the name comes again */
        OVERRIDDEN,
        USED /* or it may be */
    } state;
    char *undefined_at, *defined_at;
};

struct walk {
    const struct job *job;
    const char *folder;
    struct fate *fates;
    struct string_list files; /* each is read once */
    size_t bytes;
    struct conditions conditions;
    bool has_given_up;
};

static struct fate *fate_of(const struct walk *walk, struct token name)
{
    if (*name.start == '"' && name.len > 2) /* as in push_macro("TILE") */
        name = (struct token){name.start + 1, name.len - 2, false};
    for (size_t i = 0; name.len && i < walk->job->parameter_count; i++)
        if (token_is(name, walk->job->parameters[i].name))
            return &walk->fates[i];
    return NULL;
}

static bool knows(const void *walk, struct token name, enum truth *is_defined)
{
    const struct fate *fate = fate_of(walk, name);
    if (fate)
        *is_defined = fate->state == UNDEFINED ? NEVER : fate->state == USED ? PERHAPS : ALWAYS;
    return fate != NULL;
}

static void note_mentions(struct walk *walk, const char **at, bool count)
{
    struct token before = {.start = ""};
    for (struct token token; (token = token_take(at)).len;) {
        struct fate *fate = count && !token_is(before, "defined") ? fate_of(walk, token) : NULL;
        if (fate && fate->state != OVERRIDDEN && fate->state != USED)
            fate->state = fate->state == UNDEFINED ? OVERRIDDEN : USED;
        before = token_is(token, "(") ? before : token;
    }
}

static void note_setting(struct walk *walk, struct fate *fate, bool defines, const char *file,
                         size_t line)
{
    enum truth holds = conditions_hold(&walk->conditions);
    if (!fate || holds == NEVER || fate->state == OVERRIDDEN || fate->state == USED)
        return;
    if (holds == PERHAPS && fate->state == UNTOUCHED) {
        fate->state = USED;
        return;
    }
    fate->state = defines ? OVERRIDDEN : UNDEFINED;
    char **place = defines ? &fate->defined_at : &fate->undefined_at;
    if (!*place)
        *place = xasprintf("%s:%zu", file, line);
}

static bool read_file(struct walk *walk, const char *file);

/* Takes "." and ".." out of the path, in place. */
static void tidy(char *path)
{
    char *end = path;
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t len = strcspn(part, "/");
        if (len == 2 && part[0] == '.' && part[1] == '.' && end > path) {
            char *slash = memrchr(path, '/', (size_t)(end - path));
            end = slash ? slash : path;
        } else if (len > 1 || (len == 1 && *part != '.')) {
            if (end > path)
                *end++ = '/';
            end = (char *)memmove(end, part, len) + len;
        }
        part += len;
    }
    *end = '\0';
}

static bool read_file_in(struct walk *walk, const char *folder, size_t folder_len, const char *name)
{
    char *path = xasprintf("%.*s/%s", (int)folder_len, folder, name);
    tidy(path);
    bool found = read_file(walk, path);
    free(path);
    return found;
}

static void read_header(struct walk *walk, const char *includer, const char *name)
{
    const char *slash = includer ? strrchr(includer, '/') : NULL;
    bool found =
        includer && read_file_in(walk, includer, slash ? (size_t)(slash - includer) : 0, name);
    const struct string_list *folders = &walk->job->include_dirs;
    for (size_t i = 0; !found && i < folders->count; i++)
        found = read_file_in(walk, folders->items[i], strlen(folders->items[i]), name);
}

static void read_include(struct walk *walk, const char *file, const char *at)
{
    at = token_skip_blank(at);
    if (*at != '"' && *at != '<') {
        walk->has_given_up = true; /* a macro names it */
        return;
    }
    char *name = xstrndup(at + 1, strcspn(at + 1, "\">\n"));
    if (*name != '/')
        read_header(walk, *at == '"' ? file : NULL, name);
    free(name);
}

static void read_line(struct walk *walk, const char *file, size_t line, const char **at)
{
    bool count = conditions_hold(&walk->conditions) != NEVER;
    struct token word = token_accept(at, "#") ? token_take(at) : (struct token){.start = ""};
    if (conditions_read(&walk->conditions, word, *at)) {
        count = token_is(word, "if") || token_is(word, "elif");
        walk->has_given_up |= walk->conditions.is_too_deep;
    } else if (token_is(word, "define") || token_is(word, "undef")) {
        note_setting(walk, fate_of(walk, token_take(at)), *word.start == 'd', file, line);
    } else if (token_is(word, "include") && count) {
        read_include(walk, file, *at);
    }
    note_mentions(walk, at, count);
}

/* False if the snapshot has no such file. */
static bool read_file(struct walk *walk, const char *file)
{
    struct err err;
    if (string_list_has(&walk->files, file))
        return true;
    if (!key_check_file_name(file, &err))
        return false;
    struct buf text = {0};
    char *path = xasprintf("%s/%s", walk->folder, file);
    bool found = file_read(path, MAX_BYTES, &text, &err);
    free(path);
    if (found)
        string_list_add(&walk->files, file);
    walk->bytes += text.len;
    walk->has_given_up =
        walk->has_given_up || walk->bytes > MAX_BYTES || walk->files.count > MAX_FILES;
    const char *at = buf_text(&text) + text_bom_length(buf_text(&text), text.len);
    for (size_t line = 1; *at && !walk->has_given_up;) {
        const char *start = at;
        read_line(walk, file, line, &at);
        for (at += *at == '\n'; start < at; start++)
            line += *start == '\n';
    }
    buf_clear(&text);
    return found;
}

/* A define's value and an option are worked out before the source can change the parameter. */
static bool has_another_way_in(const struct job *job, const char *name)
{
    char *placeholder = xasprintf("{%s}", name);
    bool found = false;
    for (size_t i = 0; i < job->options.count; i++)
        found = found || strstr(job->options.items[i], placeholder);
    free(placeholder);
    for (size_t i = 0; i < job->define_count; i++)
        found = found || source_mentions(expr_text(job->defines[i].value), name);
    return found;
}

void source_warn_of_overrides(const struct job *job, const char *folder,
                              struct string_list *warnings)
{
    struct walk walk = {
        .job = job, .folder = folder, .conditions = {.job = job, .knows = knows, .context = &walk}};
    walk.fates = xcalloc(job->parameter_count + 1, sizeof *walk.fates);
    read_file(&walk, job->source);
    for (size_t i = 0; i < job->parameter_count; i++) {
        const struct fate *fate = &walk.fates[i];
        const char *name = job->parameters[i].name;
        bool has_both = fate->defined_at && fate->undefined_at;
        if (fate->state == OVERRIDDEN && !has_another_way_in(job, name))
            string_list_printf(warnings,
                               "the parameter %s changes nothing in the code: %s %s it%s%s; put "
                               "that under #ifndef ISOTUNE_TUNING",
                               name, fate->defined_at ? fate->defined_at : fate->undefined_at,
                               fate->defined_at ? "defines" : "undefines",
                               has_both ? ", after #undef at " : "",
                               has_both ? fate->undefined_at : "");
        free(fate->defined_at);
        free(fate->undefined_at);
    }
    free(walk.fates);
    string_list_clear(&walk.files);
}
