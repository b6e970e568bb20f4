#include "daemon/exec/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/kernel.h"
#include "common/base/mem.h"

/* Where each version of cgroups has its figures. */
static const struct hierarchy {
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *mount, *limit, *usage, *active_cache, *inactive_cache;
} HIERARCHIES[] = {
    {"::", "", "memory.max", "memory.current", "active_file ", "inactive_file "},
    {":memory:", "/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
};

static double left_in_group(const struct hierarchy *hierarchy, const char *folder)
{
    double limit = kernel_read_number(folder, hierarchy->limit, "", INFINITY);
    if (isinf(limit))
        return limit;
    return limit - kernel_read_number(folder, hierarchy->usage, "", 0) +
           kernel_read_number(folder, "memory.stat", hierarchy->active_cache, 0) +
           kernel_read_number(folder, "memory.stat", hierarchy->inactive_cache, 0);
}

/* A container may see only the last of these folders, which is then its own group. */
static double left_in_ancestors(const struct hierarchy *hierarchy, const char *root, char *group)
{
    double least = INFINITY;
    for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        char *folder = xasprintf("%s/sys/fs/cgroup%s%s", root, hierarchy->mount, group);
        least = fmin(least, left_in_group(hierarchy, folder));
        free(folder);
    }
    return least;
}

/* libuv's figures leave out the page cache before version 1.45, and the limits of parent groups. */
double memory_available_bytes(const char *root)
{
    double least = 1024 * kernel_read_number(root, "proc/meminfo", "MemAvailable:", INFINITY);
    char *path = xasprintf("%s/proc/self/cgroup", root), line[4096];
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = strchrnul(line, ':');
        for (size_t i = 0; i < COUNT_OF(HIERARCHIES); i++) {
            size_t len = strlen(HIERARCHIES[i].controller);
            if (!strncmp(rest, HIERARCHIES[i].controller, len))
                least = fmin(least, left_in_ancestors(&HIERARCHIES[i], root, rest + len));
        }
    }
    if (file)
        fclose(file);
    free(path);
    return fmax(least, 0);
}
