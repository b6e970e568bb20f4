#include "daemon/tune/candidate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "daemon/tune/health.h"
#include "daemon/tune/runner.h"

enum {
    MAX_ATTEMPTS = 6,
    DETAIL_BYTES = 500,
    LOG_BYTES = 4000
};

static bool make_plan(struct candidate *candidate, struct err *err)
{
    const struct job *job = candidate->tuning->job;
    if (candidate->config) {
        candidate->unit = "candidate";
        json_set(candidate->record, "config", config_to_json(job, candidate->config));
        candidate->plan = plan_new(job, candidate->config, err);
    } else if (candidate->purpose == PURPOSE_SUPPORT) {
        candidate->unit = "support";
        return true;
    } else if (job->reference.kind == REFERENCE_KERNEL) {
        candidate->unit = "reference";
        candidate->plan = plan_new_reference(job, err);
    } else {
        candidate->state = CANDIDATE_COMPILED;
        return true;
    }
    return candidate->plan != NULL;
}

struct candidate *candidate_new(struct tuning *tuning, enum purpose purpose, const uint32_t *config)
{
    if (tuning->phase == PHASE_ENDED)
        return NULL;
    struct candidate *candidate = xcalloc(1, sizeof *candidate);
    *candidate = (struct candidate){.tuning = tuning,
                                    .purpose = purpose,
                                    .config = config ? config_copy(tuning->job, config) : NULL,
                                    .record = cJSON_CreateObject(),
                                    .binary_fd = -1};
    TAILQ_INSERT_TAIL(&tuning->candidates, candidate, link);
    if (purpose != PURPOSE_TRIAL)
        candidate_move_to_front(candidate);
    scheduler_poke(tuning->scheduler);
    struct err err;
    if (make_plan(candidate, &err))
        return candidate;
    tuning_end(tuning, &err);
    return NULL;
}

void candidate_free(struct candidate *candidate)
{
    if (candidate->binary_fd >= 0)
        close(candidate->binary_fd);
    if (candidate->folder)
        file_remove_tree(candidate->folder);
    free(candidate->folder);
    cJSON_Delete(candidate->binary);
    cJSON_Delete(candidate->first_fault);
    cJSON_Delete(candidate->record);
    plan_free(candidate->plan);
    free(candidate->config);
    free(candidate);
}

void candidate_drop(struct candidate *candidate)
{
    TAILQ_REMOVE(&candidate->tuning->candidates, candidate, link);
    scheduler_poke(candidate->tuning->scheduler);
    if (candidate->runner)
        runner_let_go(candidate->runner);
    candidate->dropped = true;
    if (!candidate->compiler)
        candidate_free(candidate);
    else if (!candidate->compile_settled)
        process_kill(candidate->compiler);
}

void candidate_move_to_front(struct candidate *candidate)
{
    TAILQ_REMOVE(&candidate->tuning->candidates, candidate, link);
    TAILQ_INSERT_HEAD(&candidate->tuning->candidates, candidate, link);
}

char *candidate_describe(const struct candidate *candidate)
{
    if (candidate->config)
        return config_describe(json_get(candidate->record, "config"));
    return xstrdup(candidate->plan ? candidate->tuning->job->reference.launch.kernel
                                   : "the set-up");
}

cJSON *candidate_request(const struct candidate *candidate, const char *type)
{
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "type", type);
    json_set_string(request, "unit", candidate->unit);
    json_set(request, "config", json_copy(json_get(candidate->record, "config")));
    json_set_string(request, "folder", candidate->folder);
    return request;
}

static void set_clean(cJSON *result, const char *key, const char *text, size_t max_bytes)
{
    if (!text || !*text)
        return;
    char *clean = text_clean(text, strlen(text), max_bytes);
    json_set_string(result, key, clean);
    free(clean);
}

cJSON *result_new(enum outcome outcome, const char *detail)
{
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "outcome", outcome_name(outcome));
    set_clean(result, "detail", detail, DETAIL_BYTES);
    return result;
}

cJSON *result_from_message(const cJSON *message)
{
    enum outcome outcome;
    if (strcmp(json_string(message, "type", ""), "result") != 0 ||
        !outcome_from_name(json_string(message, "outcome", NULL), &outcome))
        return NULL;
    cJSON *result = result_new(outcome, json_string(message, "detail", NULL));
    set_clean(result, "suspect", json_string(message, "suspect", NULL), DETAIL_BYTES);
    set_clean(result, "log", json_string(message, "log", NULL), LOG_BYTES);
    if (outcome != OUTCOME_OK && json_flag(message, "general"))
        json_set_flag(result, "general", true);
    return result;
}

bool result_has_outcome(const cJSON *result, enum outcome outcome)
{
    return !strcmp(json_string(result, "outcome", ""), outcome_name(outcome));
}

bool result_is_ok(const cJSON *result)
{
    return result_has_outcome(result, OUTCOME_OK);
}

cJSON *candidate_record(const struct candidate *candidate, const cJSON *result)
{
    cJSON *record = cJSON_CreateObject();
    const cJSON *member;
    json_set(record, "config", json_copy(json_get(candidate->record, "config")));
    cJSON_ArrayForEach (member, result)
        json_set(record, member->string, json_copy(member));
    cJSON_ArrayForEach (member, candidate->record)
        if (!json_get(record, member->string))
            json_set(record, member->string, json_copy(member));
    json_set_number(record, "at_s",
                    (double)(int64_t)(candidate->tuning->row.seconds * 1000) / 1000);
    return record;
}

static void fail_support(struct tuning *tuning, const cJSON *result)
{
    struct err err;
    err_set(&err, ERR_MACHINE, "the CUDA back end's own kernels do not compile: %s",
            json_string(result, "detail", json_string(result, "outcome", "")));
    tuning_end(tuning, &err);
}

void candidate_finish(struct candidate *candidate, const cJSON *result, struct site *site)
{
    scheduler_poke(candidate->tuning->scheduler);
    switch (candidate->purpose) {
    case PURPOSE_TRIAL:
        trials_finish(candidate, result, site);
        break;
    case PURPOSE_REFERENCE:
        reference_finish(candidate, result, site);
        break;
    case PURPOSE_CANARY:
        health_finish(candidate, result);
        break;
    case PURPOSE_FINALIST:
        final_finish_round(candidate, result, site);
        break;
    case PURPOSE_SUPPORT:
        fail_support(candidate->tuning, result);
        break;
    }
}

void candidate_retry(struct candidate *candidate, const char *why)
{
    candidate->state = candidate->state <= CANDIDATE_COMPILING ? CANDIDATE_NEW : CANDIDATE_COMPILED;
    candidate->needs_fresh = true;
    if (++candidate->attempts < MAX_ATTEMPTS)
        return;
    char *name = candidate_describe(candidate);
    char *what = xasprintf("%s, on each of %d tries of %s", why, MAX_ATTEMPTS, name);
    struct tuning *tuning = candidate->tuning;
    tuning_give_up(
        tuning, candidate->state == CANDIDATE_NEW ? &tuning->compile_trouble : &tuning->run_trouble,
        what);
    free(what);
    free(name);
}
