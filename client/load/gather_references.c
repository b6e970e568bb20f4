/* The files that sources include or import, found as the compiler or Python would find them. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/load/gather.h"
#include "client/load/scan.h"
#include "client/load/warn.h"
#include "common/base/file.h"
#include "common/base/mem.h"

struct search {
    struct gatherer *gatherer;
    const struct gathered *from;
    struct err *err;
    bool failed;
};

static void take(struct search *search, const struct spot *folder, const char *name, char *path)
{
    struct gatherer *gatherer = search->gatherer;
    struct spot spot = {
        layout_follow(&gatherer->layout, &folder->anchored, name, true, &gatherer->needed_folders),
        path};
    size_t known = gatherer->count;
    struct gathered *file = gather_add(gatherer, spot, search->from->syntax, search->err);
    search->failed = search->failed || !file;
    if (file)
        file->included = true;
    if (file && gatherer->count > known)
        file->script = search->from->script ? search->from->script : search->from;
}

static bool take_if_present(struct search *search, const struct spot *folder, const char *name)
{
    const struct string_list *outputs = &search->gatherer->outputs;
    char *joined = xasprintf("%s/%s", folder->path, name);
    struct stat status;
    bool exists = stat(joined, &status) == 0 && S_ISREG(status.st_mode);
    char *path = exists || outputs->count > 0 ? gather_real_path(joined) : NULL;
    free(joined);
    if (!path || (!exists && !string_list_has(outputs, path))) {
        free(path);
        return false;
    }
    take(search, folder, name, path);
    return true;
}

/* A build system puts the job's header on an include path that the job file need not know. */
static bool take_output_named(struct search *search, const struct spot *folder, const char *name)
{
    const struct string_list *outputs = &search->gatherer->outputs;
    size_t len = strlen(name);
    for (size_t i = 0; i < outputs->count; i++) {
        const char *output = outputs->items[i], *end = strchr(output, '\0');
        if ((size_t)(end - output) > len && end[-(ptrdiff_t)len - 1] == '/' &&
            strcmp(end - len, name) == 0) {
            take(search, folder, name, xstrdup(output));
            return true;
        }
    }
    return false;
}

static void note_unfound(struct gatherer *gatherer, const struct spot *beside, const char *name)
{
    char *path = xasprintf("%s/%s", beside->path, name);
    if (gatherer->unfound->count < GATHER_MAX_UNFOUND && !string_list_has(gatherer->unfound, path))
        string_list_add(gatherer->unfound, path);
    free(path);
}

static void find_include(struct search *search, const struct spot *beside, const char *entry)
{
    struct gatherer *gatherer = search->gatherer;
    const char *name = entry + 1;
    if (name[0] == '/') {
        load_warn(gatherer->warnings,
                  "%s includes %s by an absolute path, so it is not sent; use include_dirs",
                  search->from->spot.path, name);
        return;
    }
    if (entry[0] == INCLUDE_QUOTED && take_if_present(search, beside, name))
        return;
    for (size_t i = 0; i < gatherer->include_dir_count; i++) {
        if (take_if_present(search, &gatherer->include_dirs[i], name) && entry[0] != INCLUDE_NEXT)
            return;
    }
    if (entry[0] == INCLUDE_QUOTED && !take_output_named(search, beside, name))
        note_unfound(gatherer, beside, name);
    else if (entry[0] == INCLUDE_ANGLE && gatherer->include_dir_count > 0)
        take_output_named(search, gatherer->include_dirs, name);
}

static void take_module(struct search *search, const struct spot *folder, const char *stem)
{
    char *package = xasprintf("%s/__init__.py", stem), *module = xasprintf("%s.py", stem);
    if (!take_if_present(search, folder, package))
        take_if_present(search, folder, module);
    free(package);
    free(module);
}

/* Importing a.b.c runs a and a.b too. */
static void find_import(struct search *search, const struct spot *beside, const char *module)
{
    const struct gathered *script = search->from->script ? search->from->script : search->from;
    struct spot top = spot_folder(&script->spot);
    size_t dots = strspn(module, ".");
    struct buf stem = {0};
    buf_puts(&stem, ".");
    for (size_t i = 1; i < dots; i++)
        buf_puts(&stem, "/..");
    for (const char *part = module + dots; *part; part += strspn(part, ".")) {
        size_t len = strcspn(part, ".");
        buf_printf(&stem, "/%.*s", (int)len, part);
        take_module(search, dots ? beside : &top, stem.data);
        part += len;
    }
    buf_clear(&stem);
    spot_clear(&top);
}

static bool scan_file(struct gatherer *gatherer, struct gathered *file, struct err *err)
{
    struct buf text = {0};
    struct string_list names = {0};
    struct search search = {gatherer, file, err, false};
    struct spot beside = spot_folder(&file->spot);
    search.failed = !file_read(file->spot.path, GATHER_MAX_SOURCE_BYTES, &text, err);
    file->digest = digest_of(buf_text(&text), text.len);
    file->size = text.len;
    file->digested = true;
    /* An earlier run's header must not change the key of a run that writes none. */
    file->empty = gather_is_own_header(gatherer->job, buf_text(&text));
    if (file->syntax == SYNTAX_C)
        scan_includes(buf_text(&text), text.len, !gatherer->job->language->has_command, &names);
    else
        scan_imports(buf_text(&text), text.len, &names);
    for (size_t i = 0; !search.failed && i < names.count; i++)
        (file->syntax == SYNTAX_C ? find_include : find_import)(&search, &beside, names.items[i]);
    spot_clear(&beside);
    string_list_clear(&names);
    buf_clear(&text);
    return !search.failed;
}

bool gather_references(struct gatherer *gatherer, struct err *err)
{
    for (size_t i = 0; i < gatherer->unscanned_count; i++) {
        if (!gatherer->unscanned[i]->empty && !scan_file(gatherer, gatherer->unscanned[i], err))
            return false;
    }
    return true;
}
