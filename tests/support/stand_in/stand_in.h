/*
 * A libcuda.so.1 for tests, with no GPU behind it. README.md says how it is scripted. Device memory
 * is host memory at the same address; calls that break the real driver's rules fail as they would.
 */
#ifndef ISOTUNE_STAND_IN_H
#define ISOTUNE_STAND_IN_H

#include <cjson/cJSON.h>
#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum {
    GRANULE_BYTES = 2 << 20,
    MAX_PARAMETERS = 128,
    MAX_SHARED_BYTES = 232448,
    CLOCK_KHZ = 1980000
};

struct CUfunc_st {
    struct CUfunc_st *next;
    char *name;
    size_t parameter_count, offsets[MAX_PARAMETERS], sizes[MAX_PARAMETERS];
    int max_dynamic_shared_bytes;
    bool large_clusters;
    CUmodule module;
};

/* The driver's interface has no place for state but the process. */
extern struct process {
    cJSON *script;
    bool initialised, has_context, context_is_current;
    int device; /* its place in the script */
    long calls;
    CUresult fault, pending_fault;
    double clock_ms;
    bool gated, hung;
} process;

/* script.c */
void script_reload(void);
const cJSON *script_item(const cJSON *object, const char *key);
double script_number(const cJSON *object, const char *key, double fallback);
bool script_flag(const cJSON *object, const char *key);
/* A member of that device's entry, or else of the whole script. */
const cJSON *script_for_device(int device, const char *key);
double script_device_number(int device, const char *key, double fallback);
/* Opens a file beside the script, for state that several processes share. */
int script_open_beside(const char *ending, int flags);
/* `members` is a format for further members of the line, each with a comma before it. */
void script_log(const char *event, const char *members, ...) __attribute__((format(printf, 2, 3)));

enum need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT
};
/* Counts a call, and says whether it must fail. */
CUresult script_enter(const char *name, enum need need);
#define ENTER(need)                                                                                \
    do {                                                                                           \
        CUresult refusal = script_enter(__func__, need);                                           \
        if (refusal != CUDA_SUCCESS)                                                               \
            return refusal;                                                                        \
    } while (0)

/* devices.c */
size_t device_memory_bytes(int device);

/* green.c: 0 unless the stream is of a green context. */
unsigned green_sms(CUstream stream);

/* memory.c: how many bytes from `address` on the device may read, or write. */
size_t memory_reach(CUdeviceptr address, bool writing);

/* modules.c: the same for the variables of modules. */
size_t modules_reach(CUdeviceptr address);
void *module_variable(CUmodule module, const char *name, size_t *bytes);

/* launch.c: waits for the device. */
CUresult launches_finish(void);

#pragma GCC visibility pop

#endif
