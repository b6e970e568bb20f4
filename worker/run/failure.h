/* Why a request could not be answered with `ok`. */
#ifndef ISOTUNE_FAILURE_H
#define ISOTUNE_FAILURE_H

#include "common/base/err.h"
#include "common/job/outcome.h"

/*
 * Starts as zero. With an `outcome` the config is to blame and `err.msg` is the detail. Without
 * one, `err` is the job's error or the machine's, so any call that fills a struct err can fail it.
 */
struct failure {
    enum outcome outcome;
    bool fault;       /* the device reported it; the config is to blame only if it was launched */
    const char *mark; /* a flag to set in the result (docs/workers.md), or NULL */
    struct err err;
};

/* Both return false. */
bool failure_set(struct failure *failure, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Keeps the message, but takes the blame off the config. */
bool failure_blame_machine(struct failure *failure);

#endif
