#include "tests/unit/core/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/key.h"
#include "common/job/workload.h"
#include "daemon/api/answer.h"
#include "daemon/api/workload_answer.h"
#include "daemon/store/candidates.h"
#include "daemon/store/schema.h"
#include "tests/unit/job/sample.h"

enum {
    MAX_CLIENTS = 64,
    MAX_STEPS = 2000000
};

struct world world;
static struct client clients[MAX_CLIENTS];
static size_t client_count;
static long steps;

/* These three replace the daemon's log, which would bury the tests' own output. */
void log_info(const char *format, ...)
{
    (void)format;
}

void log_warning(const char *format, ...)
{
    (void)format;
}

void log_error(const char *format, ...)
{
    (void)format;
}

static void on_pass(double now_s)
{
    tuner_pass(&world.tuner, now_s);
    struct err err;
    db_begin(world.db);
    cr_assert(db_check(world.db, &err), "a pass left a transaction open: %s", err.msg);
}

void world_open(void)
{
    struct err err;
    world.settings = (struct settings){
        .compile_jobs = 2, .contexts_ahead = 2, .active_jobs = 8, .lock_wait_seconds = 10};
    scripted_init(&world.executor, on_pass);
    world.db = schema_open(":memory:", &err);
    cr_assert_not_null(world.db, "%s", err.msg);
    tuner_init(&world.tuner, &world.executor, world.db, &world.settings);
    steps = 0;
}

static bool step(void)
{
    cr_assert_lt(++steps, MAX_STEPS, "the tuner goes on for ever");
    world.executor.most_compilers = (int)world.settings.compile_jobs;
    return scripted_step(&world.executor);
}

void world_close(void)
{
    for (size_t i = 0; i < client_count; i++)
        waiter_leave(&clients[i].waiter);
    while (step())
        continue;
    tuner_clear(&world.tuner);
    scripted_clear(&world.executor);
    db_free(world.db);
    while (client_count)
        cJSON_Delete(clients[--client_count].answer);
}

static struct job *job_of(const struct request *request)
{
    struct buf text = {0};
    buf_printf(&text,
               "{`name`: `%s`, `parameters`: {`ID`: `range(%d)`}, `grid`: [1], `block`: [32],"
               " `search`: {`strategy`: `exhaustive`, `seed`: 1}}",
               request->name ? request->name : "k", request->configs);
    cJSON *json = sample_json(text.data);
    cJSON *changes = sample_json(request->changes ? request->changes : "{}");
    json_set_all(json, changes);
    char *merged = json_print(json, JSON_COMPACT);
    struct job *job = sample_job(merged);
    free(merged);
    cJSON_Delete(changes);
    cJSON_Delete(json);
    buf_clear(&text);
    return job;
}

/* Jobs of one name and problem have one key. */
static struct order describe(const struct request *request, struct job *job)
{
    struct order order = {.owner = request->owner,
                          .job = job,
                          .about = cJSON_CreateObject(),
                          .device_count = request->gpus ? (size_t)request->gpus : 1,
                          .reuse = request->reuse,
                          .force = request->force};
    json_set_string(order.about, "name", job->name);
    json_set_integer(order.about, "method", KEY_METHOD);
    json_set(order.about, "problem", json_copy(job->problem));
    json_set(order.about, "device", device_to_json(&job->device));
    order.parts = json_copy(order.about);
    return order;
}

static struct order order_of(const struct request *request)
{
    struct err err;
    struct order order = describe(request, job_of(request));
    order.member_count = order.job->workload ? order.job->workload->problem_count : 0;
    order.members = xcalloc(order.member_count + 1, sizeof *order.members);
    for (size_t i = 0; i < order.member_count; i++)
        order.members[i] = describe(request, workload_job(order.job, i, &err));
    order.verify = request->verify ? config_copy(order.job, request->verify) : NULL;
    order.devices = xcalloc(order.device_count, sizeof *order.devices);
    for (size_t i = 0; i < order.device_count; i++) {
        order.devices[i] = order.job->device;
        order.devices[i].exclusive = request->exclusive;
        snprintf(order.devices[i].uuid, sizeof order.devices[i].uuid, "GPU-%zu", i);
    }
    return order;
}

static void on_end(void *context, const struct tuning *tuning)
{
    struct client *client = context;
    cr_assert_not_null(client->tuning, "a client is answered twice");
    client->tuning = NULL;
    client->error = tuning->study.error;
    if (!tuning->workload)
        client->answer = answer_of_tuning(tuning);
    else if (!client->error.code)
        client->answer = workload_answer(world.db, &tuning->study.order, true, &client->error);
}

struct client *submit(struct request request)
{
    struct err err;
    cr_assert_lt(client_count, MAX_CLIENTS);
    struct client *client = &clients[client_count++];
    struct order order = order_of(&request);
    struct tuning *tuning = tuner_add(&world.tuner, &order, NULL, &err);
    cr_assert_not_null(tuning, "%s", err.msg);
    *client = (struct client){.waiter = {.needs_job = true,
                                         .is_detached = request.detach,
                                         .budget = tuning->study.budget,
                                         .on_end = on_end,
                                         .context = client},
                              .tuning = tuning,
                              .row = tuning->study.row.id};
    waiters_add(&tuning->waiters, &client->waiter);
    return client;
}

void run_until_answered(const struct client *client)
{
    while (client->tuning)
        cr_assert(step(), "nothing happens, and the job has not ended");
}

void run_until_phase(const struct client *client, enum phase phase)
{
    while (client->tuning && client->tuning->phase < phase)
        cr_assert(step());
    cr_assert(client->tuning && client->tuning->phase == phase);
}

void run_for(double seconds)
{
    double until_s = world.executor.now_s + seconds;
    while (world.executor.now_s < until_s && step())
        continue;
}

struct client *tune(struct request request)
{
    struct client *client = submit(request);
    run_until_answered(client);
    return client;
}

bool is_answered_by_store(const struct client *client, struct request request)
{
    struct job_row row;
    struct job *job = job_of(&request);
    jobs_load(world.db, client->row, &row);
    bool is_complete = answer_is_complete(world.db, &world.settings, &row, job);
    job_row_clear(&row);
    job_free(job);
    return is_complete;
}

bool set_paused(int gpu, bool is_paused)
{
    struct scheduler *scheduler = &world.tuner.scheduler;
    struct device_queue *queue;
    TAILQ_FOREACH (queue, &scheduler->devices, link)
        if (queue->device.uuid[strlen("GPU-")] - '0' == gpu)
            break;
    if (queue)
        queue->is_paused = is_paused;
    if (gpu < 0)
        scheduler->roster.is_paused = is_paused;
    executor_wake(&world.executor);
    return queue || gpu < 0;
}

int winner(const struct client *client)
{
    return (int)json_integer(json_get(json_get(client->answer, "best"), "config"), "ID", -1);
}

bool has_warning(const struct client *client, const char *part)
{
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(client->answer, "warnings"))
        if (strstr(warning->valuestring, part))
            return true;
    return false;
}

int64_t tried(const struct client *client)
{
    return json_integer(client->answer, "tried", -1);
}

const char *outcome(const struct client *client, int id)
{
    enum outcome found;
    cJSON *config = cJSON_CreateObject();
    json_set_integer(config, "ID", id);
    cJSON *record = candidates_get(world.db, client->row, config);
    bool is_stored = outcome_from_name(json_string(record, "outcome", NULL), &found);
    cJSON_Delete(record);
    cJSON_Delete(config);
    return is_stored ? outcome_name(found) : "none";
}

int64_t stored(const struct client *client, enum outcome outcome)
{
    return candidates_count(world.db, client->row, outcome);
}

int count_actions(enum action_kind kind, int id)
{
    int count = 0;
    for (size_t i = 0; i < world.executor.log_count; i++)
        count += world.executor.log[i].kind == kind && (id < 0 || world.executor.log[i].id == id);
    return count;
}
