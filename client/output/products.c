#include "client/output/products.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/load/gather.h"
#include "client/local/parameters.h"
#include "client/local/worker.h"
#include "client/output/depfile.h"
#include "client/output/header.h"
#include "client/output/table.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/request.h"
#include "common/base/file.h"
#include "common/base/mem.h"

/* The files that are made from winners. The first four can be a depfile's target. */
static const enum option made_files[] = {OPTION_HEADER, OPTION_CUBIN, OPTION_TABLE, OPTION_MODULE,
                                         OPTION_OPTIONS_FILE};

static const char *depfile_target(const struct options *options)
{
    const char *target = options->value[OPTION_STAMP];
    for (size_t i = 0; !target && made_files[i] != OPTION_OPTIONS_FILE; i++)
        target = options->value[made_files[i]];
    return target;
}

static bool is_same_place(const char *a, const char *b)
{
    char *real_a = gather_real_path(a), *real_b = gather_real_path(b);
    bool same = strcmp(real_a, real_b) == 0 && strcmp(real_a, "/dev/null") != 0;
    free(real_a);
    free(real_b);
    return same;
}

/* No two outputs may name the same file. The stamp is exempt, since it is only touched. */
static bool check_distinct(const struct options *options, struct err *err)
{
    static const enum option files[] = {OPTION_HEADER, OPTION_CUBIN,  OPTION_OPTIONS_FILE,
                                        OPTION_TABLE,  OPTION_MODULE, OPTION_DEPFILE,
                                        OPTION_LOCK};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        for (size_t k = 0; k < i; k++) {
            const char *a = options->value[files[k]], *b = options->value[files[i]];
            if (a && b && is_same_place(a, b))
                return err_set(err, ERR_INPUT, "%s and %s both name %s", option_name(files[k]),
                               option_name(files[i]), a);
        }
    }
    return true;
}

bool products_want_table(struct products *products, const struct string_list *varied,
                         struct err *err)
{
    const char *const *value = products->options->value;
    enum option single = value[OPTION_CUBIN] ? OPTION_CUBIN : OPTION_OPTIONS_FILE;
    products->is_sweep = true;
    for (size_t i = 0; varied && i < varied->count; i++)
        string_list_add(&products->varied, varied->items[i]);
    return !value[single] ||
           err_set(err, ERR_INPUT, "%s holds one winner, so it cannot follow a sweep or a workload",
                   option_name(single));
}

bool products_init(struct products *products, const struct options *options, size_t count,
                   struct err *err)
{
    *products = (struct products){
        .options = options,
        .inputs = cJSON_CreateArray(),
    };
    if (options->value[OPTION_DEPFILE] && !depfile_target(options))
        return err_set(err, ERR_INPUT,
                       "--depfile needs a target: --stamp, --header, --cubin, --table or --module");
    return (count == 1 || products_want_table(products, NULL, err)) &&
           check_distinct(options, err) && header_check_prefix(options->value[OPTION_PREFIX], err);
}

void products_clear(struct products *products)
{
    for (size_t i = 0; i < products->count; i++)
        winner_clear(&products->winners[i]);
    free(products->winners);
    string_list_clear(&products->varied);
    buf_clear(&products->cubin);
    cJSON_Delete(products->inputs);
    *products = (struct products){0};
}

bool products_accept(const struct products *products, const struct loaded_job *loaded,
                     struct err *err)
{
    const char *const *value = products->options->value;
    for (size_t i = 0; i < COUNT_OF(made_files); i++) {
        if (!request_check_output(products->options, made_files[i], loaded, err))
            return false;
    }
    if (!request_check_output(products->options, OPTION_DEPFILE, loaded, err))
        return false;
    if (value[OPTION_CUBIN] && !loaded->job->language->has_device_code)
        return err_set(err, ERR_INPUT, "--cubin needs a cuda job, and %s is a %s job", loaded->path,
                       loaded->job->language->name);
    if (value[OPTION_CUBIN] && loaded->job->launches->is_launcher)
        return err_set(err, ERR_INPUT,
                       "--cubin needs a kernel, and %s has a launcher, which is host code; "
                       "compile its source with the macros of --header",
                       loaded->path);
    return true;
}

static bool compile_cubin(struct products *products, const struct loaded_job *loaded,
                          struct winner *winner, cJSON *answer, struct err *err)
{
    const struct job *job = winner->job;
    const cJSON *config = json_get(json_get(answer, "best"), "config");
    if (!json_get(answer, "device") && !json_get(loaded->json, "arch"))
        print_note("warning: no GPU is known, so the cubin is for %s; --arch names another",
                   job->device.arch);
    cJSON *result = worker_compile(loaded, job, config, &products->cubin, err);
    bool compiled = strcmp(json_string(result, "outcome", ""), "ok") == 0;
    if (compiled)
        winner->kernels =
            json_copy(json_set(answer, "kernels", json_copy(json_get(result, "kernels"))));
    else if (result)
        err_set(err, ERR_NO_CONFIG, "--cubin: the winner does not compile here: %s",
                json_string(result, "detail", ""));
    cJSON_Delete(result);
    return compiled;
}

void products_add_input(struct products *products, const char *path)
{
    if (!path)
        return;
    /* Links stay unresolved, so that pointing one elsewhere is noticed. */
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    cJSON_AddItemToArray(products->inputs, cJSON_CreateString(absolute));
    free(absolute);
    free(folder);
}

/*
 * Makes the folders that the job lists into dependencies, since a new file changes its folder's
 * time. A folder that holds the target is left out, since every build changes that one.
 */
static void add_listed_folders(struct products *products, const struct string_list *folders)
{
    char *target = gather_real_path(depfile_target(products->options));
    for (size_t i = 0; i < folders->count; i++) {
        /* By its bare name, Make would link a folder "data" from a data.c beside it. */
        char *folder = xasprintf("%s/.", folders->items[i]);
        if (!layout_contains(folders->items[i], target))
            products_add_input(products, folder);
        free(folder);
    }
    free(target);
}

/* A file for nvcc is tuned as it is, so it may have a variable with a parameter's name. */
static bool protect_names(const struct products *products, const struct loaded_job *loaded,
                          struct winner *winner, struct err *err)
{
    const char *prefix = products->options->value[OPTION_PREFIX];
    struct parameter_survey survey;
    if (!winner->job->uses_nvcc || !prefix || *prefix || products->is_sweep)
        return true;
    if (!parameters_survey(winner->plan, &loaded->snapshot, &survey, err))
        return false;
    for (size_t i = 0; i < winner->job->parameter_count; i++)
        winner->config.items[i].needs_prefix = survey.is_taken[i];
    return true;
}

bool products_add(struct products *products, const struct loaded_job *loaded, cJSON *answer,
                  struct err *err)
{
    const char *const *value = products->options->value;
    if (value[OPTION_DEPFILE]) {
        products_add_input(products, load_is_standard_input(loaded->path) ? NULL : loaded->path);
        for (size_t i = 0; i < loaded->snapshot.count; i++)
            products_add_input(products, loaded->snapshot.files[i].path);
        add_listed_folders(products, &loaded->listed);
    }
    bool is_wanted = false;
    for (size_t i = 0; i < COUNT_OF(made_files); i++)
        is_wanted |= value[made_files[i]] != NULL;
    if (!is_wanted)
        return true;
    for (size_t i = 0; i < loaded->snapshot.count; i++)
        products->header_is_included |= !loaded->snapshot.files[i].path;
    products->winners =
        xreallocarray(products->winners, products->count + 1, sizeof *products->winners);
    struct winner *winner = &products->winners[products->count++];
    if (!winner_init(winner, loaded->json, answer, err)) {
        load_locate_error(loaded, err);
        return false;
    }
    return protect_names(products, loaded, winner, err) &&
           (!value[OPTION_CUBIN] || compile_cubin(products, loaded, winner, answer, err));
}

/* It may be a placeholder, which is meant to be replaced, or a source that was named by mistake. */
static bool save_foreign_header(const char *header, struct err *err)
{
    struct stat status;
    if (stat(header, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    struct buf text = {0};
    bool ok = file_read(header, (size_t)status.st_size, &text, err);
    if (ok && strncmp(buf_text(&text), LOAD_HEADER_START, strlen(LOAD_HEADER_START)) != 0) {
        char *copy = output_save_copy(header, &text, err);
        ok = copy != NULL;
        if (ok)
            print_note("warning: the job includes %s, which isotune did not write. It was tuned as "
                       "empty and is replaced; its text is now in %s",
                       header, copy);
        free(copy);
    }
    buf_clear(&text);
    return ok;
}

/* Fills the text of each wanted file, by its option. */
static bool make_texts(const struct products *products, struct buf *texts, struct err *err)
{
    const char *const *value = products->options->value;
    bool has_table = value[OPTION_HEADER] && (products->is_sweep || products->count > 1);
    struct dispatch dispatch = {0};
    if (has_table || value[OPTION_TABLE] || value[OPTION_MODULE])
        dispatch_init(&dispatch, products->winners, products->count, &products->varied);
    if (value[OPTION_TABLE])
        table_write_json(&texts[OPTION_TABLE], &dispatch);
    if (value[OPTION_MODULE])
        table_write_module(&texts[OPTION_MODULE], &dispatch);
    if (value[OPTION_OPTIONS_FILE])
        winner_write_options(products->winners, &texts[OPTION_OPTIONS_FILE]);
    if (products->cubin.len)
        buf_add(&texts[OPTION_CUBIN], products->cubin.data, products->cubin.len);
    bool ok = !value[OPTION_HEADER] ||
              header_write(&texts[OPTION_HEADER], products->winners, has_table ? &dispatch : NULL,
                           value[OPTION_PREFIX], err);
    dispatch_clear(&dispatch);
    return ok;
}

bool products_write(const struct products *products, struct err *err)
{
    const char *const *value = products->options->value;
    const char *depfile = value[OPTION_DEPFILE], *stamp = value[OPTION_STAMP];
    struct buf texts[OPTION_COUNT] = {0}, rules = {0};
    bool is_new[COUNT_OF(made_files)] = {0};
    bool ok = make_texts(products, texts, err) &&
              (!depfile ||
               depfile_write(&rules, depfile_target(products->options), products->inputs, err)) &&
              (!value[OPTION_HEADER] || !products->header_is_included ||
               save_foreign_header(value[OPTION_HEADER], err));
    for (size_t i = 0; ok && i < COUNT_OF(made_files); i++) {
        const char *path = value[made_files[i]];
        is_new[i] = path && stamp && !output_holds(path, &texts[made_files[i]]);
        ok = !path || output_write(path, &texts[made_files[i]], err);
    }
    ok = ok && (!depfile || output_write(depfile, &rules, err)) &&
         (!stamp || output_touch(stamp, err));
    for (size_t i = 0; i < COUNT_OF(made_files); i++) {
        /* `make -q` and `make -n` take a file that is older than its stamp to be out of date. */
        if (ok && is_new[i])
            output_copy_time(stamp, value[made_files[i]]);
        buf_clear(&texts[made_files[i]]);
    }
    buf_clear(&rules);
    return ok;
}
