/*
 * Placing buffers and filling them.
 *
 *     | unmapped | slack | buffer | slack | unmapped |
 *
 * A buffer ends as near the unmapped range as its alignment allows. A GPU does not tell where a
 * fault was, so there a writable buffer has a wider slack, in which an overrun can be found and
 * named. The slack of a writable buffer holds a canary; that of an input reads as NaN.
 */
#ifndef ISOTUNE_BUFFERS_H
#define ISOTUNE_BUFFERS_H

#include "worker/run/rig.h"

enum {
    BUFFER_ALIGNMENT = 256
};

/* The bytes by which its address is past a multiple of BUFFER_ALIGNMENT. */
size_t buffer_skew(const struct argument *argument);
word buffer_poison(enum dtype type);
word buffer_canary(size_t index);
/* A task over the whole buffer, in elements of its type, with its poison as the pattern. */
struct task buffer_task(const struct buffer *buffer, enum task_kind kind);
bool buffer_copy(struct rig *rig, word target, word source, size_t bytes);
/* Writes `fill`, or poison for FILL_NONE. */
bool buffer_fill(struct rig *rig, const struct buffer *buffer, const struct fill *fill);
bool buffer_is_writable(const struct rig *rig, size_t index);

/* Sets the sizes of `rig->buffers`. Without a plan, scratch that depends on the config is empty. */
bool buffers_measure(struct rig *rig, const struct plan *plan);
/* Makes and fills the inputs, and appends their descriptors to `fds`. */
bool buffers_create_inputs(struct rig *rig, struct fd_list *fds);
/* Maps the inputs and allocates the other buffers, where they are not there already. */
bool buffers_place(struct rig *rig, const struct fd_list *fds);
/* Gives every written buffer its fill or its poison. */
bool buffers_reset(struct rig *rig);
/* Whether this process alone holds so much that it must make way for the next worker. */
bool buffers_are_large(const struct rig *rig);
void buffers_release(struct rig *rig);

#endif
