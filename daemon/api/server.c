#include "daemon/api/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/api/connection.h"
#include "daemon/store/concurrent.h"

static void on_connection(uv_stream_t *listener, int status)
{
    struct server *server = listener->data;
    if (tuner_is_idle(server->tuner))
        concurrent_merge(server->state);
    if (status < 0)
        log_warning("cannot accept a client: %s", uv_strerror(status));
    else
        connection_accept(server);
}

void server_init(struct server *server, struct tuner *tuner)
{
    struct executor *executor = tuner->executor;
    *server = (struct server){.tuner = tuner,
                              .executor = executor,
                              .settings = executor->settings,
                              .state = executor->state,
                              .db = tuner->db};
    server->started_s = server->active_s = clock_monotonic_s();
    probes_init(&server->probes, tuner);
    TAILQ_INIT(&server->connections);
    TAILQ_INIT(&server->detached);
    uv_pipe_init(executor->loop, &server->listener, 0);
    uv_timer_init(executor->loop, &server->check_timer);
    server->listener.data = server->check_timer.data = server;
}

static bool clear_stale_socket(const char *path, struct err *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat about;
    if (strlen(path) >= sizeof address.sun_path)
        return err_set(err, ERR_INPUT,
                       "the socket's path is longer than the limit of %zu bytes: %s",
                       sizeof address.sun_path - 1, path);
    if (lstat(path, &about) != 0)
        return file_make_parents(path, 0700, err);
    if (!S_ISSOCK(about.st_mode))
        return err_set(err, ERR_MACHINE, "%s is there already, and is not a socket", path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return err_errno(err, ERR_MACHINE, "cannot make a socket");
    bool stale =
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(fd);
    if (!stale)
        return err_set(err, ERR_MACHINE, "another daemon is already listening on %s", path);
    return unlink(path) == 0 || err_errno(err, ERR_MACHINE, "cannot remove the stale %s", path);
}

/* For the daemon's user and group. */
static int bind_socket(struct server *server, const char *path)
{
    mode_t mask = umask(0117);
    int status = uv_pipe_bind(&server->listener, path);
    umask(mask);
    return status;
}

bool server_listen(struct server *server, const char *path, struct err *err)
{
    bool activated = sd_listen_fds(1) > 0;
    if (activated && sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0)
        return err_set(err, ERR_MACHINE,
                       "what systemd passed is not a listening Unix stream socket");
    if (!activated && !path)
        return err_set(err, ERR_MACHINE,
                       "there is no private folder for the socket; give --socket");
    if (!activated && !clear_stale_socket(path, err))
        return false;
    int status = activated ? uv_pipe_open(&server->listener, SD_LISTEN_FDS_START)
                           : bind_socket(server, path);
    if (status == 0)
        status = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    if (status < 0)
        return err_set(err, ERR_MACHINE, "cannot listen on %s: %s",
                       activated ? "the socket from systemd" : path, uv_strerror(status));
    char name[256] = "";
    size_t len = sizeof name;
    uv_pipe_getsockname(&server->listener, name, &len);
    server->path = xstrdup(name);
    return true;
}

void server_note_gpus(struct server *server, const cJSON *probed)
{
    cJSON_Delete(server->gpus);
    server->gpus = json_copy(json_get(probed, "devices"));
}

void server_stop_listening(struct server *server)
{
    if (!uv_is_closing((uv_handle_t *)&server->listener))
        uv_close((uv_handle_t *)&server->listener, NULL);
    probes_stop(&server->probes);
}

void server_close(struct server *server)
{
    server_stop_listening(server);
    while (!TAILQ_EMPTY(&server->connections))
        connection_close(TAILQ_FIRST(&server->connections));
    uv_close((uv_handle_t *)&server->check_timer, NULL);
}

void server_clear(struct server *server)
{
    probes_clear(&server->probes);
    cJSON_Delete(server->gpus);
    free(server->path);
}
