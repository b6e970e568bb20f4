/* The CUDA back end's state, and the calls of worker/run/backend.h that its files provide. */
#ifndef ISOTUNE_GPU_H
#define ISOTUNE_GPU_H

#include "worker/cuda/launcher.h"

struct gpu_launch {
    const char *kernel;
    isotune_entry *entry; /* of a launcher, which has none of the next three */
    CUfunction function;
    CUlaunchConfig config;
    CUlaunchAttribute attributes[3];
    void **values;
    bool has_clusters;
};

/* What launch.c has learnt of how long the host takes to queue the loaded code. */
struct gate {
    word us;
    int late_count;          /* in a row */
    const char *defeated_by; /* why no gate can hold the launcher back, or NULL */
};

/* All of our own goes through the default stream, which keeps it in order and costs nothing to
 * make. */
struct gpu {
    struct backend backend;
    struct driver driver;
    const struct device *device;
    CUdevice handle;
    CUcontext context;
    CUevent started, stopped, joined;
    CUstream stream; /* for arguments of that type; made with `joined`, at the first launcher */
    CUstream timed_stream; /* that one if the launcher takes it, else the default */
    struct launcher launcher;
    CUfunction task_kernel;
    CUdeviceptr findings;
    CUmodule module;
    struct arguments arguments;
    struct gpu_launch launches[JOB_MAX_LAUNCHES];
    size_t launch_count, layout_count;
    struct gate gate;
};

static inline struct gpu *gpu_of(struct backend *backend)
{
    return (struct gpu *)backend;
}

/* memory.c */
bool gpu_find_granule(struct gpu *gpu, struct failure *failure);
bool gpu_free_bytes(struct backend *backend, size_t *out, struct failure *failure);
bool gpu_allocate(struct backend *backend, size_t bytes, bool shareable, struct region *out,
                  struct failure *failure);
bool gpu_share(struct backend *backend, struct region *region, int *fd, struct failure *failure);
bool gpu_import(struct backend *backend, int fd, size_t bytes, struct region *out,
                struct failure *failure);
void gpu_release(struct backend *backend, struct region *region);
bool gpu_upload(struct backend *backend, word target, const void *data, size_t bytes,
                struct failure *failure);
bool gpu_download(struct backend *backend, void *out, word source, size_t bytes,
                  struct failure *failure);

/* bind.c */
bool gpu_bind(struct backend *backend, const struct plan *plan, const struct binary *binary,
              const struct buffer *buffers, struct failure *failure);
void gpu_unbind(struct gpu *gpu);

/* launch.c */
bool gpu_lay_out(struct backend *backend, struct failure *failure);
bool gpu_launch(struct backend *backend, bool gated, struct sample *out, struct failure *failure);
bool gpu_queue(struct backend *backend, struct failure *failure);

/* narrow.c */
bool gpu_launch_narrow(struct backend *backend, int sms, struct failure *failure);

#endif
