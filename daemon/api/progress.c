#include "daemon/api/progress.h"

#include <math.h>

#include "common/job/config.h"
#include "daemon/tune/workload_run.h"

static void add_forecast(const struct exploration *exploration, cJSON *progress)
{
    const struct study *study = exploration->study;
    uint64_t tried = exploration->trials.scores.tried;
    double total = fmin(exploration->survey->size.valid, (double)study->budget.candidates);
    total = fmax(fmin(total, 1e15), (double)tried);
    json_set_integer(progress, "total", (int64_t)total);

    double left_s = fmax(0, study->budget.seconds - study->row.seconds);
    if (tried > exploration->tried_before) {
        double each_s = (study->row.seconds - exploration->seconds_before) /
                        (double)(tried - exploration->tried_before);
        left_s = fmin(left_s, each_s * (total - (double)tried));
    }
    if (isfinite(left_s))
        json_set_number(progress, "seconds_left", left_s);
}

/* In configs, of which one has failed if it has worked nowhere. */
static void add_workload(const struct joint_search *search, cJSON *progress)
{
    const struct matrix *matrix = &search->matrix;
    int64_t tried = 0, failed = 0, closed = 0;
    double valid = 0;
    for (size_t i = 0; i < matrix->line_count; i++) {
        tried += matrix->lines[i]->has_result;
        failed += matrix->lines[i]->has_result && !matrix->lines[i]->has_worked;
    }
    for (size_t i = 0; i < matrix->column_count; i++) {
        const struct tuning *tuning = search->participants[i].tuning;
        closed += job_row_is_settled(&matrix->columns[i].row);
        if (tuning && tuning->part == PART_SEARCH && tuning->exploration.survey)
            valid = fmax(valid, tuning->exploration.survey->size.valid);
    }
    json_set_integer(progress, "tried", tried);
    json_set_integer(progress, "failed", failed);
    json_set_integer(progress, "total",
                     (int64_t)fmax(fmin(fmin(valid, 1e15), (double)search->most_lines),
                                   (double)matrix->line_count));
    json_set_integer(progress, "problems", (int64_t)search->host->study.order.member_count);
    json_set_integer(progress, "closed", closed);
}

static void add_delay(const struct ticket *ticket, cJSON *progress)
{
    const struct device_queue *queue = device_queue_of(ticket->delayed_at);
    cJSON *waiting = json_set(progress, "waiting", cJSON_CreateObject());
    json_set_string(waiting, "for", ticket->delay == DELAY_PAUSED ? "resume" : "idle_gpu");
    json_set_string(waiting, "device", queue->device.uuid);
    if (ticket->delay == DELAY_STRANGERS) {
        json_set_number(waiting, "utilisation", queue->strangers.percent);
        json_set_number(waiting, "seconds_left", ticket->wait_left_s);
    }
}

cJSON *progress_new(const struct tuning *tuning)
{
    static const char *const PHASES[] = {"queued", "prepare", "search", "final", "final"};
    const struct study *study = &tuning->study;
    const struct scores *scores = &tuning->exploration.trials.scores;
    cJSON *progress = cJSON_CreateObject();
    json_set_string(progress, "name", study->job->name);
    json_set_string(progress, "job", job_row_id(&study->row).text);
    json_set_string(progress, "phase", PHASES[tuning->phase]);
    json_set_integer(progress, "tried", (int64_t)scores->tried);
    json_set_integer(progress, "failed", (int64_t)scores->failed);
    json_set_number(progress, "seconds", study->row.seconds);
    if (tuning->exploration.survey && !study->order.verify)
        add_forecast(&tuning->exploration, progress);
    json_set_string(progress, "strategy", strategy_name(study->job->search.strategy));
    json_set(progress, "seed", json_copy(json_get(study->row.summary, "seed")));
    json_set_string(progress, "device", study->job->device.name);
    json_set_string(progress, "miss", study->order.miss);
    if (scores->best) {
        cJSON *best = json_set(progress, "best", cJSON_CreateObject());
        json_set(best, "config", config_to_json(study->job, scores->best));
        json_set_number(best, "time_ms", scores->best_ms);
    }
    if (tuning->ticket->delay)
        add_delay(tuning->ticket, progress);
    if (tuning->workload)
        add_workload(&tuning->workload->search, progress);
    return progress;
}
