/* The `meter` role. NVML's header is not in every toolkit, and these few calls need none. */
#include <dlfcn.h>
#include <poll.h>

#include "worker/cuda/cuda_backend.h"

enum {
    EVERY_MS = 100
};

struct utilisation {
    unsigned gpu_percent, memory_percent;
};

/* Each returns 0 for success. */
struct nvml {
    int (*init)(void);
    int (*find_device)(const char *uuid, void **device);
    int (*read_utilisation)(void *device, struct utilisation *out);
};

static bool open_nvml(struct nvml *nvml, struct err *err)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library && (*(void **)&nvml->init = dlsym(library, "nvmlInit_v2")) &&
        (*(void **)&nvml->find_device = dlsym(library, "nvmlDeviceGetHandleByUUID")) &&
        (*(void **)&nvml->read_utilisation = dlsym(library, "nvmlDeviceGetUtilizationRates")))
        return true;
    err_set(err, ERR_MACHINE, "no NVML: %s", dlerror());
    return false;
}

int cuda_meter(struct session *session)
{
    struct nvml nvml;
    struct err err;
    if (!open_nvml(&nvml, &err))
        return session_send_error(session, &err);
    void *device = NULL;
    int code = nvml.init();
    if (!code)
        code = nvml.find_device(session->device.uuid, &device);
    struct utilisation rates;
    while (!code && !(code = nvml.read_utilisation(device, &rates))) {
        cJSON *message = cJSON_CreateObject();
        json_set_integer(message, "percent", rates.gpu_percent);
        struct pollfd stream = {.fd = session->channel.fd, .events = POLLIN};
        if (!session_send(session, "reading", message, NULL, 0) || poll(&stream, 1, EVERY_MS) > 0)
            return 0;
    }
    err_set(&err, ERR_MACHINE, "NVML gives error %d", code);
    return session_send_error(session, &err);
}
