#include "client/load/load.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/load/gather.h"
#include "client/load/overrides.h"
#include "client/load/parts.h"
#include "client/load/t1.h"
#include "client/load/warn.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    READ_BYTES = 1 << 16
};

static bool has_output(const struct job *job)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        if (job->arguments[i].role == ROLE_OUT || job->arguments[i].role == ROLE_INOUT)
            return true;
    }
    return false;
}

static void warn_of_doubts(struct loaded_job *loaded)
{
    const struct job *job = loaded->job;
    if (job->language->has_binary && job->reference.kind != REFERENCE_NONE && !has_output(job))
        load_warn(&loaded->warnings,
                  "no argument has the role out or inout, so no result can be checked");
    const struct expr *broken =
        job->default_config ? config_broken_constraint(job, job->default_config) : NULL;
    if (broken)
        load_warn(&loaded->warnings, "the default breaks \"%.200s\", so it is tried but cannot win",
                  expr_text(broken));
    for (size_t i = 0; i < job->options.count; i++) {
        const char *option = job->options.items[i];
        if (strncmp(option, "-I", 2) == 0 && option[2] != '/')
            load_warn(&loaded->warnings,
                      "options: headers behind %s are not sent; name the folder in include_dirs",
                      option);
        if (job_has_launcher(job) && strncmp(option, "-L", 2) == 0 && option[2] != '/' &&
            !job->files.count)
            load_warn(&loaded->warnings,
                      "options: libraries behind %s are not sent; name them in files", option);
    }
}

static void warn_of_count_only(struct loaded_job *loaded, struct err *why)
{
    load_locate_error(loaded, why);
    load_warn(&loaded->warnings, "%s (so this job can be counted, but not tuned)", why->msg);
}

/* Counting a space asks for no more than the space, whatever else a T1 file holds. */
static bool parse_job(struct loaded_job *loaded, const struct load_options *options,
                      struct err *err)
{
    const cJSON *json = loaded->json;
    bool runs = json_get(json, "source") || json_get(json, "command");
    if (options->snapshot || runs)
        loaded->job = job_parse(json, options->device, err);
    if (loaded->job || options->snapshot || (runs && !loaded->is_t1))
        return loaded->job != NULL;
    if (runs)
        warn_of_count_only(loaded, err);
    loaded->is_space_only = true;
    loaded->job = job_parse_space(json, options->device, err);
    return loaded->job != NULL;
}

static bool convert_t1(struct loaded_job *loaded, const struct load_options *options,
                       struct err *err)
{
    struct t1 t1 = {
        .file = loaded->json, .places = loaded->places, .warnings = &loaded->warnings, .err = err};
    bool ok = t1_read_space(&t1);
    if (ok && !t1_read_kernel(&t1)) {
        ok = !options->snapshot;
        if (ok)
            warn_of_count_only(loaded, err);
    } else if (ok && options->snapshot) {
        t1_find_files(&t1, loaded->path);
    }
    job_free(t1.space);
    cJSON_Delete(loaded->json);
    loaded->json = t1.job;
    return ok;
}

static bool prepare(struct loaded_job *loaded, const struct load_options *options, struct err *err)
{
    loaded->is_t1 = t1_recognise(loaded->json);
    if ((loaded->is_t1 && !convert_t1(loaded, options, err)) ||
        !overrides_apply(loaded, options, err) || !parse_job(loaded, options, err))
        return false;
    if (!options->snapshot)
        return true;
    warn_of_doubts(loaded);
    if (!snapshot_take(loaded, options, err))
        return false;
    if (!json_equal(loaded->json, loaded->job->json)) {
        job_free(loaded->job);
        loaded->job = job_parse(loaded->json, options->device, err);
    }
    return loaded->job && parts_mark_files(loaded, err);
}

/* A sweep loads its job many times, so a stream is replaced by a file of what it held. */
static bool read_standard_input(struct buf *text, struct err *err)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        return file_read_fd(STDIN_FILENO, LOAD_MAX_BYTES, text, err) || err_prefix(err, "-");
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(
                read(STDIN_FILENO, buf_reserve(text, READ_BYTES), READ_BYTES))) > 0) {
        buf_commit(text, (size_t)got);
        if (text->len > LOAD_MAX_BYTES)
            return err_set(err, ERR_INPUT, "-: larger than the limit of %d bytes", LOAD_MAX_BYTES);
    }
    if (got < 0)
        return err_errno(err, ERR_INPUT, "-: cannot read standard input");
    int copy = file_in_memory("job", text->data, text->len, err);
    if (copy < 0)
        return false;
    dup2(copy, STDIN_FILENO);
    close(copy);
    return true;
}

bool load_is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool read_file(struct loaded_job *loaded, struct err *err)
{
    if (load_is_standard_input(loaded->path)
            ? !read_standard_input(&loaded->text, err)
            : !file_read(loaded->path, LOAD_MAX_BYTES, &loaded->text, err))
        return false;
    loaded->json = json_parse_file_text(buf_text(&loaded->text), loaded->text.len, err);
    if (loaded->json)
        return true;
    struct err cause = *err;
    return err_set(err, ERR_INPUT, "%s:%s", loaded->path, cause.msg);
}

struct loaded_job *load_job(const char *path, const struct load_options *options, struct err *err)
{
    struct loaded_job *loaded = xcalloc(1, sizeof *loaded);
    loaded->path = xstrdup(path);
    loaded->places = cJSON_CreateObject();
    for (size_t i = 0; i < options->output_count; i++)
        string_list_add(&loaded->outputs, options->outputs[i]);
    if (read_file(loaded, err)) {
        if (prepare(loaded, options, err)) {
            loaded->guesses = xcalloc(loaded->unfound.count, sizeof(struct loaded_job *));
            return loaded;
        }
        load_locate_error(loaded, err);
    }
    loaded_job_free(loaded);
    return NULL;
}

void loaded_job_free(struct loaded_job *loaded)
{
    if (!loaded)
        return;
    snapshot_clear(&loaded->snapshot);
    string_list_clear(&loaded->warnings);
    for (size_t i = 0; loaded->guesses && i < loaded->unfound.count; i++)
        loaded_job_free(loaded->guesses[i]);
    free(loaded->guesses);
    string_list_clear(&loaded->unfound);
    string_list_clear(&loaded->listed);
    string_list_clear(&loaded->outputs);
    job_free(loaded->job);
    cJSON_Delete(loaded->json);
    cJSON_Delete(loaded->places);
    if (!loaded->whole)
        buf_clear(&loaded->text);
    free(loaded->workload_path);
    free(loaded->path);
    free(loaded);
}

/* Where the longest known start of a place came from: a flag, or a place in the T1 file. */
static const char *origin_of(const struct loaded_job *loaded, const char *place)
{
    char *start = xstrdup(place);
    const char *origin = NULL;
    for (size_t len = strlen(start); !origin && len > 0; len--) {
        if (start[len] && start[len] != '.' && start[len] != '[')
            continue;
        start[len] = '\0';
        origin = json_string(loaded->places, start, NULL);
    }
    free(start);
    return origin;
}

/* Other messages have a colon too, so a place must begin with a key of the file. */
static bool is_place(const struct loaded_job *loaded, const char *place)
{
    struct err ignored;
    cJSON *file = json_parse_file_text(buf_text(&loaded->text), loaded->text.len, &ignored);
    char *key = xstrndup(place, strcspn(place, ".["));
    bool found = json_get(file, key) != NULL;
    free(key);
    cJSON_Delete(file);
    return found;
}

void load_locate_error(const struct loaded_job *loaded, struct err *err)
{
    const struct err cause = *err;
    const char *rest = strstr(cause.msg, ": ");
    char *given = xstrndup(cause.msg, rest ? (size_t)(rest - cause.msg) : 0);
    const char *origin = origin_of(loaded, given), *place = origin ? origin : given;
    int line, column;
    if (rest && is_place(loaded, place) &&
        json_locate(buf_text(&loaded->text), loaded->text.len, place, &line, &column))
        err_set(err, cause.code, "%s:%d:%d: %s%s", loaded->path, line, column, place, rest);
    else
        err_set(err, cause.code, "%s: %s%s", loaded->path, place, rest ? rest : cause.msg);
    free(given);
}
