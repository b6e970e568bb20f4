#include "worker/compile/compile.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "worker/compile/diagnostics.h"
#include "worker/toolchain.h"

enum {
    MAX_SOURCE_BYTES = 256 << 20,
    /* With one more name, and every byte escaped, a message still fits its line. */
    READ_MESSAGE_BYTES = 6000
};

bool compile_read_source(const struct plan *plan, struct buf *out, struct err *err)
{
    if (!file_read(plan->source, MAX_SOURCE_BYTES, out, err)) {
        buf_clear(out);
        return err_prefix(err, "source");
    }
    buf_drop(out, text_bom_length(out->data, out->len));
    return true;
}

bool product_fail(struct product *product, const char *log, const char *fallback)
{
    product->detail = diagnostics_detail(log, fallback);
    product->log = xstrdup(diagnostics_excerpt(log, SESSION_LOG_BYTES));
    return true;
}

void product_add_kernel(struct product *product, cJSON *kernel)
{
    if (!product->kernels)
        product->kernels = cJSON_CreateArray();
    cJSON_AddItemToArray(product->kernels, kernel);
}

void product_add_symbol(struct product *product, const char *name, const char *lowered)
{
    if (!product->symbols)
        product->symbols = cJSON_CreateObject();
    json_set_string(product->symbols, name, lowered);
}

static void product_clear(struct product *product)
{
    free(product->detail);
    free(product->log);
    buf_clear(&product->code);
    cJSON_Delete(product->kernels);
    cJSON_Delete(product->symbols);
    string_list_clear(&product->reads);
    if (product->next)
        product_clear(product->next);
    free(product->next);
}

/* A macro in a name can pick another kernel or variable of the very same code. */
static struct digest digest_of_product(const struct product *product, const struct buf *code)
{
    struct hasher hasher;
    hasher_init(&hasher);
    const cJSON *item;
    cJSON_ArrayForEach (item, product->kernels) {
        int64_t shared_bytes = json_integer(item, "dynamic_shared_bytes", 0);
        hasher_field(&hasher, json_string(item, "name", ""));
        hasher_add(&hasher, &shared_bytes, shared_bytes ? sizeof shared_bytes : 0);
    }
    cJSON_ArrayForEach (item, product->symbols)
        hasher_field(&hasher, item->valuestring);
    hasher_add(&hasher, code->data, code->len);
    return hasher_finish(&hasher);
}

static cJSON *describe(const struct product *product, const struct buf *code)
{
    cJSON *members = cJSON_CreateObject();
    json_set_string(members, "digest", digest_of_product(product, code).hex);
    json_set(members, "kernels",
             product->kernels ? json_copy(product->kernels) : cJSON_CreateArray());
    json_set(members, "symbols",
             product->symbols ? json_copy(product->symbols) : cJSON_CreateObject());
    return members;
}

/* A relative path lies in the snapshot, unless it climbs out. */
static void send_reads(struct session *session, const struct string_list *reads)
{
    for (size_t i = 0; i < reads->count;) {
        cJSON *message = cJSON_CreateObject();
        cJSON *names = json_set(message, "names", cJSON_CreateArray());
        for (size_t bytes = 0; i < reads->count && bytes < READ_MESSAGE_BYTES; i++) {
            const char *path = reads->items[i];
            char *real = *path != '/' && strstr(path, "../") ? realpath(path, NULL) : NULL;
            path = real ? real : path;
            size_t len = strlen(path);
            if ((*path == '/' || *path == '$') && len < PATH_MAX && text_is_utf8(path, len)) {
                cJSON_AddItemToArray(names, cJSON_CreateString(path));
                bytes += len;
            }
            free(real);
        }
        session_send(session, "read", message, NULL, 0);
    }
}

static bool send_product(struct session *session, const struct product *product, struct err *err)
{
    if (json_flag(session->setup, "report_reads"))
        send_reads(session, &product->reads);
    if (product->detail) {
        session_send_failure(session, OUTCOME_COMPILE_ERROR, product->detail, product->log);
        return true;
    }
    const struct buf *code = &product->code;
    int fd = code->len              ? file_in_memory("binary", code->data, code->len, err)
             : *product->header.hex ? product->header_fd
                                    : -1;
    if (code->len && fd < 0)
        return false;
    cJSON *members = code->len ? describe(product, code) : cJSON_CreateObject();
    cJSON *more = product->next ? json_set(members, "more", cJSON_CreateArray()) : NULL;
    for (const struct product *member = product->next; member; member = member->next)
        cJSON_AddItemToArray(more, describe(member, code));
    if (*product->header.hex)
        json_set_string(members, "header", product->header.hex);
    if (product->peak_bytes)
        json_set_integer(members, "peak_bytes", product->peak_bytes);
    session_send_result(session, members, &fd, fd >= 0);
    if (fd >= 0)
        close(fd);
    return true;
}

static bool plan_more(struct compilation *compilation, struct err *err)
{
    const cJSON *list = json_get(compilation->request, "more"), *item;
    compilation->more = xcalloc(cJSON_GetArraySize(list) + 1, sizeof(struct plan *));
    cJSON_ArrayForEach (item, list) {
        uint32_t *config = config_from_json(compilation->job, item, err);
        struct plan *plan = config ? plan_new(compilation->job, config, err) : NULL;
        free(config);
        if (!plan)
            return false;
        compilation->more[compilation->more_count++] = plan;
    }
    return true;
}

static bool compile(struct session *session, const cJSON *request, int header_fd,
                    struct product *product, struct err *err)
{
    const struct language *language = session->language;
    struct compilation compilation = {.job = session->job,
                                      .request = request,
                                      .folder = json_string(request, "folder", NULL),
                                      .header_fd = header_fd};
    if (language->has_device_code && strcmp(json_string(request, "unit", ""), "support") == 0)
        return session->toolchain->compile(&compilation, product, err);
    bool is_checker = strcmp(json_string(request, "unit", ""), "checker") == 0;
    if (!session->files || ((language->builds_in_folder || is_checker) && !compilation.folder))
        return err_set(err, ERR_MACHINE, "a compile needs 'files' and a 'folder'");
    /* From there a compiler names files as the user does, in its messages and in __FILE__. */
    if (chdir(session->files) != 0)
        return err_errno(err, ERR_MACHINE, "cannot enter %s", session->files);
    if (language->has_binary && !(compilation.plan = session_plan(session, request, err)))
        return false;
    bool done =
        plan_more(&compilation, err) &&
        (is_checker ? compile_checker : session->toolchain->compile)(&compilation, product, err);
    plan_free(compilation.plan);
    while (compilation.more_count)
        plan_free(compilation.more[--compilation.more_count]);
    free(compilation.more);
    return done;
}

int role_compile(struct session *session)
{
    struct fd_list fds = {0};
    cJSON *request = session_receive(session, &fds);
    if (!request)
        return 0;
    struct product product = {0};
    struct err err;
    bool done = compile(session, request, fds.count ? fds.fds[0] : -1, &product, &err) &&
                send_product(session, &product, &err);
    product_clear(&product);
    cJSON_Delete(request);
    fd_list_clear(&fds);
    return done ? 0 : session_send_error(session, &err);
}
