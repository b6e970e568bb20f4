#include "client/link/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/paths.h"

/* How long to wait for room in a listener's full backlog. */
enum {
    BACKLOG_WAIT_S = 30
};

int dial_socket(const char *path, struct err *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        err_set(err, ERR_INPUT, "a socket's path may have %zu bytes at most: %s",
                sizeof address.sun_path - 1, path);
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    struct timeval wait = {.tv_sec = BACKLOG_WAIT_S};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        return fd;
    int cause = errno;
    err_errno(err, ERR_MACHINE, "cannot reach a daemon at %s", path);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

/* The kernel gives a peer outside our PID namespace the pid 0. */
static bool is_in_our_container(int fd)
{
    struct ucred peer = {.pid = -1};
    char path[64];
    struct stat ours, theirs;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    (void)snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)peer.pid);
    return peer.pid != 0 && (stat(PATHS_PID_NAMESPACE, &ours) != 0 || stat(path, &theirs) != 0 ||
                             ours.st_ino == theirs.st_ino);
}

int dial_nearby(const char *path, struct err *err)
{
    int fd = dial_socket(path, err);
    if (fd < 0 || is_in_our_container(fd))
        return fd;
    close(fd);
    err_set(err, ERR_MACHINE, "the daemon at %s is not in this container", path);
    errno = EXDEV;
    return -1;
}

int dial_system(struct err *err)
{
    if (!paths_is_allocated())
        return dial_nearby(dial_system_path(), err);
    err_set(err, ERR_MACHINE, "the system service is outside this allocation");
    errno = EXDEV;
    return -1;
}

const char *dial_system_path(void)
{
    const char *path = getenv("ISOTUNE_SYSTEM_SOCKET");
    return path && *path ? path : PATHS_SYSTEM_SOCKET;
}
