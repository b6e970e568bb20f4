/* Launches and events. The worker's own tasks are really done; a candidate follows the script. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/stand_in/stand_in.h"
#include "worker/run/task.h"

enum {
    TASK_THREADS = 3,
    MAX_RESIDENT_BLOCKS = 1024,
    DEFAULT_BYTE = 0x3c
};

/* What the host's queueing adds to a launch that no gate holds back. */
static const double queueing_ms = 0.005;

struct CUevent_st {
    double clock_ms;
    bool recorded, waited_for;
};

static struct CUevent_st events[8];
static struct CUstream_st {
    char unused;
} only_stream;
static size_t event_count;
static long launch_count, gate_count;
static word shared_poison = FLOAT_POISON; /* tells which poison the next launch finds */

static bool touch(CUdeviceptr address, size_t bytes, bool writing)
{
    if (!process.pending_fault && bytes > memory_reach(address, writing))
        process.pending_fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    return !process.pending_fault;
}

static void add_finding(struct finding *total, const struct finding *part)
{
    if (part->first_inverted > total->first_inverted)
        total->first_inverted = part->first_inverted;
    if (part->atol_bits > total->atol_bits)
        total->atol_bits = part->atol_bits;
    total->count += part->count;
    total->inexcusable += part->inexcusable;
    total->filled += part->filled;
    total->zeros += part->zeros;
    total->poisoned += part->poisoned;
    total->nans += part->nans;
    total->checksum += part->checksum;
    total->squares += part->squares;
    total->exponents += part->exponents;
}

static void do_task(CUmodule module, const struct task *task)
{
    size_t bytes;
    struct finding *total = module_variable(module, "isotune_findings", &bytes);
    bool writes = task->kind == TASK_SET || task->kind == TASK_COPY || task->kind == TASK_GENERATE;
    bool reads = task->kind == TASK_COPY || task->kind == TASK_COMPARE;
    if (!total || bytes != TASK_FINDINGS * sizeof *total)
        abort();
    total += task->finding;
    if (task->kind == TASK_WAIT) {
        process.gated = (double)++gate_count > script_number(process.script, "late_gates", 0);
    } else if (task->kind == TASK_SET_SHARED) {
        shared_poison = task->pattern;
        script_log("poison_shared", ",\"bytes\":%llu", task->bytes);
    } else if (task->kind == TASK_WATCH) {
        double share = script_device_number(process.device, "clock_share", 1);
        total->gaps = cJSON_IsTrue(script_for_device(process.device, "stranger_busy")) ? 2 : 0;
        total->running_ns = task->duration;
        total->cycles_run = (word)(share * (double)task->duration * CLOCK_KHZ / 1e6);
    } else if (reads && (task->source - task->target) % TASK_CHUNK_BYTES) {
        process.pending_fault = CUDA_ERROR_MISALIGNED_ADDRESS;
    } else if (touch(task->target, task->bytes, writes) &&
               (!reads || touch(task->source, task->bytes, false))) {
        if (task->kind == TASK_READ)
            script_log("flush", ",\"bytes\":%llu", task->bytes);
        for (word thread = 0; task->kind != TASK_READ && thread < TASK_THREADS; thread++) {
            struct finding part = {0};
            task_perform(task, thread, TASK_THREADS, &part);
            add_finding(total, &part);
        }
    }
}

static bool allows(const cJSON *wanted, double number)
{
    const cJSON *choice;
    cJSON_ArrayForEach (choice, wanted)
        if (choice->valuedouble == number)
            return true;
    return !wanted || (cJSON_IsNumber(wanted) && wanted->valuedouble == number);
}

static const cJSON *find_rule(const CUlaunchConfig *config, CUfunction function)
{
    const cJSON *rule;
    cJSON_ArrayForEach (rule, script_item(process.script, "kernels")) {
        const char *name = cJSON_GetStringValue(script_item(rule, "kernel"));
        if ((!name || strstr(function->name, name)) &&
            allows(script_item(rule, "block"), config->blockDimX) &&
            allows(script_item(rule, "grid"), config->gridDimX) &&
            allows(script_item(rule, "shared_bytes"), config->sharedMemBytes) &&
            allows(script_item(rule, "device"), process.device) &&
            allows(script_item(rule, "narrow"), green_sms(config->hStream)) &&
            (double)launch_count >= script_number(rule, "from_launch", 0))
            return rule;
    }
    return NULL;
}

static CUdeviceptr pointer_in(CUfunction function, void **values, size_t index, size_t offset)
{
    CUdeviceptr address = 0;
    if (index < function->parameter_count && offset + sizeof address <= function->sizes[index])
        memcpy(&address, (char *)values[index] + offset, sizeof address);
    return address;
}

static bool is_poison(unsigned char byte)
{
    struct element_format floats = {.kind = ELEMENT_FLOAT}, integers = {.kind = ELEMENT_SIGNED};
    for (enum poison poison = POISON_USUAL; poison < POISON_COUNT; poison++)
        if (shared_poison == poison_pattern(floats, poison))
            return byte == (unsigned char)shared_poison ||
                   byte == (unsigned char)poison_pattern(integers, poison);
    return false;
}

static void overwrite_poison(CUfunction function, void **values)
{
    for (size_t i = 0; i < function->parameter_count; i++) {
        CUdeviceptr address = pointer_in(function, values, i, 0);
        unsigned char *data = (unsigned char *)address;
        size_t reach = data ? memory_reach(address, true) : 0;
        for (size_t at = 0; at < reach && is_poison(data[at]); at++)
            data[at] = DEFAULT_BYTE;
    }
}

static CUdeviceptr place_of(const cJSON *place, CUfunction function, void **values)
{
    const char *symbol = cJSON_GetStringValue(script_item(place, "symbol"));
    size_t bytes, index = (size_t)script_number(place, "argument", 0);
    CUdeviceptr start =
        symbol ? (CUdeviceptr)module_variable(function->module, symbol, &bytes)
               : pointer_in(function, values, index, (size_t)script_number(place, "field", 0));
    return start + (CUdeviceptr)(long long)script_number(place, "offset", 0);
}

static void do_write(const cJSON *write, CUfunction function, void **values)
{
    const cJSON *from = script_item(write, "from");
    CUdeviceptr target = place_of(write, function, values);
    CUdeviceptr source = from ? place_of(from, function, values) : 0;
    size_t bytes = (size_t)script_number(write, "bytes", 1);
    if (!touch(target, bytes, true) || (from && !touch(source, bytes, false)))
        return;
    if (from)
        memmove((void *)target, (const void *)source, bytes);
    else
        memset((void *)target, (int)script_number(write, "byte", 0), bytes);
}

static void follow(const cJSON *rule, CUfunction function, void **values)
{
    const cJSON *writes = script_item(rule, "writes"), *write;
    if (!writes)
        overwrite_poison(function, values);
    cJSON_ArrayForEach (write, writes)
        do_write(write, function, values);
    if (script_item(rule, "sleep_ms"))
        usleep((useconds_t)(1000 * script_number(rule, "sleep_ms", 0)));
    process.clock_ms += script_number(rule, "ms", 0.01) + (process.gated ? 0 : queueing_ms);
    process.hung |= script_flag(rule, "hang");
    if (!process.pending_fault)
        process.pending_fault = (CUresult)script_number(rule, "fault", CUDA_SUCCESS);
}

static CUresult check_geometry(const CUlaunchConfig *config, CUfunction function, unsigned *cluster)
{
    word threads = (word)config->blockDimX * config->blockDimY * config->blockDimZ;
    if (threads < 1 || threads > 1024 || !config->gridDimX || !config->gridDimY ||
        !config->gridDimZ || (config->hStream && !green_sms(config->hStream)) ||
        config->sharedMemBytes > (unsigned)function->max_dynamic_shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    *cluster = 1;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE &&
            config->gridDimX > MAX_RESIDENT_BLOCKS)
            return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ||
            config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            script_log("attribute", ",\"id\":%d", config->attrs[i].id);
            continue;
        }
        *cluster = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
        if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION || *cluster == 0)
            return CUDA_ERROR_INVALID_VALUE;
        if (config->gridDimX % value->clusterDim.x || config->gridDimY % value->clusterDim.y ||
            config->gridDimZ % value->clusterDim.z ||
            *cluster > (function->large_clusters ? 16 : 8))
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **values,
                          void **extra)
{
    ENTER(NEEDS_CONTEXT);
    unsigned cluster;
    CUresult code = extra ? CUDA_ERROR_INVALID_VALUE : check_geometry(config, function, &cluster);
    if (code != CUDA_SUCCESS)
        return code;
    if (strcmp(function->name, "isotune_task") == 0) {
        /* The device's compiler and the host's must agree on the layout. */
        if (function->sizes[0] != sizeof(struct task))
            abort();
        do_task(function->module, values[0]);
        return CUDA_SUCCESS;
    }
    script_reload();
    launch_count++;
    const cJSON *rule = find_rule(config, function);
    code = (CUresult)script_number(rule, "refuse", CUDA_SUCCESS);
    if (code != CUDA_SUCCESS)
        return code;
    script_log("launch",
               ",\"kernel\":\"%.500s\",\"grid\":%u,\"block\":%u,\"cluster\":%u,\"shared_bytes\":%u"
               ",\"narrow\":%u",
               function->name, config->gridDimX, config->blockDimX, cluster, config->sharedMemBytes,
               green_sms(config->hStream));
    follow(rule, function, values);
    return CUDA_SUCCESS;
}

CUresult launches_finish(void)
{
    while (process.hung)
        pause();
    for (size_t i = 0; i < event_count; i++)
        events[i].waited_for = true;
    process.gated = false;
    return process.fault = process.pending_fault;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return stream && !green_sms(stream) ? CUDA_ERROR_INVALID_HANDLE : launches_finish();
}

CUresult cuCtxSynchronize(void)
{
    return cuStreamSynchronize(NULL);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    *stream = &only_stream;
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* All work is done as it is queued, so nothing has to wait. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    return (!stream || stream == &only_stream) && event->recorded && !flags
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    (void)context;
    return cuStreamWaitEvent(NULL, event, 0);
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    (void)context;
    return cuEventRecord(event, NULL);
}

/* For the launchers of tests, which have no runtime: work of that length, and a fault unless 0. */
void stand_in_work(double ms, int fault);
void stand_in_work(double ms, int fault)
{
    process.clock_ms += ms;
    process.pending_fault = (CUresult)fault;
}

CUresult cuCtxResetPersistingL2Cache(void)
{
    ENTER(NEEDS_CONTEXT);
    script_log("reset_l2", "%s", "");
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    (void)flags;
    if (event_count == sizeof events / sizeof events[0])
        return CUDA_ERROR_INVALID_VALUE;
    *event = &events[event_count++];
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    *event = (struct CUevent_st){.clock_ms = process.clock_ms, .recorded = true};
    return stream && stream != &only_stream ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(NEEDS_CONTEXT);
    return process.gated && !event->waited_for ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    ENTER(NEEDS_CONTEXT);
    if (!start->recorded || !end->recorded)
        return CUDA_ERROR_INVALID_HANDLE;
    *ms = (float)(end->clock_ms - start->clock_ms);
    return end->waited_for ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
