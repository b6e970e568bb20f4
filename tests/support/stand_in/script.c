/* Reading the script, writing the log, and what every call checks first. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/stand_in/stand_in.h"

struct process process;

int script_open_beside(const char *ending, int flags)
{
    const char *script = getenv("ISOTUNE_STAND_IN");
    char path[PATH_MAX];
    if (!script)
        return -1;
    (void)snprintf(path, sizeof path, "%s%s", script, ending);
    return open(path, flags | O_CLOEXEC, 0666);
}

void script_reload(void)
{
    static char text[1 << 18];
    if (!getenv("ISOTUNE_STAND_IN"))
        return;
    int fd = script_open_beside("", O_RDONLY);
    ssize_t len = fd < 0 ? -1 : read(fd, text, sizeof text);
    cJSON_Delete(process.script);
    process.script = len < 0 ? NULL : cJSON_ParseWithLength(text, (size_t)len);
    if (!process.script) {
        (void)fputs("stand-in driver: cannot read the script in ISOTUNE_STAND_IN\n", stderr);
        abort();
    }
    close(fd);
}

const cJSON *script_item(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

double script_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *item = script_item(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

bool script_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(script_item(object, key));
}

const cJSON *script_for_device(int device, const char *key)
{
    const cJSON *entry = cJSON_GetArrayItem(script_item(process.script, "devices"), device);
    return script_item(script_item(entry, key) ? entry : process.script, key);
}

double script_device_number(int device, const char *key, double fallback)
{
    const cJSON *item = script_for_device(device, key);
    return cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

void script_log(const char *event, const char *members, ...)
{
    int fd = script_open_beside(".log", O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return;
    char rest[1024], line[1200];
    va_list values;
    va_start(values, members);
    (void)vsnprintf(rest, sizeof rest, members, values);
    va_end(values);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int len = snprintf(line, sizeof line,
                       "{\"event\":\"%s\",\"pid\":%d,\"device\":%d,\"time_s\":%ld.%09ld%s}\n",
                       event, (int)getpid(), process.device, (long)now.tv_sec, now.tv_nsec, rest);
    if (write(fd, line, (size_t)len) != len)
        abort();
    close(fd);
}

static bool first_to_fail(void)
{
    int fd = script_open_beside(".failed", O_WRONLY | O_CREAT | O_EXCL);
    return fd >= 0 && close(fd) == 0;
}

CUresult script_enter(const char *name, enum need need)
{
    const cJSON *failing = script_item(process.script, "fail_call");
    if ((double)++process.calls == script_number(failing, "number", 0) &&
        (!script_flag(failing, "once") || first_to_fail())) {
        script_log("failed_call", ",\"call\":\"%s\"", name);
        return (CUresult)script_number(failing, "code", CUDA_ERROR_UNKNOWN);
    }
    if (need != NEEDS_NOTHING && !process.initialised)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (need == NEEDS_CONTEXT && !process.context_is_current)
        return CUDA_ERROR_INVALID_CONTEXT;
    return need == NEEDS_CONTEXT ? process.fault : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        *name = #code;                                                                             \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_DEVICE_UNAVAILABLE);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_ECC_UNCORRECTABLE);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        NAME(CUDA_ERROR_ASSERT);
        NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION);
        NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
        NAME(CUDA_ERROR_LAUNCH_FAILED);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}
