/* isotuned: reads its options, takes its state and socket, and serves until it is told to stop. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "common/paths.h"
#include "daemon/service.h"

static const char USAGE[] =
    "usage: isotuned [--socket PATH] [--state DIR] [--config FILE] [--idle-seconds N]\n"
    "\n"
    "The isotune daemon. It stays in the foreground and logs to standard error.\n"
    "\n"
    "  --socket PATH     listen here (default: the socket from systemd, $ISOTUNE_SOCKET,\n"
    "                    or this user's own)\n"
    "  --state DIR       keep results here (default: $ISOTUNE_STATE, or the XDG state folder)\n"
    "  --config FILE     read settings (default: isotune/isotuned.conf in the XDG config folder)\n"
    "  --idle-seconds N  leave after N seconds with no client and no job\n"
    "  --help, --version\n";

struct options {
    const char *socket, *state, *config;
    double idle_s;
};

/* Returns -1 to go on, or the exit status. */
static int read_options(int argc, char **argv, struct options *options)
{
    static const struct option KNOWN[] = {
        {"socket", required_argument, NULL, 's'},
        {"state", required_argument, NULL, 'd'},
        {"config", required_argument, NULL, 'c'},
        {"idle-seconds", required_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    char *rest = NULL;
    for (int letter; (letter = getopt_long(argc, argv, "hV", KNOWN, NULL)) != -1;) {
        if (letter == 'h' || letter == 'V') {
            fputs(letter == 'h' ? USAGE : "isotuned " ISOTUNE_VERSION "\n", stdout);
            return 0;
        }
        if (letter == 's')
            options->socket = optarg;
        else if (letter == 'd')
            options->state = optarg;
        else if (letter == 'c')
            options->config = optarg;
        else if (letter != 'i' || !((options->idle_s = strtod(optarg, &rest)) > 0) || *rest)
            optind = -1;
        if (optind < 0)
            break;
    }
    if (optind == argc)
        return -1;
    fputs(USAGE, stderr);
    return ERR_INPUT;
}

static void prepare_process(void)
{
    /* A closed standard stream's number would go to a file of ours, and the log into that. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
        files.rlim_cur = files.rlim_max < 65536 ? files.rlim_max : 65536;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Both come back as errors of the write instead. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(077);
}

int main(int argc, char **argv)
{
    const char *named_socket = getenv("ISOTUNE_SOCKET");
    struct options options = {.socket = named_socket && *named_socket ? named_socket : NULL};
    int status = read_options(argc, argv, &options);
    if (status >= 0)
        return status;
    log_init("isotuned");
    prepare_process();

    struct err err = {0};
    struct settings settings;
    char *socket = options.socket         ? xstrdup(options.socket)
                   : getenv("LISTEN_FDS") ? NULL
                                          : paths_user_socket();
    char *state = options.state ? xstrdup(options.state) : paths_user_state();
    bool ok = settings_load(&settings, options.config, &err) &&
              service_run(&settings, options.config, socket, state, options.idle_s, &err);
    if (!ok)
        log_error("%s", err.msg);
    free(socket);
    free(state);
    settings_clear(&settings);
    return ok ? 0 : err.code == ERR_INPUT ? ERR_INPUT : ERR_MACHINE;
}
