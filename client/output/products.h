/* The files that `tune` and `best` write for a build: header, table, module, cubin, options,
 * depfile and stamp. */
#ifndef ISOTUNE_PRODUCTS_H
#define ISOTUNE_PRODUCTS_H

#include "client/load/load.h"
#include "client/options.h"
#include "client/output/winner.h"

#define TAKES_PRODUCTS                                                                             \
    (TAKES(HEADER) | TAKES(CUBIN) | TAKES(OPTIONS_FILE) | TAKES(DEPFILE) | TAKES(STAMP) |          \
     TAKES(TABLE) | TAKES(MODULE))

struct products {
    const struct options *options;
    struct winner *winners;
    size_t count;
    struct buf cubin;
    cJSON *inputs; /* paths */
    struct string_list varied;
    bool is_sweep, header_is_included;
};

/* Refuses flags that make no sense for `count` problems. Clear it even after a failure. */
bool products_init(struct products *products, const struct options *options, size_t count,
                   struct err *err);
void products_clear(struct products *products);
/*
 * Asks for a sweep's kind of header, however few the problems are. The constants in `varied`, which
 * may be NULL, are arguments of its functions even if they have one value. Call it before any add.
 */
bool products_want_table(struct products *products, const struct string_list *varied,
                         struct err *err);
/* Refuses, before any tuning, what could not be written for this job. */
bool products_accept(const struct products *products, const struct loaded_job *loaded,
                     struct err *err);
/*
 * Takes in the winner of one problem on one GPU model, any number of times. The first answer's
 * model is the fall-back for others. For a cubin, it adds the `kernels` in it to the answer.
 */
bool products_add(struct products *products, const struct loaded_job *loaded, cJSON *answer,
                  struct err *err);
/* A further file to depend on, or NULL. While it is missing, every build asks again. */
void products_add_input(struct products *products, const char *path);
bool products_write(const struct products *products, struct err *err);

#endif
