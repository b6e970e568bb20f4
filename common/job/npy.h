/* The header of a NumPy .npy file, versions 1 to 3. Errors are ERR_INPUT. */
#ifndef ISOTUNE_NPY_H
#define ISOTUNE_NPY_H

#include "common/job/dtype.h"

enum {
    NPY_MAX_HEADER_BYTES = 65536 + 12
};

struct npy_header {
    char descr[32];
    bool column_major; /* Fortran order, in a shape where that makes a difference */
    size_t count, data_offset;
};

/* `data` is the whole file, or at least its first NPY_MAX_HEADER_BYTES. */
bool npy_parse(const char *data, size_t len, struct npy_header *out, struct err *err);
/* False unless the file's data can be used as they are for `count` elements of `type`. */
bool npy_check(const struct npy_header *header, enum dtype type, size_t count, struct err *err);

#endif
