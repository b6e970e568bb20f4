#include "worker/cuda/toolkit.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/child.h"
#include "worker/cuda/driver.h"

/* The folder of this program, then those on the PATH. */
static void add_program_folders(struct string_list *bins)
{
    struct string_list path = {0};
    char *own = file_beside_program(".");
    string_list_add(bins, own);
    string_list_split(&path, getenv("PATH"), ":");
    for (size_t i = 0; i < path.count; i++)
        if (path.items[i][0] == '/') /* the current folder may be a client's snapshot */
            string_list_add(bins, path.items[i]);
    string_list_clear(&path);
    free(own);
}

void toolkit_add_site_packages(struct string_list *sites)
{
    struct string_list bins = {0};
    add_program_folders(&bins);
    for (size_t i = 0; i < bins.count; i++)
        add_matching_folders(sites, bins.items[i], "../{lib,lib64}/python3*/{site,dist}-packages");
    string_list_clear(&bins);
}

bool toolkit_has(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

const char *toolkit_named_home(void)
{
    const char *home = getenv("CUDA_HOME");
    return home && *home ? home : NULL;
}

void toolkit_add_homes(struct string_list *homes)
{
    const char *toolkits[] = {toolkit_named_home(), ISOTUNE_CUDA_HOME, "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        if (toolkits[i] && *toolkits[i])
            string_list_add(homes, toolkits[i]);
    struct string_list bins = {0}, sites = {0};
    toolkit_add_site_packages(&sites);
    for (size_t i = 0; i < sites.count; i++) /* CUDA 13's folder, and CUDA 12's */
        add_matching_folders(homes, sites.items[i], "nvidia/{cu13,cuda_nvrtc}");
    /* The order decides the NVRTC, which is in every key, so new places go last. */
    add_program_folders(&bins);
    for (size_t i = 0; i < bins.count; i++) {
        /* A conda environment of libraries alone is on the PATH with a bin that it does not have.
         */
        bool is_there = toolkit_has(bins.items[i], ".");
        char *home = is_there ? xasprintf("%s/..", bins.items[i]) : xstrdup(dirname(bins.items[i]));
        if (toolkit_has(home, "conda-meta") || (is_there && toolkit_has(bins.items[i], "nvcc")))
            string_list_add(homes, home);
        free(home);
    }
    string_list_clear(&sites);
    string_list_clear(&bins);
}

void toolkit_add_parts(struct string_list *parts, const char *toolkit)
{
    string_list_add(parts, toolkit);
    if (fnmatch("*/nvidia/cuda_runtime", toolkit, 0) == 0)
        add_matching_folders(parts, toolkit, "../{cuda_nvcc,cuda_cccl}");
}

char *toolkit_objection(const char *compiler, int major)
{
    int supported = driver_cuda_major();
    if (!supported || major <= supported)
        return NULL;
    return xasprintf("%s makes code for CUDA %d, but the driver loads only that of CUDA %d: update "
                     "the driver, or name a CUDA %d toolkit in CUDA_HOME",
                     compiler, major, supported, supported);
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
