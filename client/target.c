#include "client/target.h"

#include <string.h>

#include "client/print.h"
#include "client/process.h"
#include "client/report/picks.h"
#include "client/report/workload_results.h"
#include "common/base/clock.h"

enum {
    MAX_CHOICES_SHOWN = 8
};

cJSON *target_ask(struct session *session, const char *method, const char *id, struct err *err)
{
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "job", id);
    cJSON *result = session_call(session, method, params, NULL, err);
    cJSON_Delete(params);
    return result;
}

/* The first page of `results` is the answer so far, whether or not there is a winner. */
static cJSON *ask_known(void *context, const struct options *options,
                        const struct loaded_job *loaded, struct err *err)
{
    if (loaded->job->workload)
        return workload_results_ask(context, options, loaded, err);
    cJSON *params = request_params(options, loaded);
    cJSON *known = session_call(context, "results", params, loaded, err);
    cJSON_Delete(params);
    return known;
}

/* The answers so far of the caller's running jobs of that name. An operator sees others' too. */
static cJSON *list_running(struct session *session, const char *name)
{
    struct err ignored;
    cJSON *status = session_call(session, "status", NULL, NULL, &ignored);
    cJSON *running = cJSON_CreateArray(), *known;
    const cJSON *job;
    cJSON_ArrayForEach (job, json_get(status, "jobs")) {
        if (strcmp(json_string(job, "name", ""), name) != 0 ||
            cJSON_IsFalse(json_get(job, "own")) ||
            !(known = target_ask(session, "results", json_string(job, "job", ""), &ignored)))
            continue;
        cJSON_DeleteItemFromObjectCaseSensitive(known, "candidates");
        json_set(known, "problems", json_copy(json_get(job, "problems")));
        cJSON_AddItemToArray(running, known);
    }
    cJSON_Delete(status);
    return running;
}

static void keep_picked(cJSON *running, const cJSON *picks, const char *device)
{
    for (cJSON *job = running->child, *next; job; job = next) {
        const char *model = json_string(json_get(job, "device"), "name", "");
        next = job->next;
        if (!picks_allow(picks, json_get(job, "problem")) || (device && !strcasestr(model, device)))
            cJSON_Delete(cJSON_DetachItemViaPointer(running, job));
    }
}

/* Adds them to the message, a line each. */
static bool list_choices(const cJSON *running, struct err *err)
{
    struct buf text = {0};
    const cJSON *job;
    int shown = 0;
    buf_puts(&text, err->msg);
    cJSON_ArrayForEach (job, running) {
        if (shown++ == MAX_CHOICES_SHOWN) {
            buf_puts(&text, "\n  isotune status lists the rest");
            break;
        }
        buf_printf(&text, "\n  %.12s  ", json_string(job, "job", ""));
        if (json_get(job, "problems"))
            buf_puts(&text, format_count(json_number(job, "problems", 0), "problem").text);
        else
            format_config(&text, json_get(job, "problem"));
        buf_printf(&text, " on %s", json_string(json_get(job, "device"), "name", ""));
    }
    err_set(err, err->code, "%s", text.data);
    buf_clear(&text);
    return false;
}

static bool find_named(struct session *session, const struct options *point, struct target *target,
                       struct err *err)
{
    target->known = request_by_name(session, point, "results", NULL, err);
    if (strcmp(json_string(target->known, "match", ""), "name") != 0)
        return target->known != NULL;
    cJSON *picks = picks_read(point, err);
    if (!picks)
        return false;
    cJSON *running = list_running(session, point->operands[0]);
    keep_picked(running, picks, point->value[OPTION_DEVICE]);
    int count = cJSON_GetArraySize(running);
    if (count == 1) {
        cJSON_Delete(target->known);
        target->known = cJSON_DetachItemFromArray(running, 0);
        json_set_string(target->known, "match", "name");
    } else if (count > 1) {
        err_set(err, ERR_INPUT,
                "%d running jobs are called %.100s; give an id, or choose with --set or --device:",
                count, point->operands[0]);
        list_choices(running, err);
    }
    cJSON_Delete(running);
    cJSON_Delete(picks);
    return count <= 1;
}

/* A miss is often a job that was started with other options, or whose source was edited since. */
static bool find_file(struct session *session, const struct options *point, struct target *target,
                      struct err *err)
{
    if (!(target->loaded = request_load(point, REQUEST_SNAPSHOT, err)))
        return false;
    target->known = request_find(point, ask_known, session, &target->loaded, err);
    if (target->known || err->code != ERR_MISS)
        return target->known != NULL;
    cJSON *running = list_running(session, target->loaded->job->name);
    if (running->child) {
        const struct err miss = *err;
        err_set(err, ERR_MISS, "%s; running under that name:", miss.msg);
        list_choices(running, err);
    }
    cJSON_Delete(running);
    return false;
}

/* A workload may still wait behind a job that has one of its problems, and that is then the one. */
const char *target_id_of_workload(struct session *session, const cJSON *answer)
{
    struct err ignored;
    struct string_list running = {0};
    cJSON *status = session_call(session, "status", NULL, NULL, &ignored);
    const cJSON *item;
    const char *chosen = NULL;
    cJSON_ArrayForEach (item, json_get(status, "jobs"))
        string_list_add(&running, json_string(item, "job", ""));
    cJSON_ArrayForEach (item, json_get(answer, "workload")) {
        const char *id = json_string(item, "job", NULL);
        if (id &&
            (!chosen || (string_list_has(&running, id) && !string_list_has(&running, chosen))))
            chosen = id;
    }
    string_list_clear(&running);
    cJSON_Delete(status);
    return chosen;
}

bool target_find(struct session *session, const struct options *point, struct target *target,
                 struct err *err)
{
    *target = (struct target){0};
    if (!(request_names_file(point) ? find_file : find_named)(session, point, target, err))
        return false;
    target->id = json_get(target->known, "workload") ? target_id_of_workload(session, target->known)
                                                     : json_string(target->known, "job", "");
    return true;
}

void target_clear(struct target *target)
{
    loaded_job_free(target->loaded);
    cJSON_Delete(target->known);
    *target = (struct target){0};
}

/*
 * A request for more, such as a larger budget, begins as soon as the tuning before it has ended. A
 * job that was seen to run, and is then merely stored, has met a restart: its client may return.
 */
bool target_await(struct session *session, const char *id, cJSON **answer, struct err *err)
{
    double deadline_s = 0;
    *answer = NULL;
    for (cJSON *next; (next = target_ask(session, "watch", id, err));) {
        if (!json_flag(next, "cached")) {
            cJSON_Delete(*answer);
            *answer = next;
            deadline_s = 0;
            continue;
        }
        cJSON_Delete(next);
        if (session->progress.has_begun)
            deadline_s = clock_monotonic_s() + TARGET_GRACE_S;
        if (clock_monotonic_s() >= deadline_s)
            return true;
        process_sleep(0.1);
    }
    cJSON_Delete(*answer);
    *answer = NULL;
    return false;
}

/* A file's problems may have been tuned as part of another job, whose answer is not the file's. */
static bool has_same_problems(const cJSON *answer, const cJSON *known)
{
    const cJSON *a = cJSON_GetArrayItem(json_get(answer, "workload"), 0),
                *b = cJSON_GetArrayItem(json_get(known, "workload"), 0);
    for (; a && b && json_equal(json_get(a, "problem"), json_get(b, "problem")); b = b->next)
        a = a->next;
    return !a && !b;
}

static cJSON *ask_stored(struct session *session, const struct options *point,
                         struct target *target, struct err *err)
{
    if (json_get(target->known, "workload"))
        return request_find(point, request_ask_best, session, &target->loaded, err);
    cJSON *answer = target_ask(session, "best", target->id, err);
    if (answer)
        json_set_string(answer, "match", json_string(target->known, "match", NULL));
    return answer;
}

cJSON *target_answer(struct session *session, const struct options *point, struct target *target,
                     struct err *err)
{
    cJSON *answer;
    if (!target_await(session, target->id, &answer, err))
        return NULL;
    if (answer && (!target->loaded || has_same_problems(answer, target->known)))
        return answer;
    cJSON_Delete(answer);
    return ask_stored(session, point, target, err);
}
