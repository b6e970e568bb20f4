#include "common/base/kernel.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/mem.h"

int kernel_landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version > 0 ? (int)version : 0;
}

double kernel_read_number(const char *folder, const char *name, const char *label, double otherwise)
{
    char *path = xasprintf("%s/%s", folder, name), line[128];
    FILE *file = fopen(path, "re");
    double number = otherwise;
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *start = line + strlen(label), *end;
        double read = strtod(start, &end);
        number = end > start ? read : otherwise;
        break;
    }
    if (file)
        fclose(file);
    free(path);
    return number;
}

bool kernel_read_kinship(pid_t pid, struct kinship *out)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got = read(fd, text, sizeof text - 1);
    close(fd);
    text[got > 0 ? got : 0] = '\0';
    out->pid = pid;
    /* The program's name comes first, and may hold anything. */
    const char *rest = strrchr(text, ')');
    return rest && sscanf(rest, ") %*c %d %d %d", &out->parent, &out->group, &out->session) == 3;
}
