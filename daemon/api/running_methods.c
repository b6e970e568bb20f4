/* The methods that follow or end a job that another request began. */
#include <string.h>

#include "daemon/api/answer.h"
#include "daemon/api/methods.h"

enum {
    FEWEST_ID_DIGITS = 6
};

/* Fewer digits could be a slip, or a name such as `add`, and would hit somebody's job by chance. */
static bool has_id(const struct tuning *tuning, const char *id)
{
    return strlen(id) >= FEWEST_ID_DIGITS && !strncmp(tuning->study.row.key.hex, id, strlen(id));
}

static void on_resumed(void *context, const cJSON *answer, const struct err *error)
{
    (void)answer;
    (void)error;
    struct call *call = context;
    call->on_resolved(call);
}

/*
 * After a restart, a detached request has no job until its probes have answered. If the caller has
 * such a request, this returns true and runs `method` again later.
 */
static bool waits_for_resume(struct call *call, void (*method)(struct call *))
{
    const struct call *other;
    TAILQ_FOREACH (other, &call->server->detached, link) {
        if (other->uid != call->uid || !other->probe_wait.probe)
            continue;
        call->on_resolved = method;
        call->probe_wait = (struct probe_wait){.on_done = on_resumed, .context = call};
        probes_follow(&other->probe_wait, &call->probe_wait);
        return true;
    }
    return false;
}

/* NULL if the call has been refused. */
static const char *wanted_id(struct call *call)
{
    const char *id = json_string(call->params, "job", NULL);
    if (!id)
        call_refuse(call, ERR_INPUT, "params.job: must be a job's id");
    return id;
}

void method_watch(struct call *call)
{
    struct db *db = call->server->db;
    const char *wanted = wanted_id(call);
    if (!wanted)
        return;
    int64_t id = jobs_by_prefix(db, call->uid, wanted);
    struct tuning *tuning = tuner_find(call->server->tuner, id);
    struct job_row row;
    if (tuning) {
        methods_follow(call, tuning);
        return;
    }
    if (id && waits_for_resume(call, method_watch))
        return;
    jobs_load(db, id, &row);
    if (row.id)
        call_reply(call, answer_new(db, &row, "id", false));
    else
        call_refuse(call, ERR_MISS, "you have no job with the id \"%.80s\"", wanted);
    job_row_clear(&row);
}

/*
 * The first running job that has that id or, if `owner` is not -1, that owner and that id or name.
 * Returns how many there are.
 */
static int find_running(struct tuner *tuner, const char *wanted, int64_t owner,
                        struct tuning **found)
{
    int count = 0;
    for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning));) {
        const struct study *study = &tuning->study;
        bool is_named = owner >= 0 && !strcmp(study->job->name, wanted);
        if ((owner < 0 || study->order.owner == owner) && (is_named || has_id(tuning, wanted)) &&
            !count++)
            *found = tuning;
    }
    return count;
}

static void cancel(struct call *call, struct tuning *tuning)
{
    struct err err;
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "job", job_row_id(&tuning->study.row).text);
    if (tuning->study.order.owner == call->uid)
        err_set(&err, ERR_CANCELLED, "the job was cancelled; its results are kept");
    else
        err_set(&err, ERR_CANCELLED,
                "the job was cancelled by an operator (uid %u); its results are kept",
                (unsigned)call->uid);
    /* At once, so that a detached job is off the store before the cancel is acknowledged. */
    tuner_cancel(call->server->tuner, tuning, &err);
    call_reply(call, result);
}

/* Users who tune the same job have the same id for it, so the caller's own comes first. */
void method_cancel(struct call *call)
{
    struct tuner *tuner = call->server->tuner;
    const char *wanted = wanted_id(call);
    if (!wanted)
        return;
    int64_t owner = json_integer(call->params, "owner", -1);
    int64_t id = owner < 0 ? jobs_by_prefix(call->server->db, call->uid, wanted) : 0;
    struct tuning *tuning = tuner_find(tuner, id);
    if (id && !tuning && waits_for_resume(call, method_cancel))
        return;
    int count = id ? 0 : find_running(tuner, wanted, owner, &tuning);
    /* With an owner, the refusal must not tell whether that user has a job of that name. */
    bool is_for_another = owner < 0 ? count > 0 : owner != call->uid;
    struct err err;
    if (!db_check(call->server->db, &err))
        call_fail(call, &err, NULL);
    else if (is_for_another && !call_is_from_admin(call))
        call_refuse(call, ERR_DENIED, "only its owner and an operator may cancel job %.80s",
                    wanted);
    else if (count > 1)
        call_refuse(call, ERR_INPUT, "%d running jobs have the %s \"%.80s\"; give %s", count,
                    owner < 0 ? "id" : "name or id", wanted,
                    owner < 0 ? "more of it, or the owner's uid" : "a whole id");
    else if (!tuning)
        call_refuse(call, ERR_INPUT, "%s \"%.80s\"",
                    owner < 0 ? "you have no running job with the id"
                              : "that user has no running job with the name or id",
                    wanted);
    else
        cancel(call, tuning);
}
