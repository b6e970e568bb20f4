#include "client/compare/stored.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lock/lock.h"
#include "client/print.h"
#include "client/report/picks.h"
#include "common/base/mem.h"
#include "common/base/numbering.h"
#include "common/job/key.h"
#include "common/job/workload.h"

struct filter {
    const char *name, *device;
    cJSON *picks;
    const struct workload *workload; /* of the file that was named, or NULL */
    struct numbering problems;       /* the values that each of its problems gives */
};

static char *print_varied(const struct workload *workload, const cJSON *problem)
{
    struct buf text = {0};
    for (size_t i = 0; i < workload->varied.count; i++) {
        json_write(&text, json_get(problem, workload->varied.items[i]), JSON_CANONICAL);
        buf_puts(&text, ",");
    }
    return buf_take(&text);
}

/* Problems that depend on the device cannot be told from others, so then all are shown. */
static void filter_by_workload(struct filter *filter, const struct job *job)
{
    filter->workload = job->workload;
    for (size_t i = 0; filter->workload && i < job->workload->problem_count; i++) {
        struct err ignored;
        struct job *one = workload_job(job, i, &ignored);
        char *written = print_varied(job->workload, job->workload->problems[i]);
        char *values = one ? print_varied(job->workload, one->problem) : NULL;
        if (values && !strstr(written, "device."))
            numbering_add(&filter->problems, values, NULL);
        else
            filter->workload = NULL;
        free(values);
        free(written);
        job_free(one);
    }
}

/* Whether one of the workload's problems gives these values to the constants that it varies. */
static bool is_in_workload(const struct filter *filter, const cJSON *problem)
{
    char *values = print_varied(filter->workload, problem);
    bool found = numbering_find(&filter->problems, values) != NUMBERING_ABSENT;
    free(values);
    return found;
}

/* `found` is an answer or an entry of a lock file, and `winner` has its `config` and `time_ms`. */
static void add_item(cJSON *items, const struct filter *filter, const cJSON *found,
                     const cJSON *winner)
{
    static const char *const copied[] = {"job", "job_hash", "problem", "updated"};
    const char *device = json_string(json_get(found, "device"), "name", "");
    const cJSON *problem = json_get(found, "problem");
    if (strcmp(json_string(found, "name", ""), filter->name) != 0 || !problem ||
        !json_get(found, "job_hash") || (filter->device && !strcasestr(device, filter->device)) ||
        !picks_allow(filter->picks, problem) ||
        (filter->workload && !is_in_workload(filter, problem)))
        return;
    cJSON *item = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_set(item, copied[i], json_copy(json_get(found, copied[i])));
    json_set_string(item, "device", device);
    json_set(item, "config", json_copy(json_get(winner, "config")));
    json_set(item, "time_ms", json_copy(json_get(winner, "time_ms")));
    if (json_flag(found, "suspect"))
        json_set_flag(item, "suspect", true);
    cJSON_AddItemToArray(items, item);
}

static cJSON *list_jobs(struct session *session, const char *name, struct err *err)
{
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "name", name);
    cJSON *list = session_call_all(session, "list", params, NULL, "jobs", err);
    cJSON_Delete(params);
    return list;
}

/* An operand that is no stored job's name may be an id, and then stands for that job's name. */
static cJSON *list_named(struct stored *stored, struct session *session,
                         const struct options *options, struct err *err)
{
    cJSON *list = list_jobs(session, stored->name, err);
    if (!list || cJSON_GetArraySize(json_get(list, "jobs")) > 0 || stored->named)
        return list;
    struct options bare = {.operands = options->operands, .operand_count = 1};
    struct err ignored;
    if (!(stored->named = request_by_name(session, &bare, "results", NULL, &ignored)))
        return list;
    stored->focus.id = json_string(stored->named, "job", NULL);
    free(stored->name);
    stored->name = xstrdup(json_string(stored->named, "name", ""));
    cJSON_Delete(list);
    return list_jobs(session, stored->name, err);
}

static void focus_on_file(struct stored *stored, const struct loaded_job *loaded)
{
    stored->named = cJSON_CreateObject();
    json_set_string(stored->named, "job_hash",
                    key_job_hash(loaded->job, loaded->snapshot.digests).hex);
    stored->focus.job_hash = json_string(stored->named, "job_hash", NULL);
    stored->focus.problem = json_set(stored->named, "problem", json_copy(loaded->job->problem));
}

static bool add_items(struct stored *stored, struct session *session, const struct options *options,
                      struct filter *filter, struct err *err)
{
    const char *path = options->value[OPTION_LOCK];
    if (path && access(path, F_OK) != 0)
        return err_errno(err, ERR_INPUT, "cannot read %s", path);
    cJSON *locked = path ? lock_read(path, err) : NULL;
    if (path && !locked)
        return false;
    cJSON *list = list_named(stored, session, options, err);
    const cJSON *found;
    if (!list && locked)
        print_note("warning: only the lock file is compared: %s", err->msg);
    filter->name = stored->name;
    cJSON_ArrayForEach (found, json_get(list, "jobs"))
        if (json_integer(found, "tried", 0) > 0)
            add_item(stored->items, filter, found, json_get(found, "best"));
    cJSON_ArrayForEach (found, locked)
        add_item(stored->items, filter, found, found);
    bool ok = list || locked;
    cJSON_Delete(list);
    cJSON_Delete(locked);
    return ok;
}

bool stored_gather(struct stored *stored, struct session *session, const struct options *options,
                   struct err *err)
{
    struct filter filter = {.device = options->value[OPTION_DEVICE],
                            .picks = picks_read(options, err)};
    struct loaded_job *loaded = NULL;
    bool ok = filter.picks &&
              (!request_names_file(options) || (loaded = picks_load(options, filter.picks, err)));
    *stored = (struct stored){.name = xstrdup(loaded ? loaded->job->name : options->operands[0]),
                              .items = cJSON_CreateArray()};
    if (loaded) {
        focus_on_file(stored, loaded);
        filter_by_workload(&filter, loaded->job);
    }
    ok = ok && add_items(stored, session, options, &filter, err) &&
         (stored->items->child ||
          err_set(err, ERR_MISS, "nothing is stored for %.200s%s", stored->name,
                  options->set_count || filter.device ? " that --set and --device leave" : ""));
    cJSON_Delete(filter.picks);
    numbering_clear(&filter.problems);
    loaded_job_free(loaded);
    return ok;
}

void stored_clear(struct stored *stored)
{
    free(stored->name);
    cJSON_Delete(stored->items);
    cJSON_Delete(stored->named);
}
