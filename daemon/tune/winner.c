#include "daemon/tune/winner.h"

#include "common/job/config.h"

/* The same code differs by about the least share from one process to the next. */
static const struct tie_width GPU_TIE = {0.01, 0.03}, HOST_TIE = {0.03, 0.04};
static const double SUSPECT_SHARE = 0.25;
_Static_assert((int)FINAL_ENTRANTS <= (int)DECISION_MAX_FINALISTS,
               "a decision must hold every entrant");

bool winner_is_suspect(const struct final *final)
{
    size_t rounds = 0, suspect = 0;
    for (size_t i = 0; i < final->count; i++) {
        rounds += final->entrants[i].rounds;
        suspect += final->entrants[i].suspect_rounds;
    }
    return suspect > 1 && (double)suspect >= SUSPECT_SHARE * (double)rounds;
}

static bool can_win(const struct entrant *entrant)
{
    return !entrant_has_failed(entrant) && !entrant->record.is_excluded;
}

static struct tie_width tie_width(const struct final *final)
{
    return final->study->job->device.gpu ? GPU_TIE : HOST_TIE;
}

static bool ties_with(const struct final *final, const struct entrant *entrant,
                      const struct entrant *other)
{
    return can_win(entrant) && timings_tie(&entrant->timing, &other->timing, tie_width(final));
}

static const struct entrant *find_fastest(const struct final *final)
{
    const struct entrant *fastest = NULL, *end = final->entrants + final->count;
    for (const struct entrant *entrant = final->entrants; entrant < end; entrant++)
        if (can_win(entrant) && (!fastest || entrant->timing.time_ms < fastest->timing.time_ms))
            fastest = entrant;
    return fastest;
}

const uint32_t *winner_expected(const struct final *final)
{
    const struct entrant *fastest = find_fastest(final);
    return fastest ? fastest->record.config : NULL;
}

bool winner_is_unclear(const struct final *final)
{
    const struct entrant *fastest = find_fastest(final), *end = final->entrants + final->count;
    for (const struct entrant *entrant = final->entrants; entrant < end; entrant++)
        if (can_win(entrant) &&
            timings_are_unclear(&entrant->timing, &fastest->timing, tie_width(final)))
            return true;
    return false;
}

/* `entrant` gives the time, and may be NULL. */
static struct timed_config timed(const struct final *final, const uint32_t *config,
                                 const struct entrant *entrant)
{
    struct timing timing = entrant ? entrant->timing : (struct timing){0};
    return (struct timed_config){config_copy(final->study->job, config), entrant != NULL,
                                 timing.time_ms, timing.spread_ms};
}

/* Lists the entrant and its duplicates, but for the winner itself and any that is not validated. */
static void add_ties(const struct final *final, const struct entrant *entrant,
                     struct decision *decision)
{
    const struct study *study = final->study;
    struct record_list family = results_family(&study->results, entrant->record.config);
    for (size_t i = 0; i < family.count && decision->tie_count < DECISION_MAX_TIES; i++) {
        const uint32_t *config = family.items[i].config;
        if (config && !config_same(study->job, config, decision->winner.config) &&
            (!study->job->validation_count ||
             config_same(study->job, config, entrant->record.config)))
            decision->ties[decision->tie_count++] = timed(final, config, entrant);
    }
    record_list_clear(&family);
}

static void choose_winner(const struct final *final, struct decision *decision)
{
    const struct entrant *fastest = find_fastest(final), *end = final->entrants + final->count,
                         *entrant;
    if (!fastest)
        return;
    /* A previous winner that ties stays, so that generated headers do not change for nothing. */
    const struct entrant *winner = fastest;
    for (entrant = final->entrants; entrant < end; entrant++)
        if (entrant->is_previous && ties_with(final, entrant, fastest))
            winner = entrant;
    decision->winner = timed(final, winner->record.config, winner);
    decision->varies = winner->varies;
    for (entrant = final->entrants; entrant < end; entrant++) {
        if (!entrant_has_failed(entrant))
            results_time_family(&final->study->results, entrant->record.config,
                                entrant->timing.time_ms);
        if (can_win(entrant))
            decision->finalists[decision->finalist_count++] =
                timed(final, entrant->record.config, entrant);
        if (!ties_with(final, entrant, fastest) || !ties_with(final, entrant, winner))
            continue;
        add_ties(final, entrant, decision);
        decision->default_ties |= entrant->is_default;
    }
}

static void describe_default(const struct final *final, struct decision *decision)
{
    const struct study *study = final->study;
    const uint32_t *config = study->job->default_config;
    struct record record;
    if (!config || !results_get(&study->results, config, &record))
        return;
    const struct entrant *entrant = NULL;
    for (size_t i = 0; i < final->count; i++)
        if (final->entrants[i].is_default && !entrant_has_failed(&final->entrants[i]))
            entrant = &final->entrants[i];
    decision->default_config = timed(final, config, entrant);
    decision->default_outcome = record.result.outcome;
    record_clear(&record);
}

struct decision winner_decide(const struct final *final)
{
    struct decision decision = {0};
    choose_winner(final, &decision);
    describe_default(final, &decision);
    return decision;
}
