#include "daemon/api/snapshot.h"

#include <string.h>

#include "common/job/key.h"
#include "daemon/store/gc.h"

enum {
    MAX_FILES = 20000,
    MAX_NAME_PARTS = 200000 /* of all names together: each may be a folder to make */
};

bool snapshot_append(const struct call *call, struct upload *upload, const struct buf *bytes,
                     struct err *err)
{
    struct state *state = call->server->state;
    int64_t most = call->server->settings->upload_size;
    int64_t excess =
        blobs_bytes_of(state->blobs, call->uid) + upload_cost(upload, bytes->len) - most;
    /* Freeing a tenth more makes the search for old files rare. */
    int64_t spare = most / 10, wanted = excess + spare;
    /* What came on this connection may be for the same job. */
    if (excess > 0 && call->connection)
        gc_remove_files(state, &call->uid, call->connection->opened, &wanted);
    if (wanted > spare)
        return err_set(err, ERR_MACHINE,
                       "your files would take more than this daemon's limit for one user, "
                       "upload_size (%lld bytes)",
                       (long long)most);
    return upload_append(upload, buf_text(bytes), bytes->len, err);
}

static bool keep_file(const struct call *call, const struct buf *bytes, const char *sha256,
                      struct err *err)
{
    struct upload upload = {.blobs = call->server->state->blobs, .owner = call->uid};
    bool kept = blobs_has(upload.blobs, call->uid, sha256) ||
                (snapshot_append(call, &upload, bytes, err) && upload_finish(&upload, sha256, err));
    upload_clear(&upload);
    return kept;
}

static bool read_file(const struct call *call, const cJSON *file, bool keep, cJSON *digests,
                      struct err *err)
{
    const char *sha256 = json_string(file, "sha256", NULL),
               *base64 = json_string(file, "base64", NULL);
    if (!key_check_file_name(file->string, err))
        return false;
    if (sha256 && digest_is_valid(sha256)) {
        cJSON_AddStringToObject(digests, file->string, sha256);
        return true;
    }
    struct buf bytes = {0};
    bool ok = cJSON_IsString(file) || (base64 && base64_read(base64, &bytes)) ||
              err_set(err, ERR_INPUT, "%.200s must be text, {\"base64\": ...} or {\"sha256\": ...}",
                      file->string);
    if (cJSON_IsString(file))
        buf_puts(&bytes, file->valuestring);
    struct digest digest = digest_of(buf_text(&bytes), bytes.len);
    ok = ok && (!keep || keep_file(call, &bytes, digest.hex, err));
    cJSON_AddStringToObject(digests, file->string, digest.hex);
    buf_clear(&bytes);
    return ok;
}

static bool check_size(const cJSON *files, struct err *err)
{
    size_t parts = 0;
    const cJSON *file;
    if (cJSON_GetArraySize(files) > MAX_FILES)
        return err_set(err, ERR_INPUT, "more than the limit of %d", MAX_FILES);
    cJSON_ArrayForEach (file, files)
        for (const char *part = file->string; part; part = *part ? strchr(part + 1, '/') : NULL)
            parts++;
    return parts <= MAX_NAME_PARTS ||
           err_set(err, ERR_INPUT, "the names have more than the limit of %d parts in all",
                   MAX_NAME_PARTS);
}

cJSON *snapshot_read(const struct call *call, bool keep, struct err *err)
{
    const cJSON *files = json_get(call->params, "files");
    cJSON *digests = cJSON_CreateObject();
    bool ok = check_size(files, err);
    for (const cJSON *file = files ? files->child : NULL; ok && file; file = file->next)
        ok = read_file(call, file, keep, digests, err);
    if (ok)
        return digests;
    err_prefix(err, "files");
    cJSON_Delete(digests);
    return NULL;
}

bool snapshot_require(struct call *call)
{
    cJSON *data = cJSON_CreateObject(), *missing = json_set(data, "missing", cJSON_CreateArray());
    const cJSON *file;
    cJSON_ArrayForEach (file, call->order.files)
        if (!blobs_has(call->server->state->blobs, call->uid, file->valuestring))
            cJSON_AddItemToArray(missing, cJSON_CreateString(file->valuestring));
    if (!missing->child) {
        cJSON_Delete(data);
        return true;
    }
    struct err err;
    err_set(&err, ERR_NEED_FILES, "the daemon lacks %d of the files; upload them and ask again",
            cJSON_GetArraySize(missing));
    call_fail(call, &err, data);
    return false;
}
