#include "worker/cuda/nvrtc_headers.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/names.h"
#include "worker/compile/diagnostics.h"
#include "worker/cuda/nvrtc_shims.h"

struct collector {
    struct headers *headers;
    const struct job *job;
    const struct string_list *folders;
    struct buf hide, restore;
    struct string_list undefined; /* macros that the snapshot has an #undef for */
    struct string_list users_own; /* names of shims that the snapshot has a header for */
};

static char *identifier_at(const char *text)
{
    return xstrndup(text, text_identifier_length(text));
}

/* NVRTC has no push_macro, so a macro is hidden only if its value is sure to be the config's. */
static void hide_macros(struct collector *collector, const char *macros)
{
    struct headers *headers = collector->headers;
    for (char *line; (line = diagnostics_next_line(&macros)); free(line)) {
        bool defines = strncmp(line, "#define ", strlen("#define ")) == 0;
        char *name = defines ? identifier_at(line + strlen("#define ")) : NULL;
        bool is_visible = name && (source_is_toolkit_setting(name) ||
                                   string_list_has(&collector->undefined, name));
        buf_printf(is_visible ? &headers->visible : &headers->rest, "%s\n", line);
        if (name && !is_visible) {
            string_list_add(&headers->hidden, name);
            buf_printf(&collector->hide, "#undef %s\n", name);
            buf_printf(&collector->restore, "%s\n", line);
        }
        free(name);
    }
}

/* Only the outermost of several nested headers hides and restores. */
static void wrap(const struct collector *collector, char **text)
{
    const char *hide = buf_text(&collector->hide);
    char *wrapped = xasprintf("#ifdef __ISOTUNE_INSIDE\n%s#else\n#define __ISOTUNE_INSIDE\n%s%s%s"
                              "#ifndef " HEADERS_AHEAD "\n#include <" HEADERS_MACROS ">\n#endif\n"
                              "#undef __ISOTUNE_INSIDE\n#endif\n",
                              *text, hide, *text, hide);
    free(*text);
    *text = wrapped;
}

static bool is_file(const char *folder, int folder_len, const char *name)
{
    char *path = xasprintf("%.*s/%s", folder_len, folder, name);
    struct stat status;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(path);
    return found;
}

static bool is_in_snapshot(const struct job *job, const char *includer, const char *name,
                           bool quoted)
{
    if (quoted && is_file(includer, (int)(strrchr(includer, '/') - includer), name))
        return true;
    for (size_t i = 0; i < job->include_dirs.count; i++) {
        const char *folder = *job->include_dirs.items[i] ? job->include_dirs.items[i] : ".";
        if (is_file(folder, (int)strlen(folder), name))
            return true;
    }
    return false;
}

/* A missing header is the one error that NVRTC stops at. */
static const char *refusal_of_minimal(const char *name)
{
    bool needs_runtime = strstr(name, "cub/") == name || strstr(name, "thrust/") == name;
    return needs_runtime ? "#ifdef " HEADERS_MINIMAL "\n#include <" HEADERS_MINIMAL ">\n#endif\n"
                         : "";
}

static void note_include(struct collector *collector, const char *includer, const char *name,
                         bool quoted)
{
    struct headers *headers = collector->headers;
    if (string_list_has(&headers->names, name))
        return;
    if (is_in_snapshot(collector->job, includer, name, quoted)) {
        /* Only a bare name can be a shim's; the rest would make this list long. */
        if (!strchr(name, '/') && !string_list_has(&collector->users_own, name))
            string_list_add(&collector->users_own, name);
        return;
    }
    for (size_t i = 0; i < collector->folders->count; i++) {
        const char *folder = collector->folders->items[i];
        if (!strstr(name, "..") && is_file(folder, (int)strlen(folder), name)) {
            string_list_add(&headers->names, name);
            string_list_printf(&headers->texts, "%s#include \"%s/%s\"\n", refusal_of_minimal(name),
                               folder, name);
            return;
        }
    }
}

/* A match in a comment costs nothing, so the text is not parsed. */
static void scan_file(struct collector *collector, const char *path)
{
    struct buf text = {0};
    struct err err;
    file_read(path, SOURCE_MAX_WRAPPED_BYTES, &text, &err);
    for (const char *at = buf_text(&text); (at = strstr(at, "include"));) {
        at += strlen("include");
        at += strspn(at, " \t");
        if (*at != '<' && *at != '"')
            continue;
        char *name = xstrndup(at + 1, strcspn(at + 1, "<>\"\n"));
        note_include(collector, path, name, *at == '"');
        free(name);
    }
    for (const char *at = buf_text(&text); (at = strstr(at, "undef "));) {
        at += strlen("undef ");
        char *name = identifier_at(at + strspn(at, " "));
        if (!string_list_has(&collector->undefined, name))
            string_list_add(&collector->undefined, name);
        free(name);
    }
    buf_clear(&text);
}

static void scan_snapshot(struct collector *collector)
{
    FTS *walk = fts_open((char *[]){".", NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F && entry->fts_statp->st_size <= SOURCE_MAX_WRAPPED_BYTES)
            scan_file(collector, entry->fts_path);
    fts_close(walk);
}

static void add_shim(struct collector *collector, size_t index, const char *name)
{
    struct headers *headers = collector->headers;
    if (string_list_has(&collector->users_own, name))
        return;
    char *text = xasprintf("#ifndef __ISOTUNE_SHIM_%zu\n#define __ISOTUNE_SHIM_%zu\n%s#endif\n",
                           index, index, NVRTC_SHIMS[index].text);
    /* Where the toolkit shares /usr/include, the scan has wrapped the C library's header. */
    for (size_t i = 0; i < headers->names.count; i++) {
        if (strcmp(headers->names.items[i], name) == 0) {
            free(headers->texts.items[i]);
            headers->texts.items[i] = text;
            return;
        }
    }
    string_list_add(&headers->names, name);
    string_list_add(&headers->texts, text);
    free(text);
}

void headers_collect(struct headers *headers, const struct job *job, const char *macros,
                     const struct string_list *folders)
{
    struct collector collector = {.headers = headers, .job = job, .folders = folders};
    if (job) {
        scan_snapshot(&collector);
        hide_macros(&collector, macros);
    }
    for (size_t i = 0; i < NVRTC_SHIM_COUNT; i++) {
        struct string_list names = {0};
        string_list_split(&names, NVRTC_SHIMS[i].names, " ");
        for (size_t name = 0; name < names.count; name++)
            add_shim(&collector, i, names.items[name]);
        string_list_clear(&names);
    }
    for (size_t i = 0; i < headers->texts.count; i++) {
        wrap(&collector, &headers->texts.items[i]);
        shims_yield_to_libcudacxx(folders, headers->names.items[i], &headers->texts.items[i]);
    }
    string_list_add(&headers->names, HEADERS_MACROS);
    string_list_add(&headers->texts, buf_text(&collector.restore));
    string_list_clear(&collector.undefined);
    buf_clear(&collector.hide);
    buf_clear(&collector.restore);
    string_list_clear(&collector.users_own);
}

void headers_clear(struct headers *headers)
{
    string_list_clear(&headers->names);
    string_list_clear(&headers->texts);
    string_list_clear(&headers->hidden);
    buf_clear(&headers->visible);
    buf_clear(&headers->rest);
}
