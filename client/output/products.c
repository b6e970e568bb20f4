#include "client/output/products.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/local/worker.h"
#include "client/output/depfile.h"
#include "client/output/header.h"
#include "client/output/write.h"
#include "common/base/mem.h"

static const char *depfile_target(const struct options *options)
{
    const char *const *value = options->value;
    if (value[OPTION_STAMP])
        return value[OPTION_STAMP];
    return value[OPTION_HEADER] ? value[OPTION_HEADER] : value[OPTION_CUBIN];
}

bool products_init(struct products *products, const struct options *options, size_t count,
                   struct err *err)
{
    *products = (struct products){
        .options = options,
        .winners = xcalloc(count, sizeof *products->winners),
        .inputs = cJSON_CreateArray(),
    };
    if (options->value[OPTION_DEPFILE] && !depfile_target(options))
        return err_set(err, ERR_INPUT, "--depfile needs a target: --stamp, --header or --cubin");
    if (options->value[OPTION_CUBIN] && count > 1)
        return err_set(err, ERR_INPUT, "--cubin holds one winner, so it cannot follow a sweep");
    return header_check_prefix(options->value[OPTION_PREFIX], err);
}

void products_clear(struct products *products)
{
    for (size_t i = 0; i < products->count; i++)
        winner_clear(&products->winners[i]);
    free(products->winners);
    buf_clear(&products->cubin);
    cJSON_Delete(products->inputs);
    *products = (struct products){0};
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool is_input(const char *path, const struct loaded_job *loaded)
{
    struct stat output;
    if (!path || stat(path, &output) != 0)
        return false;
    bool found = is_file(loaded->path, &output);
    for (size_t i = 0; !found && i < loaded->snapshot.count; i++) {
        const struct snapshot_file *file = &loaded->snapshot.files[i];
        found = is_file(file->path, &output);
    }
    return found;
}

/* An output is held as empty in the snapshot, so one that is the source shows as an empty source.
 */
static bool is_source_an_output(const struct loaded_job *loaded)
{
    const char *source = loaded->job->source;
    const struct snapshot_file *file = source ? snapshot_find(&loaded->snapshot, source) : NULL;
    return file && !file->path;
}

bool products_accept(const struct products *products, const struct loaded_job *loaded,
                     struct err *err)
{
    static const enum option replaced[] = {OPTION_HEADER, OPTION_CUBIN, OPTION_DEPFILE};
    const char *const *value = products->options->value;
    for (size_t i = 0; i < COUNT_OF(replaced); i++) {
        if (is_input(value[replaced[i]], loaded) ||
            (replaced[i] == OPTION_HEADER && is_source_an_output(loaded)))
            return err_set(err, ERR_INPUT, "%s %s would overwrite one of the job's own files",
                           option_name(replaced[i]), value[replaced[i]]);
    }
    if (value[OPTION_CUBIN] && loaded->job->language != LANGUAGE_CUDA)
        return err_set(err, ERR_INPUT, "--cubin needs a cuda job, and %s is a %s job", loaded->path,
                       language_name(loaded->job->language));
    return true;
}

static bool compile_cubin(struct products *products, const struct loaded_job *loaded,
                          const struct job *job, cJSON *answer, struct err *err)
{
    const cJSON *config = json_get(json_get(answer, "best"), "config");
    cJSON *result = worker_compile(loaded, job, config, &products->cubin, err);
    bool compiled = strcmp(json_string(result, "outcome", ""), "ok") == 0;
    if (compiled)
        json_set(answer, "kernels", json_copy(json_get(result, "kernels")));
    else if (result)
        err_set(err, ERR_NO_CONFIG, "--cubin: the winner does not compile here: %s",
                json_string(result, "detail", ""));
    cJSON_Delete(result);
    return compiled;
}

void products_add_input(struct products *products, const char *path)
{
    if (!path || access(path, F_OK) != 0)
        return;
    /* Links stay unresolved, so that pointing one elsewhere is noticed. */
    char *folder = path[0] == '/' ? NULL : get_current_dir_name();
    char *absolute = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    cJSON_AddItemToArray(products->inputs, cJSON_CreateString(absolute));
    free(absolute);
    free(folder);
}

bool products_add(struct products *products, const struct loaded_job *loaded, cJSON *answer,
                  struct err *err)
{
    const char *const *value = products->options->value;
    if (value[OPTION_DEPFILE]) {
        products_add_input(products, loaded->path);
        for (size_t i = 0; i < loaded->snapshot.count; i++)
            products_add_input(products, loaded->snapshot.files[i].path);
    }
    if (!value[OPTION_HEADER] && !value[OPTION_CUBIN])
        return true;
    struct winner *winner = &products->winners[products->count++];
    if (!winner_init(winner, loaded->json, answer, err)) {
        load_locate_error(loaded, err);
        return false;
    }
    return !value[OPTION_CUBIN] || compile_cubin(products, loaded, winner->job, answer, err);
}

bool products_write(const struct products *products, struct err *err)
{
    const struct options *options = products->options;
    const char *header = options->value[OPTION_HEADER], *cubin = options->value[OPTION_CUBIN];
    const char *depfile = options->value[OPTION_DEPFILE], *stamp = options->value[OPTION_STAMP];
    struct buf header_text = {0}, rules = {0};
    bool ok = (!header || header_write(&header_text, products->winners, products->count,
                                       options->value[OPTION_PREFIX], err)) &&
              (!depfile || depfile_write(&rules, depfile_target(options), products->inputs, err)) &&
              (!header || output_write(header, &header_text, err)) &&
              (!cubin || output_write(cubin, &products->cubin, err)) &&
              (!depfile || output_write(depfile, &rules, err)) &&
              (!stamp || output_touch(stamp, err));
    buf_clear(&header_text);
    buf_clear(&rules);
    return ok;
}
