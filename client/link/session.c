#include "client/link/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/link/dial.h"
#include "client/print.h"
#include "client/process.h"
#include "common/base/clock.h"
#include "common/paths.h"

enum {
    UPLOAD_CHUNK_BYTES = 3 << 20,
    MAX_UPLOAD_ROUNDS = 4,
    MAX_FRUITLESS_LOSSES = 5
};

static void on_progress(void *context, const cJSON *notice)
{
    progress_update(context, notice);
}

void session_init(struct session *session, const struct options *options)
{
    *session = (struct session){0};
    connection_init(&session->connection, options);
    session->connection.on_progress = on_progress;
    session->connection.context = &session->progress;
}

void session_clear(struct session *session)
{
    connection_clear(&session->connection);
}

static enum reply upload_file(struct connection *connection, const struct snapshot_file *file,
                              struct err *err)
{
    struct buf bytes = {0};
    enum reply reply = snapshot_read(file, &bytes, err) ? REPLY_RESULT : REPLY_ERROR;
    bool last = false;
    for (size_t offset = 0; reply == REPLY_RESULT && !last; offset += UPLOAD_CHUNK_BYTES) {
        struct buf encoded = {0};
        last = bytes.len - offset <= UPLOAD_CHUNK_BYTES;
        base64_append(&encoded, buf_text(&bytes) + offset,
                      last ? bytes.len - offset : UPLOAD_CHUNK_BYTES);
        cJSON *params = cJSON_CreateObject(), *result;
        json_set_string(params, "sha256", file->digest.hex);
        json_set_integer(params, "offset", (int64_t)offset);
        json_set_string(params, "base64", buf_text(&encoded));
        json_set_flag(params, "last", last);
        reply = connection_ask(connection, "upload", params, &result, err);
        cJSON_Delete(result);
        cJSON_Delete(params);
        buf_clear(&encoded);
    }
    buf_clear(&bytes);
    if (reply == REPLY_ERROR)
        err_prefix(err, "sending %s", file->name);
    return reply;
}

static enum reply upload_missing(struct connection *connection, const struct snapshot *snapshot,
                                 struct err *err)
{
    cJSON *missing = json_copy(json_get(connection->error_data, "missing"));
    const cJSON *digest;
    enum reply reply = REPLY_RESULT;
    size_t at = 0; /* the daemon lists them in the snapshot's order, so each search is short */
    cJSON_ArrayForEach (digest, missing) {
        for (size_t i = 0; reply == REPLY_RESULT && i < snapshot->count; i++) {
            const struct snapshot_file *file = &snapshot->files[at++ % snapshot->count];
            if (cJSON_IsString(digest) && strcmp(digest->valuestring, file->digest.hex) == 0) {
                reply = upload_file(connection, file, err);
                break;
            }
        }
    }
    cJSON_Delete(missing);
    return reply;
}

static enum reply ask_with_files(struct session *session, const char *method, const cJSON *params,
                                 const struct loaded_job *loaded, cJSON **result, struct err *err)
{
    struct connection *connection = &session->connection;
    enum reply reply = connection_open(connection, err);
    session->was_connected |= reply == REPLY_RESULT || reply == REPLY_LOST;
    for (int round = 0; reply == REPLY_RESULT; round++) {
        reply = connection_ask(connection, method, params, result, err);
        if (reply != REPLY_ERROR || err->code != ERR_NEED_FILES || !loaded ||
            round == MAX_UPLOAD_ROUNDS)
            break;
        reply = upload_missing(connection, &loaded->snapshot, err);
    }
    if (reply == REPLY_ERROR && err->code == ERR_INPUT && loaded && connection->channel.fd >= 0)
        load_locate_error(loaded, err);
    return reply;
}

/* The system service runs nobody's host code but its own user's. */
static bool turn_to_own_daemon(struct connection *connection, const struct loaded_job *loaded,
                               const struct err *err)
{
    bool far = connection->route == ROUTE_VIA && !connection->options->value[OPTION_SOCKET];
    if (err->code != ERR_DENIED || !loaded || !job_runs_host_code(loaded->job) ||
        connection->own_only || !(far || connection->route == ROUTE_SYSTEM))
        return false;
    connection_close(connection);
    connection->own_only = true;
    if (!far)
        connection->route = ROUTE_OWN;
    return true;
}

/*
 * The losses of the connection during one request. Each starts a fresh wait for the daemon, unless
 * it keeps dying without the job making progress.
 */
struct outage {
    double first_loss_s, last_loss_s;
    int losses;
    int64_t tried;
};

static bool is_worth_waiting(struct session *session, struct outage *outage, enum reply reply)
{
    double now = clock_monotonic_s(), patience_s = session->connection.patience_s;
    if (session->connection.route == ROUTE_VIA || !session->was_connected)
        return false;
    if (reply == REPLY_ABSENT && outage->losses > 0)
        return now - outage->last_loss_s < patience_s;
    if (outage->losses == 0 || session->progress.tried > outage->tried) {
        *outage = (struct outage){.first_loss_s = now, .tried = session->progress.tried};
        progress_erase(&session->progress);
        if (!session->connection.options->value[OPTION_QUIET])
            print_note("the daemon went away; waiting up to %g s for it", patience_s);
    }
    outage->last_loss_s = now;
    return ++outage->losses <= MAX_FRUITLESS_LOSSES || now - outage->first_loss_s < patience_s;
}

static cJSON *call_patiently(struct session *session, const char *method, cJSON *params,
                             const struct loaded_job *loaded, struct err *err)
{
    struct outage outage = {0};
    cJSON *result = NULL;
    progress_init(&session->progress, session->connection.options);
    for (;;) {
        enum reply reply = ask_with_files(session, method, params, loaded, &result, err);
        if (reply == REPLY_ERROR && turn_to_own_daemon(&session->connection, loaded, err))
            continue;
        if (reply == REPLY_RESULT || reply == REPLY_ERROR ||
            !is_worth_waiting(session, &outage, reply))
            break;
        /* Forcing again would throw away what was measured before the restart. */
        if (session->progress.has_begun)
            cJSON_DeleteItemFromObjectCaseSensitive(params, "force");
        process_sleep(0.1);
    }
    progress_erase(&session->progress);
    /* Since method 2, a daemon gives every answer a `method` or else `predates_checks`. */
    if (json_get(result, "toolchain") && !json_get(result, "method") &&
        !json_get(result, "predates_checks") && !session->has_earlier_daemon) {
        session->has_earlier_daemon = true;
        print_note("warning: the daemon is of an earlier release, with weaker checks; restart it");
    }
    return result;
}

/*
 * The service can look up jobs that it would not run, so it answers with a miss where the result
 * is with the user's own daemon. None is started for a user who never had one.
 */
static bool may_be_with_own_daemon(const struct connection *connection,
                                   const struct loaded_job *loaded)
{
    if (connection->route != ROUTE_SYSTEM || (loaded && !job_runs_host_code(loaded->job)))
        return false;
    char *state = paths_user_state();
    bool exists = access(state, F_OK) == 0;
    free(state);
    return exists;
}

static void switch_route(struct session *session, enum route route)
{
    connection_close(&session->connection);
    session->connection.route = route;
}

/* The look-up that may answer what this allocation's daemon could not, or NULL. */
static const char *look_up_for(const char *method, const cJSON *params, const struct err *err)
{
    if (strcmp(method, "best") == 0 || strcmp(method, "results") == 0)
        return err->code == ERR_MISS ? method : NULL;
    bool wants_winner = strcmp(method, "tune") == 0 && !json_get(params, "force") &&
                        !json_get(params, "detach") && !json_get(params, "shard");
    return wants_winner && strncmp(err->msg, "no GPU:", 7) == 0 ? "best" : NULL;
}

/* Those daemons know the keys of GPUs that this allocation lacks, and results newer than a copy. */
static cJSON *look_up_outside(const struct connection *own, const char *method, cJSON *params,
                              const struct loaded_job *loaded)
{
    struct string_list paths = {0};
    cJSON *result = NULL;
    if (method && own->route == ROUTE_OWN && own->path)
        dial_list_outside(&paths, own->path, own->own_only);
    for (size_t i = 0; !result && i < paths.count; i++) {
        struct options options = *own->options;
        struct session session;
        struct err ignored;
        options.value[OPTION_SOCKET] = paths.items[i];
        session_init(&session, &options);
        ask_with_files(&session, method, params, loaded, &result, &ignored);
        session_clear(&session);
    }
    string_list_clear(&paths);
    return result;
}

cJSON *session_call(struct session *session, const char *method, cJSON *params,
                    const struct loaded_job *loaded, struct err *err)
{
    cJSON *result = call_patiently(session, method, params, loaded, err);
    if (!result)
        result =
            look_up_outside(&session->connection, look_up_for(method, params, err), params, loaded);
    if (result || err->code != ERR_MISS || !may_be_with_own_daemon(&session->connection, loaded))
        return result;
    switch_route(session, ROUTE_OWN);
    result = call_patiently(session, method, params, loaded, err);
    if (!result)
        switch_route(session, ROUTE_SYSTEM);
    return result;
}

static void move_items(cJSON *to, cJSON *from)
{
    while (cJSON_IsArray(from) && from->child)
        cJSON_AddItemToArray(to, cJSON_DetachItemViaPointer(from, from->child));
}

cJSON *session_call_all(struct session *session, const char *method, cJSON *params,
                        const struct loaded_job *loaded, const char *member, struct err *err)
{
    cJSON *first = session_call(session, method, params, loaded, err), *next;
    if (first && !cJSON_IsArray(json_get(first, member)))
        json_set(first, member, cJSON_CreateArray());
    /* Once the job is known, later pages are of that very job, whatever is stored meanwhile. */
    const char *id = json_string(first, "job", NULL);
    cJSON *later = id ? cJSON_CreateObject() : json_copy(params);
    json_set_string(later, "job", id);
    while ((next = cJSON_DetachItemFromObjectCaseSensitive(first, "next"))) {
        json_set(later, "after", next);
        if (cJSON_IsNull(next))
            break;
        cJSON *page = session_call(session, method, later, NULL, err);
        if (!page) {
            cJSON_Delete(first);
            first = NULL;
            break;
        }
        move_items(json_get(first, member), json_get(page, member));
        json_set(first, "next", cJSON_DetachItemFromObjectCaseSensitive(page, "next"));
        cJSON_Delete(page);
    }
    cJSON_Delete(later);
    return first;
}

cJSON *session_call_once(const struct options *options, const char *method, cJSON *params,
                         struct err *err)
{
    struct session session;
    session_init(&session, options);
    cJSON *result = session_call(&session, method, params, NULL, err);
    session_clear(&session);
    cJSON_Delete(params);
    return result;
}
