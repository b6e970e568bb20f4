/* The fixed part of a repro. problem.c, one folder up, holds the job's side of it. */
#ifndef REPRO_H
#define REPRO_H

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
    TENSOR_MAP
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
    bool is_symbol; /* the unit's repro_symbol_N points at a variable that gets a copy */
    /* buffer */
    size_t skew; /* bytes past a multiple of BUFFER_ALIGNMENT */
    struct data fill, expected;
    struct tolerance tolerance; /* as the job gives it: a negative member takes the default */
    double mismatch;
    bool any_order;
    /* value */
    const char *image;
    const struct pointer *pointers;
    size_t pointer_count;
    /* tensor map; rank 0 if no launch uses it */
    size_t of, rank;
    long long dims[5], strides[5], box[5], swizzle;
};

struct launch {
    const char *kernel;
    long long grid[3], block[3], cluster[3], shared_bytes;
    size_t args[MAX_ARGUMENTS], arg_count;
};

/* The config, or its reference. */
struct unit {
    const char *binary;
    const struct argument *arguments;
    const struct launch *launches;
    size_t argument_count, launch_count;
};

struct problem {
    const struct unit *candidate, *reference; /* the latter may be NULL */
    double run_seconds;
};
extern const struct problem problem;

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
void buffers_reset(void);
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
/* Loads the unit's binary and, in `values`, encodes its tensor maps. */
void device_load(const struct unit *unit, void **values);
/* Where to copy that argument, or 0 if the compiler dropped the variable. */
word device_symbol(size_t argument, size_t bytes);
/* Returns when the kernel has ended. */
void device_launch(const struct launch *launch, size_t index, void **values);

/* cubin.c: the mangled name of what the variable `pointer` is initialised to, or NULL. */
const char *cubin_target_of(const char *image, const char *pointer);

#endif
