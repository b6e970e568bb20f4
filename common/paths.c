#include "common/paths.h"

#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/buf.h"
#include "common/base/mem.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Resolves as much as exists, so that the answer is the same before and after the rest is made. */
static char *resolve(const char *path)
{
    char *resolved = realpath(*path ? path : "/", NULL);
    if (resolved)
        return resolved;
    if (!*path || strcmp(path, ".") == 0)
        return xstrdup(path);
    const char *slash = strrchr(path, '/');
    const char *leaf = slash ? slash + 1 : path;
    char *head = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    char *parent = resolve(head);
    free(head);
    if (!*leaf || strcmp(leaf, ".") == 0)
        return parent;
    resolved = xasprintf("%s/%s", strcmp(parent, "/") == 0 ? "" : parent, leaf);
    free(parent);
    return resolved;
}

char *paths_user_state(void)
{
    const char *named = variable("ISOTUNE_STATE");
    if (named)
        return resolve(named);
    const char *xdg = variable("XDG_STATE_HOME");
    if (xdg && xdg[0] == '/')
        return xasprintf("%s/isotune", xdg);
    const char *home = variable("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : "";
    }
    return xasprintf("%s/.local/state/isotune", home);
}

bool paths_is_allocated(void)
{
    return variable("SLURM_JOB_ID") || variable("APPTAINER_CONTAINER") ||
           variable("SINGULARITY_CONTAINER");
}

/* client/python/isotune/_sockets.py has this too. */
struct digest paths_allocation(void)
{
    /* Slurm can give each step, and each task of a step, GPUs and a cgroup of its own. */
    static const char *const NAMES[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID",
                                        "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"};
    struct buf text = {0};
    struct utsname machine = {0};
    struct stat processes = {0};
    uname(&machine);
    stat(PATHS_PID_NAMESPACE, &processes);
    buf_printf(&text, "%s\n%ju", machine.nodename, (uintmax_t)processes.st_ino);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        buf_printf(&text, "\n%s", variable(NAMES[i]) ? variable(NAMES[i]) : "");
    struct digest digest = digest_of(text.data, text.len);
    buf_clear(&text);
    return digest;
}

/* Takes `folder`. systemd makes it open to all, inside a runtime folder that is itself private. */
static char *socket_in(char *folder, const char *name, mode_t forbidden)
{
    struct sockaddr_un address;
    struct stat status;
    char *path = NULL;
    if (strlen(folder) + 1 + strlen(name) < sizeof address.sun_path) {
        (void)mkdir(folder, 0700);
        if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            !(status.st_mode & forbidden))
            path = xasprintf("%s/%s", folder, name);
    }
    free(folder);
    return path;
}

char *paths_user_runtime(const char *name)
{
    const char *runtime = variable("XDG_RUNTIME_DIR");
    char *path = NULL;
    struct stat status;
    /* After su or sudo the variable still names the first user's folder. */
    if (runtime && runtime[0] == '/' && stat(runtime, &status) == 0 && status.st_uid == geteuid())
        path = socket_in(xasprintf("%s/isotune", runtime), name, 0022);
    if (!path)
        path = socket_in(xasprintf("/tmp/isotune-%u", (unsigned)geteuid()), name, 0077);
    return path;
}

char *paths_socket(bool of_allocation)
{
    char *state = paths_user_state();
    char *name =
        xasprintf("%.16s%s%.8s.sock",
                  variable("ISOTUNE_STATE") ? digest_of(state, strlen(state)).hex : "isotune",
                  of_allocation ? "@" : "", of_allocation ? paths_allocation().hex : "");
    char *path = paths_user_runtime(name);
    free(name);
    free(state);
    return path;
}

char *paths_user_socket(void)
{
    return paths_socket(paths_is_allocated());
}
