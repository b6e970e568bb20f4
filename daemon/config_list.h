/* A growing list of one job's configs. */
#ifndef ISOTUNE_DAEMON_CONFIG_LIST_H
#define ISOTUNE_DAEMON_CONFIG_LIST_H

#include "common/job/job.h"

/* Zero it to begin. */
struct config_list {
    uint32_t **items;
    size_t count;
};

/* Appends a copy. */
void config_list_add(struct config_list *list, const struct job *job, const uint32_t *config);
bool config_list_has(const struct config_list *list, const struct job *job, const uint32_t *config);
void config_list_clear(struct config_list *list);

#endif
