/* All the text that a job's compiles may read: its snapshot's code, and what the job file says. */
#ifndef ISOTUNE_SOURCE_CODE_H
#define ISOTUNE_SOURCE_CODE_H

#include "common/job/job.h"

struct code_file {
    char *path;
    char *text;      /* with each line that ends in a backslash joined to the next */
    char *unspliced; /* as it was read; NULL if that is the same */
    size_t bytes;    /* as it was read */
};

struct code {
    const struct job *job;
    const char *folder;
    struct code_file *files;
    size_t count;
    bool is_incomplete; /* a file is left out, since it is binary, huge or unreadable */
    char *names;        /* the job's own C++ text, such as kernels' names and symbols */
    char *values;       /* what the values of parameters and defines are made of */
};

/* Borrows `job` and `folder`. It reads no data files, and of a C job only the source. */
void code_init(struct code *code, const struct job *job, const char *folder);
void code_clear(struct code *code);
/* The text with each line that ends in a backslash joined to the next; NULL if none does. */
char *code_splice(const char *text);

#endif
