/* What a worker calls for each language. common/job/language.h says what the language has. */
#ifndef ISOTUNE_TOOLCHAIN_H
#define ISOTUNE_TOOLCHAIN_H

#include "common/job/job.h"

struct backend;
struct compilation;
struct failure;
struct product;
struct session;

/* The roles that work for a language (docs/workers.md). */
enum duty {
    DUTY_PROBE,
    DUTY_HOLD,
    DUTY_METER,
    DUTY_COMPILE,
    DUTY_RUN,
    DUTY_SERVE,
    DUTY_COUNT
};

struct toolchain {
    const struct language *language;
    /* Each returns the exit status. NULL where the language has no such role. */
    int (*roles[DUTY_COUNT])(struct session *session);

    /*
     * For role_probe: adds to those members of its answer. False, with the reason, if none works:
     * ERR_MISS where there is no driver at all.
     */
    bool (*list_devices)(cJSON *devices, cJSON *versions, cJSON *watch, struct err *err);
    /*
     * Where there is a compiler: its version, which the caller frees, or NULL if it is missing.
     * Either way, adds the paths whose change could alter the answer.
     */
    char *(*compiler_version)(struct string_list *watch);
    /* Why the GPU driver cannot load its code, which the caller frees, or NULL. */
    char *(*compiler_objection)(void);
    /* The probe's `outside` (docs/workers.md). Adds to those paths too. */
    cJSON *(*compiler_outside)(struct string_list *watch);
    /* Adds its programs, and the folders under whose bin, lib and include it may lie. */
    void (*compiler_prefixes)(struct string_list *prefixes);
    /* Adds the folders that its device's driver is loaded from. */
    void (*driver_folders)(struct string_list *folders);
    /* For role_compile. A compile error is a product, not a failure. */
    bool (*compile)(const struct compilation *compilation, struct product *product,
                    struct err *err);
    /* For role_run. */
    struct backend *(*open_backend)(struct session *session, struct failure *failure);
};

/* Every language has one. */
const struct toolchain *toolchain_of(const struct language *language);

#endif
