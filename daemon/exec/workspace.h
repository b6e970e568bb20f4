/* A job's folder on this machine, as the processes that run in it see it. */
#ifndef ISOTUNE_DAEMON_EXEC_WORKSPACE_H
#define ISOTUNE_DAEMON_EXEC_WORKSPACE_H

#include "common/source/usage.h"
#include "daemon/exec/setup.h"

/* As precompiled.h describes it. */
struct header {
    enum {
        HEADER_UNKNOWN,
        HEADER_POSSIBLE,
        HEADER_MAKING,
        HEADER_READY,
        HEADER_GONE
    } state;
    double binaries;        /* that it could serve */
    unsigned long compiles; /* of configs so far */
    /* Only while it is ready: */
    int fd;
    struct digest key;
    cJSON *dependencies;
};

struct workspace {
    struct setup setup;
    char *folder;
    char *snapshot, *scratch; /* the second is its preload's, if it has one */
    struct {
        struct string_list paths;
        uint64_t stamp;
    } files, folders; /* of the snapshot, as it was laid out */
    double snapshot_bytes;
    struct preload *preload; /* forks the interpreter; may be NULL */
    struct process *server;  /* the interpreter, which forks all other children; may be NULL */
    enum usage *usages;      /* NULL until they are needed */
    struct header header;
    unsigned long build_folder_count;
    void *known_dependencies; /* a search tree of all that have been added */
    cJSON *new_dependencies;  /* those that have not been taken; may be NULL */
};

/*
 * ERR_MACHINE if its files were deleted or replaced, so that no attempt in it can be trusted. Only
 * a thorough look, which takes a `stat` for each, also finds one that was written in place.
 */
bool workspace_is_intact(struct workspace *workspace, bool is_thorough, struct err *err);
/* Makes a new, empty folder for one compile. The caller frees its name. */
char *workspace_new_build_folder(struct workspace *workspace, struct err *err);
/* The job goes on without a precompiled header. */
void workspace_drop_header(struct workspace *workspace);
/* Borrows the list. */
void workspace_add_dependencies(struct workspace *workspace, const cJSON *list);
/* As usage_of_parameters. */
const enum usage *workspace_usages(struct workspace *workspace);

#endif
