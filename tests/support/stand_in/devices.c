/* Initialisation, devices and the context. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "tests/support/stand_in/stand_in.h"

enum {
    MAX_DEVICES = 16
};

static const CUdevice_attribute ATTRIBUTE_MPS_ENABLED = 133;

/* From ordinal to place in the script. */
static int visible[MAX_DEVICES], visible_count;

static bool is_mig(int device)
{
    return cJSON_IsTrue(script_for_device(device, "mig"));
}

static bool names_device(const char *word, size_t len, int device)
{
    char text[64];
    (void)snprintf(text, sizeof text, "%s-%02x57a2d1-0000-0000-0000-000000000000",
                   is_mig(device) ? "MIG" : "GPU", device);
    if (len > strlen("GPU-"))
        return strncmp(text, word, len) == 0;
    return (size_t)snprintf(text, sizeof text, "%d", device) == len &&
           strncmp(text, word, len) == 0;
}

static void find_visible(void)
{
    const cJSON *devices = script_item(process.script, "devices");
    int count = devices ? cJSON_GetArraySize(devices) : 1;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (visible_count = 0; visible_count < count && visible_count < MAX_DEVICES;) {
        int device = visible_count;
        if (list) {
            size_t len = strcspn(list, ",");
            for (device = 0; device < count && !names_device(list, len, device);)
                device++;
            if (device == count)
                return;
            list += len + (list[len] == ',');
        }
        visible[visible_count++] = device;
        if (is_mig(device))
            return; /* a process sees one instance */
    }
}

static int driver_version(void)
{
    if (!process.script) /* this is asked before cuInit */
        script_reload();
    return (int)script_number(process.script, "driver_version", 13000);
}

static CUresult get_parent_uuid(CUuuid *uuid, CUdevice device);

/* Serves whatever this library defines. The toolkit's cuda.h may have added _v2 to the name. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    if (version > driver_version() || flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    char renamed[128];
    (void)snprintf(renamed, sizeof renamed, "%s_v2", name);
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(self, dlsym(self, renamed) ? renamed : name);
    const char *lacking = cJSON_GetStringValue(script_item(process.script, "lacks"));
    if (lacking && strstr(name, lacking))
        *function = NULL;
    if (strcmp(name, "cuDeviceGetUuid") == 0 && version < 11040)
        *function = (void *)get_parent_uuid;
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    script_reload();
    ENTER(NEEDS_NOTHING);
    CUresult code = flags ? CUDA_ERROR_INVALID_VALUE
                          : (CUresult)script_number(process.script, "init_error", CUDA_SUCCESS);
    find_visible();
    if (code == CUDA_SUCCESS && visible_count == 0)
        code = CUDA_ERROR_NO_DEVICE;
    process.initialised = code == CUDA_SUCCESS;
    return code;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER(NEEDS_NOTHING);
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    *count = visible_count;
    return CUDA_SUCCESS;
}

#define ENTER_DEVICE(ordinal)                                                                      \
    do {                                                                                           \
        ENTER(NEEDS_INIT);                                                                         \
        if ((ordinal) < 0 || (ordinal) >= visible_count)                                           \
            return CUDA_ERROR_INVALID_DEVICE;                                                      \
    } while (0)

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice device)
{
    ENTER_DEVICE(device);
    const char *given = cJSON_GetStringValue(script_for_device(visible[device], "name"));
    (void)snprintf(name, (size_t)len, "%s", given ? given : "Stand-in GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER_DEVICE(device);
    *uuid = (CUuuid){{(char)visible[device], 0x57, (char)0xa2, (char)0xd1}};
    return CUDA_SUCCESS;
}

static CUresult get_parent_uuid(CUuuid *uuid, CUdevice device)
{
    CUresult code = cuDeviceGetUuid(uuid, device);
    if (code == CUDA_SUCCESS && is_mig(visible[device]))
        uuid->bytes[0] = (char)0xff;
    return code;
}

CUresult cuDeviceGetPCIBusId(char *text, int len, CUdevice device)
{
    ENTER_DEVICE(device);
    (void)snprintf(text, (size_t)len, "0000:%02x:00.0", visible[device] + 1);
    return CUDA_SUCCESS;
}

size_t device_memory_bytes(int device)
{
    return (size_t)script_device_number(device, "memory_bytes", 0x1p33);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    ENTER_DEVICE(device);
    *bytes = device_memory_bytes(visible[device]);
    return CUDA_SUCCESS;
}

static int attribute_of(int device, CUdevice_attribute attribute)
{
    int capability = (int)script_device_number(device, "compute_capability", 90);
    if (attribute == ATTRIBUTE_MPS_ENABLED && driver_version() >= 12030)
        return cJSON_IsTrue(script_for_device(device, "mps"));
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return capability % 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
        return cJSON_IsTrue(script_for_device(device, "exclusive"))
                   ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS
                   : CU_COMPUTEMODE_DEFAULT;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return (int)script_device_number(device, "sm_count", 132);
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return !cJSON_IsFalse(script_for_device(device, "vmm"));
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        return !cJSON_IsFalse(script_for_device(device, "exports"));
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
        return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return MAX_SHARED_BYTES;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return MAX_SHARED_BYTES + 1024;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
        return 1 << 18;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        return CLOCK_KHZ;
    default:
        return -1;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER_DEVICE(device);
    *value = attribute_of(visible[device], attribute);
    return *value < 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* The lock lasts as long as the process, like its context. */
static bool take_exclusively(int device)
{
    char ending[32];
    (void)snprintf(ending, sizeof ending, ".context%d", device);
    int fd = script_open_beside(ending, O_RDWR | O_CREAT);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (fd >= 0)
        close(fd);
    return false;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    script_reload();
    ENTER_DEVICE(device);
    process.device = visible[device];
    CUresult code = (CUresult)script_device_number(process.device, "context_error", CUDA_SUCCESS);
    if (code == CUDA_SUCCESS && cJSON_IsTrue(script_for_device(process.device, "exclusive")) &&
        !take_exclusively(process.device))
        code = CUDA_ERROR_DEVICE_UNAVAILABLE;
    script_log("context", ",\"code\":%d", (int)code);
    process.has_context = code == CUDA_SUCCESS;
    *context = (CUcontext)&process;
    return code;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER(NEEDS_INIT);
    process.context_is_current = process.has_context && context == (CUcontext)&process;
    return process.context_is_current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
