/* `report`: the HTML page, once or for as long as the job runs. */
#include <math.h>
#include <stdlib.h>

#include "client/command/commands.h"
#include "client/command/results.h"
#include "client/output/write.h"
#include "client/print.h"
#include "client/report/formats.h"
#include "client/report/live.h"
#include "client/report/picks.h"
#include "client/sweep.h"
#include "client/target.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

enum {
    MIN_GAP_S = 2,
    GAP_OVER_WORK = 10 /* so that a large report takes little of the daemon's time */
};

/* The job is found once, so its files may be edited while it runs. */
struct report {
    const struct options *options;
    bool is_workload;
    struct workload_results workload;
    struct target target;   /* if it is no workload */
    struct session fetcher; /* for `target` */
    struct session watcher;
    double gap_s, due_s;
};

static bool find_job(struct report *report, struct err *err)
{
    const struct options *options = report->options;
    struct target *target = &report->target;
    if ((report->is_workload = picks_names_workload(options)))
        return workload_results_fetch(options, &report->workload, err);
    if (!sweep_refuse(options, err) || !target_find(&report->fetcher, options, target, err))
        return false;
    results_warn_if_old(target->known);
    return !target->loaded || request_check_output(options, OPTION_OUTPUT, target->loaded, err);
}

static bool render_job(struct buf *page, struct report *report, struct err *err)
{
    struct results results = {.json = grid_fetch_job(&report->fetcher, report->target.id, err)};
    if (results.json)
        results.job = request_job_for(json_get(results.json, "spec"), results.json, err);
    bool ok = results.job && report_write_html(page, &results, err);
    results_clear(&results);
    return ok;
}

static bool write_page(struct report *report, bool is_live, struct err *err)
{
    const struct options *options = report->options;
    struct buf page = {0};
    bool ok = report->is_workload
                  ? (!options->value[OPTION_WATCH] ||
                     workload_results_refresh(options, &report->workload, err)) &&
                        results_write_workload(&page, "html", options, &report->workload, err)
                  : render_job(&page, report, err);
    if (ok && is_live)
        report_make_live(&page, report->gap_s);
    ok = ok && output_write(options->value[OPTION_OUTPUT], &page, err);
    buf_clear(&page);
    return ok;
}

static void on_progress(void *context, const cJSON *notice)
{
    struct report *report = context;
    struct err err;
    double start_s = clock_monotonic_s();
    progress_update(&report->watcher.progress, notice);
    if (start_s < report->due_s)
        return;
    if (!write_page(report, true, &err)) {
        progress_erase(&report->watcher.progress);
        print_note("warning: the page was not updated: %s", err.msg);
    }
    report->gap_s = fmax(MIN_GAP_S, GAP_OVER_WORK * (clock_monotonic_s() - start_s));
    report->due_s = clock_monotonic_s() + report->gap_s;
}

/* However the job ends, it gets its last page. The first shows early whether FILE can be written.
 */
static bool follow(struct report *report, struct err *err)
{
    cJSON *answer;
    report->gap_s = MIN_GAP_S;
    if (!write_page(report, true, err))
        return false;
    const char *id = report->is_workload
                         ? target_id_of_workload(&report->workload.session, report->workload.answer)
                         : report->target.id;
    char *own_id = xstrdup(id); /* a workload's answer is replaced with each page */
    report->due_s = clock_monotonic_s() + MIN_GAP_S;
    report->watcher.connection.on_progress = on_progress;
    report->watcher.connection.context = report;
    if (!target_await(&report->watcher, own_id, &answer, err))
        print_note("%s", err->msg);
    cJSON_Delete(answer);
    free(own_id);
    return true;
}

static bool check_output(const struct options *options, struct err *err)
{
    const char *path = options->value[OPTION_OUTPUT];
    if (!path)
        return err_set(err, ERR_INPUT, "report needs -o FILE, such as -o report.html");
    return !options->value[OPTION_WATCH] || output_is_replaced(path) ||
           err_set(err, ERR_INPUT, "--watch needs an ordinary file to replace, not %s", path);
}

int command_report(const struct options *options)
{
    struct report report = {.options = options};
    struct err err;
    session_init(&report.fetcher, options);
    session_init(&report.watcher, options);
    bool ok = check_output(options, &err) && find_job(&report, &err) &&
              (!options->value[OPTION_WATCH] || follow(&report, &err)) &&
              write_page(&report, false, &err);
    if (report.is_workload)
        workload_results_clear(&report.workload);
    target_clear(&report.target);
    session_clear(&report.fetcher);
    session_clear(&report.watcher);
    if (!ok)
        return print_error(options, &err, NULL);
    if (options->value[OPTION_JSON] && output_is_replaced(options->value[OPTION_OUTPUT])) {
        cJSON *result = cJSON_CreateObject();
        json_set_string(result, "report", options->value[OPTION_OUTPUT]);
        print_json(result);
        cJSON_Delete(result);
    }
    return 0;
}
