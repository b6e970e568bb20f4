#include "daemon/tune/progress.h"

#include <math.h>

static void add_forecast(const struct tuning *tuning, cJSON *progress)
{
    const struct trials *trials = &tuning->trials;
    const struct survey *survey = searcher_survey(trials->searcher);
    if (!survey || tuning->order.verify)
        return;
    double total = fmin(fmin(survey->size.valid, (double)tuning->budget.candidates), 1e15);
    total = fmax(total, (double)trials->tried);
    json_set_integer(progress, "total", (int64_t)total);

    double left_s = fmax(0, tuning->budget.seconds - tuning->row.seconds);
    if (trials->tried > trials->tried_before)
        left_s = fmin(left_s, (tuning->row.seconds - trials->seconds_before) /
                                  (double)(trials->tried - trials->tried_before) *
                                  (total - (double)trials->tried));
    if (isfinite(left_s))
        json_set_number(progress, "seconds_left", left_s);
}

cJSON *progress_new(const struct tuning *tuning)
{
    static const char *const PHASES[] = {"queued", "prepare", "search", "final", "final"};
    const struct trials *trials = &tuning->trials;
    cJSON *progress = cJSON_CreateObject();
    json_set_string(progress, "name", tuning->job->name);
    json_set_string(progress, "job", job_row_id(&tuning->row).text);
    json_set_string(progress, "phase", PHASES[tuning->phase]);
    json_set_integer(progress, "tried", (int64_t)trials->tried);
    json_set_integer(progress, "failed", (int64_t)trials->failed);
    json_set_number(progress, "seconds", tuning->row.seconds);
    add_forecast(tuning, progress);
    json_set_string(progress, "strategy", strategy_name(tuning->job->search.strategy));
    json_set(progress, "seed", json_copy(json_get(tuning->row.verdict, "seed")));
    json_set_string(progress, "device", tuning->job->device.name);
    json_set_string(progress, "miss", tuning->order.miss);
    json_set(progress, "best", json_copy(trials->best));
    return progress;
}
