#include "daemon/tune/searcher.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    FIRSTS = 64,
    SPREAD = 16
};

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
    uv_loop_t *loop;
    const struct order *order;
    void (*on_answer)(void *context, const struct searcher_answer *);
    void *context;
    struct buf waiting_notes;
    bool busy, surveyed;

    /* The pool's thread has these while `busy`. */
    uv_work_t work;
    struct search_settings settings;
    struct space *space;
    struct search *search;
    struct survey survey;
    struct buf notes;
    size_t wanted;
    struct searcher_answer answer;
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

const uint32_t *config_list_at(const struct config_list *list, const struct job *job, size_t index)
{
    return list->cells + index * job->parameter_count;
}

static struct config_list list_with_room(const struct job *job, size_t count)
{
    return (struct config_list){.cells =
                                    xcalloc(count * job->parameter_count + 1, sizeof(uint32_t))};
}

static uint32_t *list_end(struct config_list *list, const struct job *job)
{
    return list->cells + list->count * job->parameter_count;
}

static struct config_list list_firsts(const struct job *job, struct space *space)
{
    struct config_list firsts = list_with_room(job, job->config_count + FIRSTS);
    if (job->reference.kind > REFERENCE_CONFIG)
        return firsts;
    for (size_t i = 0; i < job->config_count; i++) {
        memcpy(list_end(&firsts, job), config_listed(job, i), config_bytes(job));
        firsts.count += space_contains(space, config_listed(job, i));
    }
    uint32_t config[JOB_MAX_PARAMETERS];
    for (size_t i = 0; !job->configs_are_space && i < FIRSTS &&
                       (i ? space_next(space, config) : space_first(space, config));
         i++) {
        memcpy(list_end(&firsts, job), config, config_bytes(job));
        firsts.count++;
    }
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
    *spread = list_with_room(job, SPREAD);
    while (spread->count < SPREAD && space_sample(space, &rng, list_end(spread, job)))
        spread->count++;
    for (size_t i = 0; i < job->config_count; i++)
        searcher->survey.listed_left += space_contains(space, config_listed(job, i));
    searcher->survey.size = space_size(space);
    if (job->configs_are_space) /* nothing is left for a model to choose */
        searcher->settings.strategy = STRATEGY_EXHAUSTIVE;
    searcher->search = search_new(space, &searcher->settings, job->budget_candidates);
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

static void work(uv_work_t *request)
{
    struct searcher *searcher = request->data;
    struct searcher_answer *answer = &searcher->answer;
    const struct job *job = searcher->order->job;
    *answer = (struct searcher_answer){.configs = list_with_room(job, searcher->wanted)};
    bool opening = !searcher->space;
    if (opening && !open_space(searcher)) {
        answer->error = &searcher->error;
        return;
    }
    apply_notes(searcher, opening);
    while (answer->configs.count < searcher->wanted && !answer->dry) {
        answer->dry = !search_ask(searcher->search, list_end(&answer->configs, job));
        answer->configs.count += !answer->dry;
    }
    answer->error = space_error(searcher->space);
}

static void on_worked(uv_work_t *request, int status)
{
    (void)status;
    struct searcher *searcher = request->data;
    struct searcher_answer answer = searcher->answer;
    buf_clear(&searcher->notes);
    searcher->busy = false;
    searcher->surveyed = searcher->search != NULL;
    searcher->on_answer(searcher->context, &answer);
    free(answer.configs.cells);
}

struct searcher *searcher_new(uv_loop_t *loop, const struct order *order, uint64_t seed,
                              void (*on_answer)(void *context, const struct searcher_answer *),
                              void *context)
{
    struct searcher *searcher = xcalloc(1, sizeof *searcher);
    *searcher = (struct searcher){.loop = loop,
                                  .order = order,
                                  .on_answer = on_answer,
                                  .context = context,
                                  .settings = order->job->search};
    searcher->settings.seed = seed;
    searcher->settings.has_seed = true;
    searcher->work.data = searcher;
    return searcher;
}

void searcher_free(struct searcher *searcher)
{
    if (!searcher)
        return;
    search_free(searcher->search);
    space_free(searcher->space);
    free(searcher->survey.firsts.cells);
    free(searcher->survey.spread.cells);
    buf_clear(&searcher->waiting_notes);
    free(searcher);
}

bool searcher_is_busy(const struct searcher *searcher)
{
    return searcher && searcher->busy;
}

const struct survey *searcher_survey(const struct searcher *searcher)
{
    return searcher && searcher->surveyed ? &searcher->survey : NULL;
}

void searcher_ask(struct searcher *searcher, size_t count)
{
    searcher->busy = true;
    searcher->wanted = count;
    searcher->notes = searcher->waiting_notes;
    searcher->waiting_notes = (struct buf){0};
    uv_queue_work(searcher->loop, &searcher->work, work, on_worked);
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
