/*
 * One run of nvcc. It pastes its arguments into shell lines, so none of them is the user's free
 * text: the unit comes on standard input, macros in a header, and folders go straight to the
 * host compiler in a response file. It runs in a folder of links to the snapshot, so that files
 * keep their names.
 */
#ifndef ISOTUNE_NVCC_RUN_H
#define ISOTUNE_NVCC_RUN_H

#include "worker/child.h"
#include "worker/compile/compile.h"

#define NVCC_OUTPUT "isotune-output"

/*
 * Compiles `text` to NVCC_OUTPUT in `folder`, which becomes the current one: a shared object for
 * launchers, else a cubin. Adds what was read to the product. A compile error is in `nvcc`.
 */
bool nvcc_run(const struct plan *plan, const char *folder, const char *text, struct child *nvcc,
              struct product *product, struct err *err);

#endif
