/* The contents of a filled buffer: the same bytes on every machine. */
#ifndef ISOTUNE_FILL_H
#define ISOTUNE_FILL_H

#include "common/job/element.h"
#include "common/job/job.h"

struct element_format fill_format(enum dtype type);
bool fill_is_random(const struct fill *fill);
/* For a random fill. The seed comes from the argument's name. */
struct element_random fill_random(const struct argument *argument);
/* For FILL_CONSTANT: the element, repeated to make eight bytes. */
bool fill_pattern(const struct argument *argument, word *out, struct err *err);

struct filler {
    const struct argument *argument;
    const struct fill *fill;
    int fd;
    size_t data_offset;
};

/*
 * Prepares to read `fill` (the argument's own, or another such as its expected file) as `count`
 * elements. A file is looked for under `folder`. Errors in the job or its data are ERR_INPUT and
 * name the argument. Close the filler whether or not this succeeds.
 */
bool filler_open(struct filler *filler, const struct argument *argument, const struct fill *fill,
                 size_t count, const char *folder, struct err *err);
/* Writes elements [first, first + count) to `out`, which is aligned for the type. */
bool filler_read(const struct filler *filler, size_t first, size_t count, void *out,
                 struct err *err);
void filler_close(struct filler *filler);

#endif
