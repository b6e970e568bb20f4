#include "worker/cuda/nvrtc_library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/cuda/toolkit.h"

enum {
    FIRST_WITH_CACHE = 1209
};

static const char *const LIBRARY_NAMES[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};

/* In the order of trial. A bare name is for the loader's own search. */
static void add_library_paths(struct string_list *paths)
{
    for (size_t i = 0; i < COUNT_OF(LIBRARY_NAMES); i++)
        string_list_add(paths, LIBRARY_NAMES[i]);
    struct string_list homes = {0};
    toolkit_add_homes(&homes);
    for (size_t home = 0; home < homes.count; home++) {
        for (size_t i = 0; i < COUNT_OF(LIBRARY_NAMES); i++) {
            string_list_printf(paths, "%s/lib64/%s", homes.items[home], LIBRARY_NAMES[i]);
            string_list_printf(paths, "%s/lib/%s", homes.items[home], LIBRARY_NAMES[i]);
        }
    }
    string_list_clear(&homes);
}

static void *open_library(void)
{
    struct string_list paths = {0};
    add_library_paths(&paths);
    void *library = NULL;
    for (size_t i = 0; !library && i < paths.count; i++)
        library = dlopen(paths.items[i], RTLD_LAZY);
    string_list_clear(&paths);
    return library;
}

static bool has_header(const char *toolkit, const char *name)
{
    char *path = xasprintf("%s/include/%s", toolkit, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Headers beside the library match it best: a toolkit, Debian's packages, or pip's. */
static char *find_toolkit(const char *library_folder)
{
    struct string_list homes = {0};
    string_list_printf(&homes, "%s/..", library_folder);
    string_list_printf(&homes, "%s/../..", library_folder);
    string_list_printf(&homes, "%s/../../cuda_runtime", library_folder);
    toolkit_add_homes(&homes);
    char *toolkit = NULL;
    for (size_t i = 0; !toolkit && i < homes.count; i++)
        if (has_header(homes.items[i], "cuda_fp16.h"))
            toolkit = realpath(homes.items[i], NULL);
    string_list_clear(&homes);
    return toolkit;
}

static void find_companions(struct nvrtc *nvrtc, void *library)
{
    int major = 0, minor = 0;
    nvrtc->Version(&major, &minor);
    nvrtc->version = major * 100 + minor;
    Dl_info info;
    nvrtc->path = xstrdup(dladdr(dlsym(library, "nvrtcVersion"), &info) ? info.dli_fname : "");
    char *real = realpath(nvrtc->path, NULL);
    char *folder = real ? xstrndup(real, strrchr(real, '/') - real) : xstrdup("");
    /* NVRTC asks the loader for this by name, which fails off its path unless it is there first. */
    char *builtins = xasprintf("%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    dlopen(builtins, RTLD_LAZY);
    nvrtc->toolkit = find_toolkit(folder);
    free(builtins);
    free(folder);
    free(real);
}

const struct nvrtc *nvrtc_load(struct err *err)
{
    static struct nvrtc loaded;
    if (loaded.path)
        return &loaded;
    void *library = open_library();
    if (!library) {
        err_set(err, ERR_MACHINE,
                "cannot load NVRTC (%s): install the CUDA toolkit or pip's isotune[nvrtc], or set "
                "CUDA_HOME or LD_LIBRARY_PATH for the daemon",
                LIBRARY_NAMES[0]);
        return NULL;
    }
    const char *missing = NULL;
#define RESOLVE(name)                                                                              \
    if (!(*(void **)&loaded.name = dlsym(library, "nvrtc" #name)))                                 \
        missing = "nvrtc" #name;
    NVRTC_CALLS(RESOLVE)
#undef RESOLVE
    if (missing) {
        err_set(err, ERR_MACHINE, "this NVRTC is too old: it lacks %s", missing);
        return NULL;
    }
    find_companions(&loaded, library);
    return &loaded;
}

void nvrtc_add_no_cache(const struct nvrtc *nvrtc, struct string_list *options)
{
    if (nvrtc->version >= FIRST_WITH_CACHE)
        string_list_add(options, "--no-cache");
}

/* No call gives the patch level, but the head of any PTX does: "release 13.0, V13.0.88". */
static char *release_from_ptx(const struct nvrtc *nvrtc)
{
    nvrtcProgram program;
    if (nvrtc->CreateProgram(&program, "", "empty.cu", 0, NULL, NULL) != NVRTC_SUCCESS)
        return NULL;
    struct string_list options = {0};
    nvrtc_add_no_cache(nvrtc, &options);
    if (nvrtc->version >= NVRTC_FIRST_WITH_MINIMAL)
        string_list_add(&options, "--minimal");
    char *release = NULL;
    size_t size = 0;
    if (nvrtc->CompileProgram(program, (int)options.count, (const char *const *)options.items) ==
            NVRTC_SUCCESS &&
        nvrtc->GetPTXSize(program, &size) == NVRTC_SUCCESS) {
        char *ptx = xcalloc(size + 1, 1);
        nvrtc->GetPTX(program, ptx);
        const char *number = strstr(ptx, ", V");
        if (number)
            release = xasprintf("NVRTC %.*s", (int)strcspn(number + 3, "\n"), number + 3);
        free(ptx);
    }
    nvrtc->DestroyProgram(&program);
    string_list_clear(&options);
    return release;
}

/* pip has these in packages of their own, which torch does not ask for. */
static bool lacks_headers(const char *toolkit)
{
    return toolkit && !(has_header(toolkit, "crt/mma.h") && has_header(toolkit, "nv/target"));
}

char *nvrtc_release(struct string_list *watch)
{
    struct err err;
    const struct nvrtc *nvrtc = nvrtc_load(&err);
    string_list_add(watch, "/etc/ld.so.cache");
    toolkit_add_site_packages(watch);
    if (!nvrtc) {
        toolkit_add_homes(watch);
        return NULL;
    }
    string_list_add(watch, nvrtc->path);
    char *release = release_from_ptx(nvrtc);
    if (!release)
        release = xasprintf("NVRTC %d.%d", nvrtc->version / 100, nvrtc->version % 100);
    /* This text is in the key, so a config that lacked a header is tried again once it is there. */
    char *whole = xasprintf(
        "%s%s", release, lacks_headers(nvrtc->toolkit) ? " without the crt or CCCL headers" : "");
    free(release);
    return whole;
}

cJSON *nvrtc_outside(struct string_list *watch)
{
    struct err err;
    const struct nvrtc *nvrtc = nvrtc_load(&err);
    cJSON *outside = cJSON_CreateObject();
    toolkit_add_homes(watch);
    json_set_string(outside, "toolkit", nvrtc ? nvrtc->toolkit : NULL);
    return outside;
}

void nvrtc_toolkit_folders(struct string_list *folders)
{
    struct err err;
    const struct nvrtc *nvrtc = nvrtc_load(&err);
    if (nvrtc && nvrtc->toolkit)
        string_list_add(folders, nvrtc->toolkit);
}
