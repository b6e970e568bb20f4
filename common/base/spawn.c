#include "common/base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

static void add_descriptors(posix_spawn_file_actions_t *actions, const int fds[4])
{
    int count = fds[3] < 0 ? 3 : 4;
    for (int fd = 0; fd < count; fd++) {
        if (fds[fd] >= 0)
            posix_spawn_file_actions_adddup2(actions, fds[fd], fd);
        else
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(actions, count);
}

/* The child blocks no signal, and does not inherit our ignoring of SIGPIPE. */
static void set_attributes(posix_spawnattr_t *attributes, bool own_session)
{
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    if (own_session)
        sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             (own_session ? POSIX_SPAWN_SETSID : 0));
}

int spawn_program(const struct spawn_spec *spec, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    add_descriptors(&actions, spec->fds);
    if (spec->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spec->folder);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes, spec->own_session);
    int cause =
        posix_spawnp(pid, spec->argv[0], &actions, &attributes, spec->argv, spec->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}
