/* Warnings about a job file. */
#ifndef ISOTUNE_WARN_H
#define ISOTUNE_WARN_H

#include "common/job/job.h"

/* Adds one line, made safe to show, unless it is there already or there are very many. */
void load_warn(struct string_list *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
