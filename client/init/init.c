#include "client/init/init.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/init/choice.h"
#include "client/init/draft.h"
#include "client/output/write.h"
#include "client/print.h"
#include "common/base/embed.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/job.h"

EMBED(init_schema, "client/init/job.schema.json");

struct request {
    const char *source;
    const char *job; /* NULL for standard output */
    struct unit unit;
    struct outline outline;
    const struct definition *function;
    struct buf text;
    cJSON *answer;
};

static const char *real_folder_of(struct pool *pool, const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    char *real =
        realpath(slash ? pool_printf(pool, "%.*s/", (int)(slash - path), path) : ".", NULL);
    return real ? pool_keep(pool, real) : NULL;
}

static const char *path_from(struct pool *pool, const char *folder, const char *path)
{
    char *relative = pool_keep(pool, file_relative_path(pool_printf(pool, "%s/", path), folder));
    size_t len = strlen(relative);
    return len ? pool_printf(pool, "%.*s", (int)len - 1, relative) : ".";
}

static bool write_draft(struct request *request, bool is_cuda, struct err *err)
{
    struct pool *pool = &request->unit.pool;
    if (request->job && !file_make_parents(request->job, 0777, err))
        return false;
    const char *folder = real_folder_of(pool, request->job),
               *beside = real_folder_of(pool, request->source);
    const char *slash = strrchr(request->source, '/');
    if (!folder || !beside)
        return err_errno(err, ERR_INPUT, "%s",
                         folder || !request->job ? request->source : request->job);
    /* A source that is a link keeps its own name. */
    const char *source =
        pool_printf(pool, "%s/%s", beside[1] ? beside : "", slash ? slash + 1 : request->source);
    struct draft_paths paths = {
        .source = path_from(pool, folder, source),
        .has_schema = access(pool_printf(pool, "%s/" DRAFT_SCHEMA, folder), R_OK) == 0};
    for (size_t i = 0; i < request->unit.include_dirs.count; i++)
        string_list_add(&paths.include_dirs,
                        path_from(pool, folder, request->unit.include_dirs.items[i]));
    draft_write(&request->text, &request->outline, request->function, is_cuda, &paths);
    string_list_clear(&paths.include_dirs);
    return true;
}

static bool read_source(struct request *request, const char *wanted, struct err *err)
{
    const struct language *language = language_of_job(NULL, request->source);
    struct buf text = {0};
    bool is_cuda = !language || language->has_device_code;
    if (language && !language->has_binary) {
        err_set(err, ERR_INPUT,
                "%s: init reads CUDA and C. A Triton or Helion program needs no job file: "
                "run it with python -m isotune",
                request->source);
        return false;
    }
    if (!unit_read_file(request->source, &text, err)) {
        buf_clear(&text);
        return false;
    }
    bool ok = unit_init(&request->unit, request->source, buf_text(&text), is_cuda, err);
    buf_clear(&text);
    if (ok) {
        outline_init(&request->outline, &request->unit);
        request->function =
            choice_make(&request->outline, wanted, is_cuda,
                        json_set(request->answer, "choices", cJSON_CreateArray()), err);
    }
    if (request->function)
        return write_draft(request, is_cuda, err);
    err_prefix(err, "%s", request->source);
    return false;
}

static bool create(const char *path, const struct buf *text, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return err_set(err, ERR_INPUT, "%s exists, and init overwrites nothing", path);
    if (fd < 0)
        return err_errno(err, ERR_INPUT, "cannot create %s", path);
    bool ok = file_write_fd(fd, text->data, text->len);
    ok = (close(fd) == 0 && ok) || err_errno(err, ERR_MACHINE, "cannot write %s", path);
    if (!ok)
        unlink(path);
    return ok;
}

/* Sets `key` to the lines that have the mark, as {"line", "note"}. */
static const cJSON *find_marks(struct request *request, const char *key, const char *mark)
{
    cJSON *marks = json_set(request->answer, key, cJSON_CreateArray());
    const char *comment = pool_printf(&request->unit.pool, "  // %s", mark);
    int line = 1;
    for (const char *at = buf_text(&request->text), *end; (end = strchr(at, '\n'));
         at = end + 1, line++) {
        const char *found = memmem(at, (size_t)(end - at), comment, strlen(comment));
        if (!found)
            continue;
        cJSON *item = cJSON_CreateObject();
        found += strlen(comment);
        json_set_integer(item, "line", line);
        json_set_string(item, "note",
                        pool_printf(&request->unit.pool, "%.*s", (int)(end - found), found));
        cJSON_AddItemToArray(marks, item);
    }
    return marks;
}

static void warn_unless_valid(const struct buf *text)
{
    struct err err;
    cJSON *json = json_parse_file_text(text->data, text->len, &err);
    struct job *job = json ? job_parse(json, NULL, &err) : NULL;
    if (!job)
        print_note("warning: the job needs an edit: %s", err.msg);
    job_free(job);
    cJSON_Delete(json);
}

static int report(struct request *request, const struct options *options)
{
    const char *name = request->function->name->text;
    const cJSON *edits = find_marks(request, "edits", DRAFT_EDIT), *edit;
    int guesses = cJSON_GetArraySize(find_marks(request, "guesses", DRAFT_GUESS));
    cJSON_DeleteItemFromObjectCaseSensitive(request->answer, "choices");
    json_set_string(request->answer, "name", name);
    json_set_string(request->answer, "path", request->job);
    json_set_string(request->answer, "text", buf_text(&request->text));
    warn_unless_valid(&request->text);
    cJSON_ArrayForEach (edit, edits)
        print_note("warning: %s:%d: %s", request->job ? request->job : "-",
                   (int)json_integer(edit, "line", 0), json_string(edit, "note", ""));
    if (request->job) {
        buf_clear(&request->text);
        buf_printf(
            &request->text,
            "%s: a job for %s, with %s marked GUESS\nNext: isotune check, then isotune tune\n",
            request->job, name, format_count(guesses, "line").text);
    }
    return print_result(options, request->answer, &request->text);
}

int command_init(const struct options *options)
{
    const char *output = options->value[OPTION_OUTPUT];
    struct request request = {.source = options->operands[0],
                              .job = output && strcmp(output, "-") != 0 ? output : NULL,
                              .answer = cJSON_CreateObject()};
    struct err err;
    bool ok = read_source(&request, options->value[OPTION_KERNEL], &err) &&
              (!request.job || create(request.job, &request.text, &err));
    int status = ok ? report(&request, options) : print_error(options, &err, request.answer);
    const cJSON *choice;
    cJSON_ArrayForEach (choice, json_get(request.answer, "choices"))
        print_text(stderr, "  %-8s %-32s %s:%d\n", json_string(choice, "kind", ""),
                   json_string(choice, "name", ""), json_string(choice, "file", ""),
                   (int)json_integer(choice, "line", 0));
    cJSON_Delete(request.answer);
    buf_clear(&request.text);
    outline_clear(&request.outline);
    unit_clear(&request.unit);
    return status;
}

int command_schema(const struct options *options)
{
    struct buf text = {0};
    struct err err;
    buf_puts(&text, init_schema);
    bool ok = output_write(options->value[OPTION_OUTPUT], &text, &err);
    buf_clear(&text);
    return ok ? 0 : print_error(options, &err, NULL);
}
