/* A repro's folder: a config of a job, as a program that needs nothing of isotune. */
#ifndef ISOTUNE_REPRO_FOLDER_H
#define ISOTUNE_REPRO_FOLDER_H

#include "client/repro/subject.h"
#include "common/job/plan.h"

/* `path` must be missing, empty or an earlier repro. */
bool folder_write(const struct subject *subject, const char *path, struct err *err);

/* What follows is shared by the parts that write it. */
struct unit {
    const char *name; /* "candidate" or "reference" */
    const struct dialect *dialect;
    struct plan *plan;
    const uint32_t *config; /* NULL for a reference kernel */
    bool has_symbol[JOB_MAX_ARGUMENTS];
    struct buf source; /* as the job has it */
};

struct folder;

/* What differs between units, by the compiler that tuned them. */
struct dialect {
    const struct language *language;
    const char *kit; /* its back end is kit/NAME.c, built by kit/NAME.mk */
    const char *compiler, *source_suffix;
    const char *debugging; /* ends the README: how to find the line of a fault */
    void (*adapt_source)(struct folder *folder, struct buf *text); /* or NULL */
    bool (*write_unit)(const struct folder *folder, const struct unit *unit, struct buf *out,
                       struct err *err);
    /* Those for the compiler's command line, which runs in src/. */
    void (*list_options)(const struct unit *unit, struct string_list *options);
};

struct folder {
    const struct subject *subject;
    const struct dialect *dialect; /* the candidate's */
    const char *path;
    struct unit units[2];
    size_t unit_count;
    struct string_list system_headers; /* that the sources include */
};

/* Both write a file of the folder; the second also clears `text`. */
bool folder_put(const struct folder *folder, const char *name, const void *data, size_t len,
                struct err *err);
bool folder_put_text(const struct folder *folder, const char *name, struct buf *text,
                     struct err *err);
/* What follows the unit's name in that of its binary. */
const char *unit_binary_suffix(const struct unit *unit);

/* kit/ */
bool write_fixed_files(const struct folder *folder, struct err *err);
/* src/, which also gives `system_headers` and each unit's `has_symbol` and `source`. */
bool write_sources(struct folder *folder, struct err *err);
/* problem.c and data/ */
bool write_problem(const struct folder *folder, struct err *err);
/* Makefile and README.md */
bool write_instructions(const struct folder *folder, struct err *err);

/* For the table of dialects. */
void nvrtc_adapt_source(struct folder *folder, struct buf *text);
bool write_nvrtc_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                      struct err *err);
bool write_nvcc_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                     struct err *err);
bool write_c_unit(const struct folder *folder, const struct unit *unit, struct buf *out,
                  struct err *err);
void list_cuda_options(const struct unit *unit, struct string_list *options);
void list_c_options(const struct unit *unit, struct string_list *options);

#endif
