#include "daemon/exec/scratch.h"

#include <fcntl.h>
#include <fts.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/disk.h"

double scratch_cost(uint64_t blocks)
{
    return fmax(512.0 * (double)blocks, DISK_INODE_BYTES);
}

static double seconds_of(struct statx_timestamp time)
{
    return (double)time.tv_sec + time.tv_nsec / 1e9;
}

static struct scratch_use use_of(const FTSENT *entry, const struct shift *shift)
{
    struct statx about;
    if (statx(AT_FDCWD, entry->fts_path, AT_SYMLINK_NOFOLLOW,
              STATX_BLOCKS | STATX_CTIME | STATX_BTIME, &about) != 0)
        return (struct scratch_use){0};
    double cost = scratch_cost(about.stx_blocks);
    double made_s = about.stx_mask & STATX_BTIME ? seconds_of(about.stx_btime) : 0;
    return (struct scratch_use){
        .all = cost,
        .changed = seconds_of(about.stx_ctime) >= shift->began_s ? cost : 0,
        .own = made_s > shift->alone_from_s && made_s < shift->alone_to_s ? cost : 0};
}

static FTS *open_walk(const char *folder)
{
    return fts_open((char *[]){(char *)folder, NULL},
                    FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
}

/* Each entry below the top once, a folder after its contents. NULL closes the walk. */
static FTSENT *next_entry(FTS *walk)
{
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level == 1 && !strcmp(entry->fts_name, SCRATCH_BUILDS))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_level > 0 && entry->fts_info != FTS_D)
            return entry;
    }
    if (walk)
        fts_close(walk);
    return NULL;
}

struct scratch_use scratch_measure(const char *folder, const struct shift *shift)
{
    struct scratch_use sum = {0};
    FTS *walk = open_walk(folder);
    for (FTSENT *entry; (entry = next_entry(walk));) {
        struct scratch_use use = use_of(entry, shift);
        sum.all += use.all;
        sum.changed += use.changed;
        sum.own += use.own;
    }
    return sum;
}

static void remove_changed(const char *folder, const struct shift *shift)
{
    FTS *walk = open_walk(folder);
    for (FTSENT *entry; (entry = next_entry(walk));)
        if (use_of(entry, shift).changed)
            remove(entry->fts_path);
}

void scratch_clear(const char *folder, const struct shift *shift, double large_bytes)
{
    FTS *walk = open_walk(folder);
    for (FTSENT *entry; (entry = next_entry(walk));) {
        struct scratch_use use = use_of(entry, shift);
        double changed = use.changed + (double)entry->fts_number;
        if (changed >= large_bytes && entry->fts_info == FTS_DP)
            remove_changed(entry->fts_path, shift);
        if (changed >= large_bytes || use.own)
            remove(entry->fts_path);
        else
            entry->fts_parent->fts_number += (long)changed;
    }
}
