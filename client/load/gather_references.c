/* The files that sources include or import, found as the compiler or Python would find them. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/load/gather.h"
#include "client/load/scan.h"
#include "client/load/scan_cache.h"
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

/* Resolving links is slow, and most paths that are tried lead nowhere. */
static bool could_be_output(const struct string_list *outputs, const char *name)
{
    for (size_t i = 0; i < outputs->count; i++) {
        if (strstr(name, basename(outputs->items[i])))
            return true;
    }
    return false;
}

static bool take_if_present(struct search *search, const struct spot *folder, const char *name)
{
    const struct string_list *outputs = &search->gatherer->outputs;
    char *joined = xasprintf("%s/%s", folder->path, name);
    struct stat status;
    bool exists = stat(joined, &status) == 0 && S_ISREG(status.st_mode);
    char *path = exists || could_be_output(outputs, name) ? gather_real_path(joined) : NULL;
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

/* Names such as "cutlass/cutlass.h" come by the dozen, and must leave room for the job's header. */
static void note_unfound(struct gatherer *gatherer, const struct spot *beside, const char *name)
{
    char *path = xasprintf("%s/%s", beside->path, name);
    size_t room = strchr(name, '/') ? GATHER_MAX_UNFOUND / 2 : GATHER_MAX_UNFOUND;
    if (gatherer->unfound->count < room && !string_list_has(gatherer->unfound, path))
        string_list_add(gatherer->unfound, path);
    free(path);
}

/* The outcome is the same for every includer, so an entry that was found is not sought again. */
static bool take_from_include_dirs(struct search *search, const char *entry)
{
    struct gatherer *gatherer = search->gatherer;
    if (numbering_find(&gatherer->found_entries, entry) != NUMBERING_ABSENT)
        return true;
    for (size_t i = 0; i < gatherer->include_dir_count; i++) {
        if (!take_if_present(search, &gatherer->include_dirs[i], entry + 1) ||
            entry[0] == INCLUDE_NEXT)
            continue;
        numbering_add(&gatherer->found_entries, entry, NULL);
        return true;
    }
    return false;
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
    if ((entry[0] == INCLUDE_QUOTED && take_if_present(search, beside, name)) ||
        take_from_include_dirs(search, entry))
        return;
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

/* Fills in the file's digest and size, and lists what it refers to. */
static bool read_names(const struct job *job, struct scan_cache *cache, struct gathered *file,
                       struct string_list *names, struct err *err)
{
    bool tuning = !job->language->has_command;
    /* Opened even for a hit: that tests the right to read, and makes NFS ask its server. */
    int fd = file_open(file->spot.path, err);
    if (fd < 0)
        return false;
    struct digest key = scan_cache_key(cache, fd, 2 * (int)file->syntax + tuning, &file->size);
    struct buf text = {0};
    bool is_known = scan_cache_find(cache, &key, &file->digest, names);
    file->digested = is_known || file_read_fd(fd, GATHER_MAX_SOURCE_BYTES, &text, err) ||
                     err_prefix(err, "%s", file->spot.path);
    close(fd);
    if (file->digested && !is_known) {
        file->digest = digest_of(buf_text(&text), text.len);
        file->size = text.len;
        /* An earlier run's header must not change the key of a run that writes none. */
        file->empty = gather_is_own_header(job, buf_text(&text));
        if (file->syntax == SYNTAX_C)
            scan_includes(buf_text(&text), text.len, tuning, names);
        else
            scan_imports(buf_text(&text), text.len, names);
        /* What one of our headers counts as depends on the job that asks. */
        if (strncmp(buf_text(&text), LOAD_HEADER_START, strlen(LOAD_HEADER_START)) != 0)
            scan_cache_add(cache, &key, &file->digest, names);
    }
    buf_clear(&text);
    return file->digested;
}

static bool scan_file(struct gatherer *gatherer, struct scan_cache *cache, struct gathered *file,
                      struct err *err)
{
    struct string_list names = {0};
    struct search search = {gatherer, file, err, false};
    struct spot beside = spot_folder(&file->spot);
    search.failed = !read_names(gatherer->job, cache, file, &names, err);
    for (size_t i = 0; !search.failed && i < names.count; i++)
        (file->syntax == SYNTAX_C ? find_include : find_import)(&search, &beside, names.items[i]);
    spot_clear(&beside);
    string_list_clear(&names);
    return !search.failed;
}

bool gather_references(struct gatherer *gatherer, struct err *err)
{
    struct scan_cache cache = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < gatherer->unscanned_count; i++) {
        struct gathered *file = gatherer->unscanned[i];
        ok = file->empty || scan_file(gatherer, &cache, file, err);
    }
    scan_cache_save(&cache);
    scan_cache_clear(&cache);
    return ok;
}
