#include "worker/cuda/driver.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

#define REQUIRED(name, version) {#name, offsetof(struct driver, name), version, true},
#define OPTIONAL(name, version, ...) {#name, offsetof(struct driver, name), version, false},

static bool too_old(const char *lacking, struct failure *failure)
{
    return err_set(&failure->err, ERR_MACHINE,
                   "the NVIDIA driver is too old: it lacks %s; isotune needs 525 or later",
                   lacking);
}

static bool find_entry_points(struct driver *driver, struct failure *failure)
{
    static const struct {
        const char *name;
        size_t offset;
        int version;
        bool required;
    } entries[] = {{"cuDeviceGetUuid", offsetof(struct driver, get_parent_uuid), 9020, false},
                   DRIVER_FUNCTIONS(REQUIRED) DRIVER_OPTIONAL_FUNCTIONS(OPTIONAL)};
    PFN_cuGetProcAddress_v12000 find;
    if (!(*(void **)&find = dlsym(driver->library, "cuGetProcAddress_v2")))
        return too_old("cuGetProcAddress_v2", failure);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        void *function = NULL;
        CUdriverProcAddressQueryResult status;
        /* The order of our launches and copies rests on the legacy default stream. */
        CUresult code = find(entries[i].name, &function, entries[i].version,
                             CU_GET_PROC_ADDRESS_LEGACY_STREAM, &status);
        if (code == CUDA_ERROR_STUB_LIBRARY)
            return err_set(&failure->err, ERR_MACHINE,
                           "no NVIDIA driver: libcuda.so.1 is a toolkit's stub "
                           "(CUDA_ERROR_STUB_LIBRARY)");
        /* A driver says that it lacks something with an error, or with success and NULL. */
        if (code == CUDA_SUCCESS && function)
            memcpy((char *)driver + entries[i].offset, &function, sizeof function);
        else if (entries[i].required)
            return too_old(entries[i].name, failure);
    }
    return true;
}

static void *open_library(void)
{
    return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
}

int driver_cuda_major(void)
{
    void *library = open_library();
    PFN_cuDriverGetVersion_v2020 get_version = NULL;
    int version = 0;
    if (library)
        *(void **)&get_version = dlsym(library, "cuDriverGetVersion");
    return get_version && get_version(&version) == CUDA_SUCCESS ? version / 1000 : 0;
}

const char *driver_path(const struct driver *driver)
{
    struct link_map *map;
    if (!driver->library || dlinfo(driver->library, RTLD_DI_LINKMAP, &map) != 0)
        return NULL;
    return map->l_name;
}

void driver_add_folder(struct string_list *folders)
{
    const char *path = driver_path(&(struct driver){.library = open_library()});
    char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        string_list_add(folders, dirname(real));
    free(real);
}

bool driver_open(struct driver *driver, struct failure *failure)
{
    *driver = (struct driver){.library = open_library()};
    if (!driver->library)
        return err_set(&failure->err, ERR_MACHINE, "no NVIDIA driver: %s", dlerror());
    return find_entry_points(driver, failure) && DRIVER_CALL(driver, failure, cuInit, 0);
}

const char *driver_lacking_feature(const struct driver *driver, CUdevice device)
{
    static const struct {
        CUdevice_attribute attribute;
        const char *name;
    } needs[] = {
        {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "virtual memory management"},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
         "sharing of memory by file descriptors"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        int has;
        if (driver->cuDeviceGetAttribute(&has, needs[i].attribute, device) == CUDA_SUCCESS && !has)
            return needs[i].name;
    }
    return NULL;
}

struct fault {
    int code;
    enum outcome outcome;
    const char *meaning;
};

/* The errors that end a context and that a kernel can cause. */
static const struct fault *find_fault(CUresult code)
{
    static const struct fault faults[] = {
        {CUDA_ERROR_ILLEGAL_ADDRESS, OUTCOME_ILLEGAL_ADDRESS, "an illegal memory access"},
        {CUDA_ERROR_INVALID_ADDRESS_SPACE, OUTCOME_ILLEGAL_ADDRESS,
         "an address in the wrong memory space"},
        {CUDA_ERROR_MISALIGNED_ADDRESS, OUTCOME_MISALIGNED_ADDRESS, "a misaligned memory access"},
        {CUDA_ERROR_ILLEGAL_INSTRUCTION, OUTCOME_ILLEGAL_INSTRUCTION, "an illegal instruction"},
        {CUDA_ERROR_INVALID_PC, OUTCOME_ILLEGAL_INSTRUCTION, "a jump to an invalid address"},
        {CUDA_ERROR_ASSERT, OUTCOME_DEVICE_ASSERT, "a failed assertion on the device"},
        {CUDA_ERROR_LAUNCH_TIMEOUT, OUTCOME_TIMEOUT, "the display's watchdog ended the kernel"},
        {CUDA_ERROR_HARDWARE_STACK_ERROR, OUTCOME_LAUNCH_FAILURE, "a damaged or overfull stack"},
        {CUDA_ERROR_LAUNCH_FAILED, OUTCOME_LAUNCH_FAILURE, "a trap or another exception"},
        /* CUDA_ERROR_TENSOR_MEMORY_LEAK, which older toolkits do not name */
        {721, OUTCOME_LAUNCH_FAILURE, "tensor memory that was not freed"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (faults[i].code == (int)code)
            return &faults[i];
    return NULL;
}

bool driver_check(const struct driver *driver, CUresult code, const char *what,
                  struct failure *failure)
{
    if (code == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    if (driver->cuGetErrorName(code, &name) != CUDA_SUCCESS || !name)
        name = "CUDA error";
    const struct fault *fault = find_fault(code);
    if (!fault)
        return err_set(&failure->err, ERR_MACHINE, "%s: %s (%d)", what, name, (int)code);
    /* A fault comes out at whichever call is next, so that call is not named. */
    failure->fault = true;
    return failure_set(failure, fault->outcome, "%s: %s (%d)", fault->meaning, name, (int)code);
}

bool driver_check_config(const struct driver *driver, CUresult code, const char *what,
                         struct failure *failure)
{
    if (driver_check(driver, code, what, failure))
        return true;
    switch (code) {
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_NOT_SUPPORTED:
        failure->outcome = OUTCOME_OVER_LIMIT;
        break;
    case CUDA_ERROR_OUT_OF_MEMORY:
        failure->outcome = OUTCOME_OUT_OF_MEMORY;
        break;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
        failure->outcome = OUTCOME_LAUNCH_FAILURE;
        break;
    default:
        break;
    }
    return false;
}
