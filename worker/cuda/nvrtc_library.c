#include "worker/cuda/nvrtc_library.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "worker/cuda/driver.h"
#include "worker/cuda/toolkit.h"

enum {
    FIRST_WITH_CACHE = 1209,
    MAX_HEADER_BYTES = 16 << 20
};
#define VERSION_MACRO "#define CUDART_VERSION"

/* The code of this version runs on every driver that isotune does. */
enum {
    OLDEST_MAJOR = 12
};
#define OLDEST_PATTERN "*libnvrtc.so.12"

/* Without a home, the bare names are for the loader's own search. */
static void add_libraries(struct string_list *paths, const char *home, const char *const *names)
{
    for (; *names; names++) {
        if (!home) {
            string_list_add(paths, *names);
            continue;
        }
        string_list_printf(paths, "%s/lib64/%s", home, *names);
        string_list_printf(paths, "%s/lib/%s", home, *names);
    }
}

/* In the order of trial. A library without a version in its name may be CUDA 11's. */
static void add_library_paths(struct string_list *paths)
{
    static const char *const names[][3] = {{"libnvrtc.so.13", "libnvrtc.so.12"}, {"libnvrtc.so"}};
    struct string_list homes = {0};
    toolkit_add_homes(&homes);
    for (size_t kind = 0; kind < COUNT_OF(names); kind++) {
        if (toolkit_named_home())
            add_libraries(paths, toolkit_named_home(), names[kind]);
        add_libraries(paths, NULL, names[kind]);
        for (size_t i = 0; i < homes.count; i++)
            add_libraries(paths, homes.items[i], names[kind]);
    }
    string_list_clear(&homes);
}

static void *open_first(const struct string_list *paths, const char *pattern)
{
    void *library = NULL;
    for (size_t i = 0; !library && i < paths->count; i++)
        if (fnmatch(pattern, paths->items[i], 0) == 0)
            library = dlopen(paths->items[i], RTLD_LAZY);
    return library;
}

static bool is_present(const char *path)
{
    return strchr(path, '/') ? access(path, F_OK) == 0 : dlopen(path, RTLD_LAZY) != NULL;
}

/* The first whose code the driver loads, or else the first. */
static void *open_library(void)
{
    struct string_list paths = {0};
    add_library_paths(&paths);
    /* Every compile comes this way, so the driver is loaded only if there is a choice to make. */
    bool has_oldest = false;
    for (size_t i = 0; !has_oldest && i < paths.count; i++)
        has_oldest = fnmatch(OLDEST_PATTERN, paths.items[i], 0) == 0 && is_present(paths.items[i]);
    void *library = has_oldest && driver_cuda_major() == OLDEST_MAJOR
                        ? open_first(&paths, OLDEST_PATTERN)
                        : NULL;
    if (!library)
        library = open_first(&paths, "*");
    string_list_clear(&paths);
    return library;
}

static bool has_headers_of(const char *home, int major)
{
    char *path = xasprintf("%s/include/cuda_runtime_api.h", home);
    struct buf text = {0};
    struct err ignored;
    file_read(path, MAX_HEADER_BYTES, &text, &ignored);
    const char *version = strstr(buf_text(&text), VERSION_MACRO);
    bool matches = version && strtol(version + strlen(VERSION_MACRO), NULL, 10) / 1000 == major;
    buf_clear(&text);
    free(path);
    return matches;
}

/*
 * Headers beside the library match it best: a toolkit's, conda's, Debian's or pip's. Those of
 * another major version would fail every config that includes them.
 */
static char *find_toolkit(const char *library_folder, int major)
{
    struct string_list homes = {0};
    string_list_printf(&homes, "%s/..", library_folder);
    string_list_printf(&homes, "%s/../..", library_folder);
    string_list_printf(&homes, "%s/../../cuda_runtime", library_folder);
    size_t beside = homes.count;
    toolkit_add_homes(&homes);
    char *toolkit = NULL;
    for (size_t i = 0; !toolkit && i < homes.count; i++)
        if (toolkit_has(homes.items[i], "include/cuda_fp16.h") &&
            (i < beside || has_headers_of(homes.items[i], major)))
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
    nvrtc->toolkit = find_toolkit(folder, major);
    if (nvrtc->toolkit)
        toolkit_add_parts(&nvrtc->parts, nvrtc->toolkit);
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
                "cannot load NVRTC 12 or 13 (libnvrtc.so): install the CUDA toolkit or pip's "
                "isotune[nvrtc], or set CUDA_HOME or LD_LIBRARY_PATH for the daemon");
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

static bool has_part(const struct nvrtc *nvrtc, const char *name)
{
    for (size_t i = 0; i < nvrtc->parts.count; i++)
        if (toolkit_has(nvrtc->parts.items[i], name))
            return true;
    return false;
}

/* pip has these in packages of their own, which torch does not ask for. */
static bool lacks_headers(const struct nvrtc *nvrtc)
{
    return nvrtc->toolkit &&
           !(has_part(nvrtc, "include/crt/mma.h") &&
             (has_part(nvrtc, "include/nv/target") || has_part(nvrtc, "include/cuda/std")));
}

/* As nvrtc_release found, which a probe calls before nvrtc_objection. */
static bool fails_empty_program;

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
    fails_empty_program = !release;
    if (!release)
        release = xasprintf("NVRTC %d.%d", nvrtc->version / 100, nvrtc->version % 100);
    /* This text is in the key, so a config that lacked a header is tried again once it is there. */
    char *whole =
        xasprintf("%s%s", release, lacks_headers(nvrtc) ? " without the crt or CCCL headers" : "");
    free(release);
    return whole;
}

char *nvrtc_objection(void)
{
    struct err err;
    const struct nvrtc *nvrtc = nvrtc_load(&err);
    if (!nvrtc)
        return NULL;
    if (fails_empty_program)
        return xasprintf("%s cannot compile an empty program: install it whole, with "
                         "libnvrtc-builtins, or name another toolkit in CUDA_HOME",
                         nvrtc->path);
    return toolkit_objection(nvrtc->path, nvrtc->version / 100);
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
    for (size_t i = 0; nvrtc && i < nvrtc->parts.count; i++)
        string_list_add(folders, nvrtc->parts.items[i]);
}
