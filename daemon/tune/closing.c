#include "daemon/tune/closing.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/tune/winner.h"

static void choose_entrants(struct closing *closing)
{
    final_clear(&closing->final);
    final_choose(&closing->final, closing->reference->study, closing->previous_winner);
    closing->step = STEP_VALIDATING;
}

void closing_begin(struct closing *closing, const struct reference_state *reference,
                   struct health *health, const uint32_t *previous_winner)
{
    closing->reference = reference;
    closing->health = health;
    closing->previous_winner = previous_winner;
    choose_entrants(closing);
}

void closing_clear(struct closing *closing)
{
    panel_clear(&closing->second.panel);
    validation_clear(&closing->validation);
    final_clear(&closing->final);
    vote_clear(&closing->vote);
}

/* Each step returns false if it has to wait. */

static bool validate(struct closing *closing)
{
    struct final *final = &closing->final;
    /* Nothing else gets a context once the finalists have lined up. */
    if ((final->count && !second_set_advance(&closing->second, closing->reference)) ||
        !validation_advance(&closing->validation, final, closing->reference))
        return false;
    if (final_is_outdated(final)) {
        choose_entrants(closing);
        return true;
    }
    if (!final->study->order.only_validates)
        final_start(final, second_set_problem(&closing->second));
    closing->step = STEP_TIMING;
    return true;
}

static bool time_entrants(struct closing *closing)
{
    struct final *final = &closing->final;
    const struct study *study = final->study;
    if (!final_advance(final) || (!study->order.verify && !health_settle(closing->health)))
        return false;
    bool is_outdated = final_is_outdated(final);
    if (is_outdated || (!closing->has_timed_again && winner_is_unclear(final))) {
        closing->has_timed_again |= !is_outdated;
        choose_entrants(closing);
        return true;
    }
    bool is_arbitrary =
        reference_is_arbitrary(closing->reference) || closing->validation.has_stand_in;
    const uint32_t *defender = is_arbitrary ? winner_expected(final) : NULL;
    if (defender && study->order.only_validates)
        vote_begin_at_other(&closing->vote, closing->reference, defender,
                            &closing->validation.opinions);
    else if (defender)
        vote_begin(&closing->vote, closing->reference, defender,
                   second_set_problem(&closing->second) != NULL);
    closing->step = STEP_VOTING;
    return true;
}

static void fail_outvoted(struct final *final, const struct majority *majority)
{
    char *name = config_name(final->study->job, majority->config);
    char *detail = xasprintf("%lld configs, such as %.200s, agree on other outputs, and only %lld "
                             "on its own",
                             (long long)majority->votes, name, (long long)majority->against);
    final_reject(final, final->entrants, final->study->job->validations[0], OUTCOME_WRONG_RESULT,
                 detail);
    free(detail);
    free(name);
}

bool closing_advance(struct closing *closing)
{
    const struct study *study = closing->reference->study;
    while (closing->step != STEP_VOTING && !study_has_failed(study))
        if (!(closing->step == STEP_VALIDATING ? validate(closing) : time_entrants(closing)))
            return false;
    if (study_has_failed(study) || !vote_advance(&closing->vote) || study_has_failed(study))
        return false;
    if (study->order.only_validates && closing->vote.majority.config)
        fail_outvoted(&closing->final, &closing->vote.majority);
    return true;
}

static const char *suspicion(const struct final *final, bool search_was_disturbed)
{
    if (winner_is_suspect(final))
        return final->suspicion;
    if (winner_is_unclear(final))
        return "they were too noisy, twice, to tell the fastest configs apart";
    return search_was_disturbed ? "the device slowed down during the search, and did not recover"
                                : NULL;
}

static void describe_reference(const struct final *final, struct decision *decision)
{
    const struct entrant *reference = final_reference(final);
    if (!reference || !decision->winner.config)
        return;
    const struct result *result = &reference->record.result;
    if (entrant_has_failed(reference))
        study_warn(final->study, "the reference (%.200s) could not be timed: %s: %s",
                   final->study->job->reference.launch.kernel, outcome_name(result->outcome),
                   result_detail(result));
    else
        decision->reference = (struct timed_config){.is_timed = true,
                                                    .time_ms = reference->timing.time_ms,
                                                    .spread_ms = reference->timing.spread_ms};
}

struct decision closing_decide(struct closing *closing, bool search_was_disturbed)
{
    struct study *study = closing->reference->study;
    if (closing->vote.majority.config)
        return (struct decision){.majority = &closing->vote.majority};
    struct decision decision = winner_decide(&closing->final);
    describe_reference(&closing->final, &decision);
    const char *why = suspicion(&closing->final, search_was_disturbed);
    decision.is_suspect = why != NULL;
    if (why)
        study_warn(study, "the timings are suspect: %s", why);
    if (decision.varies)
        study_warn(study,
                   "the winner's %s differs from launch to launch; \"deterministic\": true rejects "
                   "such configs",
                   decision.varies);
    if (decision.winner.config)
        validation_review(study, decision.winner.config);
    reference_review(closing->reference);
    return decision;
}
