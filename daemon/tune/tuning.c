#include "daemon/tune/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "daemon/store/candidates.h"
#include "daemon/tune/answer.h"
#include "daemon/tune/compile.h"
#include "daemon/tune/health.h"
#include "daemon/tune/history.h"
#include "daemon/tune/interpreter.h"
#include "daemon/tune/preload.h"
#include "daemon/tune/progress.h"
#include "daemon/tune/runner.h"

enum {
    MAX_STRIKES = 5,
    MAX_WARNINGS = 32
};
static const double FIRST_RETRY_S = 0.2, REPORT_EVERY_S = 0.1;
static const double CONTEXT_BYTES = 512e6, CONTEXTS_PER_JOB = 3;

/* The buffers, with the reference's copy of those that are written. */
static double estimate_memory(const struct job *job)
{
    struct err err;
    uint32_t *first = xcalloc(job->parameter_count + 1, sizeof *first);
    struct plan *plan = plan_new(job, job->default_config ? job->default_config : first, &err);
    double bytes = job->device.gpu ? CONTEXTS_PER_JOB * CONTEXT_BYTES : 0;
    for (size_t i = 0; plan && i < job->argument_count; i++) {
        enum role role = job->arguments[i].role;
        bytes += (double)plan->arguments[i].bytes * (role == ROLE_INOUT ? 3
                                                     : role == ROLE_OUT ? 2
                                                                        : 1);
    }
    plan_free(plan);
    free(first);
    return bytes;
}

static bool open_row(struct tuning *tuning, struct err *err)
{
    const struct order *order = &tuning->order;
    if (order->verify) {
        tuning->row.verdict = cJSON_CreateObject();
        return true;
    }
    jobs_load(tuning->db,
              jobs_add(tuning->db, order->owner, order->parts, order->about, tuning->job->json),
              &tuning->row);
    return db_check(tuning->db, err);
}

struct tuning *tuning_new(struct scheduler *scheduler, struct order *order, struct err *err)
{
    struct tuning *tuning = xcalloc(1, sizeof *tuning);
    *tuning = (struct tuning){.scheduler = scheduler,
                              .db = scheduler->state->db,
                              .order = *order,
                              .job = order->job,
                              .budget = budget_of(order->job),
                              .memory_bytes = estimate_memory(order->job),
                              .reported_phase = PHASE_ENDED,
                              .sites = xcalloc(order->device_count, sizeof *tuning->sites)};
    *order = (struct order){0};
    order = &tuning->order;
    TAILQ_INIT(&tuning->waiters);
    TAILQ_INIT(&tuning->candidates);
    while (tuning->site_count < order->device_count) {
        struct lane *lane = lane_for(scheduler, &order->devices[tuning->site_count], err);
        if (!lane)
            goto failed;
        site_init(&tuning->sites[tuning->site_count++], tuning, lane);
    }
    tuning->folder =
        state_new_work_folder(scheduler->state, order->preload ? order->preload->folder : NULL,
                              order->owner, order->files, err);
    if (!tuning->folder || !open_row(tuning, err))
        goto failed;
    tuning->trials.seed = history_seed(tuning);
    TAILQ_INSERT_TAIL(&scheduler->queued, tuning, link);
    scheduler_poke(scheduler);
    return tuning;
failed:
    tuning_free(tuning);
    return NULL;
}

void tuning_free(struct tuning *tuning)
{
    for (size_t i = 0; i < tuning->site_count; i++)
        site_clear(&tuning->sites[i]);
    trials_clear(&tuning->trials);
    hunt_clear(&tuning->hunt);
    final_clear(&tuning->final);
    state_free_work_folder(tuning->folder);
    job_row_clear(&tuning->row);
    order_clear(&tuning->order);
    cJSON_Delete(tuning->answer);
    free(tuning->unread);
    free(tuning->sites);
    free(tuning);
}

void tuning_attach(struct tuning *tuning, struct waiter *waiter)
{
    waiter->tuning = tuning;
    TAILQ_INSERT_TAIL(&tuning->waiters, waiter, link);
    tuning->reported_phase = PHASE_ENDED;
    scheduler_poke(tuning->scheduler);
}

void tuning_detach(struct waiter *waiter)
{
    struct tuning *tuning = waiter->tuning;
    if (!tuning)
        return;
    TAILQ_REMOVE(&tuning->waiters, waiter, link);
    waiter->tuning = NULL;
    bool needed = false;
    struct budget wanted = {0};
    TAILQ_FOREACH (waiter, &tuning->waiters, link) {
        needed |= waiter->needed;
        wanted = budget_max(wanted, waiter->budget);
    }
    if (needed) {
        tuning->budget = budget_min(tuning->budget, wanted);
        scheduler_poke(tuning->scheduler);
        return;
    }
    struct err err;
    err_set(&err, ERR_CANCELLED, "the job stopped when its last client left; its results are kept");
    tuning_end(tuning, &err);
}

void tuning_begin(struct tuning *tuning)
{
    const struct job *job = tuning->job;
    tuning->phase = PHASE_PREPARE;
    log_info("%s %s: %s on %s for uid %u", job->name, job_row_id(&tuning->row).text,
             tuning->order.verify ? "verifying" : "tuning", job->device.name,
             (unsigned)tuning->order.owner);
    if (job->language == LANGUAGE_CUDA)
        tuning->support = candidate_new(tuning, PURPOSE_SUPPORT, NULL);
    trials_begin(tuning);
    for (size_t i = 0; i < tuning->site_count; i++)
        if (tuning->sites[i].lane->device.mps)
            tuning_warn(tuning, "MPS is on, so faults are not isolated: one config's fault can end "
                                "every client of the GPU");
}

void tuning_advance(struct tuning *tuning)
{
    if (tuning->phase == PHASE_QUEUED)
        return;
    interpreter_advance(tuning);
    compile_watch(tuning);
    if (tuning->phase == PHASE_ENDED || !searcher_survey(tuning->trials.searcher))
        return;
    reference_advance(tuning);
    if (tuning->phase == PHASE_PREPARE && tuning->sites[0].shared)
        tuning->phase = PHASE_SEARCH;
    if (tuning->phase < PHASE_FINAL && trials_advance(tuning) && !reference_is_out(tuning))
        tuning->phase = PHASE_FINAL;
    if (tuning->phase == PHASE_FINAL)
        final_advance(tuning);
    for (size_t i = 0; i < tuning->site_count && tuning->phase != PHASE_ENDED; i++)
        site_advance(&tuning->sites[i]);
}

static void store_ending(struct tuning *tuning, bool began)
{
    struct err err;
    struct job_row *row = &tuning->row;
    if (began) {
        candidates_summarise(tuning->db, row->id, row->verdict);
        row->tried = json_integer(row->verdict, "tried", 0);
        row->updated = clock_unix_s();
        jobs_save(tuning->db, row);
    }
    if (!db_check(tuning->db, &err) && tuning->error.code != ERR_MACHINE)
        tuning->error = err;
    if (tuning->error.code && tuning->error.code != ERR_NO_CONFIG)
        return;
    tuning->answer = answer_new(tuning->db, row, "exact", false);
    answer_warn_of_default_budget(tuning->answer, tuning->db, row, tuning->job);
    json_set_flag(tuning->answer, "cached", false);
    json_set_string(tuning->answer, "miss", tuning->order.miss);
    tuning_check_store(tuning);
}

void tuning_end(struct tuning *tuning, const struct err *error)
{
    if (tuning->phase == PHASE_ENDED)
        return;
    bool began = tuning->phase != PHASE_QUEUED;
    tuning->phase = PHASE_ENDED;
    if (error)
        tuning->error = *error;
    runner_end_all(tuning);
    while (!TAILQ_EMPTY(&tuning->candidates))
        candidate_drop(TAILQ_FIRST(&tuning->candidates));
    if (tuning->server)
        process_kill(tuning->server);
    if (tuning->row.id)
        store_ending(tuning, began);
    if (tuning->error.code == ERR_MACHINE) {
        tuning->scheduler->device_errors++;
        log_error("%s: %s", tuning->job->name, tuning->error.msg);
    } else {
        log_info("%s: %s", tuning->job->name, error ? error->msg : "done");
    }
    scheduler_poke(tuning->scheduler);
}

void tuning_answer_waiters(struct tuning *tuning)
{
    struct waiter *waiter;
    while ((waiter = TAILQ_FIRST(&tuning->waiters))) {
        tuning_detach(waiter);
        waiter->on_end(waiter->context, tuning->error.code ? &tuning->error : NULL, tuning->answer);
    }
}

void tuning_report(struct tuning *tuning, double now_s)
{
    double every_s = tuning->phase == PHASE_QUEUED ? 10 * REPORT_EVERY_S : REPORT_EVERY_S;
    if (tuning->phase == tuning->reported_phase && now_s - tuning->reported_s < every_s)
        return;
    tuning->reported_s = now_s;
    tuning->reported_phase = tuning->phase;
    cJSON *progress = NULL;
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &tuning->waiters, link) {
        if (!waiter->on_progress)
            continue;
        progress = progress ? progress : progress_new(tuning);
        waiter->on_progress(waiter->context, progress);
    }
    cJSON_Delete(progress);
}

bool tuning_check_store(struct tuning *tuning)
{
    struct err err;
    if (db_check(tuning->db, &err))
        return true;
    err_prefix(&err, "cannot use the store");
    tuning_end(tuning, &err);
    return false;
}

void tuning_warn(struct tuning *tuning, const char *warning)
{
    cJSON *warnings = json_get(tuning->row.verdict, "warnings"), *known;
    if (!cJSON_IsArray(warnings))
        warnings = json_set(tuning->row.verdict, "warnings", cJSON_CreateArray());
    char *clean = text_clean(warning, strlen(warning), 1000);
    bool is_new = cJSON_GetArraySize(warnings) < MAX_WARNINGS;
    cJSON_ArrayForEach (known, warnings)
        is_new = is_new && !(cJSON_IsString(known) && !strcmp(known->valuestring, clean));
    if (is_new)
        cJSON_AddItemToArray(warnings, cJSON_CreateString(clean));
    free(clean);
}

void tuning_note_trouble(struct tuning *tuning, struct trouble *stage, const char *what)
{
    double now = clock_monotonic_s();
    /* Workers that started together fail together, and count as one strike. */
    if (tuning->phase == PHASE_ENDED || now < stage->retry_at_s)
        return;
    log_warning("%s: %s", tuning->job->name, what);
    stage->retry_at_s = now + FIRST_RETRY_S * (1 << stage->strikes);
    if (++stage->strikes >= MAX_STRIKES)
        tuning_give_up(tuning, stage, what);
}

void tuning_give_up(struct tuning *tuning, const struct trouble *stage, const char *what)
{
    struct err err;
    err_set(&err, ERR_MACHINE, "%s. No config is blamed, and tuning again goes on from here", what);
    if (stage == &tuning->run_trouble)
        health_end_job(tuning, what);
    else
        tuning_end(tuning, &err);
}

bool tuning_take_error(struct tuning *tuning, struct trouble *stage, const cJSON *message)
{
    const char *text = json_string(message, "message", "a worker failed");
    struct err err;
    char *clean = text_clean(text, strlen(text), sizeof err.msg - 200);
    bool is_machine = strcmp(json_string(message, "kind", ""), "job") != 0;
    err_set(&err, ERR_INPUT, "%s", clean);
    if (is_machine)
        tuning_note_trouble(tuning, stage, clean);
    else
        tuning_end(tuning, &err);
    free(clean);
    return is_machine;
}

struct process *tuning_start_worker(struct tuning *tuning, const char *role,
                                    const struct site *site, const struct process_events *events,
                                    void *context)
{
    const struct device *device = site ? &site->lane->device : NULL;
    const struct preload *preload = tuning->order.preload;
    /* What the job's own interpreter forks knows the job already. */
    cJSON *setup = tuning->server ? NULL
                                  : order_setup(&tuning->order, tuning->scheduler->state->folder,
                                                tuning->folder, device);
    cJSON *environment = order_environment(&tuning->order, tuning->folder);
    struct process_options options = {.role = role,
                                      .label = tuning->job->name,
                                      .owner = tuning->order.owner,
                                      .environment = environment,
                                      .visible = device && device->gpu ? device->uuid : "",
                                      .setup = setup,
                                      .server = tuning->server || !preload ? tuning->server
                                                                           : preload->process,
                                      .events = events,
                                      .context = context};
    struct process *process = process_start(tuning->scheduler->supervisor, &options);
    cJSON_Delete(setup);
    cJSON_Delete(environment);
    return process;
}

bool tuning_can_start_worker(const struct tuning *tuning)
{
    double now = clock_monotonic_s();
    return tuning->phase != PHASE_ENDED && now >= tuning->compile_trouble.retry_at_s &&
           now >= tuning->run_trouble.retry_at_s &&
           (tuning->job->language != LANGUAGE_PYTHON || tuning->server_ready);
}

struct site *tuning_site(const struct tuning *tuning, const struct lane *lane)
{
    for (size_t i = 0; i < tuning->site_count; i++)
        if (tuning->sites[i].lane == lane)
            return &tuning->sites[i];
    return NULL;
}

bool tuning_holds_slot(const struct tuning *tuning)
{
    for (size_t i = 0; i < tuning->site_count; i++) {
        const struct runner *holder = tuning->sites[i].lane->holder;
        if (holder && holder->site->tuning == tuning)
            return true;
    }
    return false;
}

bool tuning_is_working(const struct tuning *tuning)
{
    const struct runner *runner;
    TAILQ_FOREACH (runner, &tuning->scheduler->runners, link)
        if (runner->site->tuning == tuning && runner->state == RUNNER_STARTING)
            return true;
    return tuning->compiling || tuning_holds_slot(tuning) ||
           searcher_is_busy(tuning->trials.searcher) || (tuning->server && !tuning->server_ready);
}

bool tuning_has_left_devices(const struct tuning *tuning)
{
    return tuning->phase == PHASE_ENDED && !tuning->runners;
}

bool tuning_has_work_out(const struct tuning *tuning)
{
    return tuning->compiling || tuning->runners || tuning->server ||
           searcher_is_busy(tuning->trials.searcher);
}
