/* Errors. A fallible call returns false and fills a caller-owned struct err. */
#ifndef ISOTUNE_ERR_H
#define ISOTUNE_ERR_H

#include <stdbool.h>

/* The first four are also the exit statuses of the isotune command. */
enum err_code {
    ERR_NONE = 0,
    ERR_MACHINE = 1,   /* the daemon, the device or the machine */
    ERR_INPUT = 2,     /* bad usage, job or request */
    ERR_NO_CONFIG = 3, /* no config works */
    ERR_MISS = 4,      /* nothing stored */
    ERR_NEED_FILES = 5,
    ERR_DENIED = 6,
    ERR_CANCELLED = 7,
    ERR_STOPPING = 8, /* the daemon is going down; ask again when it is back */
};

struct err {
    enum err_code code;
    char msg[1024];
};

/* All three return false, so that a caller can `return err_set(...)`. */
bool err_set(struct err *err, enum err_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* As err_set, followed by ": " and the text of errno. */
bool err_errno(struct err *err, enum err_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Puts a place and ": " before the message. */
bool err_prefix(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
