#include "daemon/tune/exploration.h"

/* When the first few configs fail alike, some from all over the space decide whether all do. */
enum {
    SUSPICIOUS_FAILURES = 4,
    SUSPICIOUS_LISTED_FAILURES = 16, /* the order of `configs` is not given up so soon */
    CONVINCING_FAILURES = 20
};

enum {
    PASSENGERS_PER_CORE = 4
};

void exploration_init(struct exploration *exploration, struct study *study,
                      struct executor *executor, uint64_t seed, uint64_t cores)
{
    *exploration = (struct exploration){
        .study = study, .searcher = searcher_new(executor, &study->order, seed), .cores = cores};
    trials_init(&exploration->trials, study, exploration->searcher);
}

void exploration_clear(struct exploration *exploration)
{
    trials_clear(&exploration->trials);
    searcher_free(exploration->searcher);
    config_list_clear(&exploration->owed);
    config_list_clear(&exploration->offers);
}

void exploration_owe(struct exploration *exploration, const uint32_t *config)
{
    config_list_add(&exploration->owed, exploration->study->job, config);
}

void exploration_begin(struct exploration *exploration)
{
    exploration->seconds_before = exploration->study->row.seconds;
    searcher_ask(exploration->searcher, 0);
}

static bool time_is_up(const struct study *study)
{
    return study->row.seconds >= study->budget.seconds;
}

/* Trials in flight may outlast the seconds for as long as no config has worked. */
static uint64_t budget_left(const struct exploration *exploration)
{
    const struct study *study = exploration->study;
    const struct scores *scores = &exploration->trials.scores;
    bool is_spent = scores->tried >= study->budget.candidates || exploration->is_out_of_patience ||
                    (time_is_up(study) && scores->best);
    return is_spent ? 0 : study->budget.candidates - scores->tried;
}

static bool wants_more(const struct exploration *exploration)
{
    return !exploration->is_led && !exploration->space_is_spent && budget_left(exploration) &&
           !(time_is_up(exploration->study) && exploration->trials.scores.tried);
}

static bool owes_any(const struct exploration *exploration)
{
    return exploration->owed_done < exploration->owed.count;
}

bool exploration_is_ending(const struct exploration *exploration)
{
    return !wants_more(exploration) ||
           trials_count(&exploration->trials).all >= budget_left(exploration);
}

bool exploration_is_over(const struct exploration *exploration)
{
    return exploration->study->order.verify ||
           (!wants_more(exploration) && !trials_first(&exploration->trials) &&
            !owes_any(exploration) && !searcher_is_busy(exploration->searcher));
}

bool exploration_covered_space(const struct exploration *exploration)
{
    return exploration->space_is_spent && !exploration->dropped_trials;
}

const char *exploration_stopped_by(const struct exploration *exploration)
{
    const struct study *study = exploration->study;
    if (exploration_covered_space(exploration))
        return "space";
    if (exploration->is_out_of_patience)
        return "patience";
    bool has_candidates_left = exploration->trials.scores.tried < study->budget.candidates;
    return has_candidates_left && time_is_up(study) ? "seconds" : "candidates";
}

/* Keeps at most `depth` forced trials in flight. */
static void try_owed(struct exploration *exploration, uint64_t depth)
{
    uint64_t forced = trials_count(&exploration->trials).forced;
    while (owes_any(exploration) && forced < depth && !study_has_failed(exploration->study)) {
        const uint32_t *config = exploration->owed.items[exploration->owed_done++];
        forced += trials_force(&exploration->trials, config) != NULL;
    }
}

static void doubt_job_if_all_fail_alike(struct exploration *exploration)
{
    uint64_t suspicious =
        exploration->study->job->config_count ? SUSPICIOUS_LISTED_FAILURES : SUSPICIOUS_FAILURES;
    if (exploration->doubts_job || budget_left(exploration) < CONVINCING_FAILURES ||
        scores_common_failures(&exploration->trials.scores) < suspicious)
        return;
    exploration->doubts_job = true;
    for (size_t i = 0; i < exploration->survey->spread.count; i++)
        exploration_owe(exploration, exploration->survey->spread.items[i]);
}

static void take_survey(struct exploration *exploration)
{
    const struct survey *survey = searcher_survey(exploration->searcher);
    struct scores *scores = &exploration->trials.scores;
    scores_open(scores, exploration->study->job->configs_are_space ? 0 : survey->listed_left,
                exploration->study->order.shard_count ? &survey->told : NULL);
    exploration->survey = survey;
    exploration->tried_before = scores->tried;
}

static void take_proposal(struct exploration *exploration, struct proposal *proposal)
{
    if (proposal->error)
        study_fail(exploration->study, proposal->error->code, "%s", proposal->error->msg);
    else if (!exploration->survey)
        take_survey(exploration);
    exploration->space_is_spent |= proposal->is_last;
    for (size_t i = 0; i < proposal->configs.count; i++) {
        if (exploration->is_led)
            config_list_add(&exploration->offers, exploration->study->job,
                            proposal->configs.items[i]);
        else
            trials_add(&exploration->trials, proposal->configs.items[i]);
    }
    config_list_clear(&proposal->configs);
}

bool exploration_take_news(struct exploration *exploration)
{
    struct proposal proposal;
    if (searcher_take(exploration->searcher, &proposal))
        take_proposal(exploration, &proposal);
    if (exploration->survey)
        doubt_job_if_all_fail_alike(exploration);
    return exploration->survey != NULL;
}

static void end_job_if_all_fail_alike(struct exploration *exploration)
{
    const struct scores *scores = &exploration->trials.scores;
    uint64_t failures = scores_common_failures(scores);
    if (failures < CONVINCING_FAILURES || trials_count(&exploration->trials).forced)
        return;
    job_row_drop_winner(&exploration->study->row);
    study_fail(exploration->study, ERR_NO_CONFIG,
               "no config works: the job ended early, since all %llu that were tried, from all "
               "over the space, failed in the same way: %s",
               (unsigned long long)failures, scores->common_failure);
}

static uint64_t contexts_ahead_of(const struct pipeline *pipeline)
{
    return pipeline->pool_count * (uint64_t)pipeline->work.contexts_ahead;
}

uint64_t exploration_room(const struct exploration *exploration, const struct flight *flight)
{
    if (flight->compiled >= 2 * contexts_ahead_of(exploration->study->pipeline))
        return 0;
    uint64_t depth =
        exploration->cores * compiles_batch_size(&exploration->study->pipeline->compiles);
    uint64_t most_passengers = PASSENGERS_PER_CORE * exploration->cores;
    depth += flight->passengers < most_passengers ? flight->passengers : most_passengers;
    return depth > flight->uncompiled ? depth - flight->uncompiled : 0;
}

/* Only when a core is free and the devices have little waiting: asked later, the model knows more.
 */
static void ask_if_there_is_room(struct exploration *exploration)
{
    struct flight flight = trials_count(&exploration->trials);
    /* A straggler takes none of the budget, so another config races it for its place. */
    uint64_t left = budget_left(exploration), taken = flight.all - flight.stragglers;
    uint64_t room = exploration_room(exploration, &flight);
    if (!wants_more(exploration) || searcher_is_busy(exploration->searcher) ||
        owes_any(exploration) || taken >= left || !room)
        return;
    trials_charge_unfinished(&exploration->trials);
    searcher_ask(exploration->searcher, room < left - taken ? room : left - taken);
}

void exploration_advance(struct exploration *exploration)
{
    struct study *study = exploration->study;
    if (study->order.verify)
        return;
    const struct pipeline *pipeline = study->pipeline;
    trials_advance(&exploration->trials);
    try_owed(exploration, exploration->cores * compiles_batch_size(&pipeline->compiles) +
                              contexts_ahead_of(pipeline));
    end_job_if_all_fail_alike(exploration);
    if (study_has_failed(study))
        return;
    /* For good: a late gain could not bring back the trials that are dropped now. */
    exploration->is_out_of_patience |=
        scores_are_out_of_patience(&exploration->trials.scores, study->budget.patience);
    exploration->dropped_trials |= trials_trim(&exploration->trials, budget_left(exploration));
    ask_if_there_is_room(exploration);
}
