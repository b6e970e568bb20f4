/* The files and folders that a job names. */
#include "client/load/gather.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/load/warn.h"
#include "common/base/mem.h"

enum {
    MAX_FOLDER_DEPTH = 32,
    MARK_BYTES = 256 /* holds a header's mark with the longest name */
};

struct spot spot_folder(const struct spot *file)
{
    const char *slash = strrchr(file->path, '/');
    return (struct spot){layout_peek(&file->anchored, ".."),
                         xstrndup(file->path, (size_t)(slash - file->path))};
}

void spot_clear(struct spot *spot)
{
    free(spot->anchored.location);
    free(spot->path);
    *spot = (struct spot){0};
}

char *gather_real_path(const char *path)
{
    char *whole = xasprintf("%s%s", path[0] == '/' ? "" : "./", path), *real = NULL;
    size_t len = strlen(whole);
    while (!real && len > 0) {
        const char *slash = memrchr(whole, '/', len);
        len = slash ? (size_t)(slash - whole) : 0;
        char *folder = xstrndup(whole, slash ? len + 1 : 0);
        real = realpath(folder, NULL);
        free(folder);
    }
    struct anchored_path existing = {.location = real && strcmp(real, "/") != 0 ? real : ""};
    char *resolved = layout_peek(&existing, whole + len).location;
    free(real);
    free(whole);
    return resolved;
}

enum syntax gather_syntax_of(const char *path)
{
    static const char *const C_ENDINGS[] = {".c",  ".cc",  ".cpp", ".cxx", ".cu",  ".h",
                                            ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(C_ENDINGS); i++) {
        if (strcmp(ending, C_ENDINGS[i]) == 0)
            return SYNTAX_C;
    }
    return ending && strcmp(ending, ".py") == 0 ? SYNTAX_PYTHON : SYNTAX_DATA;
}

bool gather_is_own_header(const struct job *job, const char *text)
{
    char *mark = xasprintf(LOAD_HEADER_MARK, job->name);
    bool own = strncmp(text, mark, strlen(mark)) == 0;
    free(mark);
    return own;
}

static void add_real_paths(struct string_list *list, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *path = paths[i] ? gather_real_path(paths[i]) : NULL;
        if (path)
            string_list_add(list, path);
        free(path);
    }
}

void gatherer_init(struct gatherer *gatherer, struct loaded_job *loaded,
                   const struct load_options *options)
{
    *gatherer = (struct gatherer){.job = loaded->job,
                                  .warnings = &loaded->warnings,
                                  .unfound = &loaded->unfound,
                                  .listed = &loaded->listed,
                                  .may_lack_problem_files = options->may_lack_problem_files};
    gatherer->job_path = gather_real_path(loaded->path);
    const char *slash = strrchr(gatherer->job_path, '/');
    gatherer->folder.path =
        xstrndup(gatherer->job_path, slash ? (size_t)(slash - gatherer->job_path) : 0);
    gatherer->folder.anchored = layout_anchor(&gatherer->layout, gatherer->folder.path);
    gatherer->files = xcalloc(GATHER_MAX_FILES, sizeof *gatherer->files);
    gatherer->unscanned = xcalloc(GATHER_MAX_FILES, sizeof *gatherer->unscanned);
    gatherer->include_dirs = xcalloc(loaded->job->include_dirs.count + 1, sizeof(struct spot));
    add_real_paths(&gatherer->outputs, options->outputs, options->output_count);
    add_real_paths(&gatherer->side_outputs, options->side_outputs, options->side_output_count);
    /* A folder in `files` leaves this out too, so that adding a problem changes no key. */
    add_real_paths(&gatherer->side_outputs, (const char *[]){loaded->workload_path}, 1);
}

static void free_gathered(void *file)
{
    spot_clear(&((struct gathered *)file)->spot);
    free(file);
}

void gatherer_clear(struct gatherer *gatherer)
{
    tdestroy(gatherer->by_location, free_gathered);
    numbering_clear(&gatherer->found_entries);
    free(gatherer->files);
    free(gatherer->unscanned);
    for (size_t i = 0; i < gatherer->include_dir_count; i++)
        spot_clear(&gatherer->include_dirs[i]);
    free(gatherer->include_dirs);
    string_list_clear(&gatherer->outputs);
    string_list_clear(&gatherer->side_outputs);
    string_list_clear(&gatherer->needed_folders);
    spot_clear(&gatherer->folder);
    layout_clear(&gatherer->layout);
    free(gatherer->job_path);
}

static int compare_locations(const void *a, const void *b)
{
    return strcmp(((const struct gathered *)a)->spot.anchored.location,
                  ((const struct gathered *)b)->spot.anchored.location);
}

struct gathered *gather_find(const struct gatherer *gatherer, const char *location)
{
    struct gathered wanted = {.spot.anchored.location = (char *)location};
    struct gathered **found = tfind(&wanted, &gatherer->by_location, compare_locations);
    return found ? *found : NULL;
}

static struct gathered *add_new(struct gatherer *gatherer, struct spot spot)
{
    struct gathered *file = gatherer->files[gatherer->count++] = xcalloc(1, sizeof *file);
    file->spot = spot;
    file->empty = string_list_has(&gatherer->outputs, spot.path);
    if (!tsearch(file, &gatherer->by_location, compare_locations))
        abort(); /* out of memory */
    return file;
}

struct gathered *gather_add(struct gatherer *gatherer, struct spot spot, enum syntax syntax,
                            struct err *err)
{
    struct gathered *file = gather_find(gatherer, spot.anchored.location);
    if (!file && gatherer->count < GATHER_MAX_FILES)
        file = add_new(gatherer, spot);
    else
        spot_clear(&spot);
    if (!file) {
        err_set(err, ERR_INPUT, "the job needs more than the limit of %d files", GATHER_MAX_FILES);
        return NULL;
    }
    file->named_as_data = file->named_as_data || syntax == SYNTAX_DATA;
    if (file->syntax == SYNTAX_DATA && syntax != SYNTAX_DATA) {
        file->syntax = syntax;
        gatherer->unscanned[gatherer->unscanned_count++] = file;
    }
    return file;
}

char *gather_path(const struct gatherer *gatherer, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", gatherer->folder.path, path);
}

struct spot gather_locate(struct gatherer *gatherer, const char *path, bool as_folder)
{
    char *joined = gather_path(gatherer, path);
    char *inside = xasprintf("%s%s", joined, as_folder ? "/." : "");
    struct spot spot = {.path = gather_real_path(inside)};
    free(inside);
    free(joined);
    if (path[0] != '/') {
        spot.anchored =
            layout_follow(&gatherer->layout, &gatherer->folder.anchored, path, false, NULL);
        return spot;
    }
    const char *end = as_folder ? NULL : strrchr(spot.path, '/');
    end = end ? end : strchr(spot.path, '\0');
    char *folder_path = xstrndup(spot.path, (size_t)(end - spot.path));
    struct anchored_path folder = layout_anchor(&gatherer->layout, folder_path);
    spot.anchored = layout_peek(&folder, end);
    free(folder.location);
    free(folder_path);
    return spot;
}

static bool is_folder(const struct gatherer *gatherer, const char *path)
{
    struct stat status;
    char *joined = gather_path(gatherer, path);
    bool found = stat(joined, &status) == 0 && S_ISDIR(status.st_mode);
    free(joined);
    return found;
}

char *gather_include_dir(struct gatherer *gatherer, const char *path)
{
    struct spot *spot = &gatherer->include_dirs[gatherer->include_dir_count++];
    *spot = gather_locate(gatherer, path, true);
    bool awaited = false;
    for (size_t i = 0; i < gatherer->outputs.count; i++)
        awaited = awaited || layout_contains(spot->path, gatherer->outputs.items[i]);
    if (!awaited && !is_folder(gatherer, path))
        load_warn(gatherer->warnings, "include_dirs: there is no folder %s", path);
    return xstrdup(spot->anchored.location);
}

bool gather_check_file(const struct gatherer *gatherer, const char *path, struct err *err)
{
    struct stat status;
    if (string_list_has(&gatherer->outputs, path))
        return true;
    if (stat(path, &status) != 0)
        return err_errno(err, ERR_INPUT, "cannot read %s", path);
    return S_ISREG(status.st_mode) || err_set(err, ERR_INPUT, "%s is not a regular file", path);
}

char *gather_file(struct gatherer *gatherer, const char *path, enum syntax syntax, struct err *err)
{
    struct spot spot = gather_locate(gatherer, path, false);
    if (!gather_check_file(gatherer, spot.path, err)) {
        spot_clear(&spot);
        return NULL;
    }
    const struct gathered *file = gather_add(gatherer, spot, syntax, err);
    return file ? xstrdup(file->spot.anchored.location) : NULL;
}

static int is_wanted(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__pycache__") != 0;
}

static bool add_folder(struct gatherer *gatherer, const struct spot *folder, int depth,
                       struct err *err);

/* The job's header or a lock file, which runs that do not name them must pass over too. */
static bool is_earlier_output(const struct job *job, const char *path)
{
    char start[MARK_BYTES + 1] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool has_text = fd >= 0 && read(fd, start, MARK_BYTES) > 0;
    if (fd >= 0)
        close(fd);
    return has_text && (gather_is_own_header(job, start) ||
                        (start[0] == '{' && strstr(start, "\"format\": \"" LOAD_LOCK_FORMAT "\"")));
}

static bool add_entry(struct gatherer *gatherer, const struct spot *folder, const char *name,
                      int depth, struct err *err)
{
    struct spot spot = {layout_follow(&gatherer->layout, &folder->anchored, name, true, NULL),
                        xasprintf("%s/%s", folder->path, name)};
    struct stat status;
    /* The job file holds the budget, and outputs come and go: neither may change the key. */
    bool ok = true, wanted = strcmp(spot.path, gatherer->job_path) != 0 &&
                             !string_list_has(&gatherer->outputs, spot.path) &&
                             !string_list_has(&gatherer->side_outputs, spot.path) &&
                             stat(spot.path, &status) == 0;
    if (wanted && S_ISREG(status.st_mode) && !is_earlier_output(gatherer->job, spot.path))
        return gather_add(gatherer, spot, gather_syntax_of(name), err);
    if (wanted && S_ISDIR(status.st_mode))
        ok = add_folder(gatherer, &spot, depth + 1, err);
    spot_clear(&spot);
    return ok;
}

static bool add_folder(struct gatherer *gatherer, const struct spot *folder, int depth,
                       struct err *err)
{
    struct dirent **entries;
    if (depth > MAX_FOLDER_DEPTH)
        return err_set(err, ERR_INPUT,
                       "folders nest past the limit of %d, or links form a circle, at %s",
                       MAX_FOLDER_DEPTH, folder->path);
    int count = scandir(folder->path, &entries, is_wanted, NULL);
    if (count < 0)
        return err_errno(err, ERR_INPUT, "cannot read %s", folder->path);
    string_list_add(gatherer->listed, folder->path);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && add_entry(gatherer, folder, entries[i]->d_name, depth, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

char *gather_tree(struct gatherer *gatherer, const char *path, struct err *err)
{
    if (!is_folder(gatherer, path))
        return gather_file(gatherer, path, gather_syntax_of(path), err);
    struct spot folder = gather_locate(gatherer, path, true);
    string_list_add(&gatherer->needed_folders, folder.anchored.location);
    char *location =
        add_folder(gatherer, &folder, 0, err) ? xstrdup(folder.anchored.location) : NULL;
    spot_clear(&folder);
    return location;
}
