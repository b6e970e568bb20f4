/* Finds the files that a job needs: those that it names, and all that their text refers to. */
#ifndef ISOTUNE_GATHER_H
#define ISOTUNE_GATHER_H

#include "client/load/layout.h"
#include "client/load/load.h"
#include "common/base/numbering.h"

enum {
    GATHER_MAX_FILES = 10000,
    GATHER_MAX_UNFOUND = 16,
    GATHER_MAX_SOURCE_BYTES = 256 << 20
};

/* Links make the two differ: `..` from a linked folder leads elsewhere on disk than in text. */
struct spot {
    struct anchored_path anchored;
    char *path; /* absolute, on disk */
};

struct gathered {
    struct spot spot;
    enum syntax syntax;
    const struct gathered *script; /* Python: the program that imports it, or NULL for itself */
    bool empty;                    /* an output of this run */
    bool included;                 /* by a source */
    bool named_as_data;
    bool digested; /* from the very bytes that were scanned */
    struct digest digest;
    size_t size;
};

struct gatherer {
    const struct job *job;
    char *job_path;
    struct layout layout;
    struct spot folder; /* the job's */
    struct spot *include_dirs;
    size_t include_dir_count;
    struct string_list outputs, side_outputs;
    struct string_list needed_folders; /* locations that must exist even if they hold no file */
    struct gathered **files;
    size_t count;
    struct gathered **unscanned;
    size_t unscanned_count;
    void *by_location;              /* a tsearch tree of the files */
    struct numbering found_entries; /* the scanned names that were found along `include_dirs` */
    struct string_list *warnings, *unfound, *listed;
    bool may_lack_problem_files;
};

void gatherer_init(struct gatherer *gatherer, struct loaded_job *loaded,
                   const struct load_options *options);
void gatherer_clear(struct gatherer *gatherer);

/* A path as the job gives it, made absolute. The caller frees it. */
char *gather_path(const struct gatherer *gatherer, const char *path);
/* These take a path as the job gives it, and return its location for the caller to free, or NULL.
 */
char *gather_include_dir(struct gatherer *gatherer, const char *path);
char *gather_file(struct gatherer *gatherer, const char *path, enum syntax syntax, struct err *err);
/* A file, with the syntax that its ending suggests, or all that a folder holds. */
char *gather_tree(struct gatherer *gatherer, const char *path, struct err *err);
/*
 * The file of each of the job's problems. `tail` is the path's problem_file_tail, and the location
 * is that of the folder before it.
 */
char *gather_problem_files(struct gatherer *gatherer, const char *path, const char *tail,
                           struct err *err);

/* Scans the files, and those that they bring in. */
bool gather_references(struct gatherer *gatherer, struct err *err);

/* For the other parts of the gatherer. */
/* Where a path leads, as the job gives it. */
struct spot gather_locate(struct gatherer *gatherer, const char *path, bool as_folder);
/* ERR_INPUT unless the absolute path is a regular file or an output. */
bool gather_check_file(const struct gatherer *gatherer, const char *path, struct err *err);
struct spot spot_folder(const struct spot *file);
void spot_clear(struct spot *spot);
/* Absolute, with the links in its folder resolved as far as that exists. The caller frees it. */
char *gather_real_path(const char *path);
enum syntax gather_syntax_of(const char *path);
/* Whether the text begins as the header that an earlier run wrote for this job. */
bool gather_is_own_header(const struct job *job, const char *text);
struct gathered *gather_find(const struct gatherer *gatherer, const char *location);
/* Takes `spot`. NULL past the limit. */
struct gathered *gather_add(struct gatherer *gatherer, struct spot spot, enum syntax syntax,
                            struct err *err);

/* Fills `loaded->snapshot`, and rewrites the paths in `loaded->json` to its names. */
bool snapshot_take(struct loaded_job *loaded, const struct load_options *options, struct err *err);
void snapshot_clear(struct snapshot *snapshot);

#endif
