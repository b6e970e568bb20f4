#include "worker/cuda/nvcc_tools.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/cuda/nvrtc_library.h"
#include "worker/cuda/toolkit.h"

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The first of `folders` that has the file; the others that were tried go to `places`. */
static char *search(const struct string_list *folders, const char *name, struct string_list *places)
{
    for (size_t i = 0; i < folders->count; i++) {
        char *path = xasprintf("%s/%s", folders->items[i], name);
        string_list_add(places, path);
        if (*path == '/' && access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static char *find_program(const char *name, const struct string_list *folders,
                          struct string_list *places)
{
    if (*name != '/')
        return search(folders, name, places);
    string_list_add(places, name);
    return access(name, X_OK) == 0 ? xstrdup(name) : NULL;
}

static char *find_nvcc(struct string_list *places)
{
    struct string_list folders = {0}, homes = {0};
    if (setting("CUDA_HOME"))
        string_list_printf(&folders, "%s/bin", setting("CUDA_HOME"));
    string_list_split(&folders, getenv("PATH"), ":");
    toolkit_add_homes(&homes);
    for (size_t i = 0; i < homes.count; i++)
        string_list_printf(&folders, "%s/bin", homes.items[i]);
    char *path = find_program(setting("CUDACXX") ? setting("CUDACXX") : "nvcc", &folders, places);
    /* It finds its other parts beside itself, but not through a link. */
    char *real = path ? realpath(path, NULL) : NULL;
    if (real && strcmp(strrchr(real, '/'), "/nvcc") == 0) {
        free(path);
        path = xstrdup(real);
    }
    free(real);
    string_list_clear(&homes);
    string_list_clear(&folders);
    return path;
}

static char *find_cutlass(struct string_list *places)
{
    struct string_list sites = {0};
    string_list_split(&sites, getenv("PYTHONPATH"), ":");
    toolkit_add_site_packages(&sites);
    if (setting("PYTHONUSERBASE"))
        add_matching_folders(&sites, setting("PYTHONUSERBASE"), "lib/python3*/site-packages");
    char *path = search(&sites, "cutlass_library/source", places);
    char *real = path ? realpath(path, NULL) : NULL;
    free(path);
    string_list_clear(&sites);
    return real;
}

static char *prefix_of(const char *program)
{
    char *real = realpath(program, NULL);
    char *prefix = xstrdup(real ? dirname(dirname(real)) : "/usr");
    free(real);
    return prefix;
}

bool nvcc_tools_find(struct nvcc_tools *tools, struct err *err)
{
    const char *host = setting("NVCC_CCBIN") ? setting("NVCC_CCBIN") : "g++";
    struct string_list path = {0};
    string_list_split(&path, getenv("PATH") ? getenv("PATH") : "/usr/bin", ":");
    *tools = (struct nvcc_tools){0};
    tools->nvcc = find_nvcc(&tools->places);
    tools->host_compiler = find_program(host, &path, &tools->places);
    tools->cutlass = find_cutlass(&tools->places);
    tools->home = tools->nvcc ? prefix_of(tools->nvcc) : NULL;
    string_list_clear(&path);
    if (!tools->nvcc && setting("CUDACXX"))
        return err_set(err, ERR_MACHINE, "cannot find nvcc: CUDACXX names %s", setting("CUDACXX"));
    if (!tools->nvcc)
        return err_set(err, ERR_MACHINE,
                       "cannot find nvcc: install the CUDA toolkit, or set CUDA_HOME");
    if (tools->host_compiler && strpbrk(tools->host_compiler, "$`\"\\"))
        return err_set(err, ERR_MACHINE,
                       "nvcc would hand the path %s to a shell; set NVCC_CCBIN to a plain one",
                       tools->host_compiler);
    return tools->host_compiler ||
           err_set(err, ERR_MACHINE,
                   "cannot find %s, which nvcc needs: install it, or set NVCC_CCBIN", host);
}

void nvcc_tools_clear(struct nvcc_tools *tools)
{
    free(tools->nvcc);
    free(tools->host_compiler);
    free(tools->home);
    free(tools->cutlass);
    string_list_clear(&tools->places);
}

/* The rest of the line of its --version that holds `label`, or NULL. */
static char *version_of(char *program, const char *label)
{
    struct child child;
    struct err err;
    bool ran = child_run((char *[]){program, "--version", NULL}, NULL, &child, &err) &&
               child_succeeded(&child);
    const char *at = ran ? strstr(buf_text(&child.out), label) : NULL;
    char *version = at ? xstrndup(at + strlen(label), strcspn(at + strlen(label), "\n")) : NULL;
    child_clear(&child);
    return version;
}

char *nvcc_version(struct string_list *watch)
{
    struct nvcc_tools tools;
    struct err err;
    bool found = nvcc_tools_find(&tools, &err);
    char *nvcc = found ? version_of(tools.nvcc, ", V") : NULL;
    char *host = found ? version_of(tools.host_compiler, "") : NULL;
    char *nvrtc = nvrtc_release(watch);
    char *all = nvcc && host && nvrtc ? xasprintf("nvcc %s; %s; %s", nvcc, host, nvrtc) : NULL;
    for (size_t i = 0; i < tools.places.count; i++)
        string_list_add(watch, tools.places.items[i]);
    free(nvrtc);
    free(host);
    free(nvcc);
    nvcc_tools_clear(&tools);
    return all;
}

/* NVRTC compiles the worker's own kernels for these jobs too. */
char *nvcc_objection(void)
{
    struct nvcc_tools tools;
    struct err err;
    char *version = nvcc_tools_find(&tools, &err) ? version_of(tools.nvcc, ", V") : NULL;
    char *objection =
        version ? toolkit_objection(tools.nvcc, (int)strtol(version, NULL, 10)) : NULL;
    free(version);
    nvcc_tools_clear(&tools);
    return objection ? objection : nvrtc_objection();
}

cJSON *nvcc_outside(struct string_list *watch)
{
    struct nvcc_tools tools;
    struct err err;
    cJSON *outside = nvrtc_outside(watch);
    if (nvcc_tools_find(&tools, &err))
        json_set(outside, "programs",
                 cJSON_CreateStringArray((const char *[]){tools.nvcc, tools.host_compiler}, 2));
    json_set_string(outside, "cutlass", tools.cutlass);
    nvcc_tools_clear(&tools);
    return outside;
}

void nvcc_prefixes(struct string_list *prefixes)
{
    struct nvcc_tools tools;
    struct err err;
    nvrtc_toolkit_folders(prefixes);
    if (nvcc_tools_find(&tools, &err)) {
        char *host_prefix = prefix_of(tools.host_compiler);
        string_list_add(prefixes, tools.nvcc);
        string_list_add(prefixes, tools.home);
        string_list_printf(prefixes, "%s/nvvm", tools.home);
        string_list_add(prefixes, "/etc/nvcc.profile");
        string_list_add(prefixes, tools.host_compiler);
        string_list_add(prefixes, host_prefix);
        free(host_prefix);
    }
    if (tools.cutlass) {
        string_list_add(prefixes, tools.cutlass);
        string_list_printf(prefixes, "%s/tools/util", tools.cutlass);
    }
    nvcc_tools_clear(&tools);
}
