/* The compile role: one unit to a binary, with no GPU. */
#ifndef ISOTUNE_COMPILE_H
#define ISOTUNE_COMPILE_H

#include "worker/session.h"

/* What to compile. The current folder is the job's snapshot. */
struct compilation {
    const struct job *job;
    const cJSON *request;
    const char *folder; /* a scratch folder of its own, if the language builds in one */
    struct plan *plan;  /* NULL for a command, and for the support kernels of a GPU job */
    /* Further configs for the same unit, which only nvcc is asked for. */
    struct plan **more;
    size_t more_count;
    int header_fd; /* the precompiled header that the request offers, or -1 */
};

/* What a compiler made of a unit. Zero-initialise it. */
struct product {
    char *detail, *log; /* `detail` is set for a compile error, and only then */
    struct buf code;
    cJSON *kernels, *symbols; /* those members of the result */
    struct string_list reads; /* as a `read` message names them; repeats do no harm */
    int64_t peak_bytes;       /* of the compiler's memory, or 0 */
    struct digest header;     /* the key of a precompiled header that it made or used, or empty */
    int header_fd;            /* one that it made, with no code */
    struct product *next;     /* the kernels and symbols of each further config; owned */
};

/* Records a compile error. `fallback` is the detail if the log names none. Returns true. */
bool product_fail(struct product *product, const char *log, const char *fallback);
void product_add_kernel(struct product *product, cJSON *kernel);
void product_add_symbol(struct product *product, const char *name, const char *lowered);

/* Fills the empty `out` with the text of the plan's source, without a byte order mark. */
bool compile_read_source(const struct plan *plan, struct buf *out, struct err *err);

/* A compile error is a product, not a failure. */
bool compile_c(const struct compilation *compilation, struct product *product, struct err *err);
/* The job's checker, for any language with a binary. It sees the macros of the plan. */
bool compile_checker(const struct compilation *compilation, struct product *product,
                     struct err *err);
bool compile_cuda(const struct compilation *compilation, struct product *product, struct err *err);
/* Leaves to compile_cuda the units of such a job that need no nvcc. */
bool compile_with_nvcc(const struct compilation *compilation, struct product *product,
                       struct err *err);

/* Answers one request, and returns the exit status. */
int role_compile(struct session *session);

#endif
