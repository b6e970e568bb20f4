/* `tune` and `best`: an answer for each problem of the sweep, then the files that a build wants. */
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/lookup.h"
#include "client/output/products.h"
#include "client/print.h"
#include "client/request.h"
#include "client/summary.h"
#include "client/sweep.h"
#include "client/workload/parts.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/workload.h"

struct run {
    const struct options *options;
    bool tunes, has_loaded;
    struct session session;
    struct sweep sweep;
    struct products products;
    cJSON *shard;      /* [index, count], or NULL */
    struct lock *lock; /* of --lock, or NULL */
    cJSON *winners;    /* for `tune --lock`: an answer for each problem so far */
    cJSON *printed;    /* for --json: an answer or a sweep for each GPU model so far */
};

static bool read_shard(struct run *run, struct err *err)
{
    const char *text = run->options->value[OPTION_SHARD];
    if (!text)
        return true;
    char *end;
    long long index = strtoll(text, &end, 10);
    long long count = end != text && *end == '/' ? strtoll(end + 1, &end, 10) : 0;
    if (*end || index < 0 || index >= count || count > UINT32_MAX)
        return err_set(err, ERR_INPUT, "--shard needs I/N with I from 0 to N-1, not '%s'", text);
    run->shard = cJSON_CreateArray();
    cJSON_AddItemToArray(run->shard, json_new_integer(index));
    cJSON_AddItemToArray(run->shard, json_new_integer(count));
    return true;
}

static bool prepare(struct run *run, struct err *err)
{
    const struct options *options = run->options;
    const char *fallback = options->value[OPTION_FALLBACK], *lock = options->value[OPTION_LOCK];
    if (fallback && strcmp(fallback, "default") != 0)
        return err_set(err, ERR_INPUT, "--fallback can only be 'default', not '%s'", fallback);
    if (options->value[OPTION_ALL_DEVICES] && !lock)
        return err_set(err, ERR_INPUT,
                       "--all-devices needs --lock FILE, whose GPU models it covers");
    /*
     * --detach and --shard end without the job's winner, so they cannot write its files. They do
     * take --header, which then only names a file that the source includes.
     */
    uint64_t need_winner = (TAKES_PRODUCTS & ~TAKES(HEADER)) | TAKES(LOCK);
    return option_excludes(options, OPTION_DETACH, need_winner, err) &&
           option_excludes(options, OPTION_SHARD, need_winner, err) && read_shard(run, err) &&
           sweep_init(&run->sweep, options, err) &&
           products_init(&run->products, options, run->sweep.count, err) &&
           (!lock || (run->lock = lock_open(lock, err)));
}

static bool ends_with_winner(const struct run *run)
{
    return !run->options->value[OPTION_DETACH] && !run->shard;
}

static cJSON *ask_to_tune(struct run *run, const struct options *options,
                          const struct loaded_job *loaded, struct err *err)
{
    cJSON *params = request_params(options, loaded);
    if (options->value[OPTION_FORCE])
        json_set_flag(params, "force", true);
    json_set_flag(params, options->value[OPTION_DETACH] ? "detach" : "watch", true);
    if (run->lock && !loaded->job->workload)
        json_set(params, "previous", lock_configs(run->lock, loaded->job));
    json_set(params, "shard", json_copy(run->shard));
    cJSON *answer = session_call(&run->session, "tune", params, loaded, err);
    cJSON_Delete(params);
    return answer;
}

static bool take_winner(struct run *run, const struct loaded_job *loaded, cJSON *answer,
                        struct err *err)
{
    if (run->tunes && run->lock)
        cJSON_AddItemToArray(run->winners, json_copy(answer));
    return products_add(&run->products, loaded, answer, err);
}

/* Problems that are written differently may be the same, and are then taken once. */
static bool take_workload(struct run *run, const struct loaded_job *loaded, const cJSON *answer,
                          struct err *err)
{
    struct parts parts;
    struct numbering taken = {0};
    bool ok = parts_init(&parts, loaded, err) && parts_split(&parts, answer, err);
    for (const struct part *part = parts.items; ok && part < parts.items + parts.count; part++)
        ok = !numbering_add_json(&taken, json_get(part->answer, "problem"), NULL) ||
             take_winner(run, part->loaded, part->answer, err);
    numbering_clear(&taken);
    parts_clear(&parts);
    return ok;
}

/* For `best`, --arch first only picks among devices. */
static struct loaded_job *load(struct run *run, const struct options *point, struct err *err)
{
    struct options as_written = *point;
    if (!run->tunes)
        as_written.value[OPTION_ARCH] = NULL;
    bool is_first = !run->has_loaded;
    run->has_loaded = true;
    struct loaded_job *loaded =
        request_load(&as_written, REQUEST_SNAPSHOT | (is_first ? REQUEST_WARN : 0), err);
    if (!loaded)
        return NULL;
    const struct workload *workload = loaded->job->workload;
    if (is_first)
        products_add_input(&run->products, loaded->workload_path);
    if ((!workload || !is_first || products_want_table(&run->products, &workload->varied, err)) &&
        products_accept(&run->products, loaded, err))
        return loaded;
    loaded_job_free(loaded);
    return NULL;
}

static cJSON *answer_file(struct run *run, const struct options *point, struct err *err)
{
    const char *const *value = point->value;
    struct lookup lookup = {
        &run->session,
        run->lock,
        {value[OPTION_DEVICE], value[OPTION_ARCH], value[OPTION_NEAREST] != NULL}};
    struct loaded_job *loaded = load(run, point, err);
    if (!loaded)
        return NULL;
    cJSON *answer = run->tunes ? ask_to_tune(run, point, loaded, err)
                               : lookup_best(&lookup, point, &loaded, err);
    if (answer && ends_with_winner(run) &&
        !(loaded->job->workload ? take_workload(run, loaded, answer, err)
                                : take_winner(run, loaded, answer, err))) {
        cJSON_Delete(answer);
        answer = NULL;
    }
    if (loaded && !value[OPTION_JSON])
        summary_note_default(answer ? answer : run->session.connection.error_data, loaded->job);
    loaded_job_free(loaded);
    return answer;
}

static bool answer_sweep(struct run *run, const struct options *options, struct err *err)
{
    bool by_file = run->tunes || request_names_file(options);
    cJSON *answers = run->sweep.count > 1 ? cJSON_CreateArray() : run->printed;
    bool ok = true;
    for (size_t i = 0; i < run->sweep.count; i++) {
        struct options point = sweep_point(&run->sweep, options, i);
        cJSON *answer = by_file ? answer_file(run, &point, err)
                                : request_by_name(&run->session, &point, "best", NULL, err);
        if (!answer) {
            sweep_locate_error(&run->sweep, err);
            ok = false;
            break;
        }
        cJSON_AddItemToArray(answers, answer);
        summary_print(options, answer);
    }
    if (answers != run->printed)
        cJSON_AddItemToArray(run->printed, sweep_gather(answers, "sweep"));
    return ok;
}

/*
 * The lock file's models for this job: the one that the options pick, and then the others. None if
 * it lacks the job.
 */
static bool list_models(struct run *run, struct string_list *models, struct err *err)
{
    const char *const *value = run->options->value;
    struct options point = sweep_point(&run->sweep, run->options, 0);
    struct loaded_job *loaded = request_load(&point, 0, err);
    if (!loaded)
        return false;
    struct lock_query query = {value[OPTION_DEVICE], value[OPTION_ARCH], false};
    cJSON *devices = lock_devices(run->lock, loaded->job->name);
    const cJSON *device;
    bool picks = devices->child && (query.device || query.arch);
    const char *first =
        picks ? lock_choose_device(run->lock, &query, loaded->job->name, err) : NULL;
    if (first)
        string_list_add(models, first);
    cJSON_ArrayForEach (device, devices)
        if (!string_list_has(models, json_string(device, "name", "")))
            string_list_add(models, json_string(device, "name", ""));
    cJSON_Delete(devices);
    loaded_job_free(loaded);
    return first || !picks;
}

static bool answer_all(struct run *run, struct err *err)
{
    struct string_list models = {0};
    bool ok = !run->options->value[OPTION_ALL_DEVICES] || list_models(run, &models, err);
    if (ok && models.count == 0)
        return answer_sweep(run, run->options, err);
    for (size_t i = 0; ok && i < models.count; i++) {
        struct options options = *run->options;
        options.value[OPTION_DEVICE] = models.items[i];
        if (i > 0)
            options.value[OPTION_ARCH] = NULL;
        ok = answer_sweep(run, &options, err) || err_prefix(err, "%s", models.items[i]);
    }
    string_list_clear(&models);
    return ok;
}

static bool write_files(struct run *run, struct err *err)
{
    const char *lock = run->options->value[OPTION_LOCK];
    if (!ends_with_winner(run)) {
        if (run->options->value[OPTION_HEADER])
            print_note("no header is written with --detach or --shard");
        return true;
    }
    if (lock && run->tunes && !lock_update(lock, run->winners, err))
        return false;
    if (!run->tunes)
        products_add_input(&run->products, lock);
    return products_write(&run->products, err);
}

static void print_answers(const struct run *run)
{
    if (!run->options->value[OPTION_ALL_DEVICES]) {
        print_json(run->printed->child);
        return;
    }
    cJSON *all = sweep_gather(json_copy(run->printed), "devices");
    print_json(all);
    cJSON_Delete(all);
}

static int run_command(const struct options *options, bool tunes)
{
    struct run run = {.options = options,
                      .tunes = tunes,
                      .winners = cJSON_CreateArray(),
                      .printed = cJSON_CreateArray()};
    struct err err;
    int status = 0;
    session_init(&run.session, options);
    if (!prepare(&run, &err) || !answer_all(&run, &err) || !write_files(&run, &err))
        status = summary_print_error(options, &err, run.session.connection.error_data);
    else if (options->value[OPTION_JSON])
        print_answers(&run);
    session_clear(&run.session);
    sweep_clear(&run.sweep);
    products_clear(&run.products);
    cJSON_Delete(run.shard);
    lock_free(run.lock);
    cJSON_Delete(run.winners);
    cJSON_Delete(run.printed);
    return status;
}

int command_tune(const struct options *options)
{
    return run_command(options, true);
}

int command_best(const struct options *options)
{
    return run_command(options, false);
}
