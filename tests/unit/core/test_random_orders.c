/*
 * Several jobs at once, with random durations, trouble, deaths, cancels, pauses, reloads and busy
 * GPUs. The daemon's and the scripted executor's assertions judge each step, and this file judges
 * what comes of it.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/mem.h"
#include "tests/unit/core/world.h"

enum {
    SEEDS = 150,
    MAX_JOBS = 4
};

static struct rng rng;
static bool is_paused[1 + 2]; /* the daemon, and each GPU */
static int pauses;
static uint64_t seed;
static double trouble_rate;
static int batches;
static bool has_workloads;
static char workload_changes[MAX_JOBS][512];

static bool chance(double probability)
{
    return rng_unit(&rng) < probability;
}

/* Each config's true nature. Neighbours are duplicates now and then, and so share theirs. */
static int code_of(int id)
{
    return id - (id > 0 && rng_mix(seed + (uint64_t)id / 2) % 4 == 0 ? id % 2 : 0);
}

static enum outcome nature_of(int id)
{
    static const enum outcome NATURES[] = {OUTCOME_COMPILE_ERROR, OUTCOME_ILLEGAL_ADDRESS,
                                           OUTCOME_TIMEOUT, OUTCOME_WRONG_RESULT};
    uint64_t draw = rng_mix(seed * 1000 + (uint64_t)code_of(id)) % (seed % 5 ? 12 : 5);
    return draw < COUNT_OF(NATURES) ? NATURES[draw] : OUTCOME_OK;
}

static double time_of(int id, int size)
{
    uint64_t kind = has_workloads ? (uint64_t)size << 32 : 0;
    return 1 + (double)(rng_mix(seed * 7 + kind + (uint64_t)code_of(id)) % 20);
}

static int frame_of(int id)
{
    return (int)(rng_mix(seed * 3 + (uint64_t)code_of(id)) % 2);
}

static void script_batch(struct action *action)
{
    for (int i = 0; i < action->more_count; i++) {
        action->more_codes[i] = code_of(action->more[i]);
        if (nature_of(action->more[i]) == OUTCOME_COMPILE_ERROR)
            action->outcome = OUTCOME_COMPILE_ERROR;
    }
    if (action->more_count && chance(0.1))
        action->blame = chance(0.5) ? BLAME_JOB : BLAME_UNCLEAR;
    batches += action->more_count > 0;
}

static void script(struct action *action)
{
    cr_assert(action->kind == IMPORT || !(is_paused[0] || is_paused[1 + action->gpu]),
              "seed %llu: something starts during a pause", (unsigned long long)seed);
    enum outcome nature = action->id < 0 ? OUTCOME_OK : nature_of(action->id);
    action->seconds *= chance(0.02) ? 50 : 3 * rng_unit(&rng);
    action->code = code_of(action->id);
    action->time_ms = time_of(action->id, action->size);
    /* A wrong result shows only late, so that finalists fail too. */
    bool is_late = (action->kind == FINAL_ROUND && action->runs > 2) || action->size == 7;
    bool shows = nature == OUTCOME_COMPILE_ERROR  ? action->kind == COMPILE
                 : nature == OUTCOME_WRONG_RESULT ? is_late && action->kind >= PREPARE
                                                  : action->kind >= PREPARE;
    if (chance(trouble_rate)) {
        action->blame = BLAME_MACHINE;
        action->dies = chance(0.5);
    } else if (shows) {
        action->outcome = nature;
        action->needs_diagnosis = nature == OUTCOME_ILLEGAL_ADDRESS;
        action->dies = nature == OUTCOME_TIMEOUT;
    }
    script_batch(action);
}

static struct request random_request(const char *name, bool exclusive)
{
    static const char *const CHANGES[] = {
        NULL,
        "{`default`: {`ID`: 1}}",
        "{`default`: {`ID`: 0}, `constraints`: [`ID > 0`]}",
        "{`budget`: {`candidates`: 7}, `search`: {`strategy`: `random`, `seed`: 3}}",
        "{`budget`: {`seconds`: 1}}",
        "{`budget`: {`patience`: 3}}",
        "{`timeouts`: {`wait_seconds`: 3}}",
        "{`reference`: `none`}",
        "{`reference`: {`launcher`: `blas`}}",
        "{`validate`: [{`N`: 7}, {`N`: 8}]}",
        "{`validate`: [{`N`: 7}], `default`: {`ID`: 1}}",
        "{`source`: `k.py`, `grid`: null, `block`: null, `arguments`: null}",
    };
    return (struct request){.name = name,
                            .configs = 2 + (int)rng_below(&rng, 20),
                            .detach = chance(0.3),
                            .changes = CHANGES[rng_below(&rng, COUNT_OF(CHANGES))],
                            .owner = (uid_t)rng_below(&rng, 2),
                            .gpus = 1 + (int)rng_below(&rng, 2),
                            .exclusive = exclusive,
                            .reuse = chance(0.3)};
}

static void judge(const struct client *client, const struct request *request, bool had_deaths)
{
    double best_ms = 1e9;
    bool first_is_excluded = request->changes && strstr(request->changes, "constraints");
    for (int id = 0; id < request->configs; id++) {
        const char *filed = outcome(client, id);
        enum outcome nature = nature_of(id);
        bool is_ok = !strcmp(filed, "ok"), is_unnoticed = is_ok && nature == OUTCOME_WRONG_RESULT;
        /* A finalist that is killed three times between its rounds is blamed. */
        bool is_unlucky = had_deaths && !strcmp(filed, "crash");
        cr_assert(!strcmp(filed, "none") || !strcmp(filed, outcome_name(nature)) || is_unnoticed ||
                      is_unlucky,
                  "seed %llu: %d is filed as %s", (unsigned long long)seed, id, filed);
        if (is_ok && (id || !first_is_excluded) && time_of(id, 0) < best_ms)
            best_ms = time_of(id, 0);
    }
    if (client->error.code) {
        cr_assert(client->error.code != ERR_NO_CONFIG || best_ms == 1e9, "seed %llu",
                  (unsigned long long)seed);
        return;
    }
    int id = winner(client);
    cr_assert(nature_of(id) == OUTCOME_OK && time_of(id, 0) == best_ms &&
                  (id || !first_is_excluded),
              "seed %llu: %d wins", (unsigned long long)seed, id);
}

static const int SIZES[] = {16, 24, 4096};

static void add_workload(struct request *request, char *text)
{
    const char *own = request->changes ? request->changes + 1 : "}";
    (void)snprintf(text, sizeof *workload_changes,
                   "{`workload`: [{`problem`: {`N`: %d}}, {`problem`: {`N`: %d}}, {`problem`: "
                   "{`N`: %d}}], `max_configs`: %d%s%s",
                   SIZES[0], SIZES[1], SIZES[2], 1 + (int)rng_below(&rng, 3),
                   *own == '}' ? "" : ", ", own);
    request->changes = text;
}

/* The least product of times that a set of at most `most` of the IDs from `first` on adds. */
static double best_product(int first, int count, int most, const double *times)
{
    double best = times[0] * times[1] * times[2];
    for (int id = first; most && id < count; id++) {
        double with[COUNT_OF(SIZES)];
        for (size_t i = 0; i < COUNT_OF(SIZES); i++)
            with[i] =
                fmin(times[i], nature_of(id) == OUTCOME_OK ? time_of(id, SIZES[i]) : INFINITY);
        best = fmin(best, best_product(id + 1, count, most - 1, with));
    }
    return best;
}

static void judge_workload(const struct client *client, const struct request *request,
                           bool had_deaths)
{
    int most = (int)json_integer(client->answer, "max_configs", 0);
    bool tries_all = !strstr(request->changes, "budget") && !had_deaths;
    int first = strstr(request->changes, "constraints") != NULL;
    double best = best_product(first, request->configs, most,
                               (double[]){INFINITY, INFINITY, INFINITY}),
           product = 1;
    if (client->error.code) {
        cr_assert(client->error.code != ERR_NO_CONFIG || !tries_all || isinf(best), "seed %llu: %s",
                  (unsigned long long)seed, client->error.msg);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const cJSON *entry = cJSON_GetArrayItem(json_get(client->answer, "workload"), (int)i);
        int id = (int)json_integer(json_get(entry, "config"), "ID", -1);
        cr_assert(id >= first && nature_of(id) == OUTCOME_OK, "seed %llu: %d serves",
                  (unsigned long long)seed, id);
        product *= time_of(id, SIZES[i]);
    }
    cr_assert_leq(cJSON_GetArraySize(json_get(client->answer, "configs")), most);
    cr_assert(!tries_all || product == best, "seed %llu: %g, not %g", (unsigned long long)seed,
              product, best);
}

static void draw_settings(void)
{
    world.settings.compile_jobs = 1 + (int64_t)rng_below(&rng, 4);
    world.settings.contexts_ahead = 1 + (int64_t)rng_below(&rng, 4);
    world.settings.active_jobs = 1 + (int64_t)rng_below(&rng, 4);
}

/* What an operator and other programs do. */
static void interfere(void)
{
    int gpu = (int)rng_below(&rng, 3) - 1;
    bool *paused = &is_paused[1 + gpu];
    if (chance(*paused ? 0.3 : 0.05) && set_paused(gpu, !*paused)) {
        *paused = !*paused;
        pauses += *paused;
    }
    if (chance(0.05))
        draw_settings();
    if (chance(0.05))
        world.executor.strangers_percent[rng_below(&rng, 2)] = chance(0.5) ? 90 : 0;
}

/* Returns how many of its jobs ended with a winner. */
static int play(void)
{
    static const char *const NAMES[MAX_JOBS] = {"a", "b", "c", "d"};
    static const struct err CANCELLED = {ERR_CANCELLED, "cancelled"};
    struct request requests[MAX_JOBS];
    struct client *clients[MAX_JOBS];
    draw_settings();
    memset(is_paused, 0, sizeof is_paused);
    bool has_interference = chance(0.5);
    for (int gpu = 0; has_interference && gpu < 2; gpu++)
        world.executor.strangers_percent[gpu] = chance(0.5) ? 90 : 0;
    trouble_rate = chance(0.5) ? 0 : 0.1 * rng_unit(&rng);
    bool exclusive = chance(0.25), has_deaths = chance(0.3), has_cancels = chance(0.3);
    size_t count = 1 + rng_below(&rng, MAX_JOBS);
    for (size_t i = 0; i < count; i++) {
        requests[i] = random_request(NAMES[i], exclusive);
        if (has_workloads)
            add_workload(&requests[i], workload_changes[i]);
        clients[i] = submit(requests[i]);
        run_for(rng_unit(&rng));
    }
    while (!tuner_is_idle(&world.tuner)) {
        run_for(0.1 * rng_unit(&rng));
        if (has_interference)
            interfere();
        if (has_deaths && chance(0.2))
            scripted_kill_idle_worker(&world.executor, (int)rng_below(&rng, 4));
        struct client *victim = clients[rng_below(&rng, count)];
        if (has_cancels && victim->tuning && victim->tuning->phase != PHASE_ENDED && chance(0.02))
            tuner_cancel(&world.tuner, victim->tuning, &CANCELLED);
    }
    int winners = 0;
    for (size_t i = 0; i < count; i++) {
        enum err_code code = clients[i]->error.code;
        cr_assert(!code || code == ERR_NO_CONFIG || (code == ERR_CANCELLED && has_cancels) ||
                      (code == ERR_MACHINE && (trouble_rate || has_deaths)),
                  "seed %llu: %s", (unsigned long long)seed, clients[i]->error.msg);
        (has_workloads ? judge_workload : judge)(clients[i], &requests[i], has_deaths);
        winners += !code;
    }
    return winners;
}

static void play_all(void)
{
    int winners = 0;
    for (seed = 1; seed <= SEEDS; seed++) {
        rng = (struct rng){seed};
        world_open();
        world.executor.script = script;
        world.executor.shuffle = &rng;
        world.executor.key_of = seed % 3 ? code_of : NULL;
        world.executor.frame_of = seed % 3 == 2 ? frame_of : NULL;
        winners += play();
        world_close();
    }
    cr_expect_gt(batches, SEEDS);
    cr_expect_gt(pauses, SEEDS);
    cr_expect_gt(winners, SEEDS, "too few jobs ran to their end for this to show much");
}

Test(random_orders, no_config_is_misfiled_and_the_fastest_sound_one_wins, .timeout = 300)
{
    play_all();
}

Test(random_orders, a_workload_gets_the_best_set_of_sound_configs, .timeout = 300)
{
    has_workloads = true;
    play_all();
}
