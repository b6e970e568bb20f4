#include "client/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/environment.h"
#include "client/print.h"
#include "client/sweep.h"
#include "common/base/mem.h"
#include "common/job/workload.h"

enum {
    MIN_ID_LENGTH = 6 /* shorter runs of hex digits, such as "add", are names */
};

static bool check_isolation(const char *mode, struct err *err)
{
    return !mode || strcmp(mode, "process") == 0 || strcmp(mode, "reuse") == 0 ||
           err_set(err, ERR_INPUT, "--isolation is process or reuse, not '%s'", mode);
}

/* `like`, if any, is an earlier load of the job, perhaps at one problem of its workload. */
static struct loaded_job *load(const struct options *options, unsigned flags,
                               const struct loaded_job *like, const cJSON *validate,
                               struct err *err)
{
    const char *const *value = options->value;
    const char *side_outputs[] = {
        value[OPTION_CUBIN], value[OPTION_OPTIONS_FILE], value[OPTION_DEPFILE], value[OPTION_STAMP],
        value[OPTION_LOCK],  value[OPTION_TABLE],        value[OPTION_MODULE]};
    struct load_options overrides = {
        .sets = options->sets,
        .set_count = options->set_count,
        .sweep = options->sweep,
        .problem = like && !like->job->workload ? json_get(like->json, "problem") : NULL,
        .max_configs = value[OPTION_MAX_CONFIGS],
        .candidates = value[OPTION_CANDIDATES],
        .seconds = value[OPTION_SECONDS],
        .patience = value[OPTION_PATIENCE],
        .wait = value[OPTION_WAIT],
        .strategy = value[OPTION_STRATEGY],
        .seed = value[OPTION_SEED],
        .arch = value[OPTION_ARCH],
        .snapshot = flags & REQUEST_SNAPSHOT,
        .validate = validate,
        /* These ask about a problem that may never have been tuned. */
        .may_lack_problem_files = value[OPTION_NEAREST] || value[OPTION_FALLBACK],
        .outputs = &value[OPTION_HEADER],
        .output_count = value[OPTION_HEADER] != NULL,
        .side_outputs = side_outputs,
        .side_output_count = COUNT_OF(side_outputs),
    };
    if (!check_isolation(value[OPTION_ISOLATION], err))
        return NULL;
    struct loaded_job *loaded = load_job(options->operands[0], &overrides, err);
    for (size_t i = 0; loaded && flags & REQUEST_WARN && i < loaded->warnings.count; i++)
        print_note("warning: %s", loaded->warnings.items[i]);
    return loaded;
}

struct loaded_job *request_load(const struct options *options, unsigned flags, struct err *err)
{
    return load(options, flags, NULL, NULL, err);
}

struct loaded_job *request_load_at(const struct options *options, const struct loaded_job *loaded,
                                   const cJSON *at, struct err *err)
{
    struct options same = *options;
    same.value[OPTION_HEADER] = loaded->outputs.count ? loaded->outputs.items[0] : NULL;
    return load(&same, REQUEST_SNAPSHOT, loaded, at, err);
}

static cJSON *find_in_any_isolation(const struct options *options, request_look_up *look_up,
                                    void *context, const struct loaded_job *loaded, struct err *err)
{
    cJSON *answer = look_up(context, options, loaded, err);
    if (answer || err->code != ERR_MISS || options->value[OPTION_ISOLATION])
        return answer;
    struct options guess = *options;
    struct err ignored;
    guess.value[OPTION_ISOLATION] = "reuse";
    answer = look_up(context, &guess, loaded, &ignored);
    /* The nearest winner may be of either kind, and one of the other has been turned down. */
    if (strcmp(json_string(answer, "isolation", "reuse"), "reuse") == 0)
        return answer;
    cJSON_Delete(answer);
    return NULL;
}

/* The problems of a workload share one load of the whole, which takes time for each of them. */
static struct loaded_job *load_guess(const struct options *guess, const struct loaded_job *like,
                                     size_t unfound, struct err *err)
{
    if (!like->whole || like->job->workload)
        return load(guess, REQUEST_SNAPSHOT, like, NULL, err);
    struct loaded_job **whole = &like->whole->guesses[unfound];
    if (!*whole)
        *whole = load(guess, REQUEST_SNAPSHOT, like->whole, NULL, err);
    /* The job file may have changed meanwhile. */
    const struct workload *workload = *whole ? (*whole)->job->workload : NULL;
    return workload && like->problem < workload->problem_count
               ? load_problem(*whole, like->problem, err)
               : NULL;
}

cJSON *request_find(const struct options *options, request_look_up *look_up, void *context,
                    struct loaded_job **loaded, struct err *err)
{
    cJSON *answer = find_in_any_isolation(options, look_up, context, *loaded, err);
    if (answer || err->code != ERR_MISS || options->value[OPTION_HEADER])
        return answer;
    struct options guess = *options;
    struct err ignored;
    for (size_t i = 0; i < (*loaded)->unfound.count; i++) {
        guess.value[OPTION_HEADER] = (*loaded)->unfound.items[i];
        struct loaded_job *guessed = load_guess(&guess, *loaded, i, &ignored);
        if (guessed &&
            (answer = find_in_any_isolation(&guess, look_up, context, guessed, &ignored))) {
            loaded_job_free(*loaded);
            *loaded = guessed;
            return answer;
        }
        loaded_job_free(guessed);
    }
    return NULL;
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
    bool found = is_file(loaded->path, &output) || is_file(loaded->workload_path, &output);
    for (size_t i = 0; !found && i < loaded->snapshot.count; i++)
        found = is_file(loaded->snapshot.files[i].path, &output);
    return found;
}

/* The header is held as empty in the snapshot, so one that is the source shows as an empty source.
 */
static bool is_source_the_header(const struct loaded_job *loaded)
{
    const char *source = loaded->job->source;
    const struct snapshot_file *file = source ? snapshot_find(&loaded->snapshot, source) : NULL;
    return file && !file->path;
}

bool request_check_output(const struct options *options, enum option option,
                          const struct loaded_job *loaded, struct err *err)
{
    const char *path = options->value[option];
    if (is_input(path, loaded) || (path && option == OPTION_HEADER && is_source_the_header(loaded)))
        return err_set(err, ERR_INPUT, "%s %s would overwrite one of the job's own files",
                       option_name(option), path);
    return true;
}

bool request_names_file(const struct options *options)
{
    const char *operand = options->operands[0], *ending = strrchr(operand, '.');
    struct stat status;
    if (strchr(operand, '/') || load_is_standard_input(operand) ||
        (ending && strcmp(ending, ".json") == 0))
        return true;
    /* A folder or a program often has its job's name. */
    return stat(operand, &status) == 0 && !S_ISDIR(status.st_mode) &&
           (ending || !(status.st_mode & S_IXUSR));
}

cJSON *request_params(const struct options *options, const struct loaded_job *loaded)
{
    cJSON *params = cJSON_CreateObject();
    json_set(params, "job", json_copy(loaded->json));
    cJSON *files = json_set(params, "files", cJSON_CreateObject());
    for (size_t i = 0; i < loaded->snapshot.count; i++) {
        const struct snapshot_file *file = &loaded->snapshot.files[i];
        json_set_string(cJSON_AddObjectToObject(files, file->name), "sha256", file->digest.hex);
    }
    json_set_string(params, "isolation", options->value[OPTION_ISOLATION]);
    json_set_string(params, "device", options->value[OPTION_DEVICE]);
    if (loaded->job->language->has_host_code)
        json_set(params, "environment", cJSON_CreateObject());
    environment_fill_params(params);
    return params;
}

bool request_add_sets(const struct options *options, cJSON *params, const char *key,
                      struct err *err)
{
    cJSON *problem = options->set_count ? json_set(params, key, cJSON_CreateObject()) : NULL;
    for (size_t i = 0; i < options->set_count; i++) {
        const char *set = options->sets[i], *equals = strchr(set, '=');
        if (!equals)
            return err_set(err, ERR_INPUT, "--set needs NAME=VALUE, not '%s'", set);
        char *name = xstrndup(set, (size_t)(equals - set));
        cJSON *value = json_parse(equals + 1, strlen(equals + 1), err);
        json_set(problem, name, value ? value : cJSON_CreateString(equals + 1));
        free(name);
    }
    return true;
}

static cJSON *call(struct session *session, const char *method, cJSON *params, const char *paged,
                   struct err *err)
{
    return paged ? session_call_all(session, method, params, NULL, paged, err)
                 : session_call(session, method, params, NULL, err);
}

static bool check_no_file_needed(const struct options *options, struct err *err)
{
    static const enum option need_file[] = {
        OPTION_ARCH,        OPTION_ISOLATION, OPTION_HEADER,  OPTION_CUBIN,    OPTION_DEPFILE,
        OPTION_STAMP,       OPTION_LOCK,      OPTION_NEAREST, OPTION_FALLBACK, OPTION_OPTIONS_FILE,
        OPTION_MAX_CONFIGS, OPTION_TABLE,     OPTION_MODULE};
    for (size_t i = 0; i < COUNT_OF(need_file); i++) {
        if (options->value[need_file[i]])
            return err_set(err, ERR_INPUT, "%s needs a job file, and there is none called %s",
                           option_name(need_file[i]), options->operands[0]);
    }
    return true;
}

cJSON *request_by_name(struct session *session, const struct options *options, const char *method,
                       const char *paged, struct err *err)
{
    const char *name = options->operands[0];
    if (!check_no_file_needed(options, err))
        return NULL;
    cJSON *params = cJSON_CreateObject(), *result = NULL;
    json_set_string(params, "name", name);
    json_set_string(params, "device", options->value[OPTION_DEVICE]);
    if (request_add_sets(options, params, "problem", err))
        result = call(session, method, params, paged, err);
    size_t digits = strspn(name, "0123456789abcdef");
    if (!result && err->code == ERR_MISS && digits >= MIN_ID_LENGTH && !name[digits]) {
        cJSON_DeleteItemFromObjectCaseSensitive(params, "name");
        json_set_string(params, "job", name);
        result = call(session, method, params, paged, err);
    }
    cJSON_Delete(params);
    return result;
}

struct job *request_job_for(const cJSON *spec, const cJSON *answer, struct err *err)
{
    struct device device;
    device_nominal(&device);
    if (cJSON_IsObject(json_get(answer, "device")))
        device_from_json(json_get(answer, "device"), &device);
    return job_parse(spec, &device, err);
}

cJSON *request_ask_best(void *context, const struct options *options,
                        const struct loaded_job *loaded, struct err *err)
{
    cJSON *params = request_params(options, loaded);
    cJSON *answer = session_call(context, "best", params, loaded, err);
    cJSON_Delete(params);
    return answer;
}

static cJSON *ask_results(void *context, const struct options *options,
                          const struct loaded_job *loaded, struct err *err)
{
    struct session *session = context;
    cJSON *params = request_params(options, loaded);
    cJSON *results = session_call_all(session, "results", params, loaded, "candidates", err);
    cJSON_Delete(params);
    return results;
}

static bool parse_spec(struct results *results, struct err *err)
{
    if (results->json)
        results->job = request_job_for(json_get(results->json, "spec"), results->json, err);
    return results->job != NULL;
}

/* The example is the first problem, by the constants that the workload sets. */
static bool refuse_workload(const struct loaded_job *loaded, struct err *err)
{
    const struct string_list *varied = &loaded->job->workload->varied;
    struct buf example = {0};
    for (size_t i = 0; i < varied->count; i++) {
        buf_printf(&example, " --set %s=", varied->items[i]);
        json_write(&example, json_get(loaded->job->problem, varied->items[i]), JSON_COMPACT);
    }
    err_set(err, ERR_INPUT, "%s has a workload; pick one of its problems, as with%s", loaded->path,
            example.len ? example.data : " --set");
    buf_clear(&example);
    return false;
}

bool results_of_loaded(struct session *session, const struct options *options,
                       struct results *results, struct err *err)
{
    if (results->loaded->job->workload)
        return refuse_workload(results->loaded, err);
    results->json = request_find(options, ask_results, session, &results->loaded, err);
    return parse_spec(results, err);
}

bool results_fetch(const struct options *options, struct results *results, struct err *err)
{
    struct session session;
    bool ok;
    *results = (struct results){0};
    if (!sweep_refuse(options, err))
        return false;
    session_init(&session, options);
    if (request_names_file(options)) {
        results->loaded = request_load(options, REQUEST_SNAPSHOT | REQUEST_WARN, err);
        ok = results->loaded &&
             request_check_output(options, OPTION_OUTPUT, results->loaded, err) &&
             results_of_loaded(&session, options, results, err);
    } else {
        results->json = request_by_name(&session, options, "results", "candidates", err);
        ok = parse_spec(results, err);
    }
    session_clear(&session);
    return ok;
}

void results_clear(struct results *results)
{
    cJSON_Delete(results->json);
    job_free(results->job);
    loaded_job_free(results->loaded);
    *results = (struct results){0};
}
