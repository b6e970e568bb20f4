#include "worker/guard.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "worker/family.h"

static void apply_line(const char *line, struct pid_set *groups)
{
    char *end;
    long pid = strtol(line + 1, &end, 10);
    /* A line cut short by the daemon's death would name a stranger; -1 would name everyone. */
    if (*end != '\n' || pid <= 1 || pid > INT_MAX)
        return;
    if (line[0] == '+')
        pid_set_add(groups, (pid_t)pid);
    else if (line[0] == '-')
        pid_set_remove(groups, (pid_t)pid);
}

int role_guard(int fd)
{
    FILE *stream = fdopen(fd, "r");
    if (!stream) {
        perror("isotune-worker: the guard's stream");
        return 2;
    }
    /* What ends the daemon may be sent to all its processes. */
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    struct pid_set groups = {0};
    char line[32] = "";
    while (fgets(line, sizeof line, stream))
        apply_line(line, &groups);
    family_kill_groups(&groups);
    /*
     * A worker's child may have left its process group, and has lost its parent now that the
     * workers have died with the daemon. It is found by this variable, which it inherited.
     */
    const char *family = getenv("ISOTUNE_FAMILY");
    if (groups.count && family) {
        char *mark = xasprintf("ISOTUNE_FAMILY=%s", family);
        family_kill_marked(mark);
        free(mark);
    }
    free(groups.pids);
    fclose(stream);
    return 0;
}
