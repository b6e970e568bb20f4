/* `watch` and `cancel`: for each problem of the sweep, the job that a file, name or id stands for.
 */
#include <stdlib.h>
#include <string.h>

#include "client/command/commands.h"
#include "client/print.h"
#include "client/process.h"
#include "client/summary.h"
#include "client/sweep.h"
#include "client/target.h"
#include "common/base/clock.h"

static cJSON *watch_point(struct session *session, const struct options *point, double deadline_s,
                          struct err *err)
{
    for (;; process_sleep(0.1)) {
        struct target target;
        cJSON *answer = target_find(session, point, &target, err)
                            ? target_answer(session, point, &target, err)
                            : NULL;
        if (target.loaded && !point->value[OPTION_JSON])
            summary_note_default(answer ? answer : session->connection.error_data,
                                 target.loaded->job);
        target_clear(&target);
        if (answer || err->code != ERR_MISS || clock_monotonic_s() >= deadline_s)
            return answer;
    }
}

static bool watch_all(struct session *session, const struct options *options, struct sweep *sweep,
                      cJSON *answers, struct err *err)
{
    double deadline_s = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        struct options point = sweep_point(sweep, options, i);
        cJSON *answer = watch_point(session, &point, deadline_s, err);
        if (!answer) {
            sweep_locate_error(sweep, err);
            return false;
        }
        /* A `tune` that waits sends the next problem only once it has this answer. */
        if (!json_flag(answer, "cached"))
            deadline_s = clock_monotonic_s() + TARGET_GRACE_S;
        summary_print(options, answer);
        cJSON_AddItemToArray(answers, answer);
    }
    return true;
}

static bool may_be_id(const char *operand)
{
    return !operand[strspn(operand, "0123456789abcdef")];
}

static cJSON *cancel_of_owner(struct session *session, const struct options *point, struct err *err)
{
    const char *owner = point->value[OPTION_OWNER];
    if (!*owner || owner[strspn(owner, "0123456789")] || strlen(owner) > 10) {
        err_set(err, ERR_INPUT, "--owner needs a user's number, as status shows it, not '%s'",
                owner);
        return NULL;
    }
    cJSON *params = cJSON_CreateObject();
    json_set_string(params, "job", point->operands[0]);
    json_set_integer(params, "owner", strtoll(owner, NULL, 10));
    cJSON *result = session_call(session, "cancel", params, NULL, err);
    cJSON_Delete(params);
    return result;
}

/* An id that the look-up misses may be a short one, or another user's: the daemon decides. */
static cJSON *cancel_point(struct session *session, const struct options *point, struct err *err)
{
    struct target target;
    const char *operand = point->operands[0];
    bool found = target_find(session, point, &target, err);
    cJSON *result = NULL;
    if (found || (err->code == ERR_MISS && !target.loaded && may_be_id(operand)))
        result = target_ask(session, "cancel", found ? target.id : operand, err);
    if (!result && found && err->code == ERR_INPUT)
        err_set(err, ERR_MISS, "%.100s is not running (job %.12s)",
                json_string(target.known, "name", ""), target.id);
    if (result)
        json_set_string(result, "name", json_string(target.known, "name", NULL));
    target_clear(&target);
    return result;
}

/* Some problems of a sweep may have ended, or not have begun. */
static bool cancel_all(struct session *session, const struct options *options, struct sweep *sweep,
                       cJSON *results, struct err *err)
{
    for (size_t i = 0; i < sweep->count; i++) {
        struct options point = sweep_point(sweep, options, i);
        cJSON *result =
            (point.value[OPTION_OWNER] ? cancel_of_owner : cancel_point)(session, &point, err);
        if (!result)
            sweep_locate_error(sweep, err);
        if (!result && err->code != ERR_MISS)
            return false;
        const char *id = json_string(result, "job", ""); /* a `verify` has none */
        if (result && !options->value[OPTION_JSON])
            print_text(stdout, "cancelled job %.*s; its results are kept\n", *id ? 12 : 64,
                       *id ? id : options->operands[0]);
        cJSON_AddItemToArray(results, result);
    }
    if (results->child)
        return true;
    err->code = ERR_INPUT;
    return false;
}

static int run(const struct options *options,
               bool (*for_all)(struct session *session, const struct options *options,
                               struct sweep *sweep, cJSON *results, struct err *err))
{
    struct session session;
    struct sweep sweep;
    struct err err;
    cJSON *results = cJSON_CreateArray();
    session_init(&session, options);
    bool ok =
        sweep_init(&sweep, options, &err) && for_all(&session, options, &sweep, results, &err);
    if (sweep.count > 1)
        results = sweep_gather(results, "sweep");
    if (ok && options->value[OPTION_JSON])
        print_json(sweep.count > 1 ? results : results->child);
    int status = ok ? 0 : summary_print_error(options, &err, session.connection.error_data);
    cJSON_Delete(results);
    sweep_clear(&sweep);
    session_clear(&session);
    return status;
}

int command_watch(const struct options *options)
{
    return run(options, watch_all);
}

int command_cancel(const struct options *options)
{
    return run(options, cancel_all);
}
