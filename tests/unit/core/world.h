/* A tuner over the scripted executor and a store in memory, and the clients that use it. */
#ifndef ISOTUNE_TEST_WORLD_H
#define ISOTUNE_TEST_WORLD_H

#include <criterion/criterion.h>

#include "daemon/tune/tuner.h"
#include "tests/unit/core/scripted.h"

extern struct world {
    struct settings settings; /* 2 cores and 2 contexts ahead */
    struct executor executor;
    struct db *db;
    struct tuner tuner;
} world;

/* A job with one parameter, ID. It is searched in order, and its fastest config is ID 0. */
struct request {
    const char *name;    /* "k" if NULL */
    const char *changes; /* to the job, as for sample_job; may be NULL */
    const uint32_t *verify;
    int configs; /* the IDs run from 0 */
    uid_t owner;
    int gpus; /* 1 if 0 */
    bool exclusive, reuse, force, detach;
};

struct client {
    struct waiter waiter;
    struct tuning *tuning; /* NULL once it has ended */
    int64_t row;
    struct err error;
    cJSON *answer; /* as the socket gives it, or NULL */
};

void world_open(void);
/* Runs until all is quiet, and asserts that nothing is left. */
void world_close(void);
#define WORLD_SUITE(name) TestSuite(name, .init = world_open, .fini = world_close, .timeout = 120)

/* The world frees the client. */
struct client *submit(struct request request);
void run_until_answered(const struct client *client);
void run_until_phase(const struct client *client, enum phase phase);
void run_for(double seconds);
/* Submits, and runs until it is answered. */
struct client *tune(struct request request);
/* Whether a daemon would answer the request from the store, with the client's stored job. */
bool is_answered_by_store(const struct client *client, struct request request);

/* As an operator does. A `gpu` of -1 stands for the daemon. False for a GPU that has had no job. */
bool set_paused(int gpu, bool is_paused);

/* The winner's ID, or -1. */
int winner(const struct client *client);
bool has_warning(const struct client *client, const char *part);
int64_t tried(const struct client *client);
/* What is stored for that ID: an outcome's name, or "none". */
const char *outcome(const struct client *client, int id);
int64_t stored(const struct client *client, enum outcome outcome);
/* How often the executor was asked for that; an `id` of -1 counts all. */
int count_actions(enum action_kind kind, int id);

#endif
