/* A scratch folder for tests of the loader. In the files a backtick stands for a double quote. */
#ifndef ISOTUNE_TEST_LOAD_FOLDER_H
#define ISOTUNE_TEST_LOAD_FOLDER_H

#include "client/load/load.h"

/* Makes the folder the current one. */
void load_folder_enter(void);
void load_folder_leave(void);
void load_folder_put(const char *path, const char *text);
/* NULL options ask for a snapshot and nothing else. */
struct loaded_job *load_folder_job(const char *path, const struct load_options *options);
void load_expect_error(const char *path, const struct load_options *options, const char *start);
/* Compares with the compact JSON of the node. */
void load_expect_json(const cJSON *node, const char *text);
void load_expect_warning(const struct loaded_job *loaded, const char *part);

#endif
