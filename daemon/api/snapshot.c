#include "daemon/api/snapshot.h"

#include "common/job/key.h"

enum {
    MAX_FILES = 20000
};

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
    ok = ok && (!keep || blobs_put(call->server->scheduler->state->blobs, call->uid,
                                   buf_text(&bytes), bytes.len, err));
    cJSON_AddStringToObject(digests, file->string, digest_of(buf_text(&bytes), bytes.len).hex);
    buf_clear(&bytes);
    return ok;
}

cJSON *snapshot_read(const struct call *call, bool keep, struct err *err)
{
    const cJSON *files = json_get(call->params, "files");
    cJSON *digests = cJSON_CreateObject();
    bool ok = cJSON_GetArraySize(files) <= MAX_FILES ||
              err_set(err, ERR_INPUT, "more than the limit of %d", MAX_FILES);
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
        if (!blobs_has(call->server->scheduler->state->blobs, call->uid, file->valuestring))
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
