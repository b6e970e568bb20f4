#include "daemon/tune/workload_run.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/store/dependencies.h"

static struct study *study_of(const struct workload_run *run)
{
    return &run->search.host->study;
}

static size_t count_problems(const struct workload_run *run)
{
    return study_of(run)->order.member_count;
}

static int compare_rows(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

bool workload_run_attach(struct tuning *host, struct err *err)
{
    struct study *study = &host->study;
    struct db *db = study->results.db;
    struct job_row first;
    host->workload = xcalloc(1, sizeof *host->workload);
    joint_search_init(&host->workload->search, host);
    int64_t *rows = host->workload->rows = xcalloc(study->order.member_count, sizeof *rows);
    db_begin(db);
    for (size_t i = 0; i < study->order.member_count; i++) {
        struct order *member = &study->order.members[i];
        rows[i] = member->stored =
            jobs_add(db, member->owner, member->parts, member->about, member->job->json);
    }
    qsort(rows, study->order.member_count, sizeof *rows, compare_rows);
    jobs_load(db, study->order.members->stored, &first);
    study->row.key = first.key; /* clients know the workload by that id */
    job_row_clear(&first);
    return db_check(db, err);
}

void workload_run_free(struct workload_run *run)
{
    if (!run)
        return;
    for (size_t i = 0; i < count_problems(run); i++)
        if (run->search.participants[i].tuning)
            tuning_free(run->search.participants[i].tuning);
    joint_search_clear(&run->search);
    selection_clear(&run->chosen);
    free(run->serving);
    free(run->rows);
    free(run);
}

bool workload_run_has_row(const struct workload_run *run, int64_t row)
{
    return bsearch(&row, run->rows, count_problems(run), sizeof row, compare_rows) != NULL;
}

bool workload_run_has_work_out(const struct workload_run *run)
{
    for (size_t i = run->search.group.first; i < run->search.group.end; i++) {
        const struct tuning *tuning = run->search.participants[i].tuning;
        if (tuning && searcher_is_busy(tuning->exploration.searcher))
            return true;
    }
    return false;
}

/* All at once, so that a restart of the daemon keeps whatever is stored from here on. */
static void remove_results(struct study *study)
{
    for (size_t i = 0; i < study->order.member_count; i++) {
        const struct order *member = &study->order.members[i];
        struct job_row row;
        jobs_load(study->results.db, member->stored, &row);
        results_remove_all(&(struct results){study->results.db, member->stored, member->job});
        if (row.id) {
            summary_start_afresh(&row);
            summary_reopen(&row);
            jobs_save(study->results.db, &row);
        }
        job_row_clear(&row);
    }
}

static void begin(struct workload_run *run)
{
    struct tuning *host = run->search.host;
    struct study *study = &host->study;
    host->phase = PHASE_SEARCH;
    log_info("%s %s: tuning on %s for uid %u, at %zu problems", study->job->name,
             job_row_id(&study->row).text, study->job->device.name, (unsigned)study->order.owner,
             count_problems(run));
    pipeline_start(study->pipeline);
    db_begin(study->results.db);
    if (study->order.force)
        remove_results(study);
    tuning_drop_force(host);
    joint_search_begin(&run->search);
    for (size_t i = 0; i < count_problems(run); i++)
        study->row.seconds += run->search.matrix.columns[i].row.seconds;
    study_check_store(study);
}

/* No process says which problem it read a file for, so all rest on it. */
static void store_dependencies(struct study *study)
{
    cJSON *dependencies = workspace_take_dependencies(study->pipeline->work.workspace);
    if (!dependencies)
        return;
    for (size_t i = 0; i < study->order.member_count; i++)
        dependencies_add(study->results.db, study->order.members[i].stored, dependencies, false);
    study_check_store(study);
    cJSON_Delete(dependencies);
}

static size_t count_open(const struct workload_run *run)
{
    size_t count = 0;
    for (size_t i = run->search.group.first; i < run->search.group.end; i++)
        count += run->search.participants[i].tuning != NULL;
    return count;
}

/* The problems that are open share the time, so that theirs adds up to the workload's. */
static void take_news(struct workload_run *run, double now_s)
{
    struct study *study = study_of(run);
    double passed_s = run->search.host->clock_runs ? now_s - study->now_s : 0,
           open = (double)count_open(run);
    study->row.seconds += passed_s;
    study->now_s = now_s;
    for (size_t i = run->search.group.first; i < run->search.group.end; i++)
        if (run->search.participants[i].tuning)
            run->search.participants[i].tuning->study.row.seconds += passed_s / open;
    store_dependencies(study);
}

static void fail_at(struct workload_run *run, size_t column, const struct err *error)
{
    char *problem = config_describe(study_of(run)->order.members[column].job->problem);
    study_fail(study_of(run), error->code, "%s (at %.150s)", error->msg, problem);
    free(problem);
}

/* A problem at which nothing works does not keep the others from their answers. */
static void see_off(struct workload_run *run, size_t index)
{
    struct participant *participant = &run->search.participants[index];
    struct matrix *matrix = &run->search.matrix;
    const struct err *error = &participant->tuning->study.error;
    if (error->code && error->code != ERR_NO_CONFIG)
        fail_at(run, index, error);
    if (searcher_is_busy(participant->tuning->exploration.searcher))
        return;
    joint_search_note_dissent(&run->search, index);
    matrix_load(matrix, index);
    matrix->columns[index].is_lost |=
        error->code && !job_row_is_settled(&matrix->columns[index].row);
    for (size_t i = 0; i < matrix->line_count; i++)
        if (matrix->lines[i]->cells[index].state == CELL_RUNNING)
            matrix->lines[i]->cells[index].state = CELL_OPEN;
    tuning_free(participant->tuning);
    participant->tuning = NULL;
    study_check_store(study_of(run));
}

static void advance_problems(struct workload_run *run)
{
    struct group group = run->search.group;
    for (size_t i = group.first; i < group.end && !study_has_failed(study_of(run)); i++) {
        struct tuning *tuning = run->search.participants[i].tuning;
        if (tuning && tuning->phase != PHASE_ENDED)
            tuning_advance(tuning, study_of(run)->now_s);
        if (tuning && tuning->phase == PHASE_ENDED)
            see_off(run, i);
    }
}

/* The group's tunings stay open for as long as the choice of a set has questions for them. */
static void search(struct workload_run *run)
{
    struct joint_search *joint = &run->search;
    while (joint_search_advance(joint)) {
        if (!study_of(run)->order.shard_count && !joint_search_has_work_elsewhere(joint))
            selection_want_cells(&joint->matrix, true);
        if (joint_search_resume(joint))
            continue;
        for (size_t i = joint->group.first; i < joint->group.end; i++)
            if (joint->participants[i].tuning)
                joint->participants[i].tuning->search_is_over = true;
        run->stage = STAGE_SETTLING;
        executor_wake(joint->host->scheduler->roster.executor);
        return;
    }
}

/* Starts the next final that the chosen set needs, from that column on. False if there is none. */
static bool close_from(struct workload_run *run, size_t column)
{
    struct matrix *matrix = &run->search.matrix;
    while (column < matrix->column_count && selection_is_checked(matrix, &run->chosen, column))
        column++;
    if (column == matrix->column_count)
        return false;
    size_t line = run->chosen.serving[column];
    run->closing = column;
    run->serving = line == NO_PLACE ? NULL : matrix_config(matrix, matrix->lines[line], column);
    joint_search_open(&run->search, column, PART_FINAL, run->serving);
    return true;
}

/* A config that a final neither passed nor failed must not be chosen again and again. */
static void finish_closing(struct workload_run *run)
{
    struct matrix *matrix = &run->search.matrix;
    struct cell *cell =
        run->serving ? &matrix_line(matrix, run->closing, run->serving)->cells[run->closing] : NULL;
    if (cell && cell->state == CELL_OK && !cell->final_ms)
        cell->state = CELL_BARRED;
    matrix->columns[run->closing].is_lost |=
        !job_row_is_settled(&matrix->columns[run->closing].row);
    free(run->serving);
    run->serving = NULL;
}

static void mark_searched(struct workload_run *run)
{
    struct study *study = study_of(run);
    db_begin(study->results.db);
    for (size_t i = 0; i < count_problems(run); i++) {
        struct column *column = &run->search.matrix.columns[i];
        if (column->order->is_searched)
            continue;
        summary_set_searched(&column->row, study->job, joint_search_stopped_by(&run->search, i));
        jobs_save(study->results.db, &column->row);
    }
    study_check_store(study);
}

/* False if nothing is left to do. */
static bool choose_stage(struct workload_run *run)
{
    struct joint_search *joint = &run->search;
    bool was_closing = run->stage == STAGE_CLOSING;
    if (was_closing)
        finish_closing(run);
    if (was_closing && close_from(run, run->closing + 1))
        return true;
    run->stage = STAGE_SEARCHING;
    if (joint_search_find_group(joint))
        return true;
    if (study_of(run)->order.shard_count)
        return false;
    /* After the finals, only a failure in one can have raised new questions. */
    if (selection_want_cells(&joint->matrix, !was_closing) && joint_search_find_group(joint))
        return true;
    run->stage = STAGE_CLOSING;
    selection_clear(&run->chosen);
    run->chosen = selection_make(&joint->matrix);
    return close_from(run, 0);
}

static void end(struct workload_run *run)
{
    struct study *study = study_of(run);
    for (size_t i = 0; i < count_problems(run); i++) {
        struct tuning *tuning = run->search.participants[i].tuning;
        if (tuning && tuning->phase != PHASE_ENDED)
            tuning_stop(tuning, study->now_s, &study->error, false);
    }
    tuning_end(run->search.host);
}

void workload_run_advance(struct workload_run *run, double now_s)
{
    struct tuning *host = run->search.host;
    struct study *study = &host->study;
    bool is_done = false;
    take_news(run, now_s);
    tuning_heed_waiters(host);
    if (host->phase == PHASE_QUEUED && host->ticket->is_admitted && !study_has_failed(study))
        begin(run);
    advance_problems(run);
    bool is_under_way = host->phase != PHASE_QUEUED;
    if (is_under_way && !study_has_failed(study) && run->stage != STAGE_SEARCHING &&
        !count_open(run)) {
        is_done = !choose_stage(run);
        host->phase = run->stage == STAGE_CLOSING ? PHASE_FINAL : PHASE_SEARCH;
        executor_wake(host->scheduler->roster.executor);
    }
    if (!is_done && !study_has_failed(study) && run->stage == STAGE_SEARCHING)
        search(run);
    if (is_done && !study->order.shard_count)
        mark_searched(run);
    if (is_done || study_has_failed(study))
        end(run);
}

void workload_run_stop(struct workload_run *run, double now_s, const struct err *why, bool may_wait)
{
    struct study *study = study_of(run);
    take_news(run, now_s);
    if (!may_wait || !pipeline_census(study->pipeline).holding_slot)
        study_fail(study, why->code, "%s", why->msg);
    if (study_has_failed(study))
        end(run);
}
