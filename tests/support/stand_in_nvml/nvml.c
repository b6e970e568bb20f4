/* A libnvidia-ml.so.1 for tests, which follows the stand-in driver's script. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/stand_in/stand_in.h"

enum {
    NOT_SUPPORTED = 3
};

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetUtilizationRates(void *device, unsigned rates[2]);

int nvmlInit_v2(void)
{
    script_reload();
    usleep((useconds_t)(1000 * script_device_number(0, "nvml_start_ms", 0)));
    return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
    const char *digits = uuid + strlen("GPU-");
    process.device = (int)strtol((char[]){digits[0], digits[1], '\0'}, NULL, 16);
    *device = &process.device;
    return 0;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned rates[2])
{
    script_reload();
    double percent = script_device_number(*(int *)device, "utilisation", -1);
    if (percent < 0)
        return NOT_SUPPORTED;
    rates[0] = rates[1] = (unsigned)percent;
    return 0;
}
