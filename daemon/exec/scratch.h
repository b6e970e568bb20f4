/* Measuring and clearing a job's scratch folder. Any thread. */
#ifndef ISOTUNE_DAEMON_EXEC_SCRATCH_H
#define ISOTUNE_DAEMON_EXEC_SCRATCH_H

#include <stdint.h>

/* The folder in it that holds one for each compile. All else is shared by the job's workers. */
#define SCRATCH_BUILDS ".builds"

/* One worker's time at work, in Unix times. */
struct shift {
    double began_s;
    double alone_from_s, alone_to_s; /* no other was at work between these */
};

struct scratch_use {
    double all;
    double changed; /* since the shift began */
    double own;     /* made while its worker was alone */
};

/* What a file of that many 512-byte blocks counts as. Small ones cost inodes and time. */
double scratch_cost(uint64_t blocks);
/* The bytes under `folder`, but for its SCRATCH_BUILDS. */
struct scratch_use scratch_measure(const char *folder, const struct shift *shift);
/*
 * Removes what a worker left there: what is its own, and what changed during its shift in any file
 * or subfolder where that comes to `large_bytes`. Other workers' files are unlikely to be either.
 */
void scratch_clear(const char *folder, const struct shift *shift, double large_bytes);

#endif
