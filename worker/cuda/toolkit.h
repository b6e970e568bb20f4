/* The folders in which NVIDIA's compilers and headers may be installed. */
#ifndef ISOTUNE_TOOLKIT_H
#define ISOTUNE_TOOLKIT_H

#include "common/base/string_list.h"

/* Where pip installs: for the environment that holds this program, then for those on the PATH. */
void toolkit_add_site_packages(struct string_list *sites);
/* CUDA_HOME, or NULL. */
const char *toolkit_named_home(void);
/* Toolkits, pip's packages, of which torch brings only some, and then conda's environments. */
void toolkit_add_homes(struct string_list *homes);
/* The folders that hold a toolkit's `include`: pip has CUDA 12's headers in three packages. */
void toolkit_add_parts(struct string_list *parts, const char *toolkit);
bool toolkit_has(const char *folder, const char *name);
/* Why the driver cannot load what a compiler of that major version makes, or NULL. Free it. */
char *toolkit_objection(const char *compiler, int major);
/* Renames the paths that lie under `folder`, which may be NULL, to begin with "$variable". */
void toolkit_rename_reads(struct string_list *paths, const char *folder, const char *variable);

#endif
