#include "daemon/tune/joint_search.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"

enum {
    MAX_GROUP = 32,
    WITNESSES = 12,
    /* The default budget grows by a tenth for each further problem, up to five times itself. */
    PROBLEMS_PER_BUDGET = 10,
    MOST_BUDGETS = 5
};
/* A config that cannot come within this of a problem's best is not run there. */
static const double FAR_BEHIND = 1.1;

void joint_search_init(struct joint_search *search, struct tuning *host)
{
    const struct order *order = &host->study.order;
    struct pipeline *pipeline = host->study.pipeline;
    *search = (struct joint_search){.host = host};
    search->participants = xcalloc(order->member_count, sizeof *search->participants);
    for (struct group group = {0}; group.first < order->member_count; group.first = group.end) {
        double bytes = 0;
        while (group.end < order->member_count && group.end - group.first < MAX_GROUP &&
               (pipeline_reserve(pipeline, order->members[group.end].job, &bytes) ||
                group.end == group.first))
            group.end++;
        for (size_t i = group.first; i < group.end; i++)
            search->participants[i] = (struct participant){.search = search, .group = group};
    }
    search->group = search->participants->group;
}

void joint_search_clear(struct joint_search *search)
{
    matrix_clear(&search->matrix);
    free(search->participants);
    free(search->answered);
}

static uint64_t whole_budget(const struct job *job, size_t problems)
{
    if (job->budget_candidates == UINT64_MAX ||
        json_get(json_get(job->json, "budget"), "candidates"))
        return job->budget_candidates;
    double factor = fmin(1 + (double)(problems - 1) / PROBLEMS_PER_BUDGET, MOST_BUDGETS);
    return (uint64_t)llround((double)job->budget_candidates * factor);
}

static bool proposes(const struct joint_search *search, size_t column)
{
    return !search->matrix.columns[column].order->is_searched;
}

/* A problem that is added after the budget was spent still gets its share of it. */
void joint_search_begin(struct joint_search *search)
{
    struct matrix *matrix = &search->matrix;
    const struct study *study = &search->host->study;
    matrix_init(matrix, study->results.db, &study->order);
    uint64_t budget = whole_budget(study->job, matrix->column_count), added = 0, proposers = 0,
             spent = 0;
    for (size_t i = 0; i < matrix->column_count; i++) {
        added += !matrix->columns[i].row.tried;
        proposers += proposes(search, i);
    }
    for (size_t i = 0; i < matrix->line_count; i++)
        spent += matrix->lines[i]->is_allowed;
    uint64_t left = budget > spent ? budget - spent : 0;
    uint64_t share =
        (uint64_t)ceil(fmin((double)budget, 1e15) * (double)added / (double)matrix->column_count);
    left = left > share ? left : share;
    search->most_lines = budget == UINT64_MAX ? budget : matrix->line_count + left;
    /* Within a group the budget is common. Later groups must find some of it left. */
    for (size_t i = 0; i < matrix->column_count; i++)
        if (proposes(search, i))
            search->participants[i].proposals =
                search->group.end < matrix->column_count && budget != UINT64_MAX
                    ? left / proposers + 1
                    : UINT64_MAX;
}

static void on_result(void *context, const uint32_t *config, double time_ms, bool is_duplicate)
{
    struct participant *participant = context;
    struct joint_search *search = participant->search;
    size_t lines = search->matrix.line_count;
    struct line *line =
        matrix_note(&search->matrix, (size_t)(participant - search->participants), config, time_ms);
    line->is_new |= search->matrix.line_count > lines;
    line->results++;
    line->duplicates += is_duplicate;
    line->has_gained |= scores_patience_awaits(search->host->study.job, config);
    search->answered =
        xreallocarray(search->answered, search->answered_count + 1, sizeof(struct line *));
    search->answered[search->answered_count++] = line;
}

void joint_search_open(struct joint_search *search, size_t column, enum part part,
                       const uint32_t *serving)
{
    struct participant *participant = &search->participants[column];
    struct order order = *search->matrix.columns[column].order;
    bool has_all = participant->space_is_spent;
    for (size_t i = 0; i < search->matrix.line_count; i++)
        has_all &= search->matrix.lines[i]->cells[column].state != CELL_SKIPPED;
    search->group = participant->group;
    order.force = search->host->study.order.force && !participant->has_been_opened;
    struct tuning *tuning = tuning_new_member(search->host, &order, column, part);
    tuning->study.serving = serving;
    tuning->drift.sharers = search->group.end - search->group.first;
    tuning->exploration.space_is_spent = has_all;
    participant->tuning = tuning;
    participant->has_been_opened = true;
    participant->is_asked = false;
    participant->lines_heard = 0;
    tuning_advance(tuning, search->host->study.now_s);
    matrix_load(&search->matrix, column); /* it may have taken out results to try them again */
    if (part == PART_SEARCH)
        trials_observe(&tuning->exploration.trials, on_result, participant);
}

static struct tuning *live_tuning(const struct joint_search *search, size_t column)
{
    struct tuning *tuning = search->participants[column].tuning;
    return tuning && tuning->phase != PHASE_ENDED ? tuning : NULL;
}

static void tell_forecast(const struct joint_search *search, const struct line *line, size_t column)
{
    const struct matrix *matrix = &search->matrix;
    struct tuning *tuning = live_tuning(search, column);
    uint32_t *config = tuning ? matrix_config(matrix, line, column) : NULL;
    double best_ms = matrix->columns[column].best_ms;
    if (config && line->cells[column].state == CELL_SKIPPED && isfinite(best_ms))
        searcher_tell(tuning->exploration.searcher, config,
                      best_ms * exp(matrix_forecast(matrix, line, column).likely));
    else if (config && line->cells[column].state < CELL_FAILED)
        searcher_claim(tuning->exploration.searcher, config);
    free(config);
}

/* A problem that has had its search takes only the configs that are new. */
static bool is_ruled_out(const struct joint_search *search, const struct line *line, size_t column)
{
    if (search->matrix.job->search.strategy == STRATEGY_EXHAUSTIVE)
        return false;
    struct forecast forecast = matrix_forecast(&search->matrix, line, column);
    return forecast.will_fail || forecast.least > log(FAR_BEHIND) ||
           (!line->is_new && !proposes(search, column));
}

/*
 * A reference that nobody chose can be outvoted only by configs that run, and one that leaves out
 * work would have the right ones skipped for being slow. So some always run, and all if any
 * differs.
 */
static bool must_vote(const struct participant *participant, const struct line *line)
{
    return participant->has_arbitrary_reference &&
           (line->place < WITNESSES || participant->has_wrong_results);
}

static double distance_from_results(const struct matrix *matrix, const struct line *line,
                                    size_t column)
{
    double least = INFINITY;
    const struct column *own = &matrix->columns[column];
    for (size_t i = 0; i < own->neighbour_count; i++)
        if (line->cells[own->neighbours[i].column].state >= CELL_FAILED)
            least = fmin(least, own->neighbours[i].distance);
    return least;
}

/* Where the line runs next in that group, or NO_PLACE. */
static size_t next_column(struct joint_search *search, struct line *line, struct group group)
{
    const struct matrix *matrix = &search->matrix;
    size_t next = NO_PLACE;
    double farthest = -1;
    for (size_t i = group.first; i < group.end; i++) {
        struct cell *cell = &line->cells[i];
        if (matrix->columns[i].is_lost || (cell->state != CELL_OPEN && cell->state != CELL_SKIPPED))
            continue;
        if (cell->is_wanted || must_vote(&search->participants[i], line))
            return i;
        if (cell->state == CELL_OPEN && is_ruled_out(search, line, i)) {
            cell->state = CELL_SKIPPED;
            tell_forecast(search, line, i);
        }
        double distance = cell->state == CELL_OPEN ? distance_from_results(matrix, line, i) : -1;
        if (distance > farthest) {
            farthest = distance;
            next = i;
        }
    }
    return next;
}

static bool is_running(const struct joint_search *search, const struct line *line)
{
    for (size_t i = search->group.first; i < search->group.end; i++)
        if (line->cells[i].state == CELL_RUNNING)
            return true;
    return false;
}

/* With `has_process`, it goes first, so that its worker need not wait. False if it is done. */
static bool run_on(struct joint_search *search, struct line *line, bool has_process)
{
    if (is_running(search, line))
        return true;
    size_t column = next_column(search, line, search->group);
    if (column == NO_PLACE)
        return false;
    if (!search->participants[column].tuning)
        joint_search_open(search, column, PART_SEARCH, NULL);
    struct tuning *tuning = live_tuning(search, column);
    uint32_t *config = matrix_config(&search->matrix, line, column);
    bool runs = tuning && trials_insist(&tuning->exploration.trials, config, has_process);
    free(config);
    line->cells[column] = (struct cell){.state = runs ? CELL_RUNNING : CELL_BARRED};
    return runs || run_on(search, line, has_process);
}

static bool is_out_of_patience(const struct joint_search *search, struct group group)
{
    return search->participants[group.first].without_gain >=
           (double)search->host->study.budget.patience;
}

/*
 * Configs that were known before the group's search say nothing of what that search still finds.
 * Which of two twins is the duplicate may differ by problem, so each counts by its share of runs.
 */
static void count_against_patience(struct joint_search *search, struct line *line)
{
    double *without_gain = &search->participants[search->group.first].without_gain;
    if (line->is_new && !line->is_counted && !is_out_of_patience(search, search->group))
        *without_gain =
            line->has_gained ? 0 : *without_gain + 1 - (double)line->duplicates / line->results;
    line->is_counted = true;
}

const char *joint_search_stopped_by(const struct joint_search *search, size_t column)
{
    const struct participant *participant = &search->participants[column];
    const struct study *study = &search->host->study;
    if (participant->space_is_spent)
        return "space";
    if (is_out_of_patience(search, participant->group))
        return "patience";
    bool has_candidates_left =
        participant->proposals && search->matrix.line_count < search->most_lines;
    return has_candidates_left && study->row.seconds >= study->budget.seconds ? "seconds"
                                                                              : "candidates";
}

static bool may_propose(const struct joint_search *search, size_t column)
{
    const struct participant *participant = &search->participants[column];
    const struct study *study = &search->host->study;
    bool has_had_enough = is_out_of_patience(search, participant->group) ||
                          study->row.seconds >= study->budget.seconds;
    return participant->proposals && !participant->space_is_spent &&
           !search->matrix.columns[column].is_lost &&
           search->matrix.line_count < search->most_lines &&
           !(has_had_enough && isfinite(search->matrix.columns[column].best_ms));
}

static bool wants_to_search(const struct joint_search *search, size_t column)
{
    return may_propose(search, column) ||
           (proposes(search, column) && !search->participants[column].has_been_opened);
}

static bool has_work(struct joint_search *search, struct group group)
{
    for (size_t i = group.first; i < group.end; i++)
        if (wants_to_search(search, i))
            return true;
    for (size_t i = 0; i < search->matrix.line_count; i++)
        if (next_column(search, search->matrix.lines[i], group) != NO_PLACE)
            return true;
    return false;
}

/* The next with work, or the present one if no other has any. */
static struct group next_group(struct joint_search *search)
{
    struct group group = search->group;
    do
        group = search->participants[group.end % search->matrix.column_count].group;
    while (group.first != search->group.first && !has_work(search, group));
    return group;
}

bool joint_search_has_work_elsewhere(struct joint_search *search)
{
    return next_group(search).first != search->group.first;
}

bool joint_search_resume(struct joint_search *search)
{
    search->next_line = search->answered_count = 0;
    return has_work(search, search->group);
}

bool joint_search_find_group(struct joint_search *search)
{
    if (joint_search_resume(search))
        return true;
    search->group = next_group(search);
    return joint_search_resume(search);
}

void joint_search_note_dissent(struct joint_search *search, size_t column)
{
    struct participant *participant = &search->participants[column];
    const struct tuning *tuning = participant->tuning;
    participant->has_arbitrary_reference |= reference_is_arbitrary(&tuning->reference);
    if (participant->has_arbitrary_reference && !participant->has_wrong_results)
        participant->has_wrong_results =
            results_count(&tuning->study.results, OUTCOME_WRONG_RESULT);
}

static void take_offers(struct joint_search *search, size_t column)
{
    struct participant *participant = &search->participants[column];
    struct exploration *exploration = &participant->tuning->exploration;
    struct matrix *matrix = &search->matrix;
    for (size_t i = 0; i < exploration->offers.count && matrix->line_count < search->most_lines;
         i++) {
        size_t lines = matrix->line_count;
        struct line *line = matrix_line(matrix, column, exploration->offers.items[i]);
        if (matrix->line_count == lines)
            continue; /* another has just proposed it too */
        line->is_new = line->cells[column].is_wanted = true;
        participant->proposals -= participant->proposals > 0;
    }
    config_list_clear(&exploration->offers);
    participant->is_asked &= searcher_is_busy(exploration->searcher);
    participant->space_is_spent |= exploration->space_is_spent;
}

static void ask(struct joint_search *search, uint64_t room)
{
    size_t columns = search->group.end - search->group.first;
    for (size_t turn = 0; turn < columns && room; turn++) {
        size_t column = search->group.first + search->next_proposer++ % columns;
        struct participant *participant = &search->participants[column];
        struct tuning *tuning = live_tuning(search, column);
        if (!tuning || !may_propose(search, column) || !tuning->exploration.survey ||
            searcher_is_busy(tuning->exploration.searcher))
            continue;
        while (participant->lines_heard < search->matrix.line_count)
            tell_forecast(search, search->matrix.lines[participant->lines_heard++], column);
        trials_charge_unfinished(&tuning->exploration.trials);
        searcher_ask(tuning->exploration.searcher, 1);
        participant->is_asked = true;
        room--;
    }
}

/* How many more configs would keep the cores and the devices busy. */
static uint64_t room_left(const struct joint_search *search)
{
    struct flight all = {0};
    for (size_t i = search->group.first; i < search->group.end; i++) {
        const struct tuning *tuning = live_tuning(search, i);
        struct flight own = tuning ? trials_count(&tuning->exploration.trials) : (struct flight){0};
        all.uncompiled += own.uncompiled + (tuning && search->participants[i].is_asked);
        all.compiled += own.compiled;
        all.passengers += own.passengers;
    }
    return exploration_room(&search->host->exploration, &all);
}

static bool is_idle(const struct joint_search *search)
{
    for (size_t i = search->group.first; i < search->group.end; i++) {
        const struct tuning *tuning = live_tuning(search, i);
        if (tuning && (may_propose(search, i) || !tuning->exploration.survey ||
                       tuning->reference.task || !exploration_is_over(&tuning->exploration)))
            return false;
    }
    return search->next_line == search->matrix.line_count;
}

bool joint_search_advance(struct joint_search *search)
{
    struct matrix *matrix = &search->matrix;
    for (size_t i = search->group.first; i < search->group.end; i++) {
        if (!search->participants[i].tuning && wants_to_search(search, i))
            joint_search_open(search, i, PART_SEARCH, NULL);
        if (live_tuning(search, i))
            take_offers(search, i);
    }
    for (size_t i = 0; i < search->answered_count; i++) {
        struct line *line = search->answered[i];
        if (!run_on(search, line, true))
            count_against_patience(search, line);
    }
    search->answered_count = 0;
    uint64_t room = room_left(search);
    while (room && search->next_line < matrix->line_count)
        room -= run_on(search, matrix->lines[search->next_line++], false);
    ask(search, room);
    if (!is_idle(search))
        return false;
    for (size_t i = search->group.first; i < search->group.end; i++)
        if (search->participants[i].tuning)
            joint_search_note_dissent(search, i);
    return true;
}
