/*
 * A precompiled header for a source's preamble, kept in a sealed memfd.
 *
 * Such a header is an image of NVRTC's heap, and works only where that heap has the same address.
 * NVRTC runs in this process, so the worker defines mmap and asks for one fixed address.
 * Until precompiled_prepare, and so in every other role, that mmap is only the system call.
 */
#ifndef ISOTUNE_NVRTC_PRECOMPILED_H
#define ISOTUNE_NVRTC_PRECOMPILED_H

#include "common/source/preamble.h"
#include "worker/cuda/nvrtc_headers.h"
#include "worker/cuda/nvrtc_library.h"

/* Ends the part of a program's text that is precompiled. */
#define PRECOMPILED_END "#pragma nv_hdrstop\n"

/* Call it before the first compile that makes or uses a header. False if NVRTC is too old. */
bool precompiled_prepare(const struct nvrtc *nvrtc);
/* Adds the options for using the header in `fd`, or for making one in NVRTC_OUTPUT_FD. */
void precompiled_add_options(int fd, bool makes, struct string_list *options);
/* Whether the compile that `program` has been through made a header. If so, seals `fd`. */
bool precompiled_finish(nvrtcProgram program, int fd);
/* Equal for compiles that can share a header. `text` is what the header is made from. */
struct digest precompiled_key(const char *text, const struct headers *headers,
                              const struct string_list *options);
/*
 * Whether one of the preamble's names is in the code of `headers` or of the files in `reads`, or in
 * the value of a macro that they see.
 */
bool precompiled_uses_names(const struct preamble *preamble, const struct headers *headers,
                            const struct string_list *options, const struct string_list *reads);

#endif
