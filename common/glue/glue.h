/*
 * The C++ that stands around a CUDA source. It holds the job's arguments to each function's
 * prototype, and lets C find the kernels or call the launchers. One unit may serve several configs,
 * its members.
 */
#ifndef ISOTUNE_GLUE_H
#define ISOTUNE_GLUE_H

#include "common/job/plan.h"

/* Errors in the glue are in this file, on the line of their site. */
#define GLUE_FILE "isotune-call"
#define GLUE_LINK_OPTIONS "-Wl,--wrap=exit,--wrap=cudaGetLastError"

/* What the glue defines, by member and then by launch or argument. */
#define GLUE_KERNEL "isotune_kernel_%zu_%zu" /* a device variable that points at the kernel */
#define GLUE_SHARED "isotune_shared_%zu_%zu" /* one that holds its shared bytes, plus 1 */
#define GLUE_CALL "isotune_call_%zu_%zu"     /* an isotune_entry for the launcher */
#define GLUE_SETUP "isotune_setup_%zu_%zu"   /* one for its setup */
/* Beside kernels, a pointer to the argument's symbol. Beside launchers, an isotune_entry that
 * stores its address and its size at its two arguments. */
#define GLUE_SYMBOL "isotune_symbol_%zu_%zu"

/* Each piece of the job's own C++ has a site: its kind's number, plus its launch or argument. */
enum {
    GLUE_SITE_FUNCTION = 100,
    GLUE_SITE_SETUP = 200,
    GLUE_SITE_SHARED = 300,
    GLUE_SITE_SYMBOL = 400
};

bool glue_is_for_launchers(const struct plan *plan);
/* Goes before the source and its macros. */
void glue_write_prologue(const struct plan *plan, struct buf *out);
/* These go after the source. The first emits nothing, and is part of the third. */
void glue_write_checks(const struct plan *plan, struct buf *out);
void glue_write_shared_bytes(const struct plan *plan, size_t member, struct buf *out);
/* All that a unit for nvcc has for one config. `macros` hold for that alone. */
void glue_write_member(const struct plan *plan, size_t member, const char *macros,
                       const char *source, struct buf *out);

/* False with ERR_INPUT if the first error of `log` is that the arguments do not fit. */
bool glue_check_arguments(const struct plan *plan, const char *log, struct err *err);
/* The same if it is in the job's own C++, and no config's values could mend it. */
bool glue_check_names(const struct plan *plan, const char *error, struct err *err);
/* Whether the compiler's `message` about a name expression holds whatever the config. */
bool glue_is_wrong_for_all(const struct job *job, const char *expression, const char *message);

#endif
