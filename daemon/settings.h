/* The configuration file of the daemon; docs/service.md lists its keys. */
#ifndef ISOTUNE_DAEMON_SETTINGS_H
#define ISOTUNE_DAEMON_SETTINGS_H

#include <stdint.h>
#include <sys/types.h>

#include "common/base/err.h"
#include "common/base/string_list.h"

struct settings {
    char *devices; /* as CUDA_VISIBLE_DEVICES; NULL for all */
    char *host_code_users;
    int64_t compile_jobs, contexts_ahead, active_jobs, max_jobs, max_connections;
    int64_t max_run_seconds, lock_wait_seconds, worker_wait_seconds;
    int64_t store_size, cache_size;
    int64_t worker_memory, worker_scratch; /* of one worker with all that it starts */
    int64_t upload_size;                   /* of one user's files together */
};

void settings_init(struct settings *settings);
void settings_clear(struct settings *settings);
/* Reads lines of `key = value`. Errors are ERR_INPUT and begin with the line number. */
bool settings_parse(struct settings *settings, const char *text, size_t len, struct err *err);
bool settings_read(struct settings *settings, const char *path, struct err *err);
/* `named`, or if that is NULL the usual file, which need not exist. The caller frees the path. */
char *settings_path(const char *named);
/* Initialises them and reads that file. Clear them whether or not this succeeds. */
bool settings_load(struct settings *settings, const char *named, struct err *err);
/* Adds the keys whose values differ. */
void settings_compare(const struct settings *a, const struct settings *b, struct string_list *keys);
bool settings_allow_host_code(const struct settings *settings, uid_t user);

#endif
