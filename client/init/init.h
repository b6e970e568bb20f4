/* The commands that help to write a job file. Each returns the exit status. */
#ifndef ISOTUNE_INIT_H
#define ISOTUNE_INIT_H

#include "client/options.h"

int command_init(const struct options *options);
int command_schema(const struct options *options);

#endif
