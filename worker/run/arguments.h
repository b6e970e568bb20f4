/* A plan's arguments as the bytes that a kernel is passed. */
#ifndef ISOTUNE_ARGUMENTS_H
#define ISOTUNE_ARGUMENTS_H

#include "worker/run/backend.h"

/* Starts as zero. Indexed like the job's arguments; every value is aligned to 128 bytes. */
struct arguments {
    unsigned char *storage;
    void *values[JOB_MAX_ARGUMENTS];
    size_t bytes[JOB_MAX_ARGUMENTS];
};

/* Replaces what was there. Tensor maps and streams are left to the back end. */
void arguments_build(struct arguments *arguments, const struct plan *plan,
                     const struct buffer *buffers);
/* Pointers to the values that one launch is passed, in its order. The caller frees the array. */
void **arguments_of_launch(const struct arguments *arguments, const struct launch *launch);
/* Copies argument `index`, or a buffer's contents, to its symbol at `target`. */
bool arguments_copy_to_symbol(struct backend *backend, const struct arguments *arguments,
                              const struct job *job, const struct buffer *buffers, size_t index,
                              word target, size_t room, struct failure *failure);
void arguments_clear(struct arguments *arguments);

/* The name under which the binary has launch `index`'s kernel; "" if it does not say. */
const char *binary_kernel_name(const struct binary *binary, size_t index);

#endif
