/* Asking the driver what there is. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "worker/cuda/cuda_backend.h"
#include "worker/cuda/driver.h"

/* Toolkits before CUDA 12.3 do not name it, and their drivers refuse it. */
static const CUdevice_attribute ATTRIBUTE_MPS_ENABLED = 133;

static bool read_numbers(const struct driver *driver, CUdevice handle, struct device *out,
                         struct failure *failure)
{
    int64_t major, minor, mode;
    const struct {
        CUdevice_attribute attribute;
        int64_t *value;
    } numbers[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, &mode},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &out->sm_count},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, &out->warp_size},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &out->max_threads_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &out->max_threads_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &out->registers_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &out->max_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &out->shared_bytes_per_sm},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &out->l2_bytes},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &out->clock_khz},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int value;
        if (!DRIVER_CALL(driver, failure, cuDeviceGetAttribute, &value, numbers[i].attribute,
                         handle))
            return false;
        *numbers[i].value = value;
    }
    out->compute_capability = 10 * major + minor;
    out->exclusive = mode == CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    int mps;
    out->mps =
        driver->cuDeviceGetAttribute(&mps, ATTRIBUTE_MPS_ENABLED, handle) == CUDA_SUCCESS && mps;
    return true;
}

static bool is_mig_instance(const struct driver *driver, CUdevice handle, const CUuuid *uuid)
{
    CUuuid parent;
    return driver->get_parent_uuid && driver->get_parent_uuid(&parent, handle) == CUDA_SUCCESS &&
           memcmp(parent.bytes, uuid->bytes, sizeof parent.bytes) != 0;
}

/* Lock files and keys go by the model, so an instance must not pass for its GPU or another profile.
 */
static void name_mig_profile(struct device *device)
{
    size_t len = strlen(device->name);
    (void)snprintf(device->name + len, sizeof device->name - len, " MIG %dsm.%dgb",
                   (int)device->sm_count, (int)((device->memory_bytes + (1 << 30) - 1) >> 30));
}

/* As CUDA_VISIBLE_DEVICES takes it. */
static void write_uuid(struct device *device, const CUuuid *uuid)
{
    char *next = stpcpy(device->uuid, strstr(device->name, " MIG ") ? "MIG" : "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        next += snprintf(next, 4, "%s%02x", dash ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

static bool describe(const struct driver *driver, int ordinal, cJSON *devices,
                     struct failure *failure)
{
    CUdevice handle;
    CUuuid uuid;
    size_t memory_bytes;
    struct device device = {.gpu = true}, *out = &device;
    if (!DRIVER_CALL(driver, failure, cuDeviceGet, &handle, ordinal) ||
        !DRIVER_CALL(driver, failure, cuDeviceGetName, out->name, sizeof out->name - 1, handle) ||
        !DRIVER_CALL(driver, failure, cuDeviceGetUuid, &uuid, handle) ||
        !DRIVER_CALL(driver, failure, cuDeviceTotalMem, &memory_bytes, handle) ||
        !read_numbers(driver, handle, out, failure))
        return false;
    /* Some virtual and integrated GPUs have no bus address. */
    if (driver->cuDeviceGetPCIBusId(out->pci, sizeof out->pci - 1, handle) != CUDA_SUCCESS)
        out->pci[0] = '\0';
    out->memory_bytes = (int64_t)memory_bytes;
    if (!strstr(out->name, " MIG ") && is_mig_instance(driver, handle, &uuid))
        name_mig_profile(out);
    write_uuid(out, &uuid);
    (void)snprintf(out->arch, sizeof out->arch, "sm_%d", (int)out->compute_capability);
    cJSON *json = device_to_json(out);
    json_set_string(json, "lacks", driver_lacking_feature(driver, handle));
    cJSON_AddItemToArray(devices, json);
    return true;
}

/* The release, which ends the library's real name; failing that, the CUDA version it supports. */
static bool note_version(const struct driver *driver, cJSON *toolchain, struct failure *failure)
{
    static const char stem[] = "libcuda.so.";
    const char *path = driver_path(driver);
    char text[PATH_MAX];
    const char *name = path && realpath(path, text) ? strstr(text, stem) : NULL;
    if (name && strtol(name + strlen(stem), NULL, 10) >= 100) {
        json_set_string(toolchain, "driver", name + strlen(stem));
        return true;
    }
    int version;
    if (!DRIVER_CALL(driver, failure, cuDriverGetVersion, &version))
        return false;
    (void)snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    json_set_string(toolchain, "driver", text);
    return true;
}

bool cuda_probe(cJSON *devices, cJSON *toolchain, cJSON *watch, struct err *err)
{
    struct driver driver;
    struct failure failure = {0};
    int count = 0;
    bool ok = driver_open(&driver, &failure) && note_version(&driver, toolchain, &failure) &&
              DRIVER_CALL(&driver, &failure, cuDeviceGetCount, &count);
    const char *path = driver_path(&driver);
    cJSON_AddItemToArray(watch, cJSON_CreateString(path ? path : "/etc/ld.so.cache"));
    cJSON_AddItemToArray(watch, cJSON_CreateString("/dev/nvidiactl"));
    for (int i = 0; ok && i < count; i++)
        ok = describe(&driver, i, devices, &failure);
    if (ok && count > 0)
        return true;
    return err_set(err, driver.library ? ERR_MACHINE : ERR_MISS, "%s",
                   ok ? "the NVIDIA driver sees no GPU" : failure.err.msg);
}

int cuda_hold(struct session *session)
{
    struct driver driver;
    struct failure failure = {0};
    if (!driver_open(&driver, &failure)) {
        failure.err.code = ERR_MACHINE;
        return session_send_error(session, &failure.err);
    }
    session_send_ready(session);
    for (cJSON *message; (message = session_receive(session, NULL));)
        cJSON_Delete(message);
    return 0;
}
