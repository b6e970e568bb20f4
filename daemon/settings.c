#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/base/text.h"

enum kind {
    TEXT,
    COUNT,
    SIZE,
    SIZE_ABOVE_0 /* where 0 could be taken for no limit, and would fail every config */
};

#define KEY(name, kind, most)                                                                      \
    {                                                                                              \
#name, kind, offsetof(struct settings, name), most                                         \
    }
static const struct key {
    const char *name;
    enum kind kind;
    size_t offset;
    int64_t most;
} KEYS[] = {
    KEY(devices, TEXT, 0),
    KEY(host_code_users, TEXT, 0),
    KEY(compile_jobs, COUNT, 4096),
    KEY(contexts_ahead, COUNT, 64),
    KEY(active_jobs, COUNT, 4096),
    KEY(max_jobs, COUNT, 100000),
    KEY(max_connections, COUNT, 100000),
    KEY(max_run_seconds, COUNT, 1000000),
    KEY(lock_wait_seconds, COUNT, 1000000),
    KEY(worker_wait_seconds, COUNT, 1000000),
    KEY(store_size, SIZE, INT64_C(1) << 50),
    KEY(cache_size, SIZE, INT64_C(1) << 50),
    KEY(upload_size, SIZE, INT64_C(1) << 50),
    KEY(worker_memory, SIZE_ABOVE_0, INT64_C(1) << 50),
    KEY(worker_scratch, SIZE_ABOVE_0, INT64_C(1) << 50),
};

void settings_init(struct settings *settings)
{
    static const int64_t LEAST_WORKER_MEMORY = INT64_C(16) << 30;
    int64_t half_of_memory = sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE);
    cpu_set_t cores;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *settings = (struct settings){
        .devices = visible ? xstrdup(visible) : NULL,
        .compile_jobs = sched_getaffinity(0, sizeof cores, &cores) == 0
                            ? CPU_COUNT(&cores)
                            : sysconf(_SC_NPROCESSORS_ONLN),
        .contexts_ahead = 4,
        .active_jobs = 8,
        .max_jobs = 1000,
        .max_connections = 1000,
        .max_run_seconds = 3600,
        .lock_wait_seconds = 900,
        .worker_wait_seconds = 120,
        .store_size = INT64_C(4) << 30,
        .cache_size = INT64_C(1) << 30,
        .upload_size = INT64_C(32) << 30,
        .worker_memory =
            half_of_memory > LEAST_WORKER_MEMORY ? half_of_memory : LEAST_WORKER_MEMORY,
        .worker_scratch = INT64_C(8) << 30,
    };
}

void settings_clear(struct settings *settings)
{
    free(settings->devices);
    free(settings->host_code_users);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    size_t len = strlen(text);
    while (len && isspace((unsigned char)text[len - 1]))
        text[--len] = '\0';
    return text;
}

static bool read_number(const struct key *key, const char *text, int64_t *out, struct err *err)
{
    static const char UNITS[] = "KMGT";
    char *rest = NULL;
    errno = 0;
    int64_t number = strtoll(text, &rest, 10), least = key->kind != SIZE;
    bool is_number = rest != text && !errno;
    rest += strspn(rest, " ");
    const char *unit =
        key->kind != COUNT && *rest ? strchr(UNITS, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - UNITS + 1) : 0;
    if (unit && (!strcmp(++rest, "B") || !strcmp(rest, "iB")))
        rest += strlen(rest);
    if (is_number && !*rest && number >= least && number <= key->most >> shift) {
        *out = number << shift;
        return true;
    }
    if (key->kind != COUNT)
        return err_set(err, ERR_INPUT, "%s must be a size such as 500M or 4G, not \"%s\"",
                       key->name, text);
    return err_set(err, ERR_INPUT, "%s must be a whole number from 1 to %lld, not \"%s\"",
                   key->name, (long long)key->most, text);
}

static bool read_line(struct settings *settings, char *line, struct err *err)
{
    line[strcspn(line, "#")] = '\0';
    if (!*trim(line))
        return true;
    const char *name = trim(strsep(&line, "=")), *names[COUNT_OF(KEYS)];
    if (!line)
        return err_set(err, ERR_INPUT, "expected KEY = VALUE, not \"%s\"", name);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        names[i] = KEYS[i].name;
        if (strcmp(name, names[i]) != 0)
            continue;
        void *field = (char *)settings + KEYS[i].offset;
        if (KEYS[i].kind != TEXT)
            return read_number(&KEYS[i], trim(line), field, err);
        free(*(char **)field);
        *(char **)field = xstrdup(trim(line));
        return true;
    }
    const char *nearest = text_nearest(name, names, COUNT_OF(KEYS));
    if (nearest)
        return err_set(err, ERR_INPUT, "unknown key \"%s\"; did you mean \"%s\"?", name, nearest);
    return err_set(err, ERR_INPUT, "unknown key \"%s\"", name);
}

bool settings_parse(struct settings *settings, const char *text, size_t len, struct err *err)
{
    struct buf copy = {0};
    bool ok = text_decode_file(text, len, &copy, err);
    size_t plain = strlen(buf_text(&copy));
    if (ok && plain < copy.len) {
        err_set(err, ERR_INPUT, "this is not text: it holds a NUL byte");
        ok = text_blame(copy.data, plain, err);
    }
    char *rest = copy.data;
    for (int number = 1; ok && rest; number++)
        ok = read_line(settings, strsep(&rest, "\n"), err) || err_prefix(err, "line %d", number);
    buf_clear(&copy);
    return ok;
}

bool settings_read(struct settings *settings, const char *path, struct err *err)
{
    struct buf text = {0};
    bool ok =
        file_read(path, 1 << 20, &text, err) &&
        (settings_parse(settings, buf_text(&text), text.len, err) || err_prefix(err, "%s", path));
    buf_clear(&text);
    return ok;
}

char *settings_path(const char *named)
{
    const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (named)
        return xstrdup(named);
    return xdg && *xdg ? xasprintf("%s/isotune/isotuned.conf", xdg)
                       : xasprintf("%s/.config/isotune/isotuned.conf", home ? home : "");
}

bool settings_load(struct settings *settings, const char *named, struct err *err)
{
    char *path = settings_path(named);
    settings_init(settings);
    bool ok = (!named && access(path, F_OK) != 0) || settings_read(settings, path, err);
    free(path);
    return ok;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

void settings_compare(const struct settings *a, const struct settings *b, struct string_list *keys)
{
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const void *x = (const char *)a + KEYS[i].offset, *y = (const char *)b + KEYS[i].offset;
        if (KEYS[i].kind == TEXT ? !is_same_text(*(char *const *)x, *(char *const *)y)
                                 : *(const int64_t *)x != *(const int64_t *)y)
            string_list_add(keys, KEYS[i].name);
    }
}

static bool names_user(const char *word, uid_t user)
{
    char *rest = NULL;
    unsigned long number = strtoul(word, &rest, 10);
    if (rest != word && !*rest)
        return number == user;
    const struct passwd *entry = getpwnam(word);
    return !strcmp(word, "*") || (entry && entry->pw_uid == user);
}

bool settings_allow_host_code(const struct settings *settings, uid_t user)
{
    if (user == geteuid())
        return true;
    char *list = xstrdup(settings->host_code_users ? settings->host_code_users : ""), *rest = NULL;
    bool allowed = false;
    for (char *word = strtok_r(list, ", \t", &rest); word; word = strtok_r(NULL, ", \t", &rest))
        allowed = allowed || names_user(word, user);
    free(list);
    return allowed;
}
