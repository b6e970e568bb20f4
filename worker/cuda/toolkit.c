#include "worker/cuda/toolkit.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/child.h"

void toolkit_add_site_packages(struct string_list *sites)
{
    struct string_list bins = {0};
    char *own = file_beside_program(".");
    string_list_add(&bins, own);
    string_list_split(&bins, getenv("PATH"), ":");
    for (size_t i = 0; i < bins.count; i++)
        if (bins.items[i][0] == '/') /* the current folder may be a client's snapshot */
            add_matching_folders(sites, bins.items[i],
                                 "../{lib,lib64}/python3*/{site,dist}-packages");
    string_list_clear(&bins);
    free(own);
}

void toolkit_add_homes(struct string_list *homes)
{
    const char *toolkits[] = {getenv("CUDA_HOME"), ISOTUNE_CUDA_HOME, "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        if (toolkits[i] && *toolkits[i])
            string_list_add(homes, toolkits[i]);
    struct string_list sites = {0};
    toolkit_add_site_packages(&sites);
    for (size_t i = 0; i < sites.count; i++) /* CUDA 13's folder, and CUDA 12's */
        add_matching_folders(homes, sites.items[i], "nvidia/{cu13,cuda_nvrtc}");
    string_list_clear(&sites);
}

void toolkit_rename_reads(struct string_list *paths, const char *folder, const char *variable)
{
    for (size_t i = 0; folder && i < paths->count; i++) {
        char *path = paths->items[i];
        if (strncmp(path, folder, strlen(folder)) != 0 || path[strlen(folder)] != '/')
            continue;
        paths->items[i] = xasprintf("$%s%s", variable, path + strlen(folder));
        free(path);
    }
}
