#include "client/link/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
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

const char *dial_system_path(void)
{
    const char *path = getenv("ISOTUNE_SYSTEM_SOCKET");
    return path && *path ? path : PATHS_SYSTEM_SOCKET;
}
