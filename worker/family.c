#include "worker/family.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/kernel.h"
#include "common/base/mem.h"

/* Bounds the chase of a family that forks as fast as it is stopped. */
enum {
    MAX_PASSES = 100
};

static size_t place_of(const struct pid_set *set, pid_t pid)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->pids[middle] < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has(const struct pid_set *set, pid_t pid)
{
    size_t place = place_of(set, pid);
    return place < set->count && set->pids[place] == pid;
}

void pid_set_add(struct pid_set *set, pid_t pid)
{
    if (has(set, pid))
        return;
    size_t place = place_of(set, pid);
    set->pids = xreallocarray(set->pids, set->count + 1, sizeof pid);
    memmove(set->pids + place + 1, set->pids + place, (set->count++ - place) * sizeof pid);
    set->pids[place] = pid;
}

void pid_set_remove(struct pid_set *set, pid_t pid)
{
    if (!has(set, pid))
        return;
    size_t place = place_of(set, pid);
    memmove(set->pids + place, set->pids + place + 1, (--set->count - place) * sizeof pid);
}

/* Stops the processes that belong to `groups` or descend from `family`, and adds them to it. */
static void stop_relatives(const struct pid_set *groups, struct pid_set *family)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct kinship kin;
        if (pid <= 1 || pid == getpid() || has(family, pid) || !kernel_read_kinship(pid, &kin))
            continue;
        if (has(family, kin.parent) || has(groups, kin.group) || has(groups, kin.session)) {
            kill(pid, SIGSTOP);
            pid_set_add(family, pid);
        }
    }
    closedir(processes);
}

/* All are stopped before any is killed, since a death would hide who its children were. */
static size_t kill_family(const struct pid_set *groups, pid_t ancestor)
{
    struct pid_set family = {0};
    if (ancestor)
        pid_set_add(&family, ancestor);
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        size_t known = family.count;
        stop_relatives(groups, &family);
        if (family.count == known)
            break;
    }
    pid_set_remove(&family, ancestor);
    size_t killed = 0;
    for (size_t i = 0; i < family.count; i++)
        killed += kill(family.pids[i], SIGKILL) == 0;
    free(family.pids);
    return killed;
}

void family_kill_groups(const struct pid_set *groups)
{
    if (groups->count == 0)
        return;
    kill_family(groups, 0);
    for (size_t i = 0; i < groups->count; i++)
        kill(-groups->pids[i], SIGKILL);
}

static bool reap_all(void)
{
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid < 0;
}

void family_kill_descendants(void)
{
    /* A worker adopts orphans, so having no child means having no descendant. */
    while (!reap_all() && kill_family(&(struct pid_set){0}, getpid()) > 0)
        usleep(1000);
}

static bool is_marked(pid_t pid, const char *mark)
{
    char path[64], *entry = NULL;
    size_t room = 0;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *environment = fopen(path, "re");
    if (!environment)
        return false;
    bool found = false;
    while (!found && getdelim(&entry, &room, '\0', environment) > 0)
        found = !strcmp(entry, mark);
    free(entry);
    fclose(environment);
    return found;
}

void family_kill_marked(const char *mark)
{
    struct pid_set killed = {0};
    size_t known = SIZE_MAX;
    DIR *processes = opendir("/proc");
    for (int pass = 0; processes && killed.count != known && pass < MAX_PASSES; pass++) {
        known = killed.count;
        rewinddir(processes);
        for (struct dirent *entry; (entry = readdir(processes));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid > 1 && pid != getpid() && is_marked(pid, mark) && kill(pid, SIGKILL) == 0)
                pid_set_add(&killed, pid);
        }
    }
    if (processes)
        closedir(processes);
    free(killed.pids);
}
