#include "daemon/tune/vote.h"

#include <math.h>
#include <stdlib.h>

#include "common/job/config.h"
#include "daemon/tune/second_set.h"

enum {
    SAMPLE_AMONG = 1000,
    BALLOTS = 3, /* at each problem */
    FIRST_VALIDATION = 2
};

static void draw_sample(struct vote *vote, int64_t rejected)
{
    struct study *study = vote->reference->study;
    struct record_list all = results_with(&study->results, OUTCOME_WRONG_RESULT, SAMPLE_AMONG);
    size_t wanted = all.count < VOTE_SAMPLE ? all.count : VOTE_SAMPLE;
    double sampled = 0;
    for (size_t i = 0; i < wanted; i++) {
        const struct record *record = &all.items[i * all.count / wanted];
        if (!record->config)
            continue;
        struct record_list family = results_family(&study->results, record->config);
        vote->dissenters[vote->count++] =
            (struct dissenter){.config = config_copy(study->job, record->config),
                               .votes = (double)family.count,
                               .failed_late = record->failed_late};
        sampled += (double)family.count;
        record_list_clear(&family);
    }
    for (size_t i = 0; i < vote->count; i++)
        vote->dissenters[i].votes *= (double)rejected / sampled;
    record_list_clear(&all);
}

void vote_begin(struct vote *vote, const struct reference_state *reference,
                const uint32_t *defender, bool has_second_set)
{
    struct study *study = reference->study;
    *vote = (struct vote){.reference = reference,
                          .defender = config_copy(study->job, defender),
                          .passed = results_count(&study->results, OUTCOME_OK),
                          .has_second_set = has_second_set};
    int64_t rejected = results_count(&study->results, OUTCOME_WRONG_RESULT);
    if (rejected > vote->passed)
        draw_sample(vote, rejected);
    study_check_store(study);
}

void vote_begin_at_other(struct vote *vote, const struct reference_state *reference,
                         const uint32_t *defender, const struct opinions *opinions)
{
    const struct job *job = reference->study->job;
    *vote = (struct vote){.reference = reference,
                          .defender = config_copy(job, defender),
                          .passed = opinions->agreeing,
                          .problem = FIRST_VALIDATION};
    for (; vote->count < opinions->dissenters.count && vote->count < VOTE_SAMPLE; vote->count++)
        vote->dissenters[vote->count] =
            (struct dissenter){.config = config_copy(job, opinions->dissenters.items[vote->count]),
                               .votes = 1,
                               .failed_late = true};
}

void vote_clear(struct vote *vote)
{
    for (size_t i = 0; i < vote->count; i++)
        free(vote->dissenters[i].config);
    panel_clear(&vote->panel);
    free(vote->defender);
    free(vote->majority.config);
}

static const struct job *job_of_problem(const struct vote *vote)
{
    const struct job *job = vote->reference->study->job;
    return vote->problem < FIRST_VALIDATION ? job
                                            : job->validations[vote->problem - FIRST_VALIDATION];
}

static bool may_vote(const struct vote *vote, const struct dissenter *dissenter)
{
    return !dissenter->has_voted && dissenter->failed_late == (vote->problem > 0) &&
           !config_broken_constraint(job_of_problem(vote), dissenter->config);
}

/* False if those who have yet to vote at this problem are too few. */
static bool open_ballot(struct vote *vote)
{
    const struct job *job = job_of_problem(vote);
    const struct dissenter *leader = NULL, *end = vote->dissenters + vote->count, *dissenter;
    double votes = 0;
    for (dissenter = vote->dissenters; dissenter < end; dissenter++)
        if (may_vote(vote, dissenter)) {
            votes += dissenter->votes;
            leader = !leader || dissenter->votes > leader->votes ? dissenter : leader;
        }
    bool is_second = vote->problem == 1;
    if (!leader || llround(votes) <= vote->passed || vote->ballots++ == BALLOTS ||
        (is_second && !vote->has_second_set) || config_broken_constraint(job, vote->defender))
        return false;
    struct config_list references = {0};
    config_list_add(&references, job, leader->config);
    panel_open(&vote->panel, vote->reference->study, job, is_second ? SECOND_DATA_SEED : 0,
               references);
    panel_add(&vote->panel, vote->defender);
    for (dissenter = vote->dissenters; dissenter < end; dissenter++)
        if (may_vote(vote, dissenter))
            panel_add(&vote->panel, dissenter->config);
    return true;
}

static void count_ballot(struct vote *vote)
{
    const struct panel *panel = &vote->panel;
    const struct job *job = panel->problem.job;
    const uint32_t *leader = panel->references.items[0];
    bool has_run = panel->prepared.outcome == OUTCOME_OK;
    double votes = 0;
    for (struct dissenter *dissenter = vote->dissenters; dissenter < vote->dissenters + vote->count;
         dissenter++) {
        const struct result *result = panel_result(panel, dissenter->config);
        bool agrees = has_run && result && result->outcome == OUTCOME_OK;
        votes += agrees ? dissenter->votes : 0;
        dissenter->has_voted |= agrees || config_same(job, dissenter->config, leader);
    }
    /* Configs that all skip the same elements agree, but not on an answer. */
    const struct result *defence = panel_result(panel, vote->defender);
    if (defence->outcome == OUTCOME_WRONG_RESULT && !defence->fills_gaps &&
        llround(votes) > vote->passed)
        vote->majority = (struct majority){config_copy(job, leader), llround(votes), vote->passed};
}

bool vote_advance(struct vote *vote)
{
    if (!panel_is_done(&vote->panel))
        return false;
    if (panel_is_open(&vote->panel))
        count_ballot(vote);
    panel_close(&vote->panel);
    while (vote->count && !vote->majority.config &&
           vote->problem < FIRST_VALIDATION + vote->reference->study->job->validation_count) {
        if (open_ballot(vote))
            return false;
        vote->problem++;
        vote->ballots = 0;
        for (size_t i = 0; i < vote->count; i++)
            vote->dissenters[i].has_voted = false;
    }
    return true;
}
