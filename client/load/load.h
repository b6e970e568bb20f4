/* From a job file on disk to what a request carries: the job's JSON and a snapshot of its files. */
#ifndef ISOTUNE_LOAD_H
#define ISOTUNE_LOAD_H

#include "common/base/hash.h"
#include "common/job/job.h"

enum {
    LOAD_MAX_BYTES = 16 << 20 /* of a job file, and of a workload's */
};

/* Zero-initialise it. All is borrowed for the call; NULL keeps what the file says. */
struct load_options {
    const char *const *sets; /* each "NAME=VALUE", for a constant that `problem` has */
    size_t set_count;
    const cJSON *sweep;   /* a list of changes to the problem, which becomes the workload */
    const cJSON *problem; /* in place of the job's own, its workload, the sets and the sweep */
    /* As they were typed. */
    const char *candidates, *seconds, *patience, *strategy, *seed, *arch, *max_configs, *wait;
    const struct device *device; /* NULL for the nominal one */
    bool snapshot;               /* also read the source and all that it needs */
    const cJSON *validate;       /* in place of the job's own */
    bool
        may_lack_problem_files; /* a missing file whose name follows the problem is held as empty */
    /* Paths that this run writes, such as the header. A source that includes one sees it empty. */
    const char *const *outputs;
    size_t output_count;
    /* Its other outputs, or NULLs. A folder in `files` brings neither kind. */
    const char *const *side_outputs;
    size_t side_output_count;
};

struct snapshot_file {
    char *name; /* relative, and never with ".." */
    char *path; /* absolute, for depfiles; NULL for an output, which is held as empty */
    struct digest digest;
    size_t size;
    bool follows_problem; /* only some problems of the workload need it */
};

struct snapshot {
    struct snapshot_file *files; /* sorted by name */
    size_t count;
    cJSON *digests; /* from name to SHA-256: the `files` of common/job/key.h */
};

/* How a header that isotune wrote begins, by which a job knows its own. It takes the job's name. */
#define LOAD_HEADER_START "/* Written by isotune for the job "
#define LOAD_HEADER_MARK LOAD_HEADER_START "%s; edits will be lost. */"
/* The `format` of a lock file. */
#define LOAD_LOCK_FORMAT "isotune-lock"

struct loaded_job {
    char *path;      /* of the job file, as given */
    struct buf text; /* its bytes */
    bool is_t1;
    bool is_space_only;  /* the job can be counted, but not run */
    char *workload_path; /* the file that `workload` named, or NULL; `json` has its entries */
    /*
     * Our own format with the overrides merged in. With a snapshot, its paths are snapshot names,
     * so only then is it fit to send or to make a key from.
     */
    cJSON *json;
    struct job *job;    /* `json`, parsed */
    size_t added_words; /* before `command` and `build`, to enter the job's folder in a snapshot */
    struct string_list warnings;
    struct snapshot snapshot; /* empty, with NULL digests, unless asked for */
    /* The first few `#include "..."` that led to no file, each as a path beside its includer. */
    struct string_list unfound;
    struct string_list listed;  /* the folders, as absolute paths, whose every file is sent */
    struct string_list outputs; /* those that it was loaded with */
    cJSON *places;              /* for load_locate_error: from our places to those of a T1 file */
    /* For part of a workload: the job whose `text` it borrows, and load_problem's `problem`. */
    const struct loaded_job *whole;
    size_t problem;
    /* Room to keep, for each of `unfound`, the job with that as its header. NULL in a part. */
    struct loaded_job **guesses;
};

/* Reads our own format or T1. Errors are ERR_INPUT, and name the file and the place. */
struct loaded_job *load_job(const char *path, const struct load_options *options, struct err *err);
/* True for "-", which load_job takes as a file in the current folder that holds standard input. */
bool load_is_standard_input(const char *path);
/*
 * A problem of the job's workload as the job that it would be alone. No file is read again, and
 * `loaded` must outlive the result, as for load_entries.
 */
struct loaded_job *load_problem(const struct loaded_job *loaded, size_t problem, struct err *err);
/* The job with `entries`, which it takes, in place of its workload. They must be some of those. */
struct loaded_job *load_entries(const struct loaded_job *loaded, cJSON *entries, struct err *err);
void loaded_job_free(struct loaded_job *loaded);
/*
 * Turns an error that begins with a place in the job ("arguments[1].count: ..."), whether from the
 * daemon or from a local call, into "FILE:LINE:COLUMN: PLACE: ...". Any other gets "FILE: ".
 */
void load_locate_error(const struct loaded_job *loaded, struct err *err);

/* NULL if there is none of that name. */
const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *name);
/* Appends the bytes. ERR_INPUT if the file has changed since its digest was taken. */
bool snapshot_read(const struct snapshot_file *file, struct buf *out, struct err *err);
/* Writes every file under `folder`, which is made if need be. Executables stay executable. */
bool snapshot_write(const struct snapshot *snapshot, const char *folder, struct err *err);

#endif
