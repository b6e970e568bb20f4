/* From the paths in a job to a snapshot, and to a job whose paths are its names. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/load/gather.h"
#include "client/load/warn.h"
#include "common/base/mem.h"
#include "common/job/key.h"
#include "common/job/problem_files.h"
#include "common/job/reader.h"

enum {
    READ_BYTES = 1 << 20
};

enum use {
    USE_INCLUDE_DIR,
    USE_SOURCE,
    USE_DATA,
    USE_TREE
};

/* A path in the job's JSON, and where it leads. */
struct mention {
    cJSON *node;
    char *location;
    const char *tail; /* of the path, if that follows the problem; `location` is then a folder */
};

struct taker {
    struct gatherer gatherer;
    struct loaded_job *loaded;
    struct mention *mentions;
    size_t mention_count;
    struct err *err;
};

static enum syntax source_syntax(const struct job *job, const char *path)
{
    return job->language->has_command ? gather_syntax_of(path) : job->language->syntax;
}

static bool gather_node(struct taker *taker, cJSON *node, enum use use)
{
    struct gatherer *gatherer = &taker->gatherer;
    const char *path = node->valuestring;
    const char *tail = use == USE_DATA ? problem_file_tail(gatherer->job->problem, path) : NULL;
    char *location;
    if (tail)
        location = gather_problem_files(gatherer, path, tail, taker->err);
    else if (use == USE_INCLUDE_DIR)
        location = gather_include_dir(gatherer, path);
    else if (use == USE_TREE)
        location = gather_tree(gatherer, path, taker->err);
    else
        location = gather_file(
            gatherer, path, use == USE_DATA ? SYNTAX_DATA : source_syntax(taker->loaded->job, path),
            taker->err);
    if (!location)
        return reader_locate(&(struct reader){.root = taker->loaded->json, .err = taker->err},
                             node);
    taker->mentions =
        xreallocarray(taker->mentions, taker->mention_count + 1, sizeof(struct mention));
    taker->mentions[taker->mention_count++] = (struct mention){node, location, tail};
    return true;
}

/* `node` is NULL, a path, or a list or object whose strings are paths. */
static bool gather_nodes(struct taker *taker, cJSON *node, enum use use)
{
    if (node && cJSON_IsString(node))
        return gather_node(taker, node, use);
    for (cJSON *item = node ? node->child : NULL; item; item = item->next) {
        if (cJSON_IsString(item) && !gather_node(taker, item, use))
            return false;
    }
    return true;
}

static bool gather_named(struct taker *taker)
{
    cJSON *json = taker->loaded->json, *reference = json_get(json, "reference"), *argument;
    if (!gather_nodes(taker, json_get(json, "include_dirs"), USE_INCLUDE_DIR) ||
        !gather_nodes(taker, json_get(json, "source"), USE_SOURCE) ||
        !gather_nodes(taker, json_get(reference, "source"), USE_SOURCE) ||
        !gather_nodes(taker, json_get(json_get(json, "checker"), "source"), USE_SOURCE) ||
        !gather_nodes(taker, json_get(reference, "files"), USE_DATA) ||
        !gather_nodes(taker, json_get(json, "files"), USE_TREE))
        return false;
    cJSON *arguments = json_get(json, "arguments");
    cJSON_ArrayForEach (argument, arguments) {
        if (!gather_nodes(taker, json_get(json_get(argument, "fill"), "file"), USE_DATA))
            return false;
    }
    return true;
}

static bool is_script(const char *path)
{
    char start[2];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool found = fd >= 0 && read(fd, start, sizeof start) == 2 && memcmp(start, "#!", 2) == 0;
    if (fd >= 0)
        close(fd);
    return found;
}

/* A program such as ./bench comes along unasked, but not a binary that `build` may be meant to
 * make. */
static bool gather_program(struct taker *taker, const struct string_list *words, bool after_build)
{
    struct gatherer *gatherer = &taker->gatherer;
    const char *word = words->count ? words->items[0] : "";
    struct stat status;
    if (word[0] == '/' || !strchr(word, '/'))
        return true;
    char *path = gather_path(gatherer, word);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (after_build && !is_script(path))) {
        free(path);
        return true;
    }
    struct spot spot = {layout_follow(&gatherer->layout, &gatherer->folder.anchored, word, true,
                                      &gatherer->needed_folders),
                        gather_real_path(path)};
    free(path);
    return gather_add(gatherer, spot, gather_syntax_of(word), taker->err) != NULL;
}

static bool gather_programs(struct taker *taker)
{
    const struct job *job = taker->loaded->job;
    if (job->language->has_command)
        string_list_add(&taker->gatherer.needed_folders, taker->gatherer.folder.anchored.location);
    return gather_program(taker, &job->build, false) &&
           gather_program(taker, &job->command, job->build.count > 0);
}

/* The commonest slip in a command job: a file on the first command line that `files` lacks. */
static void warn_of_unsent_words(struct taker *taker)
{
    const struct gatherer *gatherer = &taker->gatherer;
    const struct job *job = taker->loaded->job;
    const struct string_list *words = job->build.count ? &job->build : &job->command;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        char *path = gather_path(gatherer, word);
        struct anchored_path anchored = layout_peek(&gatherer->folder.anchored, word);
        struct stat status;
        if (word[0] != '/' && strcmp(words->items[i - 1], "-o") != 0 && stat(path, &status) == 0 &&
            S_ISREG(status.st_mode) && !gather_find(gatherer, anchored.location))
            load_warn(gatherer->warnings, "the command will not see %s unless \"files\" names it",
                      word);
        free(anchored.location);
        free(path);
    }
}

static bool digest_file(struct snapshot_file *file, struct err *err)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return err_errno(err, ERR_INPUT, "cannot read %s", file->path);
    char *block = xreallocarray(NULL, READ_BYTES, 1);
    struct hasher hasher;
    ssize_t got;
    hasher_init(&hasher);
    while ((got = TEMP_FAILURE_RETRY(read(fd, block, READ_BYTES))) > 0) {
        hasher_add(&hasher, block, (size_t)got);
        file->size += (size_t)got;
    }
    bool ok = got == 0 || err_errno(err, ERR_INPUT, "cannot read %s", file->path);
    file->digest = hasher_finish(&hasher);
    free(block);
    close(fd);
    return ok;
}

static bool add_file(struct taker *taker, const struct gathered *gathered)
{
    struct snapshot *snapshot = &taker->loaded->snapshot;
    struct snapshot_file *file = &snapshot->files[snapshot->count++];
    file->name = layout_name(&taker->gatherer.layout, gathered->spot.anchored.location);
    if (!key_check_file_name(file->name, taker->err))
        return false;
    if (gathered->empty) {
        file->digest = digest_of("", 0);
        return true;
    }
    file->path = xstrdup(gathered->spot.path);
    file->digest = gathered->digest;
    file->size = gathered->size;
    return gathered->digested || digest_file(file, taker->err);
}

/* A snapshot holds only files, so a folder that must exist needs one. */
static bool keep_folder(struct taker *taker, const char *location)
{
    struct gatherer *gatherer = &taker->gatherer;
    if (strlen(location) <= gatherer->layout.anchors[0].top && gatherer->layout.count == 1)
        return true;
    for (size_t i = 0; i < gatherer->count; i++) {
        if (layout_contains(location, gatherer->files[i]->spot.anchored.location))
            return true;
    }
    struct spot spot = {{0, xasprintf("%s/.keep", location)}, xasprintf("%s/.keep", location)};
    struct gathered *file = gather_add(gatherer, spot, SYNTAX_DATA, taker->err);
    if (file)
        file->empty = true;
    return file != NULL;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct snapshot_file *)a)->name, ((const struct snapshot_file *)b)->name);
}

static bool list_files(struct taker *taker)
{
    const struct gatherer *gatherer = &taker->gatherer;
    struct snapshot *snapshot = &taker->loaded->snapshot;
    const struct string_list *folders = &gatherer->needed_folders;
    for (size_t i = 0; i < folders->count; i++) {
        bool repeated = i > 0 && strcmp(folders->items[i], folders->items[i - 1]) == 0;
        if (!repeated && !keep_folder(taker, folders->items[i]))
            return false;
    }
    snapshot->files = xcalloc(gatherer->count + 1, sizeof *snapshot->files);
    snapshot->digests = cJSON_CreateObject();
    for (size_t i = 0; i < gatherer->count; i++) {
        if (!add_file(taker, gatherer->files[i]))
            return false;
    }
    qsort(snapshot->files, snapshot->count, sizeof *snapshot->files, compare_files);
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct snapshot_file *file = &snapshot->files[i];
        if (i > 0 && compare_files(file - 1, file) == 0)
            return err_set(taker->err, ERR_INPUT,
                           "two files would be sent as %s; rename the folder that has that name",
                           file->name);
        cJSON_AddStringToObject(snapshot->digests, file->name, file->digest.hex);
    }
    return true;
}

/* A command starts in the snapshot's top folder, which may now lie above the job's. */
static void start_in(struct loaded_job *loaded, const char *key, const char *folder)
{
    const cJSON *words = json_get(loaded->json, key);
    if (!words || strcmp(folder, ".") == 0)
        return;
    cJSON *moved = cJSON_CreateStringArray((const char *[]){"env", "-C", folder}, 3);
    loaded->added_words = (size_t)cJSON_GetArraySize(moved);
    for (const cJSON *word = words->child; word; word = word->next)
        cJSON_AddItemToArray(moved, json_copy(word));
    json_set(loaded->json, key, moved);
}

/*
 * Adds to the job's `files` each data file that a source also includes. A binary's cache key leaves
 * out data files unless `files` lists them.
 */
static void declare_included_data(struct taker *taker)
{
    const struct gatherer *gatherer = &taker->gatherer;
    cJSON *json = taker->loaded->json;
    for (size_t i = 0; i < gatherer->count; i++) {
        const struct gathered *file = gatherer->files[i];
        if (!file->included || !file->named_as_data || taker->loaded->job->argument_count == 0)
            continue;
        cJSON *list = json_get(json, "files");
        if (!cJSON_IsArray(list)) {
            cJSON *only = json_copy(list);
            list = json_set(json, "files", cJSON_CreateArray());
            cJSON_AddItemToArray(list, only);
        }
        char *name = layout_name(&gatherer->layout, file->spot.anchored.location);
        cJSON_AddItemToArray(list, cJSON_CreateString(name));
        free(name);
    }
}

static void rewrite_path(const struct layout *layout, const struct mention *mention)
{
    char *name = layout_name(layout, mention->location);
    char *path = !mention->tail           ? xstrdup(name)
                 : strcmp(name, ".") == 0 ? xstrdup(mention->tail)
                                          : xasprintf("%s/%s", name, mention->tail);
    cJSON_SetValuestring(mention->node, path);
    free(path);
    free(name);
}

static void rewrite_paths(struct taker *taker)
{
    const struct gatherer *gatherer = &taker->gatherer;
    cJSON *json = taker->loaded->json;
    for (size_t i = 0; i < taker->mention_count; i++)
        rewrite_path(&gatherer->layout, &taker->mentions[i]);
    declare_included_data(taker);
    char *folder = layout_name(&gatherer->layout, gatherer->folder.anchored.location);
    start_in(taker->loaded, "command", folder);
    start_in(taker->loaded, "build", folder);
    free(folder);
    /* Not resolved any further: a virtual environment's python is a link, and must stay one. */
    const char *interpreter = json_string(json, "interpreter", "");
    if (strchr(interpreter, '/')) {
        char *path = gather_path(gatherer, interpreter);
        json_set_string(json, "interpreter", path);
        free(path);
    }
}

bool snapshot_take(struct loaded_job *loaded, const struct load_options *options, struct err *err)
{
    struct taker taker = {.loaded = loaded, .err = err};
    gatherer_init(&taker.gatherer, loaded, options);
    bool ok = gather_named(&taker) && gather_programs(&taker) &&
              gather_references(&taker.gatherer, err) && list_files(&taker);
    if (ok) {
        warn_of_unsent_words(&taker);
        rewrite_paths(&taker);
    }
    for (size_t i = 0; i < taker.mention_count; i++)
        free(taker.mentions[i].location);
    free(taker.mentions);
    gatherer_clear(&taker.gatherer);
    return ok;
}
