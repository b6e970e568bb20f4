/* Whole-file operations. Errors name the path and are ERR_MACHINE unless stated. */
#ifndef ISOTUNE_FILE_H
#define ISOTUNE_FILE_H

#include <stddef.h>
#include <sys/types.h>

#include "common/base/buf.h"
#include "common/base/err.h"

/* A descriptor to read from, or -1. Missing or unreadable is ERR_INPUT. */
int file_open(const char *path, struct err *err);
/* Appends a regular file to `out`. Missing, unreadable, special or too large is ERR_INPUT. */
bool file_read(const char *path, size_t max_bytes, struct buf *out, struct err *err);
/* Appends all of a seekable descriptor, from offset 0, without moving its position. */
bool file_read_fd(int fd, size_t max_bytes, struct buf *out, struct err *err);
/* Retries short writes. Sets errno on failure. */
bool file_write_fd(int fd, const void *data, size_t len);
/* Writes beside `path`, then renames. The mode is subject to the umask. */
bool file_replace(const char *path, const void *data, size_t len, mode_t mode, struct err *err);
/* A sealed, close-on-exec memfd that holds the bytes, or -1. */
int file_in_memory(const char *name, const void *data, size_t len, struct err *err);
bool file_make_folders(const char *path, mode_t mode, struct err *err);
bool file_make_parents(const char *path, mode_t mode, struct err *err);
/* A new private folder under TMPDIR or /tmp, whose path the caller frees, or NULL. */
char *file_make_temporary_folder(struct err *err);
/* Best effort; follows no links. */
void file_remove_tree(const char *path);
/* `relative` under the folder of the running program, such as "isotune-worker". Caller frees. */
char *file_beside_program(const char *relative);
/* The way to `path` from the folder `here`, both absolute and without "..". Caller frees. */
char *file_relative_path(const char *path, const char *here);

#endif
