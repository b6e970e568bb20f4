/* The fixed part of a repro. problem.c, one folder up, holds the job's side of it. */
#ifndef REPRO_H
#define REPRO_H

#include <signal.h>
#include <stddef.h>

#include "common/policy/guards.h"
#include "worker/run/task.h"

enum {
    MAX_ARGUMENTS = 100,
    TENSOR_MAP_BYTES = 128
};

/* Scalars and structs are both values. The others, up to SCRATCH, are buffers. */
enum kind {
    INPUT,
    OUTPUT,
    SCRATCH,
    VALUE,
    TENSOR_MAP,
    STREAM
};

enum data_kind {
    POISON,
    PATTERN,
    RANDOM,
    FROM_FILE
};

struct data {
    enum data_kind kind;
    word pattern;
    struct element_random random;
    const char *file;
    long offset;
};

struct pointer {
    size_t offset, argument;
};

struct argument {
    const char *name;
    enum kind kind;
    size_t bytes;
    struct element_format format;
    bool is_symbol; /* a variable of the unit gets a copy */
    /* buffer */
    size_t skew; /* bytes past a multiple of BUFFER_ALIGNMENT */
    struct data fill, expected;
    struct tolerance tolerance; /* as the job gives it: a negative member takes the default */
    double mismatch;
    bool any_order;
    /* a table: pointer i leads into targets[i % target_count], `stride` elements on for each lap */
    const size_t *targets;
    size_t target_count, stride;
    /* value */
    const char *image;
    const struct pointer *pointers;
    size_t pointer_count;
    /* tensor map; rank 0 if no launch uses it */
    size_t of, rank;
    long long dims[5], strides[5], box[5], swizzle;
};

struct launch {
    const char *kernel, *setup;
    bool is_layout, is_launcher, cooperative, programmatic;
    bool has_shared_constant; /* the binary holds its shared bytes */
    long long grid[3], block[3], cluster[3], shared_bytes;
    size_t args[MAX_ARGUMENTS], arg_count;
};

/* The config, or its reference. */
struct unit {
    const char *binary; /* like every path here, from src/ */
    const struct argument *arguments;
    const struct launch *launches;
    size_t argument_count, launch_count;
};

struct problem {
    const struct unit *candidate, *reference; /* the latter may be NULL */
    const char *const *environment;           /* names and values in turn, then NULL */
    double run_seconds;
};
extern const struct problem problem;

/* main.c: those of the arguments' `values` that the launch takes. */
void values_select(const struct launch *launch, void *const *values, void **passed);

/* outcome.c. A failure names an outcome and exits with 1; trouble exits with 2. */
enum mode {
    GUARDED,
    WIDE, /* the second run after an illegal address, with slack enough to catch an overrun */
    EXACT /* for sanitizers: plain allocations, one launch and no reference */
};
extern struct state {
    enum mode mode;
    bool in_reference, in_launch;
} state;
_Noreturn void fail(const char *outcome, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void trouble(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void pass(bool compared);
void *allocate(size_t bytes);
/* Bracket a launch: a hang is then a timeout, and a call of exit a crash. */
void watch_start(void);
void watch_stop(void);
/* A fault of the host, or an abort, then calls `handler`. */
void watch_signals(void (*handler)(int number, siginfo_t *info, void *context));

/* buffers.c */
struct buffer {
    const struct argument *argument;
    word region, address;
    size_t region_bytes;
    char *initial; /* on the host */
};
extern struct buffer buffers[MAX_ARGUMENTS];
/* The caller frees both. */
char *data_make(const struct argument *argument, const struct data *data);
char *buffer_read(const struct buffer *buffer);
void buffers_place(const struct unit *unit);
void buffers_reset(bool with_scratch);
void buffers_check_guards(void);
_Noreturn void fail_overrun(const struct buffer *buffer, word address);

/* compare.c */
void compare_output(const struct argument *argument, const char *got, const char *expected);

/* cuda.c or host.c */
struct layout {
    size_t granule; /* a region's size is a multiple of it */
    size_t slack;   /* on each side of a written buffer */
};
struct layout device_open(void);
/* GUARD_BYTES on each side are unmapped, unless the mode is EXACT. */
word device_allocate(size_t bytes);
/* Never called in EXACT mode, which has no reference. */
void device_release(word region, size_t bytes);
/* Makes a region read-only where a fault in it could be told from others. */
void device_protect(word region, size_t bytes);
void device_upload(word target, const void *data, size_t bytes);
void device_download(void *out, word source, size_t bytes);
/* Loads the unit's binary, makes its tensor maps and streams in `values`, and runs its setup. */
void device_load(const struct unit *unit, void **values);
/* Where to copy that argument, or 0 if the compiler dropped the variable. */
word device_symbol(size_t argument, size_t bytes);
/* Returns when the work has ended, unless the next launch may overlap it. */
void device_launch(const struct launch *launch, size_t index, void **values, bool overlaps);

/* cuda.c: fails if work on any stream has, or else if the runtime's error `code` is not 0. */
void gpu_check_launcher(const char *what, int code, const char *text);

/* launcher.c: a unit that is a shared object. Its entries are named by a stem and a number. */
void launcher_load(const char *path);
void launcher_call(const char *stem, size_t index, const char *what, void **values);

/* cubin.c: the mangled name of what the variable `pointer` is initialised to, or NULL. */
const char *cubin_target_of(const char *image, const char *pointer);
/* What a variable of that type is initialised to, or 0. */
long long cubin_value_of(const char *image, const char *variable);

#endif
