/*
 * The CUDA back end's own device code. It is compiled after worker/run/task.h and the headers that
 * it needs. One kernel does every task, since each function that a fresh process loads costs time
 * in the driver; for the same reason the findings are a variable, not an allocation.
 */

extern "C" {
__device__ struct finding isotune_findings[TASK_FINDINGS];
}

PORTABLE word nanoseconds()
{
    word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

PORTABLE void spin(word cycles)
{
    word start = (word)clock64();
    while ((word)clock64() - start < cycles) {
    }
}

/* A jump in the wall clock means that the GPU was given to another context meanwhile. */
PORTABLE void watch(word duration_ns, struct finding *found)
{
    word before_ns = nanoseconds(), before_cycles = (word)clock64();
    /* The count of steps ends the loop even if the wall clock stands still. */
    for (word step = 0; step < duration_ns && found->running_ns < duration_ns; step++) {
        word now_cycles = (word)clock64(), now_ns = nanoseconds();
        if (now_ns - before_ns < TASK_GAP_NS) {
            found->running_ns += now_ns - before_ns;
            found->cycles_run += now_cycles - before_cycles;
        } else if (++found->gaps == 4) {
            break;
        }
        before_ns = now_ns;
        before_cycles = now_cycles;
    }
}

/* It asks for all of an SM's shared memory, and stays long enough for every SM to get a block. */
PORTABLE void set_shared(const struct task *task)
{
    extern __shared__ word shared[];
    for (word i = threadIdx.x; i < task->bytes / sizeof(word); i += blockDim.x)
        ((volatile word *)shared)[i] = task->pattern;
    spin(task->duration);
}

template <typename Number> PORTABLE void add(Number *total, Number part)
{
    if (part != 0)
        atomicAdd(total, part);
}

extern "C" __global__ void __launch_bounds__(TASK_GPU_THREADS) isotune_task(const struct task task)
{
    struct finding found = {};
    struct finding *total = &isotune_findings[task.finding];
    if (task.kind == TASK_WAIT) {
        spin(task.duration);
        return;
    }
    if (task.kind == TASK_SET_SHARED) {
        set_shared(&task);
        return;
    }
    if (task.kind == TASK_WATCH) {
        watch(task.duration, &found);
        *total = found;
        return;
    }
    task_perform(&task, (word)blockIdx.x * blockDim.x + threadIdx.x, (word)gridDim.x * blockDim.x,
                 &found);
    if (found.first_inverted != 0)
        atomicMax(&total->first_inverted, found.first_inverted);
    if (found.atol_bits != 0)
        atomicMax(&total->atol_bits, found.atol_bits);
    add(&total->count, found.count);
    add(&total->inexcusable, found.inexcusable);
    add(&total->filled, found.filled);
    add(&total->zeros, found.zeros);
    add(&total->poisoned, found.poisoned);
    add(&total->nans, found.nans);
    add(&total->checksum, found.checksum);
    add(&total->squares, found.squares);
    add(&total->exponents, found.exponents);
    add(&total->huge, found.huge);
    add(&total->huge_exponents, found.huge_exponents);
}
