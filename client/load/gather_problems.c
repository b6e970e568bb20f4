/* The data files of a job's problems, where their names hold constants. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/load/gather.h"
#include "client/load/warn.h"
#include "common/base/mem.h"
#include "common/job/problem_files.h"
#include "common/job/workload.h"

/* A file that has the braces in its own name is the one that the job means. */
static char *literal_file(struct gatherer *gatherer, const char *path)
{
    struct stat status;
    char *joined = gather_path(gatherer, path);
    char *found = stat(joined, &status) == 0 ? gather_real_path(joined) : NULL;
    if (found)
        load_warn(gatherer->warnings,
                  "a file is named %s, braces and all, so every problem gets it", path);
    free(joined);
    return found;
}

static bool gather_for(struct gatherer *gatherer, const struct job *job, const struct spot *folder,
                       const char *tail, const char *literal, struct err *err)
{
    char *name = problem_file_name(job->problem, tail);
    char *joined = xasprintf("%s/%s", folder->path, name);
    /* The daemon puts the values in, so this part of the name cannot be rewritten. */
    struct spot spot = {
        layout_follow(&gatherer->layout, &folder->anchored, name, true, &gatherer->needed_folders),
        literal ? xstrdup(literal) : gather_real_path(joined)};
    free(joined);
    free(name);
    struct stat status;
    bool is_excused =
        gatherer->may_lack_problem_files && stat(spot.path, &status) != 0 && errno == ENOENT;
    if (!is_excused && !gather_check_file(gatherer, spot.path, err)) {
        spot_clear(&spot);
        return false;
    }
    struct gathered *file = gather_add(gatherer, spot, SYNTAX_DATA, err);
    if (file && is_excused)
        file->empty = true;
    return file != NULL;
}

static bool gather_with_validations(struct gatherer *gatherer, const struct job *job,
                                    const struct spot *folder, const char *tail,
                                    const char *literal, struct err *err)
{
    bool ok = gather_for(gatherer, job, folder, tail, literal, err);
    for (size_t i = 0; ok && i < job->validation_count; i++)
        ok = gather_for(gatherer, job->validations[i], folder, tail, literal, err) ||
             err_prefix(err, "for another problem");
    return ok;
}

char *gather_problem_files(struct gatherer *gatherer, const char *path, const char *tail,
                           struct err *err)
{
    const struct job *job = gatherer->job;
    char *head = xstrndup(path, (size_t)(tail - path)), *literal = literal_file(gatherer, path);
    struct spot folder = gather_locate(gatherer, head, true);
    bool ok = gather_with_validations(gatherer, job, &folder, tail, literal, err);
    for (size_t i = 1; ok && job->workload && i < job->workload->problem_count; i++) {
        struct job *other = workload_job(job, i, err);
        ok = other && gather_with_validations(gatherer, other, &folder, tail, literal, err);
        job_free(other);
    }
    char *location = ok ? xstrdup(folder.anchored.location) : NULL;
    spot_clear(&folder);
    free(literal);
    free(head);
    return location;
}
