/*
 * All that tuning needs from the machine: a clock, processes, files and GPU locks. Everything above
 * this header is plain state and decisions. The daemon's executor is described in machine.h;
 * tests/unit/core links a scripted one in its place.
 *
 * No callback comes from inside one of these calls, and each is followed by a pass.
 */
#ifndef ISOTUNE_DAEMON_EXEC_EXECUTOR_H
#define ISOTUNE_DAEMON_EXEC_EXECUTOR_H

#include "common/job/plan.h"
#include "daemon/order.h"
#include "daemon/result.h"

struct executor;

double executor_now_s(const struct executor *executor);
/* Asks for a pass over all jobs: at once, or at the latest after `seconds`. */
void executor_wake(struct executor *executor);
void executor_wake_within(struct executor *executor, double seconds);
/* Runs `work` on another thread, and then `on_done` on this one. */
void executor_offload(struct executor *executor, void (*work)(void *context),
                      void (*on_done)(void *context), void *context);
/* The memory that new processes could have; INFINITY if that is unknown. */
double executor_available_bytes(const struct executor *executor);

/* A GPU, which the daemons of other users may want too. */
struct gpu;

struct gpu *gpu_open(struct executor *executor, const struct device *device, struct err *err);
/* For when no process is left. */
void gpu_close(struct gpu *gpu);
/* The machine-wide lock. A failed try keeps a place in its queue until gpu_unlock. */
bool gpu_try_lock(struct gpu *gpu);
void gpu_unlock(struct gpu *gpu);
/* Contexts are made much sooner while some process keeps the driver loaded. */
void gpu_keep_driver_loaded(struct gpu *gpu, bool wanted);

struct gpu_reading {
    bool is_measured; /* false if this GPU's utilisation cannot be had; no reading follows then */
    double percent;   /* of the recent time, in which any program's kernel ran */
    double rested_s;  /* since any daemon held the GPU's lock */
};

/* While that is wanted, there are several readings a second. */
void gpu_keep_metered(struct gpu *gpu, bool wanted);
/* False if there is no new one. */
bool gpu_take_reading(struct gpu *gpu, struct gpu_reading *reading);

/* A job's files on disk. Its processes run in it. */
struct workspace;
struct preload;

/* Borrows `order`. `preload` may be NULL, and is used only if it suits the order. */
struct workspace *workspace_new(struct executor *executor, const struct order *order,
                                struct preload *preload, struct err *err);
/* For when its processes have gone. Now and then it also trims the files that jobs have left. */
void workspace_free(struct workspace *workspace);
/*
 * The dependencies that its processes and cached binaries have shown since the last call, or NULL.
 * Each is here before any result that rests on it. The caller frees the list.
 */
cJSON *workspace_take_dependencies(struct workspace *workspace);
/* Adds what the text of its files gives reason to warn of. */
void workspace_review(struct workspace *workspace, struct string_list *warnings);

/* Whether its configs differ in ways that one compiler can take together. */
bool workspace_has_batches(struct workspace *workspace);

/* The data that a config runs on. */
struct problem {
    const struct job *job; /* as evaluated at one set of sizes */
    uint64_t data_seed;    /* picks the values of random inputs */
    uint64_t id;           /* stands for those two and the reference; 0 for the job's own */
    size_t member;         /* 1 and up for the problems of a workload, each with its own ids */
};

/* One thing to compile and launch. */
struct unit {
    enum unit_kind {
        UNIT_NONE,      /* nothing: the expected outputs come from files, or there are none */
        UNIT_CONFIG,    /* the job's kernels, with `config` */
        UNIT_REFERENCE, /* the job's reference kernel */
        UNIT_SUPPORT,   /* the back end's own kernels, which fill and compare buffers */
        UNIT_CHECKER    /* the job's checker, with the macros of `config` */
    } kind;
    struct problem problem;
    uint32_t *config;      /* NULL for the kinds that do not name it */
    struct plan *plan;     /* NULL for NONE and SUPPORT */
    struct binary *binary; /* once it is compiled */
};

enum {
    MAX_BATCH_SIZE = 4 /* of units that one compiler takes */
};

/* What a unit's compile has in common with others. An empty digest equals none. */
struct recipe {
    struct digest key;   /* those with the same get the same binary, which is cached under it */
    struct digest frame; /* those of one problem with the same can go to one compiler */
};

struct recipe recipe_for(struct workspace *workspace, const struct unit *unit);

/* Whether it would pay to precompile that config's headers now. Not after the job has tried it. */
bool workspace_wants_header(struct workspace *workspace, const struct unit *unit);

/* What a compile made. NULL stands for one that made nothing. */
struct binary;

/* NULL on a miss. */
struct binary *binary_from_cache(struct workspace *workspace, const struct digest *key);
/* For one more holder, who frees it too. */
struct binary *binary_share(struct binary *binary);
struct fingerprint binary_fingerprint(const struct binary *binary, const struct plan *plan);
/* As plan_fits, with what the compiler reported of registers and shared memory. */
bool binary_fits(const struct binary *binary, const struct plan *plan, struct err *why);
void binary_free(struct binary *binary);

/* A problem's inputs and expected outputs on one device, which workers map. */
struct inputs;

void inputs_free(struct inputs *inputs);

/* Whose doing the end of an attempt is. */
enum blame {
    BLAME_CONFIG,  /* the result stands, be it a success or a failure */
    BLAME_UNCLEAR, /* the failure is the config's only if it happens again */
    BLAME_MACHINE, /* worth another try, and never held against a config */
    BLAME_JOB,     /* no config can work: a bad option, say, or the loss of its files */
};

/* How one try at a compile or a run ended. Owns all it points to. */
struct attempt {
    enum blame blame;
    struct result result; /* of the first two */
    struct err error;     /* of the other two */
    bool needs_diagnosis; /* a second run can tell where the illegal access was */
    bool ended_narrow;    /* it failed in its launch on a few SMs */
    double narrow_s;      /* what that launch took, or 0 */
    double compile_s;     /* 0 unless a compiler answered */
    double peak_bytes;    /* the memory that it took, if it said so */
    struct binary *binaries[MAX_BATCH_SIZE]; /* of a good compile, one for each unit */
    struct inputs *inputs;                   /* of a good run that was to make them */
};

/* A process in a workspace. */
struct child;

struct child_events {
    void (*on_ready)(void *context); /* not for a compiler */
    /* Takes what `attempt` owns. Also comes if the child dies, unless it was told to go. */
    void (*on_attempt)(void *context, struct attempt *attempt);
    void (*on_stuck)(void *context); /* it cannot be killed, and on_gone may never come */
    void (*on_gone)(void *context);  /* the last event, after which the child is freed */
};

/* The server that forks the workspace's other children. NULL while a preload is still importing. */
struct child *child_start_interpreter(struct workspace *workspace,
                                      const struct child_events *events, void *context);
/* Makes one attempt at all of the units, which have one frame and these keys, and leaves. */
struct child *child_start_compiler(struct workspace *workspace, const struct unit *const *units,
                                   const struct digest *keys, size_t count,
                                   const struct child_events *events, void *context,
                                   struct err *err);
/* Precompiles a config's headers for the later compilers. Its attempt says only that it is done. */
struct child *child_start_precompiler(struct workspace *workspace, const struct unit *unit,
                                      const struct child_events *events, void *context);
/* Ready once it has a context on the device. */
struct child *child_start_worker(struct workspace *workspace, const struct device *device,
                                 const struct child_events *events, void *context);

enum run_mode {
    MODE_PREPARE, /* make inputs and expected outputs, with the unit as the reference */
    MODE_QUICK,
    MODE_CAREFUL,
    MODE_CHECK /* untimed */
};

struct run_request {
    enum run_mode mode;
    const struct unit *unit;
    const struct binary *support, *checker;
    const struct inputs *inputs; /* NULL for MODE_PREPARE */
    bool is_diagnosis;
    int narrow_sms; /* it is first launched on so few, unless this is 0 */
    double best_ms; /* a clearly slower config is cut short; INFINITY for none */
};

/* For a worker that is ready and has the device to itself. */
void child_run(struct child *worker, const struct run_request *request);
/* These tell it to go. The first is for an idle child, which gets time to leave by itself. */
void child_dismiss(struct child *child);
void child_kill(struct child *child);

#endif
