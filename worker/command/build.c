/* The compile step of a command job. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/command/command.h"
#include "worker/compile/diagnostics.h"

enum {
    COPY_STEP_BYTES = 1 << 30
};

static bool copy_contents(int from, int to)
{
    /* copy_file_range shares blocks where the file system can; sendfile works everywhere. */
    ssize_t copied;
    while ((copied = copy_file_range(from, NULL, to, NULL, COPY_STEP_BYTES, 0)) > 0)
        continue;
    if (copied < 0)
        while ((copied = sendfile(to, from, NULL, COPY_STEP_BYTES)) > 0)
            continue;
    return copied == 0;
}

/* A snapshot keeps no modes, so every copy is executable in case it is a program. */
static bool copy_file(const char *source, const char *target)
{
    int from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    int to = open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    bool copied = to >= 0 && copy_contents(from, to);
    if (to >= 0 && close(to) != 0)
        copied = false;
    close(from);
    return copied;
}

static bool copy_entry(const FTSENT *entry, const char *target)
{
    switch (entry->fts_info) {
    case FTS_D:
        return mkdir(target, 0700) == 0 || errno == EEXIST;
    case FTS_F:
        return copy_file(entry->fts_path, target);
    default:
        errno = entry->fts_errno;
        return errno == 0;
    }
}

static bool copy_snapshot(const char *folder, struct err *err)
{
    FTS *walk = fts_open((char *[]){".", NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return err_errno(err, ERR_MACHINE, "cannot read the job's files");
    bool copied = true;
    for (FTSENT *entry; copied && (entry = fts_read(walk));) {
        char *target = xasprintf("%s/%s", folder, entry->fts_path);
        if (!copy_entry(entry, target))
            copied = err_errno(err, ERR_MACHINE, "cannot copy %s to %s", entry->fts_path, folder);
        free(target);
    }
    fts_close(walk);
    return copied;
}

static bool take_failure(const struct job *job, struct child *build, const char *folder,
                         struct product *product, struct err *err)
{
    if (build->signal == SIGKILL)
        return err_set(err, ERR_MACHINE, "the build was killed, as for a lack of memory");
    char *log = xstrdup(buf_text(&build->log));
    command_hide_folder(log, folder);
    char *fallback = command_describe_failure(command_program(&job->build), build, folder);
    bool done = diagnostics_check_machine(log, err) && product_fail(product, log, fallback);
    free(fallback);
    free(log);
    return done;
}

static bool run_build(const struct job *job, const cJSON *config, const char *folder,
                      struct product *product, struct err *err)
{
    struct child build;
    bool done =
        command_invoke(job, &job->build, config, folder, &build, err) || err_prefix(err, "build");
    if (done && !child_succeeded(&build))
        done = take_failure(job, &build, folder, product, err);
    child_clear(&build);
    return done;
}

bool command_build(const struct compilation *compilation, struct product *product, struct err *err)
{
    const struct job *job = compilation->job;
    const char *folder = compilation->folder;
    const cJSON *config = json_get(compilation->request, "config");
    if (!copy_snapshot(folder, err) ||
        (job->build.count > 0 && !run_build(job, config, folder, product, err)))
        return false;
    return !json_flag(compilation->request, "find_program") || product->detail ||
           command_find(job, config, folder, err) || err_prefix(err, "command");
}
