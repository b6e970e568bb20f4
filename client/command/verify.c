/* `verify`: runs stored or locked winners under today's driver and compiler. */
#include <stdlib.h>
#include <string.h>

#include "client/brief.h"
#include "client/command/commands.h"
#include "client/earlier.h"
#include "client/lock/lock.h"
#include "client/print.h"
#include "client/request.h"
#include "client/summary.h"
#include "client/sweep.h"
#include "client/workload/parts.h"
#include "common/base/mem.h"
#include "common/job/problem_files.h"
#include "common/job/workload.h"

enum {
    DEFAULT_SLOWER_PERCENT = 10
};

struct audit {
    const struct options *options;
    struct session session;
    double slower_percent;
    struct lock *lock; /* of --lock, or NULL */
    struct lock_query query;
    struct sweep others; /* the problems of --at; one without constants if there is none */
    struct earlier earlier;
    cJSON *results;
    int failed;
};

static const char *device_name(const cJSON *answer)
{
    return json_string(json_get(answer, "device"), "name", "");
}

static cJSON *ask_best(void *context, const struct options *options,
                       const struct loaded_job *loaded, struct err *err)
{
    struct audit *audit = context;
    cJSON *params = request_params(options, loaded);
    cJSON *answer = session_call(&audit->session, "best", params, loaded, err);
    cJSON_Delete(params);
    return answer;
}

static cJSON *find_winner(struct audit *audit, const struct options *point,
                          struct loaded_job **loaded, struct err *err)
{
    if (audit->lock)
        return lock_find(audit->lock, &audit->query, *loaded, err);
    cJSON *answer = request_find(point, ask_best, audit, loaded, err);
    if (answer || err->code != ERR_MISS)
        return answer;
    return earlier_find(&audit->earlier, &audit->session, *loaded, audit->query.device, err);
}

static void write_other_problem(struct buf *text, const cJSON *at)
{
    buf_puts(text, ": right at ");
    format_config(text, at);
    buf_puts(text, "\n");
}

/* Completes the daemon's `result`, and describes it. */
static bool judge(const struct audit *audit, const cJSON *winner, cJSON *result, struct buf *text)
{
    const char *outcome = json_string(result, "outcome", "");
    double before = json_number(json_get(winner, "best"), "time_ms", 0);
    double now = json_number(result, "time_ms", 0);
    bool ran = strcmp(outcome, "ok") == 0;
    bool comparable = strcmp(device_name(winner), device_name(result)) == 0 && before > 0;
    bool slower = ran && comparable && now > before * (1 + audit->slower_percent / 100);
    json_set_string(result, "name", json_string(winner, "name", NULL));
    json_set(result, "problem", json_copy(json_get(winner, "problem")));
    json_set_number(result, "expected_ms", before);
    json_set_flag(result, "slower", slower);
    json_set_flag(result, "passed", ran && !slower);
    buf_printf(text, "%-6s ", ran && !slower ? "passed" : "FAILED");
    summary_write_name(text, winner);
    buf_puts(text, ": ");
    brief_write(text, json_get(result, "config"),
                (struct brief){.usual = summary_default(winner), .lines = 2});
    if (!ran)
        buf_printf(text, ": %s: %s\n", outcome, json_string(result, "detail", ""));
    else if (json_get(result, "at"))
        write_other_problem(text, json_get(result, "at"));
    else if (!comparable)
        buf_printf(text, ": %s; not compared, since it was tuned on %s\n", format_time_ms(now).text,
                   device_name(winner));
    else
        buf_printf(text, ": %s, was %s (%+.0f%%%s)\n", format_time_ms(now).text,
                   format_time_ms(before).text, (now / before - 1) * 100, slower ? ", slower" : "");
    return ran && !slower;
}

static void record(struct audit *audit, const cJSON *winner, cJSON *result)
{
    struct buf text = {0};
    audit->failed += !judge(audit, winner, result, &text);
    cJSON_AddItemToArray(audit->results, result);
    if (!audit->options->value[OPTION_JSON])
        print_text(stdout, "%s", buf_text(&text));
    (void)fflush(stdout);
    if (json_flag(result, "suspect") || json_string(result, "suspect", NULL))
        print_note("warning: this timing is suspect: the device was shared or slowed");
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(result, "warnings"))
        if (cJSON_IsString(warning))
            print_note("warning: %s", warning->valuestring);
    buf_clear(&text);
}

/* The daemon would name the place in a `validate`, which the job file does not have. */
static bool check_other_problem(const cJSON *at, const struct loaded_job *loaded, struct err *err)
{
    if (!at)
        return true;
    cJSON *json = json_copy(loaded->json);
    json_set(json, "validate", json_copy(at));
    struct err cause;
    struct job *job = job_parse(json, &loaded->job->device, &cause);
    bool ok = job || err_set(err, ERR_INPUT, "--at%s", cause.msg + strcspn(cause.msg, ":"));
    job_free(job);
    cJSON_Delete(json);
    return ok;
}

/* `at` is NULL for the winner's own problem. */
static bool verify_winner(struct audit *audit, const cJSON *winner, const struct options *point,
                          const cJSON *at, const struct loaded_job *loaded, struct err *err)
{
    cJSON *params = request_params(point, loaded);
    json_set(params, "config", json_copy(json_get(json_get(winner, "best"), "config")));
    if (json_flag(json_get(winner, "device"), "gpu"))
        json_set_string(params, "device", device_name(winner));
    json_set(params, "at", json_copy(at));
    cJSON *result = session_call(&audit->session, "verify", params, loaded, err);
    if (result && at && audit->session.has_earlier_daemon) {
        err_set(err, ERR_MACHINE, "--at needs a daemon of this release");
        cJSON_Delete(result);
        result = NULL;
    }
    if (result) {
        json_set(result, "at", json_copy(at));
        record(audit, winner, result);
    }
    cJSON_Delete(params);
    return result != NULL;
}

/* `other` holds the constants of one --at problem as its --set. */
static bool verify_at(struct audit *audit, const cJSON *winner, const struct options *point,
                      const struct options *other, const struct loaded_job *loaded, struct err *err)
{
    cJSON *sets = cJSON_CreateObject();
    bool ok = request_add_sets(other, sets, "at", err);
    const cJSON *at = json_get(sets, "at");
    struct loaded_job *with_data = NULL;
    ok = ok && check_other_problem(at, loaded, err);
    if (ok && at && problem_files_exist(loaded->job)) {
        loaded = with_data = request_load_at(point, loaded, at, err);
        ok = loaded != NULL;
    }
    ok = ok && verify_winner(audit, winner, point, at, loaded, err);
    loaded_job_free(with_data);
    cJSON_Delete(sets);
    return ok;
}

/* The part's answer is the winner, or NULL if that is yet to be found. */
static bool verify_part(struct audit *audit, const struct options *point, struct part *part,
                        struct err *err)
{
    bool ok = part->answer || (part->answer = find_winner(audit, point, &part->loaded, err));
    for (size_t i = 0; ok && i < audit->others.count; i++) {
        struct options other = sweep_point(&audit->others, point, i);
        ok = verify_at(audit, part->answer, point, &other, part->loaded, err);
    }
    return ok;
}

/* Without a limit, or in a lock file, the config that serves a problem is simply its winner. */
static bool verify_workload(struct audit *audit, const struct options *point, struct part *whole,
                            struct err *err)
{
    struct parts parts = {0};
    bool chooses = !audit->lock && whole->loaded->job->workload->max_configs != UINT64_MAX;
    bool ok =
        (!chooses || (whole->answer = request_find(point, ask_best, audit, &whole->loaded, err))) &&
        parts_init(&parts, whole->loaded, err) &&
        (!chooses || parts_split(&parts, whole->answer, err));
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = verify_part(audit, point, &parts.items[i], err);
    parts_clear(&parts);
    return ok;
}

static bool verify_problem(struct audit *audit, const struct options *point, struct err *err)
{
    struct part whole = {request_load(point, REQUEST_SNAPSHOT, err), NULL};
    bool ok =
        whole.loaded && (whole.loaded->job->workload ? verify_workload(audit, point, &whole, err)
                                                     : verify_part(audit, point, &whole, err));
    cJSON_Delete(whole.answer);
    loaded_job_free(whole.loaded);
    return ok;
}

/*
 * Verifies one entry of the lock file. It sets every constant of the problem, since one left to the
 * job file might be computed from another that is set.
 */
static bool verify_locked_problem(struct audit *audit, const cJSON *answer, struct err *err)
{
    const cJSON *problem = json_get(answer, "problem"), *constant;
    char **sets = xcalloc((size_t)cJSON_GetArraySize(problem) + 1, sizeof *sets);
    struct options point = *audit->options;
    point.sets = (const char **)sets;
    cJSON_ArrayForEach (constant, problem) {
        struct value value;
        if (!value_from_json(constant, &value, err))
            continue;
        struct buf set = {0};
        buf_printf(&set, "%s=", constant->string);
        value_write(&set, &value);
        value_clear(&value);
        sets[point.set_count++] = buf_take(&set);
    }
    bool ok = verify_problem(audit, &point, err);
    for (size_t i = 0; i < point.set_count; i++)
        free(sets[i]);
    free(sets);
    return ok;
}

static bool verify_whole_lock(struct audit *audit, struct err *err)
{
    struct loaded_job *loaded = request_load(audit->options, REQUEST_SNAPSHOT, err);
    if (loaded && loaded->job->workload) {
        loaded_job_free(loaded);
        return verify_problem(audit, audit->options, err);
    }
    cJSON *answers = loaded ? lock_answers(audit->lock, &audit->query, loaded, err) : NULL;
    const cJSON *answer;
    bool ok = answers != NULL;
    cJSON_ArrayForEach (answer, answers)
        ok = ok && verify_locked_problem(audit, answer, err);
    cJSON_Delete(answers);
    loaded_job_free(loaded);
    return ok;
}

static bool verify_all(struct audit *audit, struct err *err)
{
    const struct options *options = audit->options;
    const char *lock = options->value[OPTION_LOCK];
    struct options ats = {.sets = options->ats, .set_count = options->at_count};
    if (!sweep_init(&audit->others, &ats, err))
        return err_prefix(err, "--at is written as --set is");
    if (!option_number(options, OPTION_SLOWER, &audit->slower_percent, err) ||
        (lock && !(audit->lock = lock_open(lock, err))))
        return false;
    if (audit->lock && options->set_count == 0)
        return verify_whole_lock(audit, err);
    struct sweep sweep;
    bool ok = sweep_init(&sweep, options, err);
    for (size_t i = 0; ok && i < sweep.count; i++) {
        struct options point = sweep_point(&sweep, options, i);
        if (!(ok = verify_problem(audit, &point, err)))
            sweep_locate_error(&sweep, err);
    }
    sweep_clear(&sweep);
    return ok;
}

int command_verify(const struct options *options)
{
    const char *const *value = options->value;
    cJSON *report = cJSON_CreateObject();
    struct audit audit = {
        .options = options,
        .slower_percent = DEFAULT_SLOWER_PERCENT,
        .query = {value[OPTION_DEVICE], value[OPTION_ARCH], false},
        .results = json_set(report, "verified", cJSON_CreateArray()),
    };
    struct err err;
    session_init(&audit.session, options);
    bool ok = verify_all(&audit, &err);
    if (ok && audit.failed)
        ok = err_set(&err, ERR_NO_CONFIG, "%d of %d winners failed; %s", audit.failed,
                     cJSON_GetArraySize(audit.results),
                     options->at_count ? "list that problem under \"validate\" and tune again"
                                       : "tune --force finds new ones");
    json_set_flag(report, "passed", ok);
    int status = ok ? 0 : print_error(options, &err, report);
    if (ok && value[OPTION_JSON])
        print_json(report);
    session_clear(&audit.session);
    sweep_clear(&audit.others);
    earlier_clear(&audit.earlier);
    lock_free(audit.lock);
    cJSON_Delete(report);
    return status;
}
