/*
 * One job's compilers. Tasks that would get the same binary share one compile, and its failure.
 * Where a compile is mostly spent in headers, one process makes several binaries: a batch. When a
 * batch fails, nobody is blamed; its tasks wait again, for batches of half the size.
 * Where headers can be precompiled, one process does that while the configs wait.
 */
#ifndef ISOTUNE_DAEMON_EXEC_COMPILES_H
#define ISOTUNE_DAEMON_EXEC_COMPILES_H

#include "daemon/exec/pool.h"

struct compiles {
    struct work *work;
    SLIST_HEAD(, failed_compile) failures;
    LIST_HEAD(, compilation) processes; /* that have not been reaped */
    struct compilation *precompiler;    /* the one of them that configs wait for, or NULL */
    /* What the compiles of configs have shown. */
    uint64_t settled, failed;
    double peak_bytes;      /* the most memory that a good one took, or 0 */
    size_t peak_batch_size; /* the most binaries that such a one made */
};

/* What compilers take of the machine. One that cannot be killed must not hold it for ever. */
struct load {
    int cores;
    double bytes; /* that they may grow to */
};

void compiles_init(struct compiles *compiles, struct work *work);
void compiles_clear(struct compiles *compiles);
/* False if the limits, the cache or an earlier failure have settled that NEW task instead. */
bool compiles_needs_compiler(const struct compiles *compiles, struct task *task);
/* Lets waiting tasks join the compiles that make their binaries. */
void compiles_advance(struct compiles *compiles);
bool compiles_have_waiting(const struct compiles *compiles);
/* The memory to set aside for the next compiler. For when a task is waiting. */
double compiles_next_bytes(const struct compiles *compiles);
/*
 * Starts a compiler for the first waiting task, unless the limits or the cache give an answer.
 * `room` is how many could start now; a batch leaves work for the others.
 */
void compiles_start(struct compiles *compiles, int room);
/* Parts a task from its compile, which is killed if no other waits for it. */
void compiles_leave(struct task *task);

/* The most binaries that one compiler is now asked for. */
size_t compiles_batch_size(const struct compiles *compiles);
/* Adds its compilers to `load`. */
void compiles_count(const struct compiles *compiles, struct load *load);
bool compiles_have_processes(const struct compiles *compiles);
void compiles_assert_invariants(const struct compiles *compiles);

#endif
