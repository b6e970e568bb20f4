/* `tune` and `best`: an answer for each problem of the sweep, then the files that a build wants. */
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/fallback.h"
#include "client/lock/lock.h"
#include "client/output/products.h"
#include "client/print.h"
#include "client/request.h"
#include "client/summary.h"
#include "client/sweep.h"
#include "common/base/mem.h"

struct run {
    const struct options *options;
    bool tunes;
    struct session session;
    struct sweep sweep;
    struct products products;
    cJSON *shard;   /* [index, count], or NULL */
    cJSON *locked;  /* the entries of --lock, or NULL */
    cJSON *answers; /* so far */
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
    /*
     * --detach and --shard end without the job's winner, so they cannot write its files. They do
     * take --header, which then only names a file that the source includes.
     */
    uint64_t need_winner = (TAKES_PRODUCTS & ~TAKES(HEADER)) | TAKES(LOCK);
    return option_excludes(options, OPTION_DETACH, need_winner, err) &&
           option_excludes(options, OPTION_SHARD, need_winner, err) && read_shard(run, err) &&
           sweep_init(&run->sweep, options, err) &&
           products_init(&run->products, options, run->sweep.count, err) &&
           (!lock || (run->locked = lock_read(lock, err)));
}

static bool ends_with_winner(const struct run *run)
{
    return !run->options->value[OPTION_DETACH] && !run->shard;
}

static cJSON *ask_daemon(struct run *run, const struct options *options,
                         const struct loaded_job *loaded, struct err *err)
{
    static const struct {
        enum option option;
        const char *parameter;
    } flags[] = {{OPTION_FORCE, "force"}, {OPTION_DETACH, "detach"}, {OPTION_NEAREST, "nearest"}};
    cJSON *params = request_params(options, loaded);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (options->value[flags[i].option])
            json_set_flag(params, flags[i].parameter, true);
    }
    if (run->tunes && !options->value[OPTION_DETACH])
        json_set_flag(params, "watch", true);
    if (run->tunes && run->locked)
        json_set(params, "previous", lock_configs(run->locked, loaded->job));
    json_set(params, "shard", json_copy(run->shard));
    cJSON *answer = session_call(&run->session, run->tunes ? "tune" : "best", params, loaded, err);
    cJSON_Delete(params);
    return answer;
}

static cJSON *look_up(void *context, const struct options *options, const struct loaded_job *loaded,
                      struct err *err)
{
    struct run *run = context;
    const char *const *value = run->options->value; /* with --arch, which `options` may lack */
    struct lock_query query = {value[OPTION_LOCK], value[OPTION_DEVICE], value[OPTION_ARCH],
                               value[OPTION_NEAREST] != NULL};
    if (run->locked)
        return lock_find(run->locked, &query, loaded, err);
    cJSON *answer = ask_daemon(run, options, loaded, err);
    const cJSON *device = json_get(answer, "device");
    if (!answer || !query.arch || device_has_arch(device, query.arch))
        return answer;
    err_set(err, ERR_MISS, "nothing is stored for %s: the device here is %s", query.arch,
            json_string(device, "arch", "another"));
    cJSON_Delete(answer);
    return NULL;
}

/* The devices of the lock file, else the daemon's. The caller frees the array. */
static cJSON *known_devices(struct run *run)
{
    cJSON *devices;
    if (run->locked) {
        const cJSON *entry;
        devices = cJSON_CreateArray();
        cJSON_ArrayForEach (entry, run->locked)
            cJSON_AddItemToArray(devices, json_copy(json_get(entry, "device")));
        return devices;
    }
    struct err ignored;
    cJSON *status = session_call(&run->session, "status", NULL, NULL, &ignored);
    devices = json_copy(json_get(status, "devices"));
    cJSON_Delete(status);
    return devices;
}

/* --arch picks among devices. The job may also have been tuned with it, so that is tried next. */
static cJSON *find_best(struct run *run, const struct options *point, unsigned flags,
                        struct loaded_job **loaded, struct err *err)
{
    struct options as_written = *point;
    as_written.value[OPTION_ARCH] = NULL;
    *loaded = request_load(&as_written, flags, err);
    if (!*loaded || !products_accept(&run->products, *loaded, err))
        return NULL;
    cJSON *answer = request_find(&as_written, look_up, run, loaded, err);
    if (!answer && err->code == ERR_MISS && point->value[OPTION_ARCH] &&
        (*loaded)->job->language->has_device_code) {
        struct err first = *err;
        loaded_job_free(*loaded);
        if (!(*loaded = request_load(point, REQUEST_SNAPSHOT, err)))
            return NULL;
        if (!(answer = request_find(point, look_up, run, loaded, err)))
            *err = first;
    }
    if (!answer && err->code == ERR_MISS && point->value[OPTION_FALLBACK]) {
        cJSON *devices = known_devices(run);
        answer = fallback_answer(point, *loaded, devices, err);
        cJSON_Delete(devices);
    }
    return answer;
}

static cJSON *answer_file(struct run *run, const struct options *point, struct err *err)
{
    unsigned flags = REQUEST_SNAPSHOT | (run->answers->child ? 0 : REQUEST_WARN);
    struct loaded_job *loaded = NULL;
    cJSON *answer = NULL;
    if (!run->tunes)
        answer = find_best(run, point, flags, &loaded, err);
    else if ((loaded = request_load(point, flags, err)) &&
             products_accept(&run->products, loaded, err))
        answer = ask_daemon(run, point, loaded, err);
    if (answer && ends_with_winner(run) && !products_add(&run->products, loaded, answer, err)) {
        cJSON_Delete(answer);
        answer = NULL;
    }
    loaded_job_free(loaded);
    return answer;
}

static bool answer_all(struct run *run, struct err *err)
{
    bool by_file = run->tunes || request_names_file(run->options);
    for (size_t i = 0; i < run->sweep.count; i++) {
        struct options point = sweep_point(&run->sweep, run->options, i);
        cJSON *answer = by_file ? answer_file(run, &point, err)
                                : request_by_name(&run->session, &point, "best", NULL, err);
        if (!answer) {
            sweep_locate_error(&run->sweep, err);
            return false;
        }
        cJSON_AddItemToArray(run->answers, answer);
        if (!run->options->value[OPTION_JSON]) {
            struct buf text = {0};
            summary_write(&text, answer);
            print_result(run->options, NULL, &text);
            (void)fflush(stdout);
        }
        summary_warn(answer);
    }
    return true;
}

static bool write_files(struct run *run, struct err *err)
{
    const char *lock = run->options->value[OPTION_LOCK];
    if (!ends_with_winner(run)) {
        if (run->options->value[OPTION_HEADER])
            print_note("no header is written with --detach or --shard");
        return true;
    }
    if (lock && run->tunes && !lock_update(lock, run->answers, err))
        return false;
    if (!run->tunes)
        products_add_input(&run->products, lock);
    return products_write(&run->products, err);
}

static void print_answers(const struct run *run)
{
    if (run->sweep.count == 1) {
        print_json(run->answers->child);
        return;
    }
    cJSON *all = cJSON_CreateObject();
    json_set_string(all, "name", json_string(run->answers->child, "name", NULL));
    json_set(all, "sweep", json_copy(run->answers));
    print_json(all);
    cJSON_Delete(all);
}

static int report_failure(const struct run *run, const struct err *err)
{
    const cJSON *answer = err->code == ERR_NO_CONFIG ? run->session.connection.error_data : NULL;
    int status = print_error(run->options, err, answer);
    struct buf causes = {0};
    summary_write_failures(&causes, answer);
    print_text(stderr, "%s", buf_text(&causes));
    buf_clear(&causes);
    return status;
}

static int run_command(const struct options *options, bool tunes)
{
    struct run run = {.options = options, .tunes = tunes, .answers = cJSON_CreateArray()};
    struct err err;
    int status = 0;
    session_init(&run.session, options);
    if (!prepare(&run, &err) || !answer_all(&run, &err) || !write_files(&run, &err))
        status = report_failure(&run, &err);
    else if (options->value[OPTION_JSON])
        print_answers(&run);
    session_clear(&run.session);
    sweep_clear(&run.sweep);
    products_clear(&run.products);
    cJSON_Delete(run.shard);
    cJSON_Delete(run.locked);
    cJSON_Delete(run.answers);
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
