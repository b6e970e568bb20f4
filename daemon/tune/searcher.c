#include "daemon/tune/searcher.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    FIRSTS = 64,
    SPREAD = 16
};

/* A call to the strategy, kept until the other thread next has it. */
struct note {
    enum note_kind {
        NOTE_CLAIM,
        NOTE_TELL,
        NOTE_SUGGEST,
        NOTE_COMPILING,
        NOTE_COMPILED
    } kind;
    double time_ms; /* of the kernel, or of its compile */
    uint32_t config[];
};

struct searcher {
    struct executor *executor;
    const struct order *order;
    struct buf waiting_notes;
    enum {
        SEARCHER_IDLE,
        SEARCHER_BUSY,
        SEARCHER_ANSWERED
    } state;

    /* The other thread has these while it is busy. */
    struct search_settings settings;
    struct space *space;
    struct search *search;
    struct survey survey;
    struct buf notes;
    size_t wanted;
    struct proposal proposal;
    struct err error;
};

static size_t config_bytes(const struct job *job)
{
    return job->parameter_count * sizeof(uint32_t);
}

static size_t note_bytes(const struct job *job)
{
    return sizeof(struct note) + (config_bytes(job) + 7) / 8 * 8;
}

static struct config_list list_firsts(const struct job *job, struct space *space)
{
    struct config_list firsts = {0};
    if (job->reference.kind > REFERENCE_CONFIG)
        return firsts;
    for (size_t i = 0; i < job->config_count; i++)
        if (space_contains(space, config_listed(job, i)))
            config_list_add(&firsts, job, config_listed(job, i));
    uint32_t config[JOB_MAX_PARAMETERS];
    for (size_t i = 0; !job->configs_are_space && i < FIRSTS &&
                       (i ? space_next(space, config) : space_first(space, config));
         i++)
        config_list_add(&firsts, job, config);
    return firsts;
}

static bool open_space(struct searcher *searcher)
{
    const struct order *order = searcher->order;
    const struct job *job = order->job;
    struct space *space = space_of_job(job, &searcher->error);
    if (!space)
        return false;
    searcher->space = space;

    struct config_list *spread = &searcher->survey.spread;
    searcher->survey.firsts = list_firsts(job, space);
    if (order->shard_count)
        space_keep_shard(space, order->shard_index, order->shard_count);
    struct rng rng = {searcher->settings.seed};
    uint32_t config[JOB_MAX_PARAMETERS];
    while (spread->count < SPREAD && space_sample(space, &rng, config))
        config_list_add(spread, job, config);
    for (size_t i = 0; i < job->config_count; i++)
        searcher->survey.listed_left += space_contains(space, config_listed(job, i));
    searcher->survey.size = space_size(space);
    if (job->configs_are_space) /* nothing is left for a model to choose */
        searcher->settings.strategy = STRATEGY_EXHAUSTIVE;
    uint64_t length = search_expected_length(job->budget_candidates, job->budget_patience);
    searcher->search = search_new(space, &searcher->settings, length);
    search_begin_with(searcher->search, job->configs, job->config_count);
    return true;
}

static void apply_notes(struct searcher *searcher, bool opening)
{
    for (size_t at = 0; at < searcher->notes.len; at += note_bytes(searcher->order->job)) {
        const struct note *note = (const void *)(searcher->notes.data + at);
        if (note->kind == NOTE_CLAIM)
            search_claim(searcher->search, note->config);
        else if (note->kind == NOTE_SUGGEST)
            search_suggest(searcher->search, note->config);
        else if (note->kind == NOTE_TELL)
            search_tell(searcher->search, note->config, note->time_ms);
        else
            search_charge(searcher->search, note->config, note->time_ms / 1000,
                          note->kind == NOTE_COMPILED);
        if (opening && note->kind == NOTE_TELL && space_contains(searcher->space, note->config)) {
            searcher->survey.told++;
            searcher->survey.listed_left -= config_is_listed(searcher->order->job, note->config);
        }
    }
}

static void work(void *context)
{
    struct searcher *searcher = context;
    struct proposal *proposal = &searcher->proposal;
    bool opening = !searcher->space;
    if (opening && !open_space(searcher)) {
        proposal->error = &searcher->error;
        return;
    }
    apply_notes(searcher, opening);
    uint32_t config[JOB_MAX_PARAMETERS];
    while (proposal->configs.count < searcher->wanted && !proposal->is_last) {
        proposal->is_last = !search_ask(searcher->search, config);
        if (!proposal->is_last)
            config_list_add(&proposal->configs, searcher->order->job, config);
    }
    proposal->error = space_error(searcher->space);
}

static void on_worked(void *context)
{
    struct searcher *searcher = context;
    buf_clear(&searcher->notes);
    searcher->state = SEARCHER_ANSWERED;
}

struct searcher *searcher_new(struct executor *executor, const struct order *order, uint64_t seed)
{
    struct searcher *searcher = xcalloc(1, sizeof *searcher);
    *searcher =
        (struct searcher){.executor = executor, .order = order, .settings = order->job->search};
    searcher->settings.seed = seed;
    searcher->settings.has_seed = true;
    return searcher;
}

void searcher_free(struct searcher *searcher)
{
    if (!searcher)
        return;
    assert(!searcher_is_busy(searcher));
    search_free(searcher->search);
    space_free(searcher->space);
    config_list_clear(&searcher->survey.firsts);
    config_list_clear(&searcher->survey.spread);
    config_list_clear(&searcher->proposal.configs);
    buf_clear(&searcher->waiting_notes);
    free(searcher);
}

bool searcher_is_busy(const struct searcher *searcher)
{
    return searcher && searcher->state == SEARCHER_BUSY;
}

void searcher_ask(struct searcher *searcher, size_t count)
{
    assert(searcher->state == SEARCHER_IDLE);
    searcher->state = SEARCHER_BUSY;
    searcher->wanted = count;
    searcher->notes = searcher->waiting_notes;
    searcher->waiting_notes = (struct buf){0};
    executor_offload(searcher->executor, work, on_worked, searcher);
}

bool searcher_take(struct searcher *searcher, struct proposal *proposal)
{
    if (searcher->state != SEARCHER_ANSWERED)
        return false;
    searcher->state = SEARCHER_IDLE;
    *proposal = searcher->proposal;
    searcher->proposal = (struct proposal){0};
    return true;
}

const struct survey *searcher_survey(const struct searcher *searcher)
{
    return &searcher->survey;
}

static void add_note(struct searcher *searcher, enum note_kind kind, const uint32_t *config,
                     double time_ms)
{
    const struct job *job = searcher->order->job;
    struct note *note = xcalloc(1, note_bytes(job));
    note->kind = kind;
    note->time_ms = time_ms;
    memcpy(note->config, config, config_bytes(job));
    buf_add(&searcher->waiting_notes, note, note_bytes(job));
    free(note);
}

void searcher_claim(struct searcher *searcher, const uint32_t *config)
{
    add_note(searcher, NOTE_CLAIM, config, 0);
}

void searcher_tell(struct searcher *searcher, const uint32_t *config, double time_ms)
{
    add_note(searcher, NOTE_TELL, config, time_ms);
}

void searcher_suggest(struct searcher *searcher, const uint32_t *config)
{
    add_note(searcher, NOTE_SUGGEST, config, 0);
}

void searcher_charge(struct searcher *searcher, const uint32_t *config, double seconds,
                     bool finished)
{
    add_note(searcher, finished ? NOTE_COMPILED : NOTE_COMPILING, config, 1000 * seconds);
}
