#include "daemon/tune/site.h"

#include "daemon/store/candidates.h"
#include "daemon/tune/health.h"
#include "daemon/tune/runner.h"

void site_init(struct site *site, struct tuning *tuning, struct lane *lane)
{
    *site = (struct site){.tuning = tuning, .lane = lane, .doubted = cJSON_CreateArray()};
}

void site_clear(struct site *site)
{
    fd_list_clear(&site->inputs);
    cJSON_Delete(site->shared);
    cJSON_Delete(site->doubted);
}

void site_take_inputs(struct site *site, const cJSON *message, struct fd_list *fds)
{
    const cJSON *shared = json_get(message, "shared");
    fd_list_clear(&site->inputs);
    cJSON_Delete(site->shared);
    site->shared = shared ? json_copy(shared) : cJSON_CreateObject();
    site->inputs = *fds;
    fds->count = 0;
}

bool site_reuses(const struct site *site)
{
    /* An exclusive device has room for one context, which must pass between jobs. */
    return site->tuning->order.reuse && !site->lane->device.exclusive;
}

static struct runner *idle_runner(const struct site *site, bool used)
{
    struct runner *runner;
    TAILQ_FOREACH (runner, &site->tuning->scheduler->runners, link)
        if (runner->site == site && runner->state == RUNNER_READY && !runner->candidate &&
            (runner->runs > 0) == used)
            return runner;
    return NULL;
}

struct runner *site_fresh_runner(const struct site *site)
{
    return idle_runner(site, false);
}

struct runner *site_used_runner(const struct site *site)
{
    return idle_runner(site, true);
}

int site_spare_runners(const struct site *site)
{
    int count = 0;
    const struct runner *runner;
    TAILQ_FOREACH (runner, &site->tuning->scheduler->runners, link)
        count += runner->site == site && runner_is_spare(runner);
    return count;
}

int site_contexts_ahead(const struct site *site)
{
    int ahead = (int)site->tuning->scheduler->settings->contexts_ahead;
    /* A framework's start-up is mostly CPU work, which overlaps better than the driver's. */
    return site->tuning->job->language == LANGUAGE_PYTHON ? 2 * ahead : ahead;
}

static bool is_bound_for(const struct candidate *candidate, const struct site *site)
{
    return candidate->purpose != PURPOSE_SUPPORT && !candidate->runner &&
           (!candidate->site || candidate->site == site);
}

static bool twin_is_running(const struct candidate *candidate)
{
    const struct candidate *other;
    TAILQ_FOREACH (other, &candidate->tuning->candidates, link)
        if (other->state == CANDIDATE_RUNNING && other->counted &&
            candidates_are_twins(other->record, candidate->record))
            return true;
    return false;
}

static bool can_run(const struct candidate *candidate, const struct site *site)
{
    const struct candidate *support = site->tuning->support;
    return candidate->state == CANDIDATE_COMPILED && is_bound_for(candidate, site) &&
           (!support || support->state == CANDIDATE_COMPILED) &&
           (site->shared || candidate->purpose == PURPOSE_REFERENCE) &&
           !(candidate->purpose == PURPOSE_TRIAL && twin_is_running(candidate));
}

struct candidate *site_next(const struct site *site, struct runner **runner)
{
    struct candidate *candidate = site == site->tuning->sites ? final_next(site->tuning) : NULL;
    if (candidate) {
        *runner = candidate->runner;
        return candidate;
    }
    struct runner *fresh = site_fresh_runner(site), *used = site_used_runner(site);
    TAILQ_FOREACH (candidate, &site->tuning->candidates, link) {
        bool may_reuse = used && candidate->purpose == PURPOSE_TRIAL && !candidate->needs_fresh;
        *runner = may_reuse ? used : fresh;
        if (*runner && candidate->purpose != PURPOSE_FINALIST && can_run(candidate, site))
            return candidate;
    }
    return NULL;
}

/* Their contexts are made while the last trials run, when the driver would otherwise be idle. */
static int sure_finalists(const struct site *site)
{
    const struct tuning *tuning = site->tuning;
    uint64_t good = tuning->trials.tried - tuning->trials.failed;
    if (site != tuning->sites || !site->lane->device.gpu || site->lane->device.exclusive)
        return 0;
    /* A compile can take minutes, and idle contexts leave other jobs fewer to make ahead. */
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        if (candidate->state == CANDIDATE_NEW || candidate->state == CANDIDATE_COMPILING)
            return 0;
    return good < FINAL_FEWEST_LEADERS ? (int)good : FINAL_FEWEST_LEADERS;
}

int site_demand(const struct site *site)
{
    const struct tuning *tuning = site->tuning;
    bool exclusive = site->lane->device.exclusive;
    int coming = 0;
    const struct candidate *candidate;
    TAILQ_FOREACH (candidate, &tuning->candidates, link)
        coming += exclusive ? can_run(candidate, site) : is_bound_for(candidate, site);
    if (tuning->phase == PHASE_FINAL && !exclusive)
        return coming;
    coming += sure_finalists(site);
    int most = exclusive || site_reuses(site) ? 1 : site_contexts_ahead(site);
    return coming < most ? coming : most;
}

void site_advance(struct site *site)
{
    struct runner *runner;
    if (site->tuning->phase == PHASE_FINAL && (runner = site_used_runner(site)))
        runner_let_go(runner);
    if (site->lane->device.exclusive && !site_demand(site) && (runner = site_fresh_runner(site)))
        runner_let_go(runner);
    health_advance(site);
}
