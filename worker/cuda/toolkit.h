/* The folders in which NVIDIA's compilers and headers may be installed. */
#ifndef ISOTUNE_TOOLKIT_H
#define ISOTUNE_TOOLKIT_H

#include "common/base/string_list.h"

/* Where pip installs: for the environment that holds this program, then for those on the PATH. */
void toolkit_add_site_packages(struct string_list *sites);
/* Toolkits come before pip's packages, of which torch brings only some of the headers. */
void toolkit_add_homes(struct string_list *homes);
/* Renames the paths that lie under `folder`, which may be NULL, to begin with "$variable". */
void toolkit_rename_reads(struct string_list *paths, const char *folder, const char *variable);

#endif
