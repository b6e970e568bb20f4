/* Placing buffers between the guards of common/policy/guards.h, and filling them. */
#ifndef ISOTUNE_BUFFERS_H
#define ISOTUNE_BUFFERS_H

#include "worker/run/state.h"

/* The bytes by which its address is past a multiple of BUFFER_ALIGNMENT. */
size_t buffer_skew(const struct argument *argument);
/* A task over the whole buffer, in elements of its type, with its poison as the pattern. */
struct task buffer_task(const struct buffer *buffer, enum task_kind kind);
bool buffer_submit(struct run_state *run, const struct buffer *buffer, enum task_kind kind,
                   int finding);
/* Its contents in host memory, which the caller frees; or NULL. */
void *buffer_download(struct run_state *run, const struct buffer *buffer);
bool buffer_copy(struct run_state *run, word target, word source, size_t bytes);
/* Writes `fill`, or poison for FILL_NONE. */
bool buffer_fill(struct run_state *run, const struct buffer *buffer, const struct fill *fill);
bool buffer_is_writable(const struct run_state *run, size_t index);

/* Sets the sizes of `run->buffers`. Without a plan, scratch that depends on the config is empty. */
bool buffers_measure(struct run_state *run, const struct plan *plan);
/* Makes and fills the inputs, and appends their descriptors to `fds`. */
bool buffers_create_inputs(struct run_state *run, struct fd_list *fds);
/* Maps the inputs and allocates the other buffers, where they are not there already. */
bool buffers_place(struct run_state *run, const struct fd_list *fds);
/* Maps the store's inputs at the addresses of those that are there, which must be no copies. */
bool buffers_swap_inputs(struct run_state *run, const struct fd_list *fds);
/* Gives every written buffer its fill or its poison. */
bool buffers_reset(struct run_state *run);
bool buffers_reset_outputs(struct run_state *run);
/* Only those that have a fill, which a launch may need. */
bool buffers_refill(struct run_state *run);
/* Whether the written buffers take too much memory to keep while other workers use the device. */
bool buffers_are_large(const struct run_state *run);
void buffers_release(struct run_state *run);

#endif
