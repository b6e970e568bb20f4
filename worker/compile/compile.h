/* The compile role: one unit to a binary, with no GPU. */
#ifndef ISOTUNE_COMPILE_H
#define ISOTUNE_COMPILE_H

#include "worker/session.h"

/* What a compiler made of a unit. Zero-initialise it. */
struct product {
    char *detail, *log; /* `detail` is set for a compile error, and only then */
    struct buf code;
    cJSON *kernels, *symbols; /* those members of the result */
};

/* Records a compile error. `fallback` is the detail if the log names none. Returns true. */
bool product_fail(struct product *product, const char *log, const char *fallback);
void product_add_kernel(struct product *product, cJSON *kernel);
void product_add_symbol(struct product *product, const char *name, const char *lowered);

/* Fills the empty `out` with the text of the plan's source, without a byte order mark. */
bool compile_read_source(const struct plan *plan, struct buf *out, struct err *err);

/* Each works in the snapshot's folder. A compile error is a product, not a failure. */
bool compile_c(const struct plan *plan, const char *folder, struct product *product,
               struct err *err);
/* With `plan` NULL, the support unit. */
bool compile_cuda(const struct job *job, const struct plan *plan, struct product *product,
                  struct err *err);

/* Answers one request, and returns the exit status. */
int role_compile(struct session *session);

#endif
