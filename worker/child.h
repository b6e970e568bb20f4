/* Running another program to its end, without a shell. Deadlines are the daemon's. */
#ifndef ISOTUNE_CHILD_H
#define ISOTUNE_CHILD_H

#include "common/base/buf.h"
#include "common/base/err.h"
#include "common/base/string_list.h"

/* Adds the folders that match `pattern`, a glob with braces, under `root`, which is no pattern. */
void add_matching_folders(struct string_list *words, const char *root, const char *pattern);

struct child {
    int status, signal; /* its exit status, or the signal that ended it */
    struct buf out;     /* the last megabyte or more of its standard output */
    struct buf log;     /* the same of both streams */
};

/*
 * Looks argv[0] up on PATH and gives it `input` (or nothing) to read. Whatever the program leaves
 * running is killed. A program that is missing or cannot be executed is ERR_INPUT.
 */
bool child_run(char *const *argv, const char *input, struct child *child, struct err *err);
bool child_succeeded(const struct child *child);
/* "exited with status 2" or "was killed by SIGSEGV (Segmentation fault)". The caller frees it. */
char *child_describe_end(const struct child *child);
void child_clear(struct child *child);
/* Fills `err` for a failed exec of `program`, and returns false. */
bool child_exec_error(const char *program, int error, struct err *err);

#endif
