#include "daemon/exec/outside.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"
#include "daemon/store/dependencies.h"

enum {
    /* Hashing holds up the event loop, so a larger file counts by its size and time. */
    MAX_HASHED_BYTES = 16 << 20,
    MAX_SHOWN = 5,
    MAX_LINE_BYTES = 2048
};
/* File times are coarse: a file younger than this could change again and keep its stamp. */
static const double SETTLED_S = 2;
static const char UNKNOWN[] = "unknown";

struct sighting {
    struct digest digest;
    double changed_s;
    char *path; /* where a search found it, or NULL */
};

static bool is_in_state(const struct executor *executor, const char *path)
{
    size_t len = strlen(executor->state->folder);
    return !strncmp(path, executor->state->folder, len) && path[len] == '/';
}

/* Cuts `path`, which has no links. Groups are not looked up, so they give no right. */
static bool is_open_to(uid_t user, char *path)
{
    mode_t needed = S_IROTH;
    for (char *slash = strchr(path, '\0'); slash && slash > path; slash = strrchr(path, '/')) {
        struct stat about;
        *slash = '\0';
        if (stat(path, &about) != 0)
            return false;
        mode_t granted =
            about.st_uid == user ? about.st_mode >> 6 : about.st_mode & (about.st_mode >> 3);
        if (!(granted & needed))
            return false;
        needed = S_IXOTH;
    }
    return true;
}

/* Those who may run host code can read, with that, whatever the daemon can but for its state. */
static bool may_read(const struct executor *executor, uid_t user, const char *link)
{
    char *path = realpath(link, NULL);
    bool may = path && !is_in_state(executor, path) &&
               (settings_allow_host_code(executor->settings, user) || is_open_to(user, path));
    free(path);
    return may;
}

static struct digest digest_of_content(const char *path, const struct stat *about)
{
    struct buf content = {0};
    struct err err;
    bool is_read = true;
    if (about->st_size > MAX_HASHED_BYTES)
        buf_printf(&content, "%lld %lld.%ld", (long long)about->st_size,
                   (long long)about->st_mtim.tv_sec, about->st_mtim.tv_nsec);
    else if (about->st_size) /* the kernel's own files have no size, and a read of one may block */
        is_read = file_read(path, MAX_HASHED_BYTES, &content, &err);
    struct digest digest =
        is_read ? digest_of(buf_text(&content), content.len) : (struct digest){0};
    buf_clear(&content);
    return digest;
}

/* Through one descriptor, so that no link can be turned between the check and the read. */
static struct digest read_digest(const struct executor *executor, uid_t user, const char *path,
                                 struct stat *about)
{
    struct digest digest = {0};
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return digest;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, about) == 0 && S_ISREG(about->st_mode) && may_read(executor, user, link))
        digest = digest_of_content(link, about);
    close(fd);
    return digest;
}

static struct sighting look_at_file(const struct executor *executor, uid_t user, const char *path)
{
    struct cache *cache = executor->state->cache;
    struct sighting seen = {0};
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return seen;
    bool is_known = cache_get_digest(cache, user, path, &about, &seen.digest);
    if (!is_known)
        seen.digest = read_digest(executor, user, path, &about);
    if (!*seen.digest.hex)
        return seen;
    seen.changed_s = (double)about.st_ctim.tv_sec + (double)about.st_ctim.tv_nsec / 1e9;
    if (!is_known && clock_unix_s() - seen.changed_s > SETTLED_S)
        cache_put_digest(cache, user, path, &about, &seen.digest);
    return seen;
}

static const char *value_of(const struct order *order, const char *variable)
{
    if (json_get(order->probed, variable))
        return json_string(order->probed, variable, NULL);
    bool is_inherited = !strcmp(variable, "CC") || !strcmp(variable, "PATH");
    return json_string(order->environment, variable, is_inherited ? getenv(variable) : NULL);
}

static struct sighting search(const struct executor *executor, uid_t user, const char *folders,
                              const char *rest)
{
    struct sighting seen = {0};
    for (const char *at = folders; *at && !seen.path; at += strspn(at, ":")) {
        size_t len = strcspn(at, ":");
        char *path = xasprintf("%.*s%s", (int)len, at, rest);
        if (*at == '/')
            seen = look_at_file(executor, user, path);
        if (*seen.digest.hex)
            seen.path = path;
        else
            free(path);
        at += len;
    }
    return seen;
}

static struct sighting look(const struct executor *executor, const struct order *order,
                            const char *name)
{
    if (*name != '$')
        return *name == '/' ? look_at_file(executor, order->owner, name) : (struct sighting){0};
    const char *rest = strchrnul(name, '/');
    char *variable = xstrndup(name + 1, (size_t)(rest - name - 1));
    const char *value = value_of(order, variable);
    free(variable);
    if (!value || !*value)
        return (struct sighting){0};
    return *rest ? search(executor, order->owner, value, rest)
                 : (struct sighting){.digest = digest_of(value, strlen(value))};
}

void outside_note(const struct executor *executor, const struct order *order, const char *name,
                  double since_s, cJSON *list)
{
    size_t len = strlen(name);
    if (is_in_state(executor, name) || len > MAX_DEPENDENCY_NAME_BYTES || !text_is_utf8(name, len))
        return;
    struct sighting seen = look(executor, order, name);
    /* A time in the future is from a file server's clock, and says nothing. */
    bool has_changed = seen.changed_s > since_s && seen.changed_s <= clock_unix_s();
    dependencies_append(list, name, has_changed ? UNKNOWN : seen.digest.hex);
    free(seen.path);
}

void outside_note_compiler(const struct executor *executor, const struct order *order, cJSON *list)
{
    static const char *const VARIABLES[] = {"$CC", "$CXX"};
    struct string_list words = {0};
    for (size_t i = 0; job_runs_host_code(order->job) && i < COUNT_OF(VARIABLES); i++) {
        outside_note(executor, order, VARIABLES[i], INFINITY, list);
        string_list_split(&words, value_of(order, VARIABLES[i] + 1), " \t");
    }
    if (order->job->checker.function && order->job->language->has_binary && !value_of(order, "CC"))
        string_list_add(&words, "cc");
    const cJSON *program;
    cJSON_ArrayForEach (program, json_get(order->probed, "programs"))
        if (cJSON_IsString(program))
            string_list_add(&words, program->valuestring);
    for (size_t i = 0; i < words.count; i++) {
        char *name = xasprintf("%s%s", *words.items[i] == '/' ? "" : "$PATH/", words.items[i]);
        if (*words.items[i] != '-')
            outside_note(executor, order, name, INFINITY, list);
        free(name);
    }
    string_list_clear(&words);
}

static void describe(struct buf *line, const char *name, const char *was,
                     const struct sighting *seen)
{
    if (*name == '$')
        name = strchr(name, '/') ? strchr(name, '/') + 1 : name + 1;
    buf_printf(line, "%s%.400s %s", line->len ? "; " : "", seen->path ? seen->path : name,
               !*seen->digest.hex      ? "is gone"
               : !*was                 ? "is new"
               : !strcmp(was, UNKNOWN) ? "changed while it was in use"
                                       : "changed");
}

char *outside_changes(const struct executor *executor, const struct order *order, const cJSON *list)
{
    struct buf line = {0};
    const char *last = "";
    int count = 0;
    cache_begin(executor->state->cache);
    for (const cJSON *pair = list ? list->child : NULL; pair && count <= MAX_SHOWN;
         pair = pair->next) {
        const cJSON *name = pair->child, *was = name->next, *imported = was->next;
        struct sighting seen = look(executor, order, name->valuestring);
        bool is_lacking = imported && !*seen.digest.hex;
        if (!is_lacking && strcmp(seen.digest.hex, was->valuestring) != 0 &&
            strcmp(name->valuestring, last) != 0) {
            last = name->valuestring;
            if (count++ < MAX_SHOWN)
                describe(&line, name->valuestring, was->valuestring, &seen);
            else
                buf_puts(&line, "; and more");
        }
        free(seen.path);
    }
    cache_end(executor->state->cache);
    char *changes = count ? text_clean(line.data, line.len, MAX_LINE_BYTES) : NULL;
    buf_clear(&line);
    return changes;
}
