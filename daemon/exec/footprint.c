#include "daemon/exec/footprint.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/base/string_list.h"

/* How /proc names what all workers of a job share: inputs, expected outputs and headers. */
static const char SHARED_BUFFERS[] = "/memfd:isotune";

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static void add_member(struct family *family, const struct kinship *member)
{
    family->members = xreallocarray(family->members, family->count + 1, sizeof *member);
    family->members[family->count++] = *member;
}

struct family family_of_all(void)
{
    struct family all = {0};
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        struct kinship kin;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && kernel_read_kinship(pid, &kin))
            add_member(&all, &kin);
    }
    if (processes)
        closedir(processes);
    return all;
}

struct family family_of(const struct family *all, pid_t leader)
{
    struct family family = {0};
    bool *is_taken = xcalloc(all->count + 1, sizeof *is_taken);
    for (size_t i = 0; i < all->count; i++)
        if ((is_taken[i] = all->members[i].pid == leader))
            add_member(&family, &all->members[i]);
    for (size_t next = 0; next < family.count; next++)
        for (size_t i = 0; i < all->count; i++) {
            const struct kinship *kin = &all->members[i];
            if (is_taken[i] || (kin->parent != family.members[next].pid && kin->group != leader))
                continue;
            is_taken[i] = true;
            add_member(&family, kin);
        }
    free(is_taken);
    return family;
}

static double number_of(pid_t pid, const char *file, const char *label)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    return kernel_read_number(folder, file, label, 0);
}

/* Whether a mapping of this name lives in memory alone. */
static bool is_memory(const char *name)
{
    return *name != '/' || starts_with(name, "/dev/zero") || starts_with(name, "/dev/shm/") ||
           starts_with(name, "/SYSV") || starts_with(name, "/memfd:");
}

struct pages {
    double own_kib;   /* that one process alone has */
    double share_kib; /* with those that several have divided among them */
};

static void add_pages(pid_t pid, struct pages *pages)
{
    char path[64], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/smaps", pid);
    FILE *file = fopen(path, "re");
    bool counts = false, counts_whole = false;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        const char *value = line + strcspn(line, ": ");
        if (*value != ':') {
            const char *name = line + strcspn(line, "/[");
            counts = !starts_with(name, SHARED_BUFFERS);
            counts_whole = counts && is_memory(name);
        } else if (counts_whole && starts_with(line, "Private_Dirty:")) {
            pages->own_kib += strtod(value + 1, NULL);
        } else if (counts && (starts_with(line, counts_whole ? "Pss:" : "Anonymous:") ||
                              starts_with(line, "SwapPss:"))) {
            pages->share_kib += strtod(value + 1, NULL);
        }
    }
    free(line);
    if (file)
        fclose(file);
}

/* What members share may be their own, or that of an interpreter, which has at most its size. */
static double exact_bytes(const struct family *family)
{
    struct pages pages = {0};
    for (size_t i = 0; i < family->count; i++)
        add_pages(family->members[i].pid, &pages);
    pid_t parent = family->members[0].parent;
    double inherited_kib = parent == getpid() ? 0 : number_of(parent, "status", "RssAnon:");
    return 1024 * fmax(pages.own_kib, pages.share_kib - inherited_kib);
}

double footprint_memory_bytes(const struct family *family, double enough)
{
    double bytes = 0;
    for (size_t i = 0; i < family->count; i++)
        bytes += 1024 * (number_of(family->members[i].pid, "status", "VmRSS:") +
                         number_of(family->members[i].pid, "status", "VmSwap:"));
    /* A member that ends meanwhile leaves its share to the next, so an excess is seen twice. */
    for (int pass = 0; pass < 2 && bytes > enough; pass++)
        bytes = exact_bytes(family);
    return bytes;
}

double footprint_written_bytes(const struct family *family)
{
    double bytes = 0;
    /* The first figure misses mapped files, and the second those on a tmpfs. */
    for (size_t i = 0; i < family->count; i++)
        bytes += fmax(number_of(family->members[i].pid, "io", "wchar:"),
                      number_of(family->members[i].pid, "io", "write_bytes:"));
    return bytes;
}

static double open_bytes(int fds, const char *fd, const char *folder, struct string_list *seen)
{
    struct stat link, about;
    char name[PATH_MAX] = "", identity[48];
    if (fstatat(fds, fd, &link, AT_SYMLINK_NOFOLLOW) != 0 || !(link.st_mode & S_IWUSR) ||
        readlinkat(fds, fd, name, sizeof name - 1) < 0 || starts_with(name, SHARED_BUFFERS) ||
        fstatat(fds, fd, &about, 0) != 0 || !S_ISREG(about.st_mode) ||
        (about.st_nlink && !starts_with(name, folder)))
        return 0;
    snprintf(identity, sizeof identity, "%ju %ju", (uintmax_t)about.st_dev,
             (uintmax_t)about.st_ino);
    if (string_list_has(seen, identity))
        return 0;
    string_list_add(seen, identity);
    return 512.0 * (double)about.st_blocks;
}

double footprint_open_bytes(const struct family *family, const char *folder)
{
    struct string_list seen = {0};
    double bytes = 0;
    for (size_t i = 0; i < family->count; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd", family->members[i].pid);
        DIR *fds = opendir(path);
        for (struct dirent *entry; fds && (entry = readdir(fds));)
            bytes += open_bytes(dirfd(fds), entry->d_name, folder, &seen);
        if (fds)
            closedir(fds);
    }
    string_list_clear(&seen);
    return bytes;
}
