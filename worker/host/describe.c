/* The host as a device. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "worker/host/host_backend.h"
#include "worker/host/memory.h"

static void read_model(char *out, size_t size)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", strlen("model name")) == 0) {
            (void)snprintf(out, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
            break;
        }
    }
    (void)fclose(file);
}

static void describe(struct device *out)
{
    device_nominal(out);
    struct utsname system;
    const char *machine = uname(&system) == 0 ? system.machine : "unknown";
    (void)snprintf(out->arch, sizeof out->arch, "%.15s", machine);
    (void)snprintf(out->name, sizeof out->name, "%s host", out->arch);
    (void)snprintf(out->uuid, sizeof out->uuid, "host");
    read_model(out->name, sizeof out->name);
    out->pci[0] = '\0';
    out->gpu = out->exclusive = out->mps = false;
    out->compute_capability = out->clock_khz = 0;
    cpu_set_t allowed;
    out->sm_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    long l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    out->l2_bytes = l2_bytes > 0 ? l2_bytes : 1 << 20;
    out->memory_bytes = sysconf(_SC_PHYS_PAGES) * (int64_t)host_page_bytes();
}

bool host_probe(cJSON *devices, cJSON *versions, cJSON *watch, struct err *err)
{
    (void)versions, (void)watch, (void)err;
    struct device host;
    describe(&host);
    cJSON_AddItemToArray(devices, device_to_json(&host));
    return true;
}
