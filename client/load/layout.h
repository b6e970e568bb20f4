/*
 * Snapshot names for the files of a job, wherever those lie. No I/O.
 *
 * A location is an absolute path with "." and ".." resolved as text, which is how they will resolve
 * in the snapshot. Each is reached from an anchor: the job's folder, or an absolute path that the
 * job names. The snapshot begins at the highest folder reached, and the folders from there down to
 * an anchor get neutral names, so that a moved or renamed checkout gives the same names. A folder
 * keeps its name if a source spells it out.
 */
#ifndef ISOTUNE_LAYOUT_H
#define ISOTUNE_LAYOUT_H

#include "common/job/job.h"

struct anchor {
    char *location;
    size_t top;                 /* the length of the part of it that has not been left by ".." */
    struct string_list spelled; /* the folders above it, and itself, that must keep their names */
};

struct layout {
    struct anchor *anchors; /* the first is the job's folder */
    size_t count;
};

struct anchored_path {
    size_t anchor;
    char *location; /* "" is the root folder */
};

/* Adds an anchor, unless it is there already. */
struct anchored_path layout_anchor(struct layout *layout, const char *absolute_folder);
/* Where a relative path leads from a folder. It records nothing. */
struct anchored_path layout_peek(const struct anchored_path *folder, const char *path);
/*
 * The same, for a path that is really used. One that is `spelled` in a source cannot be rewritten:
 * the folders that it leaves by "..", which must then exist, are added to `left`.
 */
struct anchored_path layout_follow(struct layout *layout, const struct anchored_path *folder,
                                   const char *path, bool spelled, struct string_list *left);
/* Once all paths have been followed. "." is the snapshot's own folder. The caller frees it. */
char *layout_name(const struct layout *layout, const char *location);
bool layout_contains(const char *folder, const char *location);
void layout_clear(struct layout *layout);

#endif
