#include "worker/confine/landlock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/kernel.h"
#include "common/base/mem.h"

/* The kernel may be newer than its headers were at build time. */
enum {
    RIGHTS_OF_VERSION_1 = (1 << 13) - 1,
    RIGHT_REFER = 1 << 13,
    RIGHT_TRUNCATE = 1 << 14,
    READ_RIGHTS =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    FILE_RIGHTS = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                  LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE
};

bool landlock_init(struct landlock *rules, const char *hidden, struct err *err)
{
    int version = kernel_landlock_version();
    struct landlock_ruleset_attr attributes = {
        .handled_access_fs = RIGHTS_OF_VERSION_1 | (version >= 2 ? RIGHT_REFER : 0) |
                             (version >= 3 ? RIGHT_TRUNCATE : 0)};
    *rules = (struct landlock){.rights = attributes.handled_access_fs};
    rules->fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (rules->fd < 0)
        return err_errno(err, ERR_MACHINE, "cannot make a Landlock rule set");
    rules->hidden = hidden ? realpath(hidden, NULL) : NULL;
    return true;
}

/* A rule lost to a shortage would later look like a fault of the job's. */
static void note_failure(struct landlock *rules)
{
    if (!rules->error && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        rules->error = errno;
}

/* A link gets no rule: what counts is where it leads. */
static void add_rule(struct landlock *rules, int folder, const char *name, uint64_t rights)
{
    int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        note_failure(rules);
        return;
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && !S_ISLNK(status.st_mode)) {
        struct landlock_path_beneath_attr rule = {
            .allowed_access = S_ISDIR(status.st_mode) ? rights : rights & FILE_RIGHTS,
            .parent_fd = fd};
        if (syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
            note_failure(rules);
    }
    close(fd);
}

static bool is_within(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

static void allow_entries_but(struct landlock *rules, const char *folder, const char *left_out,
                              uint64_t rights)
{
    DIR *entries = opendir(folder);
    if (!entries) {
        note_failure(rules);
        return;
    }
    for (struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, left_out) != 0)
            add_rule(rules, dirfd(entries), name, rights);
    }
    closedir(entries);
}

/* Walks from `top` down to the hidden folder, and allows all that branches off on the way. */
static void allow_around_hidden(struct landlock *rules, const char *top, uint64_t rights)
{
    /* Python lists a folder to import from it. */
    add_rule(rules, AT_FDCWD, top, LANDLOCK_ACCESS_FS_READ_DIR);
    const char *rest = rules->hidden + strlen(top);
    while (*(rest += strspn(rest, "/"))) {
        char *folder = xstrndup(rules->hidden, rest - rules->hidden);
        char *next = xstrndup(rest, strcspn(rest, "/"));
        allow_entries_but(rules, folder, next, rights);
        rest += strlen(next);
        free(next);
        free(folder);
    }
}

static void allow(struct landlock *rules, const char *path, enum reach reach, const char *hidden)
{
    char *real = path ? realpath(path, NULL) : NULL;
    if (!real)
        return;
    uint64_t rights = reach == REACH_WRITE ? rules->rights : READ_RIGHTS;
    if (!hidden || !is_within(real, hidden)) {
        if (rules->hidden && is_within(rules->hidden, real))
            allow_around_hidden(rules, real, rights);
        else
            add_rule(rules, AT_FDCWD, real, rights);
    }
    free(real);
}

void landlock_allow(struct landlock *rules, const char *path, enum reach reach)
{
    allow(rules, path, reach, rules->hidden);
}

void landlock_reveal(struct landlock *rules, const char *path, enum reach reach)
{
    allow(rules, path, reach, NULL);
}

bool landlock_enforce(struct landlock *rules, struct err *err)
{
    if (!rules->error && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                          syscall(SYS_landlock_restrict_self, rules->fd, 0) != 0))
        rules->error = errno;
    close(rules->fd);
    free(rules->hidden);
    if (!rules->error)
        return true;
    return err_set(err, ERR_MACHINE,
                   "cannot confine the worker: %s (ISOTUNE_LANDLOCK=0 switches confinement off)",
                   strerror(rules->error));
}
