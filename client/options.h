/* The command line. Every option is described once, and each command lists those that it takes. */
#ifndef ISOTUNE_OPTIONS_H
#define ISOTUNE_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

#include "common/base/err.h"

/* In the order of --help. */
enum option {
    OPTION_SET,
    OPTION_CANDIDATES,
    OPTION_SECONDS,
    OPTION_PATIENCE,
    OPTION_MAX_CONFIGS,
    OPTION_STRATEGY,
    OPTION_SEED,
    OPTION_IN_FLIGHT,
    OPTION_WARM_START,
    OPTION_MAXIMIZE,
    OPTION_MINIMIZE,
    OPTION_ISOLATION,
    OPTION_DEVICE,
    OPTION_ARCH,
    OPTION_WAIT,
    OPTION_FORCE,
    OPTION_DETACH,
    OPTION_SHARD,
    OPTION_NEAREST,
    OPTION_FALLBACK,
    OPTION_SANITIZE,
    OPTION_CONFIG,
    OPTION_AT,
    OPTION_SLOWER,
    OPTION_HEADER,
    OPTION_PREFIX,
    OPTION_TABLE,
    OPTION_MODULE,
    OPTION_ALL_DEVICES,
    OPTION_CUBIN,
    OPTION_OPTIONS_FILE,
    OPTION_DEPFILE,
    OPTION_STAMP,
    OPTION_LOCK,
    OPTION_KERNEL,
    OPTION_BY,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_WATCH,
    OPTION_MAX_BYTES,
    OPTION_OWNER,
    OPTION_SOCKET,
    OPTION_USER,
    OPTION_VIA,
    OPTION_REMOTE_PROGRAM,
    OPTION_QUIET,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

#define TAKES(name) (UINT64_C(1) << OPTION_##name)
#define TAKES_DAEMON (TAKES(SOCKET) | TAKES(USER) | TAKES(VIA) | TAKES(REMOTE_PROGRAM))
/* All that decides which stored job a job file stands for. */
#define TAKES_JOB (TAKES(SET) | TAKES(ISOLATION) | TAKES(DEVICE) | TAKES(ARCH) | TAKES(HEADER))

/* The strings are borrowed from argv. */
struct options {
    const char *value[OPTION_COUNT]; /* NULL if absent, "" for a flag; the last one given */
    const char **sets, **ats;        /* every --set, and every --at */
    size_t set_count, at_count;
    const struct cJSON *sweep; /* from sweep_point: the problems that are to be a workload */
    const char **operands;
    size_t operand_count;
};

/*
 * Reads the words after the command's name. --json, --quiet, --help, --version, --socket and
 * --user are always taken. After an error (ERR_INPUT) the other words are still read, so that
 * --json is known.
 */
bool options_parse(int count, char **words, uint64_t taken, struct options *options,
                   struct err *err);
/* The place of the first word that is neither an option nor an option's value, or `count`. */
int options_find_operand(int count, char **words);
void options_clear(struct options *options);
void options_print_help(uint64_t taken);
/* Such as "--header". */
const char *option_name(enum option option);
/* Leaves `out` alone if the option is absent; anything but a number from 0 up is ERR_INPUT. */
bool option_number(const struct options *options, enum option option, double *out, struct err *err);
/* ERR_INPUT if `option` is given along with one of `others`. */
bool option_excludes(const struct options *options, enum option option, uint64_t others,
                     struct err *err);

#endif
