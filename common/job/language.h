/*
 * What each language of a job has. Other code asks these rows, so a new language needs a row here
 * and one in worker/toolchain.c. One with a binary also gets a row in client/repro/folder.c.
 */
#ifndef ISOTUNE_LANGUAGE_H
#define ISOTUNE_LANGUAGE_H

#include "common/base/json.h"

enum gpu_need {
    GPU_IF_PRESENT,
    GPU_NEEDED,
    GPU_UNUSED
};

/* How a file names the files that it needs: not at all, by #include, or by import. */
enum syntax {
    SYNTAX_DATA,
    SYNTAX_C,
    SYNTAX_PYTHON
};

/* Each list ends with NULL. */
struct language {
    const char *name;
    const char *suffixes[3]; /* of a source that implies this language */
    const char *keys[28];    /* of a job file, beyond those that every job has */
    enum syntax syntax;      /* of the source; with a command, each file's suffix decides */
    enum gpu_need gpu;       /* unless the job's `gpu` says otherwise */
    double compile_seconds, run_seconds; /* the default timeouts */

    /*
     * Exactly one of these three says what a candidate is.
     *
     * A binary is compiled with the config as macros, and the worker loads it and calls it with the
     * job's arguments. A server is an interpreter that imports the job's files once; workers fork
     * from it, and a compile only warms its caches. A command is a program that is handed the
     * config, and checks and times itself.
     */
    bool has_binary, has_server, has_command;
    /*
     * The binary holds CUDA device code: it is compiled for the job's `arch`, the worker loads it
     * through the driver, and its buffers lie in GPU memory.
     */
    bool has_device_code;
    bool has_grid;         /* the job file gives each launch's grid and block */
    bool has_host_code;    /* in every job of the language; ask job_runs_host_code */
    bool builds_in_folder; /* each compile needs a scratch folder of its own */

    /* Its programs see the client's search paths, and the variables with these prefixes. */
    bool takes_environment;
    const char *variable_prefixes[3];

    const char *interpreter;      /* with a server: the default one */
    const char *compiler_missing; /* with a binary: what follows "cannot find" in a message */
};

enum {
    LANGUAGE_COUNT = 5
};
extern const struct language LANGUAGES[LANGUAGE_COUNT];

/* For code that wants one particular toolchain, such as a probe of the driver. */
#define LANGUAGE_CUDA (&LANGUAGES[0])
#define LANGUAGE_C (&LANGUAGES[1])
#define LANGUAGE_COMMAND (&LANGUAGES[2])
#define LANGUAGE_PYTHON (&LANGUAGES[3])
/* A cuda job of which any part is compiled by nvcc. No job file names this row. */
#define LANGUAGE_NVCC (&LANGUAGES[4])

/* NULL if there is none of that name. */
const struct language *language_find(const char *name);
/* The one that a job file names, or else implies by a command or by `source`. NULL if none. */
const struct language *language_of_job(const cJSON *job, const char *source);

#endif
